"""The primitive kernel's JAX body. It draws tile by tile, and tests at each sample only the solids of its tile.

A tile that is empty, or covered by one plain facet, is filled with a colour. Most others have a few solids, and are
drawn in one pass from short lists. The rest, and those that the pass has no room for, are drawn in a loop with every
solid. So the picture is the same however the tiles fall.

The depth test is a maximum over int32 keys. A key's high bits are those of the surface's inverse depth, since positive
floats sort as integers do. Its low bits, `mask`, hold the complement of the surface's number, so the lowest number wins
a tie. A key of at most `mask` means that nothing was hit. The facets are numbered first. Then each rod has two numbers:
one for its side, and one for its end cap.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int32

from visgym_jax.kernels.colours import pack
from visgym_jax.kernels.columns import tabled
from visgym_jax.kernels.pixels import Frames, Picture, Pixels
from visgym_jax.kernels.primitives import formulas, tiles
from visgym_jax.kernels.primitives.formulas import linear
from visgym_jax.kernels.primitives.scene import Style, View
from visgym_jax.kernels.primitives.tables import FACET, Facet, Rod, solids
from visgym_jax.kernels.primitives.tiles import Grid, Table, row_of
from visgym_jax.runtime.indexing import as_gathered, coordinates, divided, take

_LISTED = 6, 3, 1  # The facets, cylinders and capsules in a tile's lists.
_ROUND = 32  # The loop takes one in so many of all tiles at a time.
_QUAD = (0, 0), (1, 0), (0, 1), (1, 1)  # The samples of one thread, which share each load.


class _Scenes(NamedTuple):
    """The solids of all views."""

    facets: Table
    rods: Table
    colours: Int32[Array, "views facets"]  # The facets' own, packed.
    kinds: tuple[range, range, range]  # The rows of the facets, of the cylinders and of the capsules.

    @property
    def mask(self) -> int:
        return (1 << (len(self.kinds[0]) + 2 * self.kinds[2].stop).bit_length()) - 1


def draw(style: Style, scenes: View) -> Frames:
    (batch, count), grid = jnp.shape(scenes.eye)[:2], Grid(style)
    tables = _tables(style, jax.tree.map(lambda leaf: leaf.reshape(batch * count, *leaf.shape[2:]), scenes))
    wall = None if style.line_width else tiles.walls(grid, tables.facets)
    words = [tiles.touching(grid, tables.facets, tables.kinds[0], wall)]
    words = lax.optimization_barrier(words + [tiles.touching(grid, tables.rods, kind) for kind in tables.kinds[1:]])

    counts, total = [tiles.counted(own) for own in words], len(words[0][0])
    is_plain = (counts[0] <= (0 if wall is None else wall.ravel() > 0)) & (counts[1] + counts[2] == 0)
    first = jax.vmap(take)(tables.colours, tiles.listed(words[0], 1)[0].reshape(batch * count, -1)).ravel()
    plain = lax.optimization_barrier(jnp.where(counts[0] > 0, first, style.background))
    image = jnp.broadcast_to(plain[:, None], (total, math.prod(grid.pixels)))

    room, each_round = min(max(math.ceil(style.busy_share * total), 1), total), -(-total // _ROUND)
    fits = (counts[0] <= _LISTED[0]) & (counts[1] <= _LISTED[1]) & (counts[2] <= _LISTED[2])
    queue, length = _queued(~is_plain & fits, ~is_plain & ~fits, room, each_round)
    own = jnp.minimum(queue[:room], total - 1)
    lists = [
        [kind.start + jnp.stack(tiles.listed([take(word, own) for word in bits], min(most, len(kind))), axis=1)]
        if kind
        else []
        for bits, kind, most in zip(words, tables.kinds, _LISTED, strict=True)
    ]
    image = _drawn(grid, tables, image, queue[:room], lax.optimization_barrier(lists))

    def crowded(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        start, image = carry
        jobs = lax.dynamic_slice_in_dim(queue, start, each_round)
        return start + each_round, _drawn(grid, tables, image, jobs, [tiles.passes(kind) for kind in tables.kinds])

    image = lax.while_loop(lambda carry: carry[0] < length, crowded, (jnp.int32(room), image))[1]
    image = image.reshape(batch, count, *grid.shape, *grid.pixels)

    def shade(pixels: Pixels) -> Array:
        view, x = np.divmod(pixels.x, style.view_width)
        (row, y), (col, x) = np.divmod(pixels.y, grid.pixels[0]), np.divmod(x, grid.pixels[1])
        return pixels.own(image, view, row, col, y, x)

    return Picture((batch, style.height, style.width), shade).frames()


def _tables(style: Style, views: View) -> _Scenes:
    count = jnp.shape(views.eye)[0]

    def table(fields: Facet | Rod) -> Table:
        shape = count, fields.edges[0][0].size
        own = [[jnp.broadcast_to(column.reshape(shape[0], -1), shape) for column in field] for field in fields]
        return tabled(lax.optimization_barrier(own), shape)  # Without the barrier, each entry would compute them all.

    facets, rods = jax.vmap(functools.partial(solids, style))(views)
    facets = jax.tree.map(lambda column: jnp.broadcast_to(column, facets.edges[0].shape), facets)
    arrays = table(facets), table(rods) if rods else None, pack(*facets.colour).reshape(count, -1)
    cylinders, capsules = (jnp.shape(kind.radii)[1] if kind else 0 for kind in (views.cylinders, views.capsules))
    kinds = range(arrays[0].shape[1]), range(cylinders), range(cylinders, cylinders + capsules)
    stored: Any = lax.optimization_barrier(arrays)
    return _Scenes(stored[0], stored[1], stored[2], kinds)


def _queued(
    first: Bool[Array, " tiles"], second: Bool[Array, " tiles"], room: int, spare: int
) -> tuple[Int32[Array, " places"], Int32[Array, ""]]:
    """Lists the tiles of `first`, and after them, but not before place `room`, those of `second`. Also the length.

    A place that is left over holds a number past the last tile's.
    """
    total, ranks = len(first), jnp.cumsum(jnp.stack([first, second]), axis=1, dtype=jnp.int32)
    start, size = jnp.maximum(ranks[0, -1], room), room + total + spare
    places = jnp.where(first, ranks[0] - 1, jnp.where(second, start + ranks[1] - 1, size))
    queue = (total + jnp.arange(size, dtype=jnp.int32)).at[places].set(jnp.arange(total, dtype=jnp.int32), mode="drop")
    return queue, start + ranks[1, -1]


def _drawn(
    grid: Grid, scenes: _Scenes, image: Array, jobs: Int32[Array, " jobs"], lists: Sequence[Sequence[Array | range]]
) -> Int32[Array, "tiles pixels"]:
    """`image` with the tiles `jobs` drawn. Each kind has its passes: a list of rows for each job, or one for all."""
    shape = len(jobs), math.prod(grid.samples) // len(_QUAD)
    keys = [jnp.zeros(shape, jnp.int32)] * len(_QUAD)
    for kind, passes in enumerate(lists):
        for own in passes:
            keys = _nearest(grid, scenes, jobs, kind, own, keys)
            keys = [key.reshape(shape) for key in lax.optimization_barrier(as_gathered(keys))]
    (view, x, y), keys = as_gathered((_places(grid, scenes, jobs, shape), keys))
    quad = [_shade(grid.style, scenes, view, key, x, y, *step) for key, step in zip(keys, _QUAD, strict=True)]
    if grid.style.stride == 1:
        rows, cols = grid.samples
        samples = jnp.stack(lax.optimization_barrier(quad)).reshape(2, 2, len(jobs), rows // 2, cols // 2)
        samples = samples.transpose(2, 3, 0, 4, 1).reshape(len(jobs), rows, cols)
        quad = [samples[:, down : rows - 1 + down, right : cols - 1 + right] for right, down in _QUAD]
    pixels = _mean(_mean(quad[0], quad[2]), _mean(quad[1], quad[3])).reshape(len(jobs), -1)
    return image.at[jobs].set(pixels, mode="drop", unique_indices=True, wrap_negative_indices=False)


def _places(grid: Grid, scenes: _Scenes, jobs: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """The view of each thread, and the x and y of its first sample. The first axis is for jobs, the last for quads."""
    view, tile = divided(jnp.broadcast_to(jobs.reshape(-1, *[1] * (len(shape) - 1)), shape), math.prod(grid.shape))
    (left, top), (row, col) = grid.corner(tile), divided(coordinates(shape)[-1], grid.samples[1] // 2)
    return jnp.minimum(view, len(scenes.facets) - 1), *(
        (a + 2 * b).astype(jnp.float32) for a, b in ((left, col), (top, row))
    )


def _nearest(
    grid: Grid, scenes: _Scenes, jobs: Array, kind: int, rows: Array | range, keys: list[Array]
) -> list[Int32[Array, "jobs quads"]]:
    """For each of a quad's four samples, the greatest of its key so far and those of some solids of one kind."""
    shape = len(jobs), len(rows) if isinstance(rows, range) else rows.shape[1], keys[0].shape[1]
    solid = coordinates(shape)[1] + rows.start if isinstance(rows, range) else jnp.broadcast_to(rows[..., None], shape)
    view, x, y = _places(grid, scenes, jobs, shape)
    row = [column.reshape(shape) for column in row_of(scenes.rods if kind else scenes.facets, view, solid)]
    number = len(scenes.kinds[0]) + 2 * solid if kind else solid

    def key_at(x: Array, y: Array) -> Array:
        if kind == 0:
            edges = [linear(row, at, x, y) for at in range(0, FACET.inverse_depth, 3)]
            found, on_end = jnp.where(tiles.inside(edges), linear(row, FACET.inverse_depth, x, y), 0), False
        else:
            found, on_end = (
                formulas.intersect_cylinder(row, x, y) if kind == 1 else (formulas.intersect_capsule(row, x, y), False)
            )
        return (lax.bitcast_convert_type(found, jnp.int32) | scenes.mask) ^ (number + on_end)

    keys = [
        jnp.maximum(key[:, None], key_at(x + right, y + down)) for key, (right, down) in zip(keys, _QUAD, strict=True)
    ]
    return lax.reduce(keys, [np.int32(0)] * len(keys), lambda a, b: list(map(jnp.maximum, a, b)), (1,))


def _shade(style: Style, scenes: _Scenes, view: Array, key: Array, x: Array, y: Array, right: int, down: int) -> Any:
    """Deferred shading: decodes the winning surface from a sample's key, and computes its packed colour."""
    mask, first_rod = scenes.mask, len(scenes.kinds[0])
    facet = jnp.minimum(~key & mask, first_rod - 1)
    colour = as_gathered(take(scenes.colours, view, facet))
    if style.line_width:
        row, centre = row_of(scenes.facets, view, facet), (x + 0.5, y + 0.5)
        depth = 1 / linear(row, FACET.inverse_depth, *centre)
        colour = formulas.ruled_colour(row[FACET.ruling :], colour, *centre, depth, style.line_width)
    if scenes.rods is not None:
        surface = (~key & mask) - first_rod
        rod = row_of(scenes.rods, view, jnp.clip(surface >> 1, 0, scenes.rods.shape[1] - 1))
        inverse_depth = lax.bitcast_convert_type(key & ~mask | mask >> 1, jnp.float32)
        lit = formulas.rod_colour(rod, x + right, y + down, inverse_depth, surface & 1 == 1, True)
        colour = jnp.where(surface < 0, colour, lit)
    return jnp.where(key > mask, colour, style.background)


def _mean(first: Array, second: Array) -> Array:
    """The mean of two packed colours in each channel, rounded up."""
    return (first | second) - ((first ^ second) >> 1 & 0x7F7F7F)
