"""The tile kernel's JAX body. A pixel is two loads: where its column begins in the atlas, and then its colour."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from visgym_jax.kernels.pixels import Picture, Pixels, pack_on_host
from visgym_jax.kernels.tiles.scene import Sheet, Tiles
from visgym_jax.runtime.indexing import take


def picture(sheet: Sheet, scenes: Tiles) -> Picture:
    _, sprite_height, sprite_width, _ = sheet.atlas.shape
    (rows, downs), (cols, acrosses) = _locate(sheet.heights), _locate(sheet.widths)
    atlas, (height, width) = pack_on_host(sheet.atlas).ravel(), (rows.shape[1], cols.shape[1])

    def starts(grid: Array, layout: Array) -> Array:
        """For each row of cells and each column of pixels, the flat index in the atlas of the topmost pixel."""
        col, across = (table[0] if len(table) == 1 else jnp.asarray(table)[layout] for table in (cols, acrosses))
        row = np.arange(len(grid), dtype=np.int32)[:, None] + 0 * layout
        return take(grid, row, col[None]) * (sprite_height * sprite_width) + across[None]

    # The barriers keep XLA from recomputing the grid for every column, and `tops` for every row.
    tops = lax.optimization_barrier(jax.vmap(starts)(*lax.optimization_barrier(scenes)))

    def shade(pixels: Pixels) -> Array:
        if len(rows) == 1:
            row, down = rows[0, pixels.y], pixels.fixed(downs[0, pixels.y])
        else:
            row, down = (take(table, pixels.own(scenes.layout), pixels.fixed(pixels.y)) for table in (rows, downs))
        return take(atlas, pixels.own(tops, row, pixels.x) + down * sprite_width)

    return Picture((len(tops), height, width), shade)


def _locate(sizes: Int[np.ndarray, "layouts cells"]) -> Int[np.ndarray, "2 layouts pixels"]:
    """For each pixel along one axis: its cell, and its offset in that cell."""
    located = [[(cell, offset) for cell, size in enumerate(layout) for offset in range(size)] for layout in sizes]
    return np.array(located, np.int32).transpose(2, 0, 1)
