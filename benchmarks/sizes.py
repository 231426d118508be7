"""Trains one maze policy on the sizes 5 to 9, and scores it on every size up to 15."""

import time
from pathlib import Path
from typing import Annotated

import jax
import typer
from matplotlib.figure import Figure

import visgym_jax as vg

SIDES, LARGEST_TRAINED = range(5, 17, 2), 9
OPTIONS = {"maze_width": SIDES[-1], "maze_height": SIDES[-1], "min_size": SIDES[0], "resolution": 45}


def difficulty_of(side: int) -> float:
    return SIDES.index(side) / (len(SIDES) - 1)


def main(
    steps: Annotated[int, typer.Option(min=1)] = 400_000,
    episodes: Annotated[int, typer.Option(min=1, help="Of each size.")] = 512,
    out: Annotated[Path, typer.Option(help="The plot.")] = Path("docs/pictures/sizes.png"),
) -> None:
    started, spread = time.process_time(), {"min_difficulty": 0, "max_difficulty": difficulty_of(LARGEST_TRAINED)}
    train = vg.make_train("maze_2d/easy", OPTIONS, steps=steps, imitation=10, patch=3, channels=16, blocks=4, **spread)
    policy = train.policy(jax.jit(train)(jax.random.key(0))[0])

    batch, wins = vg.Batch(vg.make("maze_2d/easy", split="test", **OPTIONS), episodes, auto_reset=False), {}
    for side in SIDES:
        state, _ = batch.reset(jax.random.key(side), difficulty=difficulty_of(side))
        rewards = vg.rollout(batch, policy, state, jax.random.key(0), batch.env.max_steps)[2].steps.reward
        wins[side] = 100 * float(rewards.sum()) / episodes
        print(f"{side} x {side}: {wins[side]:.1f}%", flush=True)
    print(f"It took {(time.process_time() - started) / 60:.1f} minutes of CPU time.")

    figure = Figure((5.5, 3), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.axvspan(SIDES[0] - 0.5, LARGEST_TRAINED + 0.5, color="0.9", label="Sizes in training")
    axes.plot(list(wins), list(wins.values()), "o-", clip_on=False)
    axes.set(xlabel="Side of the maze, in cells", ylabel="Per cent of test mazes won", ylim=(0, 100), xticks=SIDES)
    axes.legend(frameon=False)
    figure.savefig(out)


if __name__ == "__main__":
    typer.run(main)
