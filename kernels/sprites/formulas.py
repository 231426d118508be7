"""The integer arithmetic of both bodies. Each formula takes arrays in JAX, and single numbers or lanes in Numba."""

from typing import Any

from visgym_jax.kernels.sprites.scene import TURN, Page
from visgym_jax.runtime.elementwise import Values

RED_AND_BLUE = 0xFF00FF  # They lie 16 bits apart, so one multiplication serves both.


def direction(pose: Values, angle: Values) -> Values:
    """The direction in a shape that points along `angle` on the screen."""
    mirrored = pose >> 8 & 1
    return (angle - pose) * (1 - 2 * mirrored) + mirrored * (TURN // 2) & TURN - 1


def edge(centre: Values, extent: Values, scale: Values) -> Values:
    """The first pixel whose centre lies beyond `centre + extent / 128`. Squares that do not meet share no pixel."""
    return centre * scale + (extent * (scale >> 4) >> 3) + 0x7FFF >> 16


def texel_map(
    page: Page, x: Values, y: Values, pose: Values, sine: Values, cosine: Values, side: Values, zoom: Any
) -> tuple[Values, ...]:
    """The affine map from a pixel's (x, y, 1) to its texel's column, and then to its row, each times 65536."""
    sign = 1 - (pose >> 7 & 2)
    col_x, col_y = sign * (zoom[0] * cosine >> 8), sign * (zoom[1] * sine >> 8)
    row_x, row_y = -(zoom[0] * sine >> 8), zoom[1] * cosine >> 8
    x, y = (x * page.across >> 12) - 8, (y * page.down >> 12) - 8  # In sixteenths of a pixel.
    col = (side << 15) - col_x * (x >> 4) - col_y * (y >> 4) - (col_x * (x & 15) + col_y * (y & 15) >> 4)
    row = (side << 15) - row_x * (x >> 4) - row_y * (y >> 4) - (row_x * (x & 15) + row_y * (y & 15) >> 4)
    return col_x, col_y, col, row_x, row_y, row


def ground_colour(top: Values, bottom: Values, y: Values, height: int) -> Values:
    lower = y * (0x800000 // height) >> 16
    upper = 128 - lower
    red_and_blue = (top & RED_AND_BLUE) * upper + (bottom & RED_AND_BLUE) * lower
    return red_and_blue >> 7 & RED_AND_BLUE | (top & 0xFF00) * upper + (bottom & 0xFF00) * lower >> 7 & 0xFF00


def textured(colour: Values, texture: Values) -> Values:
    return colour + texture * 0x020202
