"""Mutates a level into a similar one, for curricula that edit their levels."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from visgym_jax.core.episode import select
from visgym_jax.core.sieve import Sieve
from visgym_jax.runtime import varying
from visgym_jax.runtime.draws import Draws

MAX_EDITS = 128
"""The most attempts at finding an edit that is valid, in the split and winnable."""


def mutant(sieve: Sieve, draws: Draws, level: Any) -> tuple[Any, Bool[Array, ""]]:
    """Returns an edit of `level`, found by rejection sampling, and whether it was accepted.

    The inner loop applies the cheap tests. Only an edit that passes them is played by the oracle.
    """
    solver, settings, task = sieve.solver, sieve.settings, sieve.solver.task
    inputs = level, draws.words, task.bank

    def edit(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        edited = select(True, task.mutate(level, draws.fork(carry[2]).key()), level)
        changes = [jnp.any(a != b) for a, b in zip(jax.tree.leaves(edited), jax.tree.leaves(level), strict=True)]
        is_good = functools.reduce(operator.or_, changes) & task.admits(edited) & ~task.solved(edited)
        if settings.filter_instances:
            is_good &= sieve.sight_suffices(edited)
        return edited, is_good & sieve.is_in_split(edited), carry[2] + 1

    def goes_on(carry: tuple[Any, Array, Array]) -> Array:
        return ~carry[1] & (carry[2] < MAX_EDITS)

    def edit_and_play(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        edited, is_good, count = varying.while_loop(goes_on, edit, carry, inputs)
        return edited, is_good & solver.oracle_wins(edited, settings.max_steps - 1), count

    edited, is_good, _ = varying.while_loop(goes_on, edit_and_play, (level, jnp.bool_(False), jnp.int32(0)), inputs)
    return edited, is_good
