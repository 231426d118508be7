"""Measures one preset. It is meant to have a fresh process, so that start-up time and peak memory are its own."""

import contextlib
import itertools
import math
import os
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import visgym_jax as vg
from visgym_jax.checking.timing import Loop, Rate, headline, rate

BUFFER_BYTES = 256 << 20
BLIND_BATCH, BLIND_ARMS = 16_384, 512


def fill_rate(seconds: float) -> Rate:
    """Bytes per second of filling a reused buffer on the default device."""
    if jax.default_backend() == "cpu":
        host = np.zeros(BUFFER_BYTES, np.uint8)
        return rate(lambda: host.fill(1), BUFFER_BYTES, seconds)
    fill = jax.jit(lambda value: jnp.full(16 * BUFFER_BYTES, value, jnp.uint8))  # Larger, to outlast a launch.
    return rate(lambda: fill(1).block_until_ready(), 16 * BUFFER_BYTES, seconds)


def peak_memory() -> int:
    """The most bytes that this process has had resident, or in use on its GPU."""
    if on_device := jax.devices()[0].memory_stats():
        return on_device["peak_bytes_in_use"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def full_batch(env: vg.Env) -> vg.Batch:
    """On CPU, a batch whose frames are as large as the fill buffer, so that neither fits in the processor's cache."""
    return vg.Batch(env, BUFFER_BYTES // math.prod(env.frame_shape) if jax.default_backend() == "cpu" else 4096)


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)

    def pin(allowed: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):  # The thread has ended since it was listed.
                os.sched_setaffinity(int(thread), allowed)

    pin({min(cores)})
    try:
        yield
    finally:
        pin(cores)


def gain_from_all_cores(loop: Loop, seconds: float) -> float:
    """The median of three pairs of timings. The two of a pair are taken in turn, since the machine's speed drifts."""

    def gain() -> float:
        with one_core():
            alone = loop.measure(seconds / 3)
        return loop.measure(seconds / 3).per_second / alone.per_second

    return statistics.median(gain() for _ in range(3))


def gymnasium_rate(task_id: str, options: dict[str, Any], seconds: float) -> Rate:
    """One episode at a time, text in and frame out, with a reset every 20 steps as in the baseline."""
    env = gymnasium.make(task_id, **options)
    env.action_space.seed(0)
    samples = (env.action_space.sample() for _ in itertools.count())
    texts = list(itertools.islice((text for text in samples if "stop" not in text), 20))

    def episode() -> None:
        env.reset()
        for text in texts:
            env.step(text)

    return rate(episode, len(texts), seconds)


def first_frame(task_id: str, options: dict[str, Any], started: float) -> float:
    """Seconds since `started`, the `time.time()` at which this process was launched."""
    env = vg.make(task_id, **options)
    env.render(env.reset(jax.random.key(0))).block_until_ready()
    return time.time() - started


def _against_the_fill_rate(loop: Loop, seconds: float) -> dict[str, float]:
    """The machine's speed drifts, so the fill rate is taken on both sides of the figure that is set against it."""
    before, own, after = fill_rate(seconds / 2), loop.measure(seconds), fill_rate(seconds / 2)
    return {"fill_rate": (headline(before) + headline(after)) / 2, "steps_per_second": headline(own)}


def _at_128(task_id: str, options: dict[str, Any], seconds: float) -> dict[str, float]:
    return {"at_128": headline(Loop(full_batch(vg.make(task_id, resolution=128, **options))).measure(seconds))}


def measure_again(task_id: str, options: dict[str, Any], seconds: float) -> dict[str, float]:
    """One more run of the README's loop, at both sizes."""
    with one_core():
        run = _against_the_fill_rate(Loop(full_batch(vg.make(task_id, **options))), seconds)
        return run | _at_128(task_id, options, seconds)


def measure(task_id: str, options: dict[str, Any], seconds: float, started: float) -> dict[str, Any]:
    """The figures for one preset. Those of the README's loop are the first of its `runs`."""
    waited, env = first_frame(task_id, options, started), vg.make(task_id, **options)
    loop = Loop(full_batch(env))
    gain, peak = gain_from_all_cores(loop, seconds), peak_memory()
    with one_core():
        run = _against_the_fill_rate(loop, seconds)
        row = {
            "task": task_id,
            "device": jax.devices()[0].device_kind,
            "source": env.bank and env.bank.source,
            "frame_shape": env.frame_shape,
            "num_envs": loop.batch.num_envs,
            "gain_from_all_cores": gain,
            "compile_seconds": loop.compile_seconds,
            "first_frame_seconds": waited,
            "peak_memory": peak,
        }
        del loop
        blind = BLIND_ARMS if task_id.startswith("fetch") and jax.default_backend() == "cpu" else BLIND_BATCH
        return row | {
            "with_fresh_frames": headline(Loop(full_batch(env), "fresh").measure(seconds)),
            "through_gymnasium": headline(gymnasium_rate(task_id, options, seconds)),
            "runs": [run | _at_128(task_id, options, seconds)],
            "without_pixels": headline(Loop(vg.Batch(env, blind, pixels=False)).measure(seconds)),
        }
