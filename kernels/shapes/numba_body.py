"""The shape kernel's CPU body. It visits only the pixels near each shape."""

import math

import numpy as np
from jaxtyping import Float32, Int64, UInt8
from numba.np.unsafe.ndarray import to_fixed_tuple

from visgym_jax.kernels.colours_numba import read_rgb, write_rgb
from visgym_jax.kernels.shapes.formulas import blended, coverage
from visgym_jax.kernels.shapes.scene import COLUMNS, Row
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import maximum, to_float
from visgym_jax.runtime.lanes import LANES, formula, ramp
from visgym_jax.runtime.memory import LINE
from visgym_jax.runtime.moves import address, copy, prefetch

formula(blended)
formula(coverage)


def paint(out: UInt8[np.ndarray, "batch height width 3"], tables: Float32[np.ndarray, "batch shapes columns"]) -> None:
    # A run is painted from one row buffer into another, in whole vectors, for which each has some slack.
    _paint(out, tables, np.empty((out.shape[1], 2), np.int64), np.zeros((2, 3 * out.shape[2] + LINE), np.uint8))


@inlined
def _columns(shape: Row, row: int, left: int, right: int) -> tuple[int, int]:
    """The columns of one row that can lie within a pixel of the shape."""
    low, high, dy = float(left), float(right - 1), row - shape.y
    if shape.half_length == shape.half_width == 0:
        half = math.sqrt(max((shape.radius + 1) ** 2 - dy * dy, 0))
        low, high = max(low, shape.x - half), min(high, shape.x + half)
    else:
        along, across = (shape.cos, dy * shape.sin, shape.half_length), (-shape.sin, dy * shape.cos, shape.half_width)
        for per_x, offset, reach in (along, across):
            if abs(per_x) > 1e-4:
                middle, half = shape.x - offset / per_x, (reach + shape.radius + 1) / abs(per_x)
                low, high = max(low, middle - half), min(high, middle + half)
    return (math.ceil(low), math.floor(high) + 1) if low <= high else (0, 0)


@inlined
def _paint_run(after: int, before: int, shape: Row, row: int, first: int, count: int) -> None:
    for col in range(0, count, LANES):
        cover, pixels = coverage(shape, ramp() + (first + col), to_float(row)), read_rgb(before + 3 * col)
        red, green, blue = to_float(pixels & 255), to_float(pixels >> 8 & 255), to_float(pixels >> 16)
        light = maximum(maximum(red, green), blue) * (1 / 255) if shape.tint > 0 else to_float(1)
        pixels = blended(red, light * shape.red, cover) | blended(green, light * shape.green, cover) << 8
        write_rgb(after + 3 * col, pixels | blended(blue, light * shape.blue, cover) << 16)


@compiled
def _paint(out: np.ndarray, tables: np.ndarray, spans: Int64[np.ndarray, "height 2"], rows: np.ndarray) -> None:
    before, after = address(rows[0]), address(rows[1])
    for slot in range(len(out)):
        for columns in tables[slot]:
            shape = Row(*to_fixed_tuple(columns, COLUMNS))
            reach = abs(shape.sin) * shape.half_length + abs(shape.cos) * shape.half_width + shape.radius + 1.5
            x, y, margin = round(shape.x), round(shape.y), int(shape.margin)
            left, right = max(int(shape.left), x - margin, 0), min(int(shape.right), x + margin + 1, out.shape[2])
            top = max(math.ceil(shape.y - reach), int(shape.top), y - margin, 0)
            bottom = min(math.floor(shape.y + reach) + 1, int(shape.bottom), y + margin + 1, out.shape[1])

            # Non-temporal stores have left the frame out of the cache, so prefetch all that the shape needs at once.
            for row in range(top, bottom):
                spans[row, 0], spans[row, 1] = _columns(shape, row, left, right)
                for byte in range(3 * spans[row, 0], 3 * spans[row, 1] + LINE, LINE):
                    prefetch(address(out[slot, row]) + min(byte, 3 * spans[row, 1]))

            for row in range(top, bottom):
                first, count = spans[row, 0], spans[row, 1] - spans[row, 0]
                copy(before, address(out[slot, row]) + 3 * first, 3 * count)
                _paint_run(after, before, shape, row, first, count)
                copy(address(out[slot, row]) + 3 * first, after, 3 * count)
