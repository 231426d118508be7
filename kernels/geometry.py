"""Products of small matrices, written out as sums, since a GPU's `matmul` rounds its operands (to TF32) by default."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def product(first: ArrayLike, second: ArrayLike) -> Array:
    """A matrix product at full precision on any device."""
    first, second = jnp.asarray(first), jnp.asarray(second)
    terms = [first[..., :, k, None] * second[..., None, k, :] for k in range(first.shape[-1])]
    return sum(terms[1:], terms[0])
