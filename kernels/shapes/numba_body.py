"""The shape kernel's CPU body. It visits only the pixels near each shape."""

import math

import numpy as np
from jaxtyping import Float32, Int64, UInt8
from numba.np.unsafe.ndarray import to_fixed_tuple

from visgym_jax.kernels.shapes.scene import COLUMNS, ON_OUTLINE, Row
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.memory import LINE
from visgym_jax.runtime.moves import address, prefetch

_ZERO, _HALF, _ONE, _WHITE, _ON_OUTLINE = map(np.float32, (0, 0.5, 1, 255, ON_OUTLINE))
_LANES = 8


def paint(out: UInt8[np.ndarray, "batch height width 3"], tables: Float32[np.ndarray, "batch shapes columns"]) -> None:
    # `_coverage` rounds the length of a run up to whole vectors, so its buffer is `_LANES` longer than a row.
    _paint(out, tables, np.empty((out.shape[1], 2), np.int64), np.empty(out.shape[2] + _LANES, np.float32))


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
def _coverage(covers: Float32[np.ndarray, " columns"], shape: Row, row: int, first: int, count: int) -> None:
    """How much of each pixel of a run the shape covers. It has no branches and works in whole vectors."""
    x, dy, cos, sin = shape.x, np.float32(row) - shape.y, shape.cos, shape.sin
    radius, length, width = shape.radius, shape.half_length, shape.half_width
    thickness, dash, gap, sharpness = shape.thickness, shape.dash, shape.gap, shape.sharpness
    for index in range(count + _LANES - 1 & -_LANES):
        dx = np.float32(np.int32(first + index)) - x
        along = dx * cos + dy * sin
        over_length, over_width = abs(along) - length, abs(dy * cos - dx * sin) - width
        beyond, beside = max(over_length, _ZERO), max(over_width, _ZERO)
        distance = np.sqrt(beyond * beyond + beside * beside) + min(max(over_length, over_width), _ZERO) - radius
        distance = max(distance - _ON_OUTLINE, -distance - thickness + _ON_OUTLINE)
        from_middle = along + length - dash * _HALF
        from_middle -= (dash + gap) * np.floor(from_middle / (dash + gap) + _HALF)
        distance = max(distance, abs(from_middle) - dash * _HALF) if gap > 0 else distance
        covers[index] = min(_HALF - distance * sharpness, _ONE)


@compiled
def _paint(out: np.ndarray, tables: np.ndarray, spans: Int64[np.ndarray, "height 2"], covers: np.ndarray) -> None:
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

            red, green, blue, tinted = shape.red, shape.green, shape.blue, shape.tint > 0
            for row in range(top, bottom):
                first, count = spans[row, 0], spans[row, 1] - spans[row, 0]
                _coverage(covers, shape, row, first, count)
                pixels = out[slot, row, first:]
                for col in range(count):
                    cover = covers[col]
                    if cover >= 1 and not tinted:
                        pixels[col, 0], pixels[col, 1] = np.int32(red + _HALF), np.int32(green + _HALF)
                        pixels[col, 2] = np.int32(blue + _HALF)
                    elif cover > 0:
                        r, g, b = np.float32(pixels[col, 0]), np.float32(pixels[col, 1]), np.float32(pixels[col, 2])
                        light = max(r, g, b) / _WHITE if tinted else _ONE
                        pixels[col, 0] = np.int32(r + (red * light - r) * cover + _HALF)
                        pixels[col, 1] = np.int32(g + (green * light - g) * cover + _HALF)
                        pixels[col, 2] = np.int32(b + (blue * light - b) * cover + _HALF)
