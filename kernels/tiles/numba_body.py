"""The tile kernel's CPU body. It keeps one row of pixels, and rewrites only the cells in which the next row differs."""

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from visgym_jax.kernels.tiles.scene import BAND, Sheet, Tiles
from visgym_jax.runtime.compiling import compiled
from visgym_jax.runtime.memory import LINE
from visgym_jax.runtime.moves import address, copy, emit_row, finish_rows, row_buffer, row_in

# The columns of `active`: a bit mask of the rows in which to copy, and the copy's addresses and size in bytes.
_WHEN, _TARGET, _SOURCE, _SIZE = range(4)


def draw(sheet: Sheet, out: np.ndarray, scenes: Tiles) -> None:
    # Sprite and layout numbers are used unchecked: `TileSheet.draw` has clipped them.
    scratch = row_buffer(out.shape[2]), np.empty((scenes.grid.shape[2], 4), np.int64)
    _draw(out, *scenes, *sheet, *scratch)


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    grids: Int32[np.ndarray, "batch rows cols"],
    layouts: Int32[np.ndarray, " batch"],
    atlas: UInt8[np.ndarray, "sprites sprite_height sprite_width 3"],
    heights: Int32[np.ndarray, "layouts rows"],
    widths: Int32[np.ndarray, "layouts cols"],
    changes: Int64[np.ndarray, "bands sprites"],
    spans: Int64[np.ndarray, "sprites 2"],
    scratch: UInt8[np.ndarray, " bytes"],
    active: Int64[np.ndarray, "cols 4"],  # A row for each cell whose sprite changes within the band.
) -> None:
    row, row_size = row_in(scratch), 3 * out.shape[2]
    sprite_size, sprite_row_size = atlas.strides[0], atlas.strides[1]
    start = cursor = address(out)
    for slot in range(len(out)):
        layout = np.uint32(layouts[slot])
        for r in range(heights.shape[1]):
            for top in range(0, heights[layout, r], BAND):
                target, count, any_change = row, np.int64(0), 0
                for c in range(widths.shape[1]):
                    sprite, size = np.uint32(grids[slot, r, c]), 3 * widths[layout, c]
                    if size == 0:
                        continue
                    source = address(atlas) + sprite * sprite_size + top * sprite_row_size
                    copy(target, source, size)
                    when = changes[top // BAND, sprite]
                    if when:
                        skip = min(spans[sprite, 0], size)
                        length = min(spans[sprite, 1], size) - skip
                        # A short span is copied in every row (mask -1), which costs less than a mispredicted branch.
                        active[count, _WHEN], active[count, _TARGET] = when if length > 2 * LINE else -1, target + skip
                        active[count, _SOURCE], active[count, _SIZE] = source + skip, length
                        count += 1
                        any_change |= when
                    target += size

                for y in range(min(BAND, heights[layout, r] - top)):
                    for cell in range(count if any_change >> y & 1 else 0):
                        if active[cell, _WHEN] >> y & 1:
                            copy(
                                active[cell, _TARGET], active[cell, _SOURCE] + y * sprite_row_size, active[cell, _SIZE]
                            )
                    cursor = emit_row(start, cursor, row, row_size)
    finish_rows(start, cursor, row)
