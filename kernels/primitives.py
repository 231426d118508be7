"""The primitive kernel: lit boxes, planes, capsules, spheres and cylinders, seen by cameras side by side.

Each view is sampled on a grid, where the nearest surface wins, and a pixel is the mean of four samples. The bodies work
in float32: they agree to within two levels of 255, except where a sample lies on an outline.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, UInt8

from visgym_jax.kernels.dispatch import Kernels, dispatch
from visgym_jax.kernels.elementwise import Values, maximum, minimum, pack, rint, sqrt, to_int, unpack, where
from visgym_jax.kernels.solids import (
    ALBEDO,
    COLOUR,
    EDGES,
    EYE,
    LIGHT,
    NEARNESS,
    RAY,
    RULING,
    View,
    facet_table,
    rod_table,
)

_SHINE = 28.0  # Levels added where a rod faces the second lamp squarely.


class Canvas(NamedTuple):
    """A frame that is shared equally, from left to right, among the views."""

    height: int
    width: int
    background: tuple[int, int, int]
    oversampled: bool = False  # Four samples inside each pixel, and not the four corners that neighbours share.
    line_width: float = (
        0  # In pixels, of the black lines that rule boxes into squares of `View.pitch`. They oversample.
    )

    def draw(self, views: View, *, kernels: Kernels) -> UInt8[Array, "height width 3"]:
        """Each array of `views` has a leading axis, with an entry for each view."""
        from visgym_jax.kernels.primitives_numba import draw_primitives

        stacked = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), views)
        stride, width = 1 + (self.oversampled or self.line_width > 0), -(-self.width // len(stacked.eye))
        shift = (stride - 1) / 2
        to_samples = np.array(
            [[stride, 0, stride * width / 2 - shift], [0, stride, stride * self.height / 2 - shift], [0, 0, 1]],
            np.float32,
        )
        tables = [
            jax.vmap(functools.partial(table, to_samples, bool(self.line_width)))(stacked)
            for table in (facet_table, rod_table)
        ]
        red, green, blue = self.background
        style = (stride, red | green << 8 | blue << 16, np.float32(self.line_width))
        result = jax.ShapeDtypeStruct((self.height, self.width, 3), jnp.uint8)
        numba_body, jax_body = functools.partial(draw_primitives, *style), functools.partial(_draw, result, *style)
        return dispatch(numba_body, jax_body, result, tables, kernels=kernels, cost=8 * result.size)


def linear(table: Values, at: int, x: Values, y: Values) -> Values:
    return table[at] * x + (table[at + 1] * y + table[at + 2])


def off_line(position: Values) -> Values:
    return abs(position - rint(position))


def ruled_colour(ruling: Values, colour: Values, x: Values, y: Values, nearness: Values, line_width: Values) -> Values:
    """A packed colour, darkened by the share of a pixel that the nearest line covers."""
    depth = 1.0 / nearness
    u, v = linear(ruling, 0, x, y) * depth, linear(ruling, 3, x, y) * depth
    distance = minimum(minimum(off_line(u) * ruling[6], off_line(v) * ruling[7]), off_line(u - v) * ruling[8])
    least = maximum(256.0 - 256.0 * line_width, 0.0)
    bare = to_int(maximum(minimum(distance * 256.0 + (128.0 - 128.0 * line_width), 256.0), least))
    return (colour & 0xFF00FF) * bare >> 8 & 0xFF00FF | (colour & 0xFF00) * bare >> 8 & 0xFF00


def meet_rod(rod: Values, x: Values, y: Values) -> tuple[Values, Values, Values, Values]:
    """Where a sample's ray enters a rod: one over the depth (0 or less if it misses), and the normal there."""
    dx, dy, dz = linear(rod, RAY, x, y), linear(rod, RAY + 3, x, y), linear(rod, RAY + 6, x, y)
    away, up, length = rod[EYE], rod[EYE + 1], rod[EYE + 2]
    flat, side, toward = dx * dx + dy * dy + 1e-12, dy * away, dx * away
    spread = flat - side * side
    depth = (-toward - sqrt(maximum(spread, 0.0))) / flat
    height = up + depth * dz
    level = minimum(maximum(height, 0.0), length)
    on_side, above = (height >= 0.0) & (height <= length), up - level

    # Past an end of the endless cylinder, the ray may still meet the ball, or the disc, that closes that end.
    whole, skew = flat + dz * dz, dz * away - dx * above
    inside = whole - side * side - skew * skew - dy * above * dy * above
    is_round = rod[EYE + 3] > 0
    capped = where(is_round, -toward - dz * above - sqrt(maximum(inside, 0.0)), -above) / where(is_round, whole, dz)
    depth = where(on_side, depth, capped)
    nx, ny, nz = away + depth * dx, depth * dy, above + depth * dz
    hit = (spread >= 0.0) & (on_side | (where(is_round, inside, 1.0 - nx * nx - ny * ny) >= 0.0))
    curved = on_side | is_round
    nz = where(curved, nz, where(height > 0.0, 1.0, -1.0))
    return where(hit, 1.0 / depth, 0.0), where(curved, nx, 0.0), where(curved, ny, 0.0), nz


def rod_colour(rod: Values, nx: Values, ny: Values, nz: Values) -> Values:
    first = maximum(nx * rod[LIGHT + 3] + ny * rod[LIGHT + 4] + nz * rod[LIGHT + 5], 0.0)
    second = maximum(nx * rod[LIGHT + 6] + ny * rod[LIGHT + 7] + nz * rod[LIGHT + 8], 0.0)
    light = maximum(rod[LIGHT] + first * rod[LIGHT + 1] + second * rod[LIGHT + 2], 0.0)
    shine = second * second
    shine = shine * shine
    shine = shine * shine
    shine = shine * shine * _SHINE
    return pack(light * rod[ALBEDO] + shine, light * rod[ALBEDO + 1] + shine, light * rod[ALBEDO + 2] + shine)


def _draw(
    result: jax.ShapeDtypeStruct,
    stride: int,
    background: int,
    line_width: np.float32,
    facets: Float32[Array, "views facets _"],
    rods: Float32[Array, "views rods _"],
) -> Array:
    height, width = result.shape[0], -(-result.shape[1] // len(facets))
    shape = (stride * (height - 1) + 2, stride * (width - 1) + 2)
    y, x = jnp.indices(shape, jnp.float32, sparse=True)

    def nearer(seen: tuple[Array, Array], nearness: Array, colour: Array) -> tuple[tuple[Array, Array], None]:
        wins = nearness > seen[0]
        return (jnp.where(wins, nearness, seen[0]), jnp.where(wins, colour, seen[1])), None

    def bounded(solid: Array) -> Array:
        return functools.reduce(jnp.minimum, [linear(solid, at, x, y) for at in range(0, EDGES, 3)]) >= 0

    def add_facet(seen: tuple[Array, Array], facet: Array) -> tuple[tuple[Array, Array], None]:
        nearness = linear(facet, NEARNESS, x, y)
        colour = pack(*facet[COLOUR : COLOUR + 3])
        if line_width:
            centre = x // 2 * 2 + 0.5, y // 2 * 2 + 0.5
            colour = ruled_colour(facet[RULING:], colour, *centre, linear(facet, NEARNESS, *centre), line_width)
        return nearer(seen, jnp.where(bounded(facet), nearness, 0), colour)

    def add_rod(seen: tuple[Array, Array], rod: Array) -> tuple[tuple[Array, Array], None]:
        nearness, *normal = meet_rod(rod, x, y)
        return nearer(seen, jnp.where(bounded(rod), nearness, 0), rod_colour(rod, *normal))

    def view(facets: Array, rods: Array) -> Array:
        seen = jnp.zeros(shape, jnp.float32), jnp.full(shape, background, jnp.int32)
        seen, _ = lax.scan(add_facet, seen, facets, unroll=6)  # Unrolled, several fuse into one pass over the samples.
        samples = unpack(lax.scan(add_rod, seen, rods, unroll=2)[0][1]).astype(jnp.uint16)
        rows = (samples[:-1:stride] + samples[1::stride] + 1) >> 1
        return ((rows[:, :-1:stride] + rows[:, 1::stride] + 1) >> 1).astype(jnp.uint8)

    return jnp.hstack(list(jax.vmap(view)(facets, rods)))[:, : result.shape[1]]
