"""The arithmetic of one pixel, which both bodies share. It is all on int32, so they give the same bytes.

A colour is held as two numbers, its red and blue 16 bits apart and its green, so that two multiplications serve three
channels. Terms may borrow from each other and overflow, since only their sum has to be in range.
"""

from typing import Any

from visgym_jax.kernels.scenes.scene import SIDE_BITS
from visgym_jax.kernels.warp.scene import FRACTION_BITS, ONE
from visgym_jax.runtime.elementwise import Values, maximum, minimum

RED_AND_BLUE = 0xFF00FF

Pair = tuple[Values, Values]


def point(x: Values, y: Values, film: Any, camera: Any) -> Pair:
    """The (u, v) at a fixed-point place in the picture. Beyond the scene it is that of the nearest edge."""
    x = minimum(maximum(x, 0), (film[2] - 1) * ONE) >> film[4]
    y = minimum(maximum(y, 0), (film[3] - 1) * ONE) >> film[5]
    u, v = x * camera[0] + y * camera[1] + camera[2], x * camera[3] + y * camera[4] + camera[5]
    return u >> FRACTION_BITS, v >> FRACTION_BITS


def is_shown(x: Values, y: Values, film: Any) -> Values:
    """Whether a place is clear of the black that pads the picture."""
    across = minimum(x, (film[0] - 1) * ONE) < film[2] * ONE - ONE // 2
    return across & (minimum(y, (film[1] - 1) * ONE) < film[3] * ONE - ONE // 2)


def split(colour: Values) -> Pair:
    return colour & RED_AND_BLUE, colour >> 8 & 0xFF


def sky(u: Values, v: Values, fade: Any, first: Pair, second: Pair) -> Pair:
    share = minimum(maximum(u * fade[0] + v * fade[1] + fade[2] >> SIDE_BITS, 0), 256)
    red_and_blue = (second[0] - first[0]) * share + (first[0] << 8)
    return red_and_blue >> 8 & RED_AND_BLUE, (second[1] - first[1]) * share + (first[1] << 8) >> 8


def place(column: Values, row: Values, start: Values, wrap: Values, width: Values, height: Values) -> Values:
    """The index of a texel. It is within the mip's own texels for any column and row."""
    return minimum(maximum(row, -1), height) * (width + 1) + minimum(column & wrap, width) + start


def terms(zeroth: Values, first: Values, second: Values, third: Values, bias: int) -> tuple[Values, ...]:
    """What `inked` needs of one half of four inks. With the bias, a shift by 8 divides a lone ink by 255 exactly."""
    return first - zeroth, second - zeroth, third - zeroth, zeroth, 255 * zeroth + bias


def nested(terms: Any) -> tuple[Values, ...]:
    """The terms for the weights of `nearest`, each of which still holds those above it."""
    first, second, third, zeroth, constant = terms
    return 17 * first, 17 * second - 272 * first, 17 * third - 272 * second, zeroth + 16 * third, constant


def nearest(texel: Values) -> tuple[Values, ...]:
    return texel, texel >> 4, texel >> 8, 17 * (texel >> 12)


def bilinear(texels: Any, across: Values, down: Values) -> tuple[Values, ...]:
    """The weights, out of 255, between four texels in reading order. `across` and `down` are in sixteenths."""
    last = across * down
    shares = 256 - 16 * (across + down) + last, 16 * across - last, 16 * down - last, last
    even, odd = _sum(texels, shares, 0), _sum(texels, shares, 4)
    return (even & 0xFFFF) >> 8, (odd & 0xFFFF) >> 8, even >> 24 & 0xFF, odd >> 24 & 0xFF


def _sum(texels: Any, shares: Any, shift: int) -> Values:
    above = _apart(texels[0] >> shift) * shares[0] + _apart(texels[1] >> shift) * shares[1]
    return 17 * (above + _apart(texels[2] >> shift) * shares[2] + _apart(texels[3] >> shift) * shares[3])


def _apart(texel: Values) -> Values:
    return texel & 0xF | (texel & 0xF00) << 8


def inked(behind: Pair, weights: Any, red_and_blue: Any, green: Any) -> Pair:
    """Paints one texel. The last two arguments are the `terms` of its inks."""
    return _mixed(behind[0], weights, red_and_blue) >> 8 & RED_AND_BLUE, _mixed(behind[1], weights, green) >> 8


def _mixed(behind: Values, weights: Any, terms: Any) -> Values:
    inks = weights[0] * terms[0] + terms[4] + weights[1] * terms[1] + weights[2] * terms[2]
    return inks + weights[3] * (behind - terms[3])
