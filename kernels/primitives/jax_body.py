"""The primitive kernel's JAX body. Each sample finds its nearest surface in registers, and shades that one alone.

The depth test is a maximum over int32 keys. A key's high bits are those of the surface's inverse depth, since positive
floats sort as integers do. Its low bits, `mask`, hold the complement of the surface's number, so the lowest number wins
a tie. A key of at most `mask` means that nothing was hit. The facets are numbered first. Then each rod has two numbers:
one for its side, and one for its end cap.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32, UInt32

from visgym_jax.kernels.colours import pack
from visgym_jax.kernels.columns import tabled
from visgym_jax.kernels.pixels import Frames, Picture, Pixels
from visgym_jax.kernels.primitives import formulas
from visgym_jax.kernels.primitives.formulas import linear
from visgym_jax.kernels.primitives.scene import Style, View
from visgym_jax.kernels.primitives.tables import ROD, Facet, Rod, bounded, solids
from visgym_jax.runtime.indexing import as_gathered, columns, coordinates, take

Samples = Int32[Array, "views rows cols"]

_TOGETHER = 4  # Samples of a row that one thread computes.
# The most in one pass. XLA reduces a longer axis across threads, and writes each key to memory for that.
_MOST_SOLIDS = 31
_FLAT = 1e-12  # A horizontal edge is given this slope, so that it crosses each row somewhere.


def draw(style: Style, scenes: View) -> Frames:
    stride, (batch, count) = style.stride, jnp.shape(scenes.eye)[:2]
    views = jax.tree.map(lambda leaf: leaf.reshape(batch * count, *leaf.shape[2:]), scenes)
    facets, rods = jax.vmap(functools.partial(solids, style))(views)
    facets = jax.tree.map(lambda column: column.reshape(batch * count, -1), bounded(facets))
    # A row of samples is padded to whole vectors of four, which a thread then computes together.
    shape = (batch * count, stride * (style.height - 1) + 2, -(-(stride * (style.view_width - 1) + 2) // 4) * 4)
    first_rod, num_rods = facets.edges[0].shape[1], rods.edges[0].shape[1] if rods else 0
    mask = (1 << (first_rod + 2 * num_rods).bit_length()) - 1

    # The barriers keep the compiler from mixing the passes, which it would pay for with large temporary arrays.
    found = [_nearest_facet(facets, own, shape, mask) for own in _passes(range(first_rod))]
    if rods:
        cylinders = jnp.shape(views.cylinders.radii)[1] if views.cylinders else 0
        for kind, rounded in ((range(cylinders), False), (range(cylinders, num_rods), True)):
            found += [_nearest_rod(rods, own, rounded, first_rod, shape, mask) for own in _passes(kind)]
    keys = [functools.reduce(jnp.maximum, place) for place in zip(*found, strict=True)]
    nearest = jnp.stack(keys, axis=-1).reshape(shape)
    colours = lax.optimization_barrier(_shade(style, facets, rods, nearest, mask))
    samples = colours.reshape(batch, count, *shape[1:])

    def resolve(pixels: Pixels) -> Array:
        view, x = np.divmod(pixels.x, style.view_width)
        left, right = (
            _mean(*(pixels.own(samples, view, stride * pixels.y + below, stride * x + side) for below in range(2)))
            for side in range(2)
        )
        return _mean(left, right)

    return Picture((batch, style.height, style.width), resolve).frames()


def _passes(solids: range) -> list[range]:
    return [solids[start : start + _MOST_SOLIDS] for start in range(0, len(solids), _MOST_SOLIDS)]


def _mean(first: Array, second: Array) -> Array:
    """The mean of two packed colours in each channel, rounded up."""
    return (first | second) - ((first ^ second) >> 1 & 0x7F7F7F)


def _key(inverse_depth: Array, number: Any, mask: int) -> Array:
    return (lax.bitcast_convert_type(inverse_depth, jnp.int32) | mask) ^ number


def _spans(facets: Facet, rows: int, cols: int) -> tuple[UInt32[Array, "views facets rows"], ...]:
    """Where each facet covers each row: the first sample, and the number of samples."""
    a, b, c = (facets.edges[term::3] for term in range(3))
    # Each edge crosses a row at one x. That is a limit on the left if the edge's function rises, and else on the right.
    scales = [
        -1 / jnp.where(abs(slope) > _FLAT * (abs(y) + abs(z)), slope, _FLAT * (abs(y) + abs(z)))
        for slope, y, z in zip(a, b, c, strict=True)
    ]
    edges = lax.optimization_barrier(
        [(scale < 0, y * scale, z * scale) for scale, y, z in zip(scales, b, c, strict=True)]
    )
    y = coordinates((*a[0].shape, rows), jnp.float32)[2]
    low, high = jnp.zeros_like(y), jnp.full_like(y, cols)
    for rises, per_row, offset in jax.tree.map(lambda column: column[..., None], edges):
        x = jnp.clip(per_row * y + offset, -1, cols)
        low, high = jnp.where(rises, jnp.maximum(low, x), low), jnp.where(rises, high, jnp.minimum(high, x))
    first, stop = jnp.ceil(low).astype(jnp.int32), jnp.floor(high).astype(jnp.int32) + 1
    return first.astype(jnp.uint32), jnp.maximum(stop - first, 0).astype(jnp.uint32)


def _greatest(key_at: Callable[[Array, Any, Array], Array], count: int, shape: tuple[int, ...]) -> list[Array]:
    """The greatest of `key_at(solid, x, y)` over `count` solids. A thread takes four samples, which share each load."""
    _, solid, y, _ = coordinates((shape[0], count, shape[1], shape[2] // _TOGETHER))
    x = np.arange(shape[2], dtype=np.uint32).reshape(1, 1, 1, -1, _TOGETHER)
    keys = [key_at(solid, x[..., place], y.astype(jnp.float32)) for place in range(_TOGETHER)]
    return lax.reduce(keys, [np.int32(0)] * _TOGETHER, lambda a, b: list(map(jnp.maximum, a, b)), (1,))


def _nearest_facet(facets: Facet, own: range, shape: tuple[int, ...], mask: int) -> list[Array]:
    facets = jax.tree.map(lambda column: column[:, own.start : own.stop], facets)
    (first, count), plane = lax.optimization_barrier((_spans(facets, *shape[1:]), facets.inverse_depth))

    def key_at(facet: Array, x: Any, y: Array) -> Array:
        found = linear([column[..., None, None] for column in plane], 0, x.astype(np.float32), y)
        # Left of the span, the unsigned difference wraps round to a large number.
        return jnp.where(x - first[..., None] < count[..., None], _key(found, facet + own.start, mask), 0)

    return _greatest(key_at, count.shape[1], shape)


def _nearest_rod(
    rods: Rod, own: range, rounded: bool, first_rod: int, shape: tuple[int, ...], mask: int
) -> list[Array]:
    row = [column for field in rods for column in field][ROD.ray : ROD.albedo]
    row = lax.optimization_barrier([column[:, own.start : own.stop] for column in row])
    row = [None] * ROD.ray + [column[..., None, None] for column in row]

    def key_at(rod: Array, x: Any, y: Array) -> Array:
        x, number = x.astype(np.float32), 2 * rod + (first_rod + 2 * own.start)
        found, on_end = (
            (formulas.intersect_capsule(row, x, y), False) if rounded else formulas.intersect_cylinder(row, x, y)
        )
        return _key(found, number + on_end, mask)  # The key of a miss is at most `mask`.

    return _greatest(key_at, len(own), shape)


def _shade(style: Style, facets: Facet, rods: Rod | None, keys: Samples, mask: int) -> Samples:
    """Deferred shading: decodes the winning surface from each sample's key, and computes its packed colour."""

    def look_up(fields: list[list[Array]], count: int, row: Array) -> list[Array]:
        table = tabled([[column.reshape(len(keys), -1) for column in field] for field in fields], (len(keys), count))
        return columns(lax.optimization_barrier(table), jnp.clip(row, 0, count - 1))

    key, (_, y, x) = lax.optimization_barrier(as_gathered(keys)), as_gathered(coordinates(keys.shape, jnp.float32))
    first_rod, number = facets.edges[0].shape[1], ~key.reshape(keys.shape) & mask
    colours = lax.optimization_barrier(pack(*facets.colour))
    colour = as_gathered(jax.vmap(take)(colours, jnp.minimum(number, first_rod - 1)))
    if style.line_width:
        facet = look_up([facets.inverse_depth, facets.ruling], first_rod, number)
        centre = jnp.floor(x / 2) * 2 + 0.5, jnp.floor(y / 2) * 2 + 0.5
        colour = formulas.ruled_colour(facet[3:], colour, *centre, 1 / linear(facet, 0, *centre), style.line_width)
    if rods:
        rod = [None] * ROD.ray + look_up(list(rods[1:]), rods.edges[0].shape[1], number - first_rod >> 1)
        surface, inverse_depth = (
            (~key & mask) - first_rod,
            lax.bitcast_convert_type(key & ~mask | mask >> 1, jnp.float32),
        )
        colour = jnp.where(surface < 0, colour, formulas.rod_colour(rod, x, y, inverse_depth, surface & 1 == 1, True))
    return jnp.where(key > mask, colour, style.background).reshape(keys.shape)
