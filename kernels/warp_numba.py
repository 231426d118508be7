"""The warp kernel's CPU body. It draws run by run, in the cheapest of three ways that give the same bytes."""

from typing import Any

import numpy as np
from jaxtyping import Int32, Int64, UInt8, UInt16

from visgym_jax.kernels.blending import PIXELS, blend_across, blend_points, blend_rows
from visgym_jax.kernels.machine import LINE, address, compiled, copy, emit_row, finish_rows, inlined
from visgym_jax.kernels.warp import BACKDROP, FRACTION_BITS, MISSING, ONE


@inlined
def _split(coordinate: Any, size: int) -> tuple[Any, Any]:
    """As `warp._split`, after clipping. The casts keep Numba's arithmetic in 32 bits, as JAX's is."""
    clipped = min(max(np.int32(coordinate), np.int32(0)), np.int32((size - 1) * ONE))
    first = min(np.int32(clipped >> FRACTION_BITS), np.int32(size - 2))
    return first, np.uint16(np.int32(clipped - first * ONE) >> (FRACTION_BITS - 8))


@inlined
def _blend_span(target: int, above: int, below: int, size: int, weight: int) -> None:
    """Blends `size` bytes of two rows, and reads no others. `size` is at least 32."""
    offset = 0
    while offset < size - 32:
        blend_rows(target + offset, above + offset, below + offset, weight)
        offset += 32
    blend_rows(target + size - 32, above + size - 32, below + size - 32, weight)


def draw_collage(
    out: np.ndarray, indices: np.ndarray, maps: np.ndarray, photos: np.ndarray, *layout: np.ndarray
) -> None:
    # Blends write past the end of their run. The next run takes that, or the slack at the end of the row.
    padded, panels = out.shape[2] + 2 * PIXELS, indices.shape[1]
    rows = np.empty(LINE + 3 * padded, np.uint8), np.zeros(3 * photos.shape[2] + 2, np.uint8)
    plans = np.full(panels, -1), np.zeros((panels, padded), np.int32), np.zeros((panels, padded), np.uint16)
    points = np.empty(padded, np.int32), np.empty(padded, np.uint16), np.empty(padded, np.uint16)
    _draw(out, indices, maps, photos, *layout, *rows, *plans, *points)


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    indices: Int32[np.ndarray, "batch panels"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    photos: UInt8[np.ndarray, "photos photo_height photo_width 3"],
    runs: Int32[np.ndarray, "runs 4"],
    columns: Int32[np.ndarray, "panels 2"],
    backdrop: UInt8[np.ndarray, "height width 3"],
    scratch: UInt8[np.ndarray, " bytes"],  # The row being drawn.
    blended: UInt8[np.ndarray, " photo_bytes"],  # Two rows of a photo, blended.
    planned: Int64[np.ndarray, " panels"],  # For an upright panel: the slot for which the next two hold
    column_offsets: Int32[np.ndarray, "panels padded"],  # where each column samples the photo.
    column_across: UInt16[np.ndarray, "panels padded"],
    offsets: Int32[np.ndarray, " padded"],  # Where each pixel of a turned run samples it.
    across: UInt16[np.ndarray, " padded"],
    down: UInt16[np.ndarray, " padded"],
) -> None:
    width, padded, photo_height, photo_width = out.shape[2], len(offsets), photos.shape[1], photos.shape[2]
    stride = 3 * photo_width
    row = address(scratch) + LINE
    start = cursor = address(out)

    for slot in range(len(out)):
        for run in range(len(runs)):
            y, first, stop, panel = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            target, count = row + 3 * first, stop - first
            if panel == BACKDROP:
                copy(target, address(backdrop) + 3 * (y * width + first), 3 * count)
            elif indices[slot, panel] < 0:
                for byte in range(3 * first, 3 * stop):
                    scratch[LINE + byte] = MISSING[byte % 3]
            else:
                photo = address(photos) + indices[slot, panel] * photo_height * stride
                du, dv = maps[slot, panel, 0, 0], maps[slot, panel, 1, 0]
                u = du * first + maps[slot, panel, 0, 1] * y + maps[slot, panel, 0, 2]
                v = dv * first + maps[slot, panel, 1, 1] * y + maps[slot, panel, 1, 2]
                upright = dv == 0 and maps[slot, panel, 0, 1] == 0
                whole = upright and du == ONE and (u | v) & (ONE - 1) == 0

                if whole and 0 <= u <= (photo_width - count) * ONE and 0 <= v < photo_height * ONE:
                    copy(target, photo + (v >> FRACTION_BITS) * stride + 3 * (u >> FRACTION_BITS), 3 * count)
                elif upright and 0 <= du < (1 << 30) // padded and abs(u) < 1 << 29 and stride >= 32:
                    if planned[panel] != slot:
                        planned[panel] = slot
                        for x in range(columns[panel, 0], columns[panel, 1]):
                            col, column_across[panel, x] = _split(u + du * (x - first), photo_width)
                            column_offsets[panel, x] = 3 * col
                    top, weight = _split(v, photo_height)
                    left = min(column_offsets[panel, first], stride - 32)
                    size = max(column_offsets[panel, stop - 1] + 6 - left, 32)
                    above = photo + top * stride + left
                    _blend_span(address(blended) + left, above, above + stride, size, weight)
                    at_offsets = address(column_offsets) + 4 * (panel * padded + first)
                    at_across = address(column_across) + 2 * (panel * padded + first)
                    for x in range(0, count, PIXELS):
                        blend_across(target + 3 * x, address(blended), at_offsets + 4 * x, at_across + 2 * x)
                else:
                    for x in range((count + PIXELS - 1) & -PIXELS):
                        col, across[x] = _split(np.int32(u) + np.int32(du * np.int32(x)), photo_width)
                        top, down[x] = _split(np.int32(v) + np.int32(dv * np.int32(x)), photo_height)
                        offsets[x] = top * stride + 3 * col
                    at_offsets, at_across, at_down = address(offsets), address(across), address(down)
                    for x in range(0, count, PIXELS):
                        blend_points(
                            target + 3 * x, photo, stride, at_offsets + 4 * x, at_across + 2 * x, at_down + 2 * x
                        )
            if stop == width:
                cursor = emit_row(start, cursor, row, 3 * width)
    finish_rows(start, cursor, row)
