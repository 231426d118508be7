"""`make bench-device`: the GPU's code against the CPU's, and the temporary memory that its compiler asks for.

Without a GPU, that code runs on the CPU, and the memory is the CPU compiler's estimate.
"""

import dataclasses
import math
from typing import Annotated, Any

import jax
import numpy as np
import typer

import visgym_jax as vg
from benchmarks.measure import MOST_UNLIKE, unlike_pixels

SLOTS, STEPS, FULL_BATCH = 32, 8, 4096


def disagreement(task_id: str) -> tuple[float, float]:
    """The largest share of state values, and of pixels, that differ. Each step starts from the CPU's state."""
    cpu, device = jax.devices("cpu")[0], jax.devices()[0]
    theirs = vg.Batch(vg.make(task_id, resolution=128, kernels="jax"), SLOTS)
    with jax.default_device(cpu):
        ours = vg.Batch(vg.make(task_id, resolution=128, kernels="auto"), SLOTS)
        state, _ = ours.reset(jax.random.key(0))
    values, pixels = 0.0, 0.0
    for number in range(STEPS):
        with jax.default_device(cpu):
            actions = ours.oracle(state) if number % 2 else ours.sample_actions(jax.random.key(number), state)
            after, step = ours.step(state, actions)
        other, _ = dataclasses.replace(theirs, pixels=False).step(*jax.device_put((state, actions), device))
        frames = theirs.render(jax.device_put(after.episodes, device))
        pairs = zip(*(_compared(each) for each in (after, other)), strict=True)
        values = max(values, *(float((~np.isclose(a, b, atol=0.005)).mean()) for a, b in pairs))
        pixels = max(pixels, unlike_pixels(frames, step.observation))
        state = after
    return values, pixels


def _compared(state: vg.BatchState) -> list[np.ndarray]:
    """The arm's two engines agree on where things are, but not on the last digits of their rates."""
    leaves = jax.tree.leaves_with_path(jax.device_get(state))
    return [leaf for path, leaf in leaves if not jax.tree_util.keystr(path).endswith(("velocities", "warm_start"))]


def temporary_frames(task_id: str) -> float:
    """The memory that drawing needs beside its result, in batches of frames."""
    batch = vg.Batch(vg.make(task_id, resolution=128, kernels="jax"), FULL_BATCH)
    state, _ = jax.eval_shape(vg.Batch.reset, batch, jax.random.key(0))
    analysis: Any = jax.jit(vg.Batch.render).lower(batch, state.episodes).compile().memory_analysis()
    return analysis.temp_size_in_bytes / (FULL_BATCH * math.prod(batch.env.frame_shape))


def main(task_ids: Annotated[list[str] | None, typer.Argument(help="By default, the hard presets.")] = None) -> None:
    print(f"Device: {jax.devices()[0].device_kind}.\n")
    print("| Preset | Values that differ | Pixels that differ | Temporary memory, in frames |\n|---|---|---|---|")
    failed = False
    for task_id in task_ids or [name for name in vg.task_ids() if name.endswith("/hard")]:
        values, pixels = disagreement(task_id)
        failed |= pixels > MOST_UNLIKE or values > (0.02 if task_id.startswith("fetch") else 0)
        print(f"| {task_id} | {values:.2%} | {pixels:.2%} | {temporary_frames(task_id):.1f} |", flush=True)
    if failed:
        raise SystemExit("The two paths disagree.")


if __name__ == "__main__":
    typer.run(main)
