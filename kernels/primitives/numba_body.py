"""The primitive kernel's CPU body: a scanline rasteriser with a buffer of inverse depths.

It works in bands of eight sample rows, and visits only the spans of samples that each solid may cover.
"""

import numpy as np
from jaxtyping import Float32, Int32, UInt8
from numba.np.unsafe.ndarray import to_fixed_tuple

from visgym_jax.kernels.colours import pack
from visgym_jax.kernels.colours_numba import mean_colour, write_rgb
from visgym_jax.kernels.primitives.formulas import (
    intersect_capsule,
    intersect_cylinder,
    linear,
    off_line,
    ray,
    rod_colour,
    ruled_colour,
)
from visgym_jax.kernels.primitives.scene import Style
from visgym_jax.kernels.primitives.tables import FACET, ROD
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import Values, floor, maximum, minimum, to_float, to_int, where
from visgym_jax.runtime.lanes import LANES, bits_of, doubled, evens, formula, ramp, read, write
from visgym_jax.runtime.memory import LINE, aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows, row_buffer, row_in

for _function in (linear, intersect_capsule, intersect_cylinder, off_line, ray, rod_colour, ruled_colour):
    formula(_function)

_FAR = 1e9
# An outline has four columns for each of four edges: the slope and the offset of x against y as a left limit, and the
# same as a right limit. The last two columns hold the solid's first and last row, each with a margin of one.
_TOP, _BOTTOM, _OUTLINE_COLUMNS = 16, 17, 18


def draw(style: Style, out: UInt8[np.ndarray, "batch height width 3"], scenes: tuple[np.ndarray, np.ndarray]) -> None:
    (facets, rods), stride, background = scenes, style.stride, style.background
    views, solids, width = facets.shape[1], facets.shape[2] + rods.shape[2], out.shape[2]
    # Nothing below checks bounds, and loops run in whole vectors. Filling and `_resolve` touch up to 16 samples past
    # the last one that they need, so each row of a band has at least four spare vectors.
    columns = (stride * -(-width // views) // LANES + 5) * LANES
    # A row of background, with slack because `copy_roughly` reads up to 31 bytes too many.
    blank = np.tile(np.array([background], "<i4").view(np.uint8)[:3], width + LINE)
    outlines = np.empty((views, solids, _OUTLINE_COLUMNS), np.float32), np.empty((views, 2), np.int64)
    bands = aligned((LANES, columns), np.float32), aligned((views, LANES, columns), np.int32)
    # `_list_spans` uses one entry after those of the solids. If the views do not divide the width, each of them adds up
    # to one pixel to the row.
    scratch = aligned((solids + 1, 3, LANES), np.int32), row_buffer(width + views)
    _draw(stride, background, np.float32(style.line_width), out, facets, rods, blank, *outlines, *bands, *scratch)


@inlined
def _outline(outline: Float32[np.ndarray, " 18"], solid: Float32[np.ndarray, " _"], last: int) -> None:
    """Fills `outline` from the solid's edge functions. Each edge limits x on one side, and leaves the other open."""
    for edge in range(4):
        a, b, c = float(solid[3 * edge]), solid[3 * edge + 1], solid[3 * edge + 2]
        if not np.isfinite(a + b + c):
            outline[_TOP], outline[_BOTTOM] = _FAR, -_FAR
            return
        least = 1e-12 * (abs(b) + abs(c)) + 1e-30
        scale, at = -1 / (a if abs(a) > least else least), 4 * edge
        outline[at], outline[at + 1], outline[at + 2], outline[at + 3] = 0, 0, 0, last
        at += 2 * (scale > 0)
        outline[at], outline[at + 1] = b * scale, c * scale
    top, bottom = -_FAR, _FAR
    for left in range(0, 16, 4):  # The solid has the rows in which no left limit has passed a right one.
        for right in range(2, 16, 4):
            closing, gap = outline[left] - outline[right], outline[right + 1] - outline[left + 1]
            row = (gap + 1e-9) / (closing or 1e-30)
            top, bottom = max(top, row if closing < 0 else top), min(bottom, row if closing >= 0 else bottom)
    outline[_TOP], outline[_BOTTOM] = top - 1, bottom + 1


@inlined
def _list_spans(
    spans: Int32[np.ndarray, "solids+1 3 8"], outlines: Float32[np.ndarray, "solids 18"], top: int, last: int
) -> tuple[int, int, int]:
    """Lists the solids that reach into the band that begins at row `top`.

    An entry of `spans` has three rows: the first sample in each row of the band, the last, and the solid's number.
    Returns the number of entries, and the first and the last sample column that any of them covers.
    """
    count, y, left, right = 0, ramp() + top, to_float(last), to_float(-1)
    for solid in range(len(outlines)):
        outline = outlines[solid]
        if top + LANES > outline[_TOP] and top <= outline[_BOTTOM]:
            low, high = to_float(0), to_float(last)
            for at in range(0, 16, 4):
                low = maximum(y * outline[at] + outline[at + 1], low)
                high = minimum(y * outline[at + 2] + outline[at + 3], high)
            low, high = -floor(-low), floor(high)
            low, high = where(low <= high, low, to_float(last)), where(low <= high, high, -1.0)
            left, right = minimum(low, left), maximum(high, right)
            write(spans[count], 0, to_int(low))
            write(spans[count], LANES, to_int(high))
            spans[count, 2, 0] = solid
            count += 1
    if count == 0:
        return 0, 0, -1
    write(spans[count], 0, to_int(left))
    write(spans[count], LANES, to_int(right))
    first, last = last, -1
    for lane in range(LANES):
        first, last = min(first, spans[count, 0, lane]), max(last, spans[count, 1, lane])
    return count, first, last


@inlined
def _row(spans: Int32[np.ndarray, "3 8"], row: int, top: int, pitch: int) -> tuple[Values, ...]:
    """Sets up the loop over one row's span, which starts at a multiple of `LANES`.

    Returns x and y for the first vector, the span's first and last x, and the flat indices in the band of that vector
    and of the span's last sample.
    """
    first, last = spans[0, row], spans[1, row]
    start = first & -LANES
    return ramp() + start, to_float(top + row), to_float(first), to_float(last), row * pitch + start, row * pitch + last


@inlined
def _depth_test(
    nearest: np.ndarray, colours: np.ndarray, at: int, inside: Values, inverse_depth: Values, colour: Values
) -> None:
    """Writes the colour and the inverse depth in those lanes that are `inside` and nearer than what is there."""
    before = read(nearest, at)
    wins = inside & (inverse_depth > before)
    write(nearest, at, where(wins, inverse_depth, before))
    write(colours, at, where(wins, colour, read(colours, at)))


@inlined
def _fill_facet(
    nearest: np.ndarray, colours: np.ndarray, facet: np.ndarray, spans: np.ndarray, top: int, line_width: float
) -> None:
    red, green, blue = to_fixed_tuple(facet[FACET.colour :], 3)  # Tuples stay in registers.
    plain, plane = pack(to_float(red), to_float(green), to_float(blue)), to_fixed_tuple(facet[FACET.inverse_depth :], 3)
    if line_width > 0 and bits_of(plain > 0):
        ruling = to_fixed_tuple(facet[FACET.ruling :], 9)
        for row in range(0, LANES, 2):  # Eight pixels at a time, each of which has four samples.
            first, last = min(spans[0, row], spans[0, row + 1]) & -LANES, max(spans[1, row], spans[1, row + 1])
            while first <= last:
                x, y = ramp() * 2.0 + (first + 0.5), to_float(top + row + 0.5)
                shaded = ruled_colour(ruling, plain, x, y, 1.0 / linear(plane, 0, x, y), to_float(line_width))
                left, right = doubled(shaded)
                for own in range(row, row + 2):
                    low, high, y = to_float(spans[0, own]), to_float(spans[1, own]), to_float(top + own)
                    x, at = ramp() + first, own * nearest.shape[1] + first
                    _depth_test(nearest, colours, at, (x >= low) & (x <= high), linear(plane, 0, x, y), left)
                    x = x + LANES
                    _depth_test(nearest, colours, at + LANES, (x >= low) & (x <= high), linear(plane, 0, x, y), right)
                first += 2 * LANES
    else:
        for row in range(LANES):
            x, y, low, high, at, end = _row(spans, row, top, nearest.shape[1])
            while at <= end:
                _depth_test(nearest, colours, at, (x >= low) & (x <= high), linear(plane, 0, x, y), plain)
                x, at = x + LANES, at + LANES


@inlined
def _fill_rod(
    nearest: np.ndarray, colours: np.ndarray, rod: np.ndarray, spans: np.ndarray, top: int, rounded: bool
) -> None:
    """Draws a rod, with an early depth test against the plane that is tangent to its side and faces the eye.

    A vector of samples is skipped if every one of them already has something nearer than that plane.
    """
    to_plane = to_float(0.999 * (1 - rod[ROD.away]))  # A ray's x over this is the plane's inverse depth, with a margin.
    never = ramp() < 0.0
    for row in range(LANES):
        x, y, _, _, at, end = _row(spans, row, top, nearest.shape[1])
        while at <= end:
            before = read(nearest, at)
            if rod[ROD.away] < 1.01 or bits_of(linear(rod, ROD.ray, x, y) < before * to_plane):
                found, on_end = (intersect_capsule(rod, x, y), never) if rounded else intersect_cylinder(rod, x, y)
                wins = found > before
                if bits_of(wins):
                    colour = rod_colour(rod, x, y, found, on_end, rounded)
                    write(nearest, at, where(wins, found, before))
                    write(colours, at, where(wins, colour, read(colours, at)))
            x, at = x + LANES, at + LANES


@inlined
def _resolve(
    target: int, upper: Int32[np.ndarray, " _"], lower: np.ndarray, first: int, last: int, stride: int
) -> None:
    """Averages four samples into each pixel from `first` up to `last`, and writes them to the row at `target`.

    It works on eight pixels at a time, so it overwrites up to 25 bytes after the last pixel with junk.
    """
    for col in range(first, last, LANES):
        at = stride * col
        left = mean_colour(read(upper, at), read(lower, at))
        right = mean_colour(read(upper, at + 1), read(lower, at + 1))
        if stride == 2:
            left = evens(left, mean_colour(read(upper, at + LANES), read(lower, at + LANES)))
            right = evens(right, mean_colour(read(upper, at + LANES + 1), read(lower, at + LANES + 1)))
        write_rgb(target + 3 * col, mean_colour(left, right))


@compiled
def _draw(
    stride: int,
    background: int,
    line_width: float,
    out: np.ndarray,
    facets: np.ndarray,
    rods: np.ndarray,
    blank: np.ndarray,
    outlines: np.ndarray,
    extents: np.ndarray,  # The pixel columns of each view that solids touch in this band.
    nearest: np.ndarray,
    colours: np.ndarray,
    spans: np.ndarray,
    scratch: np.ndarray,
) -> None:
    (_, height, width, _), (_, views, num_facets, _) = out.shape, facets.shape
    view_width, band_height = -(-width // views), (LANES - 2) // stride + 1
    last_sample = stride * (view_width - 1) + 1
    start, line = address(out), row_in(scratch)
    cursor = start
    for slot in range(len(out)):
        for view in range(views):
            for solid in range(outlines.shape[1]):
                table = facets[slot, view, solid] if solid < num_facets else rods[slot, view, solid - num_facets]
                _outline(outlines[view, solid], table, last_sample)

        for band in range(0, height, band_height):
            top = stride * band
            for view in range(views):
                count, first, last = _list_spans(spans, outlines[view], top, last_sample)
                if last < 0:
                    extents[view, 0], extents[view, 1] = 0, 0
                    continue
                first, last = max(first - 1, 0) // stride & -LANES, min(last // stride + 1, view_width)
                extents[view, 0], extents[view, 1] = first, last
                for at in range(stride * first, stride * last + 1, LANES):
                    for row in range(LANES):
                        write(nearest[row], at, 0.0)
                        write(colours[view, row], at, background)
                for entry in range(count):
                    own, solid = spans[entry], spans[entry, 2, 0]
                    if solid < num_facets:
                        _fill_facet(nearest, colours[view], facets[slot, view, solid], own, top, line_width)
                    elif rods[slot, view, solid - num_facets, ROD.rounded]:  # Each kind gets a loop of its own.
                        _fill_rod(nearest, colours[view], rods[slot, view, solid - num_facets], own, top, True)
                    else:
                        _fill_rod(nearest, colours[view], rods[slot, view, solid - num_facets], own, top, False)

            for row in range(min(band_height, height - band)):
                for view in range(views):
                    first, last, target = extents[view, 0], extents[view, 1], line + 3 * view * view_width
                    copy_roughly(target, address(blank), 3 * first)
                    _resolve(target, colours[view, stride * row], colours[view, stride * row + 1], first, last, stride)
                    copy_roughly(target + 3 * last, address(blank), 3 * (view_width - last))
                cursor = emit_row(start, cursor, line, 3 * width)
    finish_rows(start, cursor, line)
