"""Counts the rounds that a step's open loops take, by running the GPU's program on the CPU.

A loop is known by the name of its condition. That name is also put on it when it is compiled for the GPU.
"""

import contextlib
import operator
import statistics
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax import lax

import visgym_jax as vg
from visgym_jax.evaluation.policies import random_actions

MARK = "loop_of_"


@contextlib.contextmanager
def watching_loops(seen: dict[str, list[int]] | None = None) -> Iterator[None]:
    """Names each `while_loop` that is traced. With `seen`, it also adds its rounds there whenever it is run."""
    plain = lax.while_loop

    def watched(condition: Callable[[Any], Any], body: Callable[[Any], Any], start: Any) -> Any:
        name = f"{condition.__module__}.{condition.__qualname__}".partition(".<")[0].replace(".", "_")
        if seen is None:
            with jax.named_scope(MARK + name):
                return plain(condition, body, start)
        counts = seen.setdefault(name, [])
        end, rounds = plain(lambda own: condition(own[0]), lambda own: (body(own[0]), own[1] + 1), (start, 0))
        jax.debug.callback(lambda count: counts.append(int(count)), rounds)
        return end

    with mock.patch.object(lax, "while_loop", watched):
        yield


def mean_rounds(task_id: str, options: dict[str, Any], slots: int, pixels: bool) -> dict[str, float]:
    """For each loop, under the benchmark's random actions, up to the step that ends the longest episodes."""
    env = vg.make(task_id, **options)
    physics = {"physics": "mujoco"} if "physics" in env.options else {}  # The others are slow on a CPU.
    batch = vg.Batch(vg.make(task_id, **options | physics | {"kernels": "jax"}), slots, pixels=False)
    state, _ = vg.Batch(env, slots, pixels=False).reset(jax.random.key(0))
    seen: dict[str, list[int]] = {}
    jax.clear_caches()  # A loop that was traced earlier would not be watched.
    with watching_loops(seen):
        for number in range(env.max_steps):
            state, _ = batch.step(state, random_actions(batch, number, state))
        parts = [
            jax.tree.map(operator.itemgetter(part), state.episodes) for part in np.s_[:64, 64:128, 128:192, 192:256]
        ]
        before, drawing = len(seen), jax.jit(batch.render).lower(parts[0])
        if pixels and len(seen) > before:  # A round of drawing takes a share of the batch, so a small one will do.
            jax.block_until_ready([*map(drawing.compile(), parts[: max(1, slots // 64)])])
        jax.effects_barrier()
    return {name: statistics.fmean(counts) for name, counts in seen.items() if counts}
