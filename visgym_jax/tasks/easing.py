"""What the tasks share in making an instance easier. `difficulty` runs from 0 to 1."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Float32, Int32, PRNGKeyArray

from visgym_jax.runtime.draws import Draws

S = TypeVar("S")
Difficulty = Float32[Array, ""]

_NEAREST = 0.02  # The fraction of its error beyond the tolerance that an instance keeps at difficulty 0.
_EXTRA_SAMPLES = 8


def between(least: ArrayLike, most: ArrayLike, difficulty: Difficulty, draws: Draws) -> Int32[Array, ""]:
    """Interpolates an integer from `least` to `most`, with stochastic rounding so that its mean is linear."""
    return jnp.minimum((least + difficulty * jnp.subtract(most, least) + draws.uniform()).astype(jnp.int32), most)


def shrinkage(error: Float[Array, ""], tolerance: float, difficulty: Difficulty) -> Float32[Array, ""]:
    """The factor by which to scale an error so that its excess over the tolerance shrinks with the difficulty.

    It is 1 for an error that is already within the tolerance.
    """
    kept = _NEAREST + (1 - _NEAREST) * difficulty
    return kept + (1 - kept) * jnp.minimum(tolerance / jnp.maximum(error, 1e-9), 1)


def rounded_outward(value: Float[Array, ""]) -> Float[Array, ""]:
    """Rounds away from 0, so that rounding brings no error inside its tolerance."""
    return jnp.sign(value) * jnp.ceil(abs(value))


def easiest(state: S, generate: Callable[[PRNGKeyArray], S], cost: Callable[[S], Any], difficulty: Any, key: Any) -> S:
    """Best-of-n sampling, for instances that come from data and cannot be edited.

    Returns the least costly of `state` and some new instances: eight at difficulty 0, falling to none at 1.
    """
    draws, numbers = Draws.from_key(key), np.arange(_EXTRA_SAMPLES, dtype=np.int32)
    count = _EXTRA_SAMPLES - between(0, _EXTRA_SAMPLES, difficulty, draws)
    costs = jax.vmap(lambda number: cost(generate(draws.fork(number).key())))(numbers)
    costs = jnp.where(numbers < count, costs.astype(jnp.float32), jnp.inf)
    best = generate(draws.fork(costs.argmin()).key())
    return jax.tree.map(lambda new, old: jnp.where(costs.min() < cost(state), new, old), best, state)
