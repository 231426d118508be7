"""Finds which arrays of a state make its puzzle, for a task that does not say so itself."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool

from visgym_jax.core.interfaces import Renderer, Solver, Task
from visgym_jax.runtime.keys import is_key


@functools.lru_cache(maxsize=256)
def puzzle_leaves(
    task: Task[Any], renderer: type[Renderer[Any, Any]], solver: type[Solver[Any, Any]]
) -> tuple[bool, ...]:
    """For each leaf of the state, whether the picture, the caption or `solved` depends on it.

    A seed of noise in the picture is left out too: a leaf from which `draw` makes a random key, but which the oracle
    and `solved` have no use for. The code is traced and never run, so the answer is the same on every device.
    """
    task = dataclasses.replace(task, kernels="jax")
    state = jax.eval_shape(task.generate, jax.random.key(0))
    shown, seeds = _inputs(lambda state: (renderer(task, None).draw(state), task.caption(state)), state)
    judged, _ = _inputs(task.solved, state)
    planned, _ = _inputs(lambda state: solver(task).oracle(state, jnp.int32(1)), state)
    return tuple((judged | shown & (planned | ~seeds)).tolist())


def _inputs(function: Callable[[Any], Any], state: Any) -> list[Bool[np.ndarray, " leaves"]]:
    """The leaves on which the result depends, and those on which the function's random keys do."""
    # It is imported late, so that a JAX without it still runs the tasks that define `identity`.
    from jax.interpreters.partial_eval import dce_jaxpr

    whole = jax.make_jaxpr(function)(state).jaxpr
    keys = [x for x in (*whole.invars, *(x for each in whole.eqns for x in each.outvars)) if is_key(x.aval)]
    keys = [x for x in keys if type(x).__name__ != "DropVar"]
    both = whole.replace(outvars=[*whole.outvars, *keys], debug_info=whole.debug_info._replace(result_paths=None))
    is_result = np.arange(len(both.outvars)) < len(whole.outvars)
    return [np.array(dce_jaxpr(both, wanted.tolist())[1], bool) for wanted in (is_result, ~is_result)]
