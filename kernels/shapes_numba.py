"""The shape kernel's CPU body. It visits only the pixels near each shape."""

import math

import numpy as np
from jaxtyping import Float32, UInt8

from visgym_jax.kernels.machine import LINE, address, compiled, inlined, prefetch
from visgym_jax.kernels.shapes import ON_OUTLINE

_ZERO, _HALF, _ONE, _WHITE, _ON_OUTLINE = map(np.float32, (0, 0.5, 1, 255, ON_OUTLINE))


@inlined
def _columns(shape: Float32[np.ndarray, " 20"], row: int, left: int, right: int) -> tuple[int, int]:
    """The columns of one row that lie in the shape's box, grown by its radius and a pixel."""
    low, high, dy = float(left), float(right - 1), row - shape[1]
    for per_x, offset, reach in ((shape[8], dy * shape[9], shape[6]), (-shape[9], dy * shape[8], shape[7])):
        if abs(per_x) > 1e-4:
            middle, half = shape[0] - offset / per_x, (reach + shape[5] + 1) / abs(per_x)
            low, high = max(low, middle - half), min(high, middle + half)
    return (math.ceil(low), math.floor(high) + 1) if low <= high else (0, 0)


@compiled
def paint_shapes(
    out: UInt8[np.ndarray, "batch height width 3"], tables: Float32[np.ndarray, "batch shapes 20"]
) -> None:
    for slot in range(len(out)):
        for shape in tables[slot]:
            if shape[15] <= 0:
                continue
            x, y, radius, length, width, cos, sin = shape[0], shape[1], shape[5], shape[6], shape[7], shape[8], shape[9]
            thickness, dash, gap, sharpness = shape[10], shape[11], shape[12], shape[13]
            reach = abs(sin) * length + abs(cos) * width + radius + 1.5
            left, right = max(int(shape[16]), 0), min(int(shape[18]), out.shape[2])
            top = max(math.ceil(y - reach), int(shape[17]), 0)
            bottom = min(math.floor(y + reach) + 1, int(shape[19]), out.shape[1])

            for row in range(top, bottom):  # The frame was streamed to memory, so fetch all that is needed at once.
                first, stop = _columns(shape, row, left, right)
                for byte in range(3 * first, 3 * stop + LINE, LINE):
                    prefetch(address(out[slot, row]) + min(byte, 3 * stop))

            for row in range(top, bottom):
                first, stop = _columns(shape, row, left, right)
                pixels, dy = out[slot, row], np.float32(row) - y
                for col in range(np.uint32(first), np.uint32(stop)):
                    dx = np.float32(col) - x
                    along = dx * cos + dy * sin
                    over_length, over_width = abs(along) - length, abs(dy * cos - dx * sin) - width
                    beyond, beside = max(over_length, _ZERO), max(over_width, _ZERO)
                    distance = (
                        np.sqrt(beyond * beyond + beside * beside) + min(max(over_length, over_width), _ZERO) - radius
                    )
                    distance = max(distance - _ON_OUTLINE, -distance - thickness + _ON_OUTLINE)
                    if gap > 0:
                        from_middle = along + length - dash * _HALF
                        from_middle -= (dash + gap) * np.floor(from_middle / (dash + gap) + _HALF)
                        distance = max(distance, abs(from_middle) - dash * _HALF)
                    cover = min(_HALF - distance * sharpness, _ONE)
                    if cover > 0:
                        light = _ONE
                        if shape[14] > 0:
                            light = np.float32(max(pixels[col, 0], pixels[col, 1], pixels[col, 2])) / _WHITE
                        for channel in range(3):
                            old = np.float32(pixels[col, channel])
                            pixels[col, channel] = np.int32(old + (shape[2 + channel] * light - old) * cover + _HALF)
