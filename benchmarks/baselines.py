"""Reinforcement learning from pixels on each easy preset, with no oracle's actions. It prints the manual's table."""

import statistics
import time
from typing import Annotated, Any

import jax
import typer

import visgym_jax as vg
from visgym_jax.evaluation.blind.floors import stored_floors
from visgym_jax.training.scoring import Scorer

SEEDS, EPISODES = 3, 512
MARGIN = 0.2  # A task that ends less than this above its blind floor is trained again, with shaping.

_FINE = {"patch": 4, "blocks": 1}
RUNS: dict[str, tuple[int, int, dict[str, Any]]] = {  # The resolution, the steps, and further settings.
    "maze_2d": (36, 500_000, _FINE),
    "maze_3d": (32, 500_000, _FINE),
    "jigsaw": (48, 500_000, {}),
    "mental_rotation_2d": (48, 500_000, {}),
    "mental_rotation_3d_cube": (64, 350_000, {}),
    "video_unshuffle": (64, 350_000, {}),
    "zoom_in_puzzle": (64, 350_000, {}),
    "colorization": (80, 250_000, {}),
    "matchstick_equation": (80, 250_000, {}),
    "matchstick_rotation": (80, 250_000, {}),
    "sliding_block": (80, 250_000, {}),
    "counting": (96, 125_000, {}),
    "patch_reassembly": (96, 125_000, {}),
    "referring_dot_pointing": (96, 125_000, {}),
    "fetch_pick_and_place": (64, 100_000, {}),
    "fetch_reach": (64, 100_000, {}),
    "mental_rotation_3d_objaverse": (48, 100_000, _FINE | {"comparisons": 1}),
}


def scores(task: str, shaping: float) -> tuple[list[float], float]:
    """Each seed's share of test episodes won, and the most minutes that one took. The first also compiles."""
    (resolution, steps, settings), shares, minutes = RUNS[task], [], 0.0
    task_id, options = f"{task}/easy", {"resolution": resolution}
    train = vg.make_train(task_id, options, steps=steps, curriculum=True, shaping=shaping, **settings)
    scorer = Scorer([vg.make(task_id, split="test", **options)], EPISODES)
    for seed in range(SEEDS):
        started = time.process_time()
        shares += scorer.score(train.policy(train(jax.random.key(seed))[0]))
        minutes = max(minutes, (time.process_time() - started) / 60)
    return shares, minutes


def main(
    tasks: Annotated[list[str] | None, typer.Argument(help="Tasks, such as jigsaw. By default, all.")] = None,
) -> None:
    if unknown := set(tasks or ()) - set(RUNS):
        raise typer.BadParameter(f"There is no task {unknown.pop()!r}. Choose among {', '.join(RUNS)}.")
    print("| Easy preset | Resolution | Steps | Minutes | Floor | Sparse reward | With shaping |\n" + "|---" * 7 + "|")
    for task in tasks or RUNS:
        floor, runs = stored_floors()[f"{task}/easy"].with_feedback.share, [scores(task, shaping=0)]
        if statistics.fmean(runs[0][0]) < floor + MARGIN:
            runs.append(scores(task, shaping=1))
        sparse, shaped, *_ = [", ".join(f"{100 * share:.1f}" for share in shares) for shares, _ in runs] + [""]
        setup = f"{RUNS[task][0]} | {RUNS[task][1]:,} | {max(minutes for _, minutes in runs):.1f}"
        print(f"| `{task}` | {setup} | {100 * floor:.1f} | {sparse} | {shaped} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
