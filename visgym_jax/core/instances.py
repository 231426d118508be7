"""Rejection sampling of instances: each must pass the task's own test and the filter, and be in the split."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32

from visgym_jax.core.episode import State
from visgym_jax.core.interfaces import Solver, Task
from visgym_jax.core.settings import Settings
from visgym_jax.hashing import SPLIT_VERSION, TEST_ONE_IN
from visgym_jax.runtime.draws import Draws, fingerprint
from visgym_jax.runtime.entries import entry
from visgym_jax.validation import abridged

MAX_ATTEMPTS = 8192
"""Rejections after which a reset gives up, and the episode is void.

At the lowest acceptance rate that `make` allows, no reset gets that far.
"""

_PATIENCE, _RISE = 256, 1024
"""After `_PATIENCE` rejections, the difficulty rises by 1 / `_RISE` with each further attempt.

`make` has found that there are instances at 1, but a small task may have none that is easy and in the split.
"""


def in_test_split(task: Task[Any], instance: Any) -> Bool[Array, ""]:
    """Splits instances by a hash of their identity. A task with a bank is split by its data items instead."""
    return fingerprint((SPLIT_VERSION, jax.tree.map(_rounded, task.identity(instance)))) % TEST_ONE_IN == 0


def _rounded(leaf: Array) -> Array:
    """Rounds floats to about three digits, since their last bits depend on the device and on the compilation."""
    is_real = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
    return jax.lax.reduce_precision(leaf, exponent_bits=8, mantissa_bits=10) if is_real else leaf


def checks(solver: Solver[Any, Any], settings: Settings, instance: Any) -> dict[str, Bool[Array, ""]]:
    """The result of each test that an instance must pass, keyed by the error message for when too few pass it."""
    task, cap = solver.task, settings.max_steps
    tests = {"the options leave almost no valid instance": jnp.asarray(task.admits(instance))}
    if settings.filter_instances:
        advice = "or pass filter_instances=False"
        tests[f"almost every instance starts solved; change the options, {advice}"] = ~task.solved(instance)
        too_long = f"almost no instance can be won within max_steps={cap}; raise it, {advice}"
        tests[too_long] = jnp.asarray(cap > 1 and solver.fits(instance, cap - 1))
        unseen = f"almost no instance can be solved by sight; change the options, {advice}"
        tests[unseen] = jnp.asarray(not settings.filters_by_sight or task.sight_suffices(instance))
    if settings.split is not None and task.bank is None:
        empty = f"the {settings.split} split is empty or nearly so; choose a larger task, or leave `split` out"
        tests[empty] = in_test_split(task, instance) == (settings.split == "test")
    return tests


def candidate(
    solver: Solver[Any, Any],
    settings: Settings,
    draws: Draws,
    attempt: Int32[Array, ""],
    difficulty: Float32[Array, ""] | None,
) -> tuple[tuple[Any, Bool[Array, ""]], Bool[Array, ""]]:
    """Makes one attempt of the rejection sampling. Returns `((instance, is_rejected), is_last_attempt)`."""
    task, key = solver.task, draws.fork(attempt).key()
    if difficulty is None:
        instance = task.generate(key)
    else:
        instance = task.generate_at(key, difficulty + jnp.maximum(attempt - _PATIENCE, 0).astype(jnp.float32) / _RISE)
    is_accepted = functools.reduce(operator.and_, checks(solver, settings, instance).values())
    return (instance, ~is_accepted), is_accepted | (attempt >= MAX_ATTEMPTS)


@entry
def read_difficulty(difficulty: ArrayLike, shape: tuple[int, ...]) -> Float32[Array, "..."]:
    """One number, or an array of `shape`. A value outside 0 to 1 is refused, or if it is traced, clipped."""
    if np.shape(difficulty) not in ((), shape):
        each = f", or one for each of the {shape[0]} slots" if shape else ""
        raise ValueError(f"The difficulty is one number{each}, not an array of shape {np.shape(difficulty)}.")
    if not isinstance(difficulty, jax.core.Tracer):
        values = np.asarray(difficulty)
        if values.dtype.kind not in "iuf" or not ((values >= 0) & (values <= 1)).all():
            raise ValueError(f"A difficulty is a number from 0 to 1, not {abridged(repr(difficulty), 200)}.")
    return jnp.broadcast_to(jnp.nan_to_num(jnp.asarray(difficulty, jnp.float32), nan=1).clip(0, 1), shape)


@entry
def require_begun(task_id: str, episodes: State) -> None:
    """Outside jit, raises if a reset has given a void episode. Inside, its steps have the outcome `NO_INSTANCE`."""
    flags = episodes.truncated, episodes.steps  # Under `vmap` without jit, one may be traced and the other not.
    is_here = all(not isinstance(x, jax.core.Tracer) and getattr(x, "is_fully_addressable", True) for x in flags)
    if is_here and (np.asarray(episodes.truncated) & (np.asarray(episodes.steps) == 0)).any():
        raise no_instance(task_id)


def no_instance(task_id: str) -> ValueError:
    return ValueError(
        f"{task_id}: none of {MAX_ATTEMPTS:,} drawn instances was accepted. Each must pass the task's `admits`, be in "
        "the split, and with the filter start unsolved and be won within max_steps. Change the options, or the task."
    )
