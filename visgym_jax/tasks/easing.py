"""What the tasks share in making an instance easier. `difficulty` runs from 0 to 1."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Float32, Int32, PRNGKeyArray

from visgym_jax.core.draws import Draws

S = TypeVar("S")
Difficulty = Float32[Array, ""]

_NEAREST = 0.02  # The share of its way that an instance still has to go at difficulty 0.
_RIVALS = 8


def between(least: ArrayLike, most: ArrayLike, difficulty: Difficulty, draws: Draws) -> Int32[Array, ""]:
    """A whole number from `least` to `most`. It is rounded at random, so that its mean grows evenly."""
    return jnp.minimum((least + difficulty * jnp.subtract(most, least) + draws.uniform()).astype(jnp.int32), most)


def shrinkage(error: Float[Array, ""], tolerance: float, difficulty: Difficulty) -> Float32[Array, ""]:
    """The factor for an error that shrinks its excess over the tolerance. An error within the tolerance is kept."""
    kept = _NEAREST + (1 - _NEAREST) * difficulty
    return kept + (1 - kept) * jnp.minimum(tolerance / jnp.maximum(error, 1e-9), 1)


def rounded_outward(value: Float[Array, ""]) -> Float[Array, ""]:
    """Away from 0, so that rounding brings no error inside its tolerance."""
    return jnp.sign(value) * jnp.ceil(abs(value))


def easiest(state: S, generate: Callable[[PRNGKeyArray], S], cost: Callable[[S], Any], difficulty: Any, key: Any) -> S:
    """For instances that the data fixes: the least costly of `state` and of up to eight more, all at difficulty 0."""
    draws, numbers = Draws.from_key(key), np.arange(_RIVALS, dtype=np.int32)
    count = _RIVALS - between(0, _RIVALS, difficulty, draws)
    costs = jax.vmap(lambda number: cost(generate(draws.fork(number).key())))(numbers)
    costs = jnp.where(numbers < count, costs.astype(jnp.float32), jnp.inf)
    best = generate(draws.fork(costs.argmin()).key())
    return jax.tree.map(lambda new, old: jnp.where(costs.min() < cost(state), new, old), best, state)
