"""`make pictures`: draws the pictures of the docs, from generated data only."""

from pathlib import Path

import jax
import numpy as np
from PIL import Image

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


def frame_of(task: str, resolution: int | None) -> np.ndarray:
    """The hard preset, after the first move of a demonstration if that does not solve it."""
    env = vg.make(f"{task}/hard", resolution=resolution)
    start = env.reset(jax.random.key(3))
    moved, _ = env.step(start, env.action(*env.solve(start)[0]))
    state = moved if env.distance(moved) or "pointing" in task else start
    return env.crop(state, env.render(state))


def main() -> None:
    tasks = sorted({task_id.split("/")[0] for task_id in vg.task_ids()})
    for task in tasks:
        side_by_side([frame_of(task, None), frame_of(task, 128)]).save(FOLDER / f"{task}.webp", quality=90)
    squares = [frame_of(task, 224) for task in tasks]
    squares += [np.full_like(squares[0], GROUND)] * (-len(squares) % 6)
    lines = [np.asarray(side_by_side(squares[start : start + 6])) for start in range(0, len(squares), 6)]
    Image.fromarray(np.vstack([lines[0], *(line[GAP:] for line in lines[1:])])).save(
        FOLDER / "gallery.webp", quality=90
    )


if __name__ == "__main__":
    main()
