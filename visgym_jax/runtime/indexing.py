"""Look-ups and divisions in the forms that XLA compiles to the fewest instructions, and fuses into their users.

Indices must be in range: there is no wrapping of negative ones, and nothing is filled in.
"""

import math
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Int, Int32, Shaped

T = TypeVar("T")
Index = Int[ArrayLike, "..."]


def flattened(shape: tuple[int, ...], *index: Index) -> Any:
    """The row-major flat index of `index` in an array of this shape. Constant terms are summed at trace time."""
    terms = [at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(index)]
    return sum((x for x in terms if isinstance(x, Array)), sum(x for x in terms if not isinstance(x, Array)))


def take(table: ArrayLike, *index: Index) -> Any:
    """`table[index]`, with an index for each axis. If all are NumPy arrays, so is the result."""
    if not any(isinstance(operand, Array) for operand in (table, *index)):
        return np.asarray(table)[tuple(map(np.asarray, index))]
    places = flattened(jnp.shape(table), *index)
    return jnp.ravel(table).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def columns(tables: Shaped[Array, "batch rows columns"], rows: Int[Array, "batch ..."]) -> list[Array]:
    """Gathers `rows` from each slot's own table. Returns one array for each column, in the shape of `as_gathered`."""
    found = jax.vmap(lambda table, row: table.at[row].get(mode="promise_in_bounds", wrap_negative_indices=False))(
        tables, rows
    )
    found = found.reshape(-1, 1, 1, tables.shape[2])
    return [found[..., column] for column in range(tables.shape[2])]


def fields_at(table: Shaped[Array, "rows fields"], row: Int[Array, "*pixels 1"]) -> list[Array]:
    """The fields of `table[row]`, each in the shape of `row`, so that XLA fuses a whole pixel's work.

    Broadcast columns would each be stored, and then be too many operands for one fusion.
    """
    numbers = lax.GatherDimensionNumbers((row.ndim - 1, row.ndim), (), (0,))
    found = lax.gather(table, row, numbers, (1, table.shape[1]), mode="clip")
    return [found[..., field] for field in range(table.shape[1])]


def entry_at(table: Array, place: Int[Array, "*pixels 1"]) -> Int32[Array, "*pixels 1"]:
    """`table.ravel()[place]`, in the shape that `fields_at` gives."""
    numbers = lax.GatherDimensionNumbers((place.ndim - 1,), (), (0,))
    return lax.gather(table.ravel(), place, numbers, (1,), mode="clip").astype(jnp.int32)


def coordinates(shape: tuple[int, ...], dtype: DTypeLike = jnp.int32) -> list[Array]:
    """Each element's index along each axis, at the full shape.

    Work that is done on smaller arrays and broadcast later is apt to be stored by XLA in a launch of its own.
    """
    return [lax.broadcasted_iota(dtype, shape, axis) for axis in range(len(shape))]


def as_gathered(tree: T) -> T:
    """Reshapes each array to (elements, 1, 1), the shape to which XLA normalises a gather with two indices.

    Work on gathered values should stay in that shape to its end. XLA assumes that a value which is reshaped and then
    used twice would be computed twice, so it declines to fuse it and stores it in a pass of its own.
    """
    return jax.tree.map(lambda array: array.reshape(-1, 1, 1), tree)


def window(table: Array, row: Index, first: Index, length: int) -> list[Array]:
    """The items of `table[row, first : first + length]`, with `first` clamped so that they lie within the row.

    The two indices are kept separate, since a flat index could overflow an int32 in a large table.
    """
    starts = jnp.stack(jnp.broadcast_arrays(jnp.asarray(row, jnp.int32), first), axis=-1)
    numbers = lax.GatherDimensionNumbers((starts.ndim - 1,), (0,), (0, 1))
    found = lax.gather(table, starts, numbers, (1, length), mode="clip")
    return [found[..., place] for place in range(length)]


def followed(links: Int32[Array, " nodes"], most: int) -> Int32[Array, " nodes"]:
    """Follows each node's links to their end, which is at most `most` links away, by pointer jumping.

    A link holds the next node in its lower 16 bits, and its cost above them. The last node links to itself at no cost.
    The result has the same form, with the end and the sum of the costs.
    """
    reach = 1
    while reach < most:
        table = links = lax.optimization_barrier(links)
        for _ in range(2):  # XLA fuses no more look-ups in a row than these.
            links = (links & ~0xFFFF) + take(table, links & 0xFFFF)
        reach *= 3
    return links


def divided(values: Int[Array, "*shape"], divisor: Any) -> tuple[Array, Array]:
    """`divmod` of numbers that are not negative, without the corrections that `jnp.divmod` makes for the sign."""
    quotient = lax.div(values.view(jnp.uint32), jnp.asarray(divisor).astype(jnp.uint32)).view(jnp.int32)
    return quotient, values - quotient * divisor
