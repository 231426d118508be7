"""The warp kernel's CPU body. It draws run by run, with the cheapest of four methods that give the same bytes.

An integer translation is a copy, and an exact halving takes means of bytes. Any other axis-aligned scaling is
separable: two rows are blended, and the result is interpolated along x. Any other map is sampled point by point.
"""

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.warp.blending import (
    PIXELS,
    PLAN_BYTES,
    WIDEST_STEP,
    blend_across,
    blend_points,
    blend_rows,
    dim,
    halve,
    locate,
    locate_across,
)
from visgym_jax.kernels.warp.scene import BACKDROP, FRACTION_BITS, ONE, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.memory import LINE, PAGE, aligned
from visgym_jax.runtime.moves import (
    LONG_RUN,
    address,
    copy,
    copy_roughly,
    emit_row,
    finish_rows,
    prefetch,
    row_buffer,
    row_in,
    send_run,
)

# How a panel is drawn in the present frame.
_MISSING, _SHIFTED, _HALVED, _AXIS_ALIGNED, _GENERAL = range(5)
_ROWS_AHEAD = 4


def draw(layout: Layout, out: np.ndarray, scenes: Panels, photos: np.ndarray) -> None:
    warn_of_missing(scenes.photo)
    # Runs are written in whole vectors, which leaves up to 31 bytes of junk after each. The next run overwrites that,
    # and after the last one it falls in the padding of the row buffer. The buffer of two blended rows starts at a page,
    # as that one does, and has the 16 spare bytes that `blend_across` reads.
    padded, panels = out.shape[2] + 2 * PIXELS, len(layout.boxes)
    rows = row_buffer(out.shape[2]), aligned((3 * photos.shape[2] + 16,), np.uint8, PAGE)
    plans = aligned((panels, padded // PIXELS, PLAN_BYTES // 4), np.int32), aligned((2, padded), np.int32)
    missing = np.frombuffer(bytes(MISSING) * padded, np.uint8)
    order = scenes.photo.argsort()  # Frames of one photo are drawn together, while it is in the cache.
    fixed = layout.runs, layout.boxes, layout.run_colours
    _draw(out, order, *scenes, photos, *fixed, missing, *rows, *plans, np.empty((panels, 2), np.int64))


@inlined
def _method(
    index: int, affine: Int32[np.ndarray, "2 3"], box: Int32[np.ndarray, " 4"], photo_width: int, height: int
) -> int:
    """The cheapest method that can draw a panel with this bounding box.

    Memory safety rests on these tests. `_SHIFTED` and `_HALVED` do not clamp, so the box must map into the photo.
    `_AXIS_ALIGNED` needs photo rows of at least 32 bytes, and x coordinates that never fall or overflow an int32.
    """
    left, top, right, bottom = box[0], box[1], box[2], box[3]
    du, u = affine[0, 0], affine[0, 0] * left + affine[0, 2]
    if index < 0:
        return _MISSING
    if affine[0, 1] or affine[1, 0] or du < 0 or abs(u) + du * (right - left + PIXELS) >= 1 << 31:
        return _GENERAL
    whole = du == affine[1, 1] == ONE and (u | affine[1, 2]) & (ONE - 1) == 0
    fits_down = 0 <= affine[1, 2] + top * ONE <= (height - bottom + top) * ONE
    if whole and fits_down and 0 <= u <= (photo_width - right + left) * ONE:
        return _SHIFTED
    v = int(affine[1, 1]) * top + affine[1, 2]
    halves = du == affine[1, 1] == 2 * ONE and u % ONE == v % ONE == ONE // 2 and min(u, v) >= 0
    if halves and u // ONE + 2 * (right - left) <= photo_width and v // ONE + 2 * (bottom - top) <= height:
        return _HALVED
    return _AXIS_ALIGNED if 3 * photo_width >= 32 and du <= WIDEST_STEP * ONE else _GENERAL


@inlined
def _read_ahead(source: int, stride: int, size: int) -> None:
    """Prefetches the same bytes some rows further down. The hardware prefetcher misses such short, scattered reads."""
    line = source + _ROWS_AHEAD * stride
    end = line + size
    while line < end:
        prefetch(line)
        line += LINE


@inlined
def _blend_span(target: int, above: int, below: int, size: int, weight: int) -> None:
    """Blends `size` bytes of two rows, and reads no others. `size` is at least 32."""
    offset = 0
    while offset < size - 32:
        blend_rows(target + offset, above + offset, below + offset, weight)
        offset += 32
    blend_rows(target + size - 32, above + size - 32, below + size - 32, weight)


@inlined
def _draw_halved(target: int, source: int, stride: int, size: int) -> None:
    """Writes `size` bytes, which are at least `PIXELS` pixels, and reads twice as many of each of two rows."""
    for offset in range(0, size, 3 * PIXELS):
        at = min(offset, size - 3 * PIXELS)
        halve(target + at, source + 2 * at, source + 2 * at + stride)


@inlined
def _draw_axis_aligned(
    target: int,
    photo: int,
    height: int,
    stride: int,
    affine: np.ndarray,
    y: int,
    plans: np.ndarray,
    first: int,
    stop: int,
    blended: np.ndarray,
) -> None:
    """Blends two rows of the photo, and then samples across that. `first` and `stop` count from the panel's left."""
    level = min(max(int(np.int32(affine[1, 1] * y + affine[1, 2])), 0), (height - 1) * ONE)
    top, skip = min(level >> FRACTION_BITS, height - 2), min(plans[first // PIXELS, 0], stride - 32)
    above, size = photo + top * stride + skip, max(plans[(stop - 1) // PIXELS, (stop - 1) % PIXELS] + 6 - skip, 32)
    _read_ahead(above, stride, size + (stride if affine[1, 1] > ONE else 0))
    _blend_span(address(blended) + skip, above, above + stride, size, level - top * ONE >> FRACTION_BITS - 8)
    plan, end = address(plans[first // PIXELS]), target + 3 * (stop - first)
    while target < end:
        blend_across(target, address(blended), plan)
        target, plan = target + 3 * PIXELS, plan + PLAN_BYTES


@inlined
def _draw_general(
    target: int,
    photo: int,
    height: int,
    width: int,
    affine: np.ndarray,
    y: int,
    first: int,
    count: int,
    points: np.ndarray,
) -> None:
    du, dv, offsets, weights = affine[0, 0], affine[1, 0], address(points[0]), address(points[1])
    u, v = du * first + affine[0, 1] * y + affine[0, 2], dv * first + affine[1, 1] * y + affine[1, 2]
    for x in range(0, count, PIXELS):
        locate(offsets + 4 * x, weights + 4 * x, u + du * x, du, width, v + dv * x, dv, height)
    for x in range(0, count, PIXELS):
        blend_points(target + 3 * x, photo, 3 * width, offsets + 4 * x, weights + 4 * x)


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    order: Int64[np.ndarray, " batch"],
    indices: Int32[np.ndarray, " batch"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    gains: Int32[np.ndarray, "batch panels+1"],
    photos: UInt8[np.ndarray, "photos photo_height photo_width 3"],
    runs: Int32[np.ndarray, "runs 4"],
    boxes: Int32[np.ndarray, "panels 4"],
    backdrop: UInt8[np.ndarray, " bytes"],  # The colours of the backdrop's runs, end to end, and some slack.
    missing: UInt8[np.ndarray, " row_bytes"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],  # The row being drawn.
    blended: UInt8[np.ndarray, " photo_bytes"],  # Two rows of a photo, blended.
    plans: Int32[np.ndarray, "panels groups words"],  # For the columns of each axis-aligned panel, from its left.
    points: Int32[np.ndarray, "2 padded"],  # The offsets and the weights of a run in `_draw_general`.
    # Each panel's method and, if it is shifted or halved, the address in the photo for the frame's pixel (0, 0).
    methods: Int64[np.ndarray, "panels 2"],
) -> None:
    width, height, photo_width = out.shape[2], photos.shape[1], photos.shape[2]
    stride, row = 3 * photo_width, row_in(scratch)

    for slot in order:
        start = cursor = address(out[slot])
        photo = address(photos) + indices[slot] * height * stride
        for panel in range(len(methods)):
            left, right, affine = boxes[panel, 0], boxes[panel, 2], maps[slot, panel]
            methods[panel, 0] = _method(indices[slot], affine, boxes[panel], photo_width, height)
            methods[panel, 1] = photo + (affine[1, 2] >> FRACTION_BITS) * stride + 3 * (affine[0, 2] >> FRACTION_BITS)
            for x in range(left, right if methods[panel, 0] == _AXIS_ALIGNED else left, PIXELS):
                plan = address(plans[panel, (x - left) // PIXELS])
                locate_across(plan, affine[0, 0] * x + affine[0, 2], affine[0, 0], photo_width)

        colours, sent = address(backdrop), 0
        for run in range(len(runs)):
            y, first, stop, shown = runs[run, 0], runs[run, 1], runs[run, 2], np.uint32(runs[run, 3])
            target, size, gain = row + 3 * first, 3 * (stop - first), gains[slot, runs[run, 3]]
            drawn = target  # Where the run's colours are, before they are dimmed.
            if runs[run, 3] == BACKDROP:
                drawn, colours = colours, colours + size
                if gain >= 256:
                    copy_roughly(target, drawn, size)
            elif methods[shown, 0] == _SHIFTED:
                source = methods[shown, 1] + y * stride + 3 * first
                _read_ahead(source, stride, size)
                if size >= LONG_RUN and gain >= 256 and cursor - start >= LINE:
                    sent = send_run(cursor, row, sent, 3 * first, source, size)
                else:
                    copy(target, source, size)
            elif methods[shown, 0] == _HALVED and stop - first >= PIXELS:
                _draw_halved(target, methods[shown, 1] + 2 * (y * stride + 3 * first), stride, size)
            elif methods[shown, 0] == _MISSING:
                copy_roughly(target, address(missing), size)
            elif methods[shown, 0] == _AXIS_ALIGNED and (first - boxes[shown, 0]) % PIXELS == 0:
                own, left = plans[shown], boxes[shown, 0]
                _draw_axis_aligned(
                    target, photo, height, stride, maps[slot, shown], y, own, first - left, stop - left, blended
                )
            else:
                _draw_general(target, photo, height, photo_width, maps[slot, shown], y, first, stop - first, points)
            for offset in range(0, size if gain < 256 else 0, 32):
                dim(target + offset, drawn + offset, gain)
            if stop == width:
                cursor = emit_row(start, cursor, row, 3 * width, sent)
        finish_rows(start, cursor, row)
