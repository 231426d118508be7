"""Compiles each preset with XLA's own settings, as a user does, and fails if one takes too long.

The tests cannot show this, since they turn optimisation off.
"""

import sys
import time

import jax

import visgym_jax as vg

MOST_SECONDS = 30


def compile_seconds(task_id: str, kernels: str) -> tuple[float, float]:
    """The CPU time of a batch's first reset, and of its first step. MJX's own compile is left out."""
    physics = {"physics": "mujoco"} if task_id.startswith("fetch_") else {}
    batch, key = vg.Batch(vg.make(task_id, resolution=128, kernels=kernels, **physics), 12), jax.random.key(0)
    start = time.process_time()
    state, _ = jax.block_until_ready(batch.reset(key))
    middle = time.process_time()
    jax.block_until_ready(batch.step(state, batch.sample_actions(key, state)))
    return middle - start, time.process_time() - middle


def main() -> None:
    slow = []
    for task_id in sys.argv[1:] or vg.task_ids():
        for kernels in ("auto", "jax"):
            reset, step = compile_seconds(task_id, kernels)
            print(f"{task_id}, kernels={kernels}: {reset:.1f} s to reset, {step:.1f} s to step", flush=True)
            slow += [f"{task_id}, kernels={kernels}"] * (reset + step > MOST_SECONDS)
        jax.clear_caches()
    if slow:
        raise SystemExit("\n".join([f"Over {MOST_SECONDS} s with JAX {jax.__version__}:", *slow]))


if __name__ == "__main__":
    main()
