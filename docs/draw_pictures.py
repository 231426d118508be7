"""`make pictures`: draws the pictures of the docs, from generated data only, and updates each task's page."""

from pathlib import Path

import jax
import numpy as np
from PIL import Image
from task_facts import PAGES, page

import visgym_jax as vg

FOLDER = Path(__file__).parent / "pictures"
GAP, GROUND = 10, (70, 74, 82)


def side_by_side(frames: list[np.ndarray]) -> Image.Image:
    size = sum(frame.shape[1] + GAP for frame in frames) + GAP, max(len(frame) for frame in frames) + 2 * GAP
    picture, left = Image.new("RGB", size, GROUND), GAP
    for frame in frames:
        picture.paste(Image.fromarray(frame), (left, GAP))
        left += frame.shape[1] + GAP
    return picture


def demonstration(env: vg.Env) -> list[vg.State]:
    """The states of one episode, played in a style that takes several short steps and no detours."""
    states = [env.reset(jax.random.key(3))]
    strategy = next((name for name in ("swap", "bfs", "axis-angle") if name in env.solver.strategies), None)
    for move in env.solve(states[0], strategy=strategy, num_steps=8 if strategy == "axis-angle" else None)[:-1]:
        states.append(env.step(states[-1], env.action(*move))[0])
    return states


def main() -> None:
    squares = []
    for task in sorted({task_id.split("/")[0] for task_id in vg.task_ids()}):
        own, small, square = (vg.make(f"{task}/hard", resolution=side) for side in (None, 128, 224))
        states = demonstration(own)
        first, *rest = (side_by_side([env.crop(x, env.render(x)) for env in (own, small)]) for x in states)
        pauses = [1200, *[min(700, 6000 // len(states))] * (len(states) - 2), 1800]  # Milliseconds.
        first.save(FOLDER / f"{task}.webp", append_images=rest, duration=pauses, quality=70, method=6, loop=0)
        (PAGES / f"{task}.md").write_text(page(task))
        shown = states[1 if own.distance(states[1]) or "pointing" in task else 0]
        squares.append(square.crop(shown, square.render(shown)))
    squares += [np.full_like(squares[0], GROUND)] * (-len(squares) % 6)
    lines = [np.asarray(side_by_side(squares[start : start + 6])) for start in range(0, len(squares), 6)]
    gallery = np.vstack([lines[0], *(line[GAP:] for line in lines[1:])])
    Image.fromarray(gallery).save(FOLDER / "gallery.webp", quality=90)


if __name__ == "__main__":
    main()
