"""Culling for the JAX body: which solids may show in each tile of a view, and which tiles need no more than a colour.

The tests are conservative. A solid that is listed for a tile may miss all of its samples, but one that is not listed
shows in none of them.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int32

from visgym_jax.kernels.primitives.formulas import linear
from visgym_jax.kernels.primitives.scene import Style
from visgym_jax.kernels.primitives.tables import FACET
from visgym_jax.runtime.indexing import columns, coordinates, divided

WORD = 31
"""The solids in one word of bits, and in one pass. XLA reduces a longer axis across threads, which costs far more."""

_BEHIND = 0.999  # A facet is hidden by one that covers the tile, if its inverse depth is less by this factor.

Table = Float32[Array, "views solids columns"]
Words = list[Int32[Array, " tiles"]]
"""For each tile, a bit for each solid of one kind."""


class Grid(NamedTuple):
    """How a view is cut into tiles. Where pixels share their corners, tiles share a row or a column of samples."""

    style: Style

    @property
    def samples(self) -> tuple[int, int]:
        """The rows and columns of one tile."""
        return 16 // self.style.stride, 16

    @property
    def pixels(self) -> tuple[int, ...]:
        return tuple((side - 2) // self.style.stride + 1 for side in self.samples)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of tiles."""
        return -(-self.style.height // self.pixels[0]), -(-self.style.view_width // self.pixels[1])

    def corner(self, tile: Int32[Array, "..."]) -> tuple[Array, Array]:
        """The x and y of the first sample of a view's tile."""
        row, col = divided(tile, self.shape[1])
        return col * (self.pixels[1] * self.style.stride), row * (self.pixels[0] * self.style.stride)


def touching(grid: Grid, table: Table, solids: range, wall: Float32[Array, "views tiles"] | None = None) -> Words:
    """Which of a table's solids reach into each tile. Facets behind the inverse depth `wall` are left out."""
    words = []
    for own in passes(solids):
        (edges, depth), bit = _ranges(grid, table, own), 1 << coordinates((len(table), len(own), 1))[1]
        shows = inside([high for _, high in edges])
        if wall is not None:
            shows &= depth[1] >= _BEHIND * wall[:, None]
        words.append(jnp.where(shows, bit, 0).sum(axis=1).ravel())
    return words


def walls(grid: Grid, facets: Table) -> Float32[Array, "views tiles"]:
    """The inverse depth behind which a facet that covers the whole tile hides everything. It is 0 if none covers it."""
    wall: Any = 0.0
    for own in passes(range(facets.shape[1])):
        edges, depth = _ranges(grid, facets, own)
        wall = jnp.maximum(wall, jnp.where(inside([low for low, _ in edges]), depth[0], 0).max(axis=1))
    return wall


def counted(words: Words) -> Int32[Array, " tiles"]:
    return sum(map(lax.population_count, words), jnp.int32(0))


def listed(words: Words, length: int) -> list[Int32[Array, " tiles"]]:
    """The first `length` solids of each tile. Spare places repeat the first solid of all, which does no harm."""
    found: list[Array] = []
    for _ in range(length):
        solid, is_open, rest = 0 * words[0], jnp.bool_(True), list[Array]()
        for number, word in enumerate(words):
            has = is_open & (word != 0)
            solid = jnp.where(has, WORD * number + 31 - lax.clz(word & -word), solid)
            is_open, rest = is_open & ~has, [*rest, jnp.where(has, word & word - 1, word)]
        found, words = [*found, solid], rest
    return found


def row_of(table: Table, view: Int32[Array, "*shape"], solid: Int32[Array, "*shape"]) -> list[Array]:
    """The columns of a solid, in the shape of `as_gathered`."""
    return columns(table.reshape(1, -1, table.shape[2]), (view * table.shape[1] + solid)[None])


def passes(solids: range) -> list[range]:
    return [solids[start : start + WORD] for start in range(0, len(solids), WORD)]


def inside(edges: list[Array]) -> Bool[Array, "..."]:
    """A hidden solid has a NaN among its edges, which fails the comparison."""
    return (edges[0] >= 0) & (edges[1] >= 0) & (edges[2] >= 0) & (edges[3] >= 0)


def _ranges(grid: Grid, table: Table, own: range) -> tuple[list[tuple[Array, Array]], tuple[Array, Array]]:
    """The least and the greatest value in each tile of a solid's four edges, and of a facet's inverse depth.

    Half a sample is added on every side, which is far more than rounding can move an edge.
    """
    (rows, cols), shape = grid.samples, (len(table), len(own), grid.shape[0] * grid.shape[1])
    view, solid, tile = coordinates(shape)
    row, (left, top) = [column.reshape(shape) for column in row_of(table, view, solid + own.start)], grid.corner(tile)
    x, y = left.astype(jnp.float32) + (cols - 1) / 2, top.astype(jnp.float32) + (rows - 1) / 2

    def bounds(at: int) -> tuple[Array, Array]:
        middle, reach = linear(row, at, x, y), abs(row[at]) * (cols / 2) + abs(row[at + 1]) * (rows / 2)
        return middle - reach, middle + reach

    return [bounds(at) for at in range(0, FACET.inverse_depth, 3)], bounds(FACET.inverse_depth)
