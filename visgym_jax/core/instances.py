"""Rejection sampling of instances: they are drawn until the sieve accepts one."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32

from visgym_jax.core.episode import State
from visgym_jax.core.sieve import Sieve
from visgym_jax.runtime.draws import Draws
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


def candidate(
    sieve: Sieve, draws: Draws, attempt: Int32[Array, ""], difficulty: Float32[Array, ""] | None
) -> tuple[tuple[Any, Bool[Array, ""]], Bool[Array, ""]]:
    """Makes one attempt of the rejection sampling. Returns `((instance, is_rejected), is_last_attempt)`."""
    task, key = sieve.solver.task, draws.fork(attempt).key()
    if difficulty is None:
        instance = task.generate(key)
    else:
        instance = task.generate_at(key, difficulty + jnp.maximum(attempt - _PATIENCE, 0).astype(jnp.float32) / _RISE)
    is_accepted = functools.reduce(operator.and_, sieve.checks(instance).values())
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
        "the split, and with the filter start unsolved, be solvable by sight and be won within max_steps. Change the "
        "options, or the task. A very small task or data set may have nothing in the training split: pass split=None."
    )
