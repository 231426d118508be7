"""Finds out, before any episode is started, whether a task's options leave enough instances."""

import itertools
from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from visgym_jax.core.env import Env
from visgym_jax.core.sieve import EMPTY_SPLIT
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import program
from visgym_jax.support.hashing import EmptySplitError

_PROBE_CHUNK, _PROBE_ROUNDS, _PROBE_WANTED = 128, 16, 12


def require_instances(env: Env) -> None:
    """Raises unless about one drawn instance in 200, or more, is accepted."""
    counts: Any = 0
    for attempts in np.arange(_PROBE_ROUNDS * _PROBE_CHUNK, dtype=np.int32).reshape(_PROBE_ROUNDS, -1):
        survivors = jax.device_get(_survivors(env.at_hand, attempts))
        counts = counts + np.array(list(survivors.values()))
        if counts[-1] >= _PROBE_WANTED:
            return
    problem = list(survivors)[(counts < _PROBE_WANTED).argmax()]
    raise (EmptySplitError if problem.endswith(EMPTY_SPLIT) else ValueError)(f"{env.id}: {problem}.")


@program
def _survivors(env: Env, attempts: Int32[Array, " chunk"]) -> OrderedDict[str, Int32[Array, ""]]:
    """For each test, counts the attempts that pass it and all earlier tests.

    The result is an `OrderedDict` because JAX would sort the keys of a plain dictionary.
    """

    def passes(attempt: Array) -> OrderedDict[str, Array]:
        instance = env.task.generate(Draws.from_key(jax.random.key(0)).fork(attempt).key())
        tests = env.sieve.checks(instance)
        return OrderedDict(zip(tests, itertools.accumulate(tests.values(), jnp.logical_and), strict=True))

    return jax.tree.map(jnp.sum, jax.vmap(passes)(attempts))
