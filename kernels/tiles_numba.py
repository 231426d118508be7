"""The tile kernel's CPU body."""

import numpy as np
from jaxtyping import Bool, Int32, UInt8

from visgym_jax.kernels.machine import LINE, address, compiled, copy, emit_row, finish_rows


def draw_tiles(out: UInt8[np.ndarray, "batch height width 3"], *arrays: np.ndarray) -> None:
    _draw(out, np.empty(LINE + 3 * out.shape[2], np.uint8), *arrays)


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    scratch: UInt8[np.ndarray, " bytes"],
    grids: Int32[np.ndarray, "batch rows cols"],
    layouts: Int32[np.ndarray, " batch"],
    atlas: UInt8[np.ndarray, "sprites sprite_height sprite_width 3"],
    changes: Bool[np.ndarray, "sprite_height sprites"],
    heights: Int32[np.ndarray, "layouts rows"],
    widths: Int32[np.ndarray, "layouts cols"],
) -> None:
    """Keeps one row of pixels in the cache, and rewrites only the cells in which the next row differs."""
    row_size = 3 * out.shape[2]
    row, sprites = address(scratch) + LINE, address(atlas)
    start = cursor = address(out)
    sprite_size, sprite_row_size = atlas.strides[0], atlas.strides[1]
    for slot in range(len(out)):
        layout = layouts[slot]
        for r in range(heights.shape[1]):
            for y in range(heights[layout, r]):
                target = row
                for c in range(widths.shape[1]):
                    sprite, size = np.uint32(grids[slot, r, c]), 3 * widths[layout, c]
                    if changes[y, sprite]:
                        copy(target, sprites + sprite * sprite_size + y * sprite_row_size, size)
                    target += size
                cursor = emit_row(start, cursor, row, row_size)
    finish_rows(start, cursor, row)
