"""Rejection sampling of instances: they are drawn until the sieve accepts one."""

import abc
import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32, PRNGKeyArray

from visgym_jax.core.episode import State
from visgym_jax.core.sieve import Sieve
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import entry
from visgym_jax.support.validation import abridged

MAX_ATTEMPTS = 8192
"""Rejections after which a reset gives up, and the episode is void.

At the lowest acceptance rate that `make` allows, no reset gets that far.
"""

_PATIENCE, _RISE = 256, 1024
"""After `_PATIENCE` rejections, the difficulty rises by 1 / `_RISE` with each further attempt.

`make` has found that there are instances at 1, but a small task may have none that is easy and in the split.
"""


Candidate = tuple[tuple[Any, Bool[Array, ""]], Bool[Array, ""]]
"""`((instance, is_rejected), is_last_attempt)`."""


class Searching(abc.ABC):
    """A task whose `generate` has a loop of no fixed length, which can also be run one round at a time.

    On an accelerator the host waits for every round of such a loop. So restarts run the rounds in their own loop.
    """

    @property
    @abc.abstractmethod
    def progress_size(self) -> int: ...

    @abc.abstractmethod
    def search(
        self, key: PRNGKeyArray, progress: Int32[Array, " size"], difficulty: Float32[Array, ""] | None
    ) -> tuple[Any, Int32[Array, " size"], Bool[Array, ""]]:
        """One more round, from zeros at first. Returns the instance, the progress, and whether it has found it.

        The instance is `generate_at(key, difficulty)`, or without a difficulty `generate(key)`.
        """


def searching(task: Any) -> Searching | None:
    """The task, if it is `Searching`, and no subclass has since changed how it generates."""
    if not isinstance(task, Searching):
        return None
    owner = next(kind for kind in type(task).__mro__ if "search" in vars(kind))
    return task if all(getattr(type(task), x) is getattr(owner, x) for x in ("generate", "generate_at")) else None


def candidate(
    sieve: Sieve, draws: Draws, attempt: Int32[Array, ""], difficulty: Float32[Array, ""] | None
) -> Candidate:
    """Makes one attempt of the rejection sampling."""
    task, key = sieve.solver.task, draws.fork(attempt).key()
    instance = task.generate(key) if difficulty is None else task.generate_at(key, _risen(difficulty, attempt))
    return _judged(sieve, instance, attempt)


def candidate_so_far(
    sieve: Sieve, draws: Draws, attempt: Int32[Array, ""], difficulty: Float32[Array, ""] | None, progress: Array
) -> tuple[Candidate, Array, Bool[ArrayLike, ""]]:
    """One round of an attempt. Also returns its progress, and whether it is over, so that the candidate is valid."""
    if (task := searching(sieve.solver.task)) is None:
        return candidate(sieve, draws, attempt, difficulty), progress, True
    risen = None if difficulty is None else _risen(difficulty, attempt)
    instance, progress, is_over = task.search(draws.fork(attempt).key(), progress, risen)
    return _judged(sieve, instance, attempt), progress, is_over


def _risen(difficulty: Float32[Array, ""], attempt: Int32[Array, ""]) -> Float32[Array, ""]:
    return difficulty + jnp.maximum(attempt - _PATIENCE, 0).astype(jnp.float32) / _RISE


def _judged(sieve: Sieve, instance: Any, attempt: Int32[Array, ""]) -> Candidate:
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
