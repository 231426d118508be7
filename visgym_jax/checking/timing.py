"""Times a batch, for `visgym-jax check` and for the benchmarks."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

import jax

from visgym_jax.checking.tolerances import look_alike
from visgym_jax.core.batch import Batch, BatchState, Frames
from visgym_jax.core.episode import Step, pick
from visgym_jax.evaluation.policies import random_actions
from visgym_jax.runtime.devices import default_device

_QUEUED_STEPS = 8  # An accelerator that was waited for after every step would stand idle while Python sent the next.

Way = Literal["donated", "graph", "fresh", "python"]
"""In the caller's jit, with the last frames' memory; the same under `ONE_GRAPH`; with new memory; or from Python."""

ONE_GRAPH = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,DYNAMIC_SLICE_FUSION,WHILE"
}
"""With `WHILE` added to the usual kinds, XLA puts a step's loop in its CUDA graph, and the host need not wait."""


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float


def headline(measured: Rate) -> float:
    return measured.per_cpu_second if default_device().platform == "cpu" else measured.per_second


def rate(work: Callable[[], object], units: float, seconds: float) -> Rate:
    """The median of five trials of repeating `work`, which does `units` of something and returns when it is done.

    Work that takes longer than `seconds` by itself gets fewer trials.
    """

    def trial(length: float) -> tuple[float, float]:
        cpu, wall, count = time.process_time(), time.perf_counter(), 0
        while not count or time.perf_counter() - wall < length:
            work()
            count += 1
        return count * units / (time.process_time() - cpu), count * units / (time.perf_counter() - wall)

    is_slow = min(units / trial(0)[1] for _ in range(2)) > seconds
    trials = [trial(seconds / 5) for _ in range(1 if is_slow else 5)]
    return Rate(*map(statistics.median, zip(*trials, strict=True)))


class Loop:
    """A Python loop over the public `Batch`, with random actions. By default it is the loop in the README."""

    def __init__(self, batch: Batch, way: Way = "donated") -> None:
        self.batch, self._numbers, self._step = batch, itertools.count(), _WAYS[way]
        start = time.perf_counter()
        self.state, self.last = batch.reset(jax.random.key(0))
        self.advance()
        self.compile_seconds = time.perf_counter() - start

    def advance(self, steps: int = 1) -> None:
        for _ in range(steps):
            self.state, self.last = self._step(self.batch, next(self._numbers), self.state, self.last.observation)
        jax.block_until_ready(self.last.observation if self.batch.pixels else self.last.reward)

    def measure(self, seconds: float) -> Rate:
        steps = 1 if default_device().platform == "cpu" else _QUEUED_STEPS
        result = rate(lambda: self.advance(steps), steps * self.batch.num_envs, seconds)
        if self.last.observation is not None:  # A frame that is not checked may never have been drawn.
            env, count = self.batch.env, self.batch.num_envs
            for slot in (0, count // 2, count - 1):
                alone = env.render(pick(self.state.episodes, slot))
                if not look_alike(env.id, self.last.observation[slot], alone):
                    raise RuntimeError(f"Slot {slot} of {env.id} does not show its state.")
        return result


def _random_step(batch: Batch, number: int, state: BatchState, frames: Frames | None) -> tuple[BatchState, Step]:
    return batch.step(state, random_actions(batch, number, state))


_WAYS: dict[Way, Callable[..., tuple[BatchState, Step]]] = {
    "donated": jax.jit(_random_step, donate_argnames="frames", keep_unused=True),
    "graph": jax.jit(_random_step, donate_argnames="frames", keep_unused=True, compiler_options=ONE_GRAPH),
    "fresh": jax.jit(_random_step),
    "python": _random_step,
}
