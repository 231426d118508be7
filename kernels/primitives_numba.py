"""The primitive kernel's CPU body. It works in bands of eight sample rows, and visits only each solid's samples."""

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from visgym_jax.kernels.elementwise import Values, floor, maximum, minimum, pack, to_float, to_int, where
from visgym_jax.kernels.lanes import LANES, bits_of, evens, formula, mean_colour, ramp, read, write, write_rgb
from visgym_jax.kernels.machine import LINE, address, compiled, copy_roughly, emit_row, finish_rows, inlined
from visgym_jax.kernels.primitives import linear, meet_rod, rod_colour, ruled_colour, unruled
from visgym_jax.kernels.recycling import aligned
from visgym_jax.kernels.solids import COLOUR, NEARNESS

for _function in (linear, meet_rod, rod_colour, ruled_colour, unruled):
    formula(_function)

_FAR = 1e9


def draw_primitives(
    stride: int,
    background: int,
    line_width: np.float32,
    out: UInt8[np.ndarray, "batch height width 3"],
    facets: Float32[np.ndarray, "batch views facets _"],
    rods: Float32[np.ndarray, "batch views rods _"],
) -> None:
    views, solids, width = facets.shape[1], facets.shape[2] + rods.shape[2], out.shape[2]
    columns = (stride * -(-width // views) // LANES + 5) * LANES
    blank = np.tile(np.array([background], "<i4").view(np.uint8)[:3], width + LINE)
    outlines = np.empty((views, solids, 16), np.float32), np.empty((views, solids + 1, 2), np.int64)
    bands = aligned((LANES, columns), np.float32), aligned((views, LANES, columns), np.int32)
    scratch = np.empty((2, LANES), np.int32), np.empty(3 * width + 3 * LINE, np.uint8)
    _draw(stride, background, line_width, out, facets, rods, blank, *outlines, *bands, *scratch)


@inlined
def _span(limits: Float32[np.ndarray, " 16"], y: Values, last: int) -> tuple[Values, Values]:
    """The first and the last sample of a solid in each of eight rows."""
    low, high = to_float(0), to_float(last)
    for at in range(0, 16, 4):
        low, high = maximum(y * limits[at] + limits[at + 1], low), minimum(y * limits[at + 2] + limits[at + 3], high)
    return -floor(-low), floor(high)


@inlined
def _outline(
    limits: Float32[np.ndarray, " 16"], rows: Int64[np.ndarray, " 2"], solid: np.ndarray, height: int, last: int
) -> tuple[Values, Values]:
    """Solves a solid's four edges for x, and finds its rows. Returns lanes whose extremes are those of its columns."""
    left, right = to_float(_FAR), to_float(-_FAR)
    rows[0], rows[1] = height, 0
    if solid[0] == 0 and solid[1] == 0 and solid[2] < 0:
        return left, right
    for edge in range(4):
        a, b, c = float(solid[3 * edge]), solid[3 * edge + 1], solid[3 * edge + 2]
        least = 1e-12 * (abs(b) + abs(c)) + 1e-30
        scale, at = -1 / (a if abs(a) > least else least), 4 * edge
        limits[at], limits[at + 1], limits[at + 2], limits[at + 3] = 0, -_FAR, 0, _FAR
        at += 2 * (scale > 0)
        limits[at], limits[at + 1] = b * scale, c * scale
    for top in range(0, height, LANES):
        low, high = _span(limits, ramp() + top, last)
        if bits_of(low <= high):
            rows[0], rows[1] = min(rows[0], top), top + LANES
            left = minimum(where(low <= high, low, _FAR), left)
            right = maximum(where(low <= high, high, -_FAR), right)
    return left, right


@inlined
def _fill_facet(
    nearest: np.ndarray, colours: np.ndarray, facet: np.ndarray, y: Values, first: int, last: int, line_width: float
) -> None:
    colour = pack(to_float(facet[COLOUR]), to_float(facet[COLOUR + 1]), to_float(facet[COLOUR + 2]))
    slope, offset = to_float(facet[NEARNESS]), y * facet[NEARNESS + 1] + facet[NEARNESS + 2]
    x, low, high = ramp() + (first & -LANES), to_float(first), to_float(last)
    for at in range(first & -LANES, last + 1, LANES):
        nearness, before = x * slope + offset, read(nearest, at)
        wins = (nearness > before) & (x >= low) & (x <= high)
        if line_width > 0:
            colour = ruled_colour(facet, x, y, nearness, line_width)
        write(nearest, at, where(wins, nearness, before))
        write(colours, at, where(wins, colour, read(colours, at)))
        x = x + LANES


@inlined
def _fill_rod(nearest: np.ndarray, colours: np.ndarray, rod: np.ndarray, y: Values, first: int, last: int) -> None:
    x, low, high = ramp() + (first & -LANES), to_float(first), to_float(last)
    for at in range(first & -LANES, last + 1, LANES):
        (nearness, nx, ny, nz), before = meet_rod(rod, x, y), read(nearest, at)
        wins = (nearness > before) & (x >= low) & (x <= high)
        write(nearest, at, where(wins, nearness, before))
        write(colours, at, where(wins, rod_colour(rod, nx, ny, nz), read(colours, at)))
        x = x + LANES


@inlined
def _resolve(
    target: int, upper: Int32[np.ndarray, " _"], lower: np.ndarray, first: int, last: int, stride: int
) -> None:
    """Writes the pixels from `first` up to `last`, and some junk after them."""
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
    limits: np.ndarray,
    extents: np.ndarray,  # Each solid's sample rows, and after them the pixel columns that the view's solids touch.
    nearest: np.ndarray,
    colours: np.ndarray,
    spans: np.ndarray,
    scratch: np.ndarray,
) -> None:
    (_, height, width, _), (_, views, num_facets, _), solids = out.shape, facets.shape, limits.shape[1]
    view_width, band_height = -(-width // views), (LANES - 2) // stride + 1
    last_sample = stride * (view_width - 1) + 1
    start, line = address(out), address(scratch) + LINE
    cursor = start
    for slot in range(len(out)):
        for view in range(views):
            left, right = to_float(last_sample), to_float(0)
            for solid in range(solids):
                table = facets[slot, view, solid] if solid < num_facets else rods[slot, view, solid - num_facets]
                low, high = _outline(limits[view, solid], extents[view, solid], table, stride * height + 1, last_sample)
                left, right = minimum(low, left), maximum(high, right)
            write(spans, 0, to_int(left))
            write(spans, LANES, to_int(right))
            first, last = last_sample, 0
            for lane in range(LANES):
                first, last = min(first, spans[0, lane]), max(last, spans[1, lane])
            extents[view, solids, 0] = max(first - 1, 0) // stride & -LANES
            extents[view, solids, 1] = min(last // stride + 1, view_width)

        for band in range(0, height, band_height):
            top, painted = stride * band, 0  # `painted` has a bit for each view with something in this band.
            for view in range(views):
                for solid in range(solids):
                    if top >= extents[view, solid, 1] or top + LANES <= extents[view, solid, 0]:
                        continue
                    if not painted >> view & 1:
                        painted |= 1 << view
                        for row in range(LANES):
                            for at in range(
                                stride * extents[view, solids, 0], stride * extents[view, solids, 1] + 1, LANES
                            ):
                                write(nearest[row], at, 0.0)
                                write(colours[view, row], at, background)
                    low, high = _span(limits[view, solid], ramp() + top, last_sample)
                    write(spans, 0, to_int(where(low <= high, low, 1.0)))
                    write(spans, LANES, to_int(where(low <= high, high, -1.0)))
                    for row in range(LANES):
                        first, last, y = spans[0, row], spans[1, row], to_float(top + row)
                        if solid < num_facets:
                            facet = facets[slot, view, solid]
                            _fill_facet(nearest[row], colours[view, row], facet, y, first, last, line_width)
                        else:
                            _fill_rod(
                                nearest[row], colours[view, row], rods[slot, view, solid - num_facets], y, first, last
                            )

            for row in range(min(band_height, height - band)):
                for view in range(views):
                    first, last, target = 0, 0, line + 3 * view * view_width
                    if painted >> view & 1:
                        first, last = extents[view, solids, 0], extents[view, solids, 1]
                    copy_roughly(target, address(blank), 3 * first)
                    _resolve(target, colours[view, stride * row], colours[view, stride * row + 1], first, last, stride)
                    copy_roughly(target + 3 * last, address(blank), 3 * (view_width - last))
                cursor = emit_row(start, cursor, line, 3 * width)
    finish_rows(start, cursor, line)
