"""What `jax.grad` needs of code that JAX cannot differentiate: host bodies, and loops of no fixed length."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float

from visgym_jax.runtime.entries import entry

T = TypeVar("T")

# The finite-difference step, as a share of max(|x|, 1). A smaller one would be lost in float32's rounding.
_RELATIVE_STEP = 1e-3


def with_estimated_slope(function: Callable[[T], Float[Array, " n"]]) -> Callable[[T], Float[Array, " n"]]:
    """Gives a function of a tree of real numbers a derivative, by central differences.

    The whole Jacobian is estimated, with two calls for each number, since reverse mode needs a product that it can
    transpose. A program that does not use the derivative makes none of those calls.
    """
    wrapped = jax.custom_jvp(lambda tree: function(tree))

    @wrapped.defjvp
    @entry  # JAX calls this later, under the user's settings.
    def jvp(primals: tuple[T], tangents: tuple[T]) -> tuple[Array, Array]:
        (numbers, unravel), (tangent, _) = ravel_pytree(primals[0]), ravel_pytree(tangents[0])
        steps = _RELATIVE_STEP * jnp.maximum(abs(numbers), 1)
        points = numbers + jnp.concatenate([jnp.diag(steps), -jnp.diag(steps)])
        above, below = jnp.split(jax.vmap(lambda point: wrapped(unravel(point)))(points), 2)
        jacobian = jnp.where(jnp.isfinite(above - below), above - below, 0) / (2 * steps[:, None])
        return wrapped(primals[0]), (jacobian * tangent[:, None]).sum(axis=0)

    return wrapped


def without_slope(condition: Bool[Array, ""], tree: T) -> T:
    """`lax.stop_gradient` where the traced `condition` holds. Not even a NaN then flows back through it."""
    return with_slope_of(lax.stop_gradient(tree), tree, condition)


def with_slope_of(new: T, old: T, mask: Bool[Array, "*slots"]) -> T:
    """Gives a derivative to `new`, which was computed from `lax.stop_gradient(old)`.

    The slots of `mask` must have values that do not depend on `old`, and the others must be unchanged. The tangent is
    then 0 in the former, and that of `old` in the latter.
    """

    def join(new: Array, old: Array) -> Array:
        return _with_tangent_of(new, old, mask) if jnp.issubdtype(new.dtype, jnp.floating) else new

    return jax.tree.map(join, new, old)


@jax.custom_jvp
def _with_tangent_of(new: Array, old: Array, mask: Array) -> Array:
    return new


@_with_tangent_of.defjvp
@entry
def _masked_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (new, old, mask), (_, tangent, _) = primals, tangents
    return _with_tangent_of(new, old, mask), jnp.where(jnp.expand_dims(mask, range(mask.ndim, new.ndim)), 0, tangent)
