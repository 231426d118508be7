"""The arithmetic of one pixel, which both bodies share, so that they give the same bytes.

Everything after `point` fits in 16 bits, or is right modulo 2**16, and that is how the CPU works on it. The JAX body
has 32, and keeps red and blue in one number, 16 bits apart. Terms may borrow from each other and overflow, since only
their sum has to be in range.
"""

import functools
from typing import Any

from visgym_jax.kernels.scenes.scene import MAGNIFIED, SIDE_BITS
from visgym_jax.kernels.warp.scene import ONE
from visgym_jax.runtime.elementwise import Values

QUARTER_BITS = 2  # A place in a part is in quarters of a texel.


@functools.singledispatch
def scaled(value: Values, factor: Values, offset: Values) -> Values:
    return value * factor + (offset << 16) >> 16


def aimed(scale: Values, offset: Values, level: Values, border: int) -> tuple[Values, Values]:
    """The factor and offset with which `scaled` finds a place in a mip that has `border` texels before its first.

    A bilinear sample starts half a texel back.
    """
    halvings, ahead = level * (level != MAGNIFIED), 4 * border - 2 * (level == MAGNIFIED)
    return scale << 16 + QUARTER_BITS - SIDE_BITS >> halvings, (offset >> SIDE_BITS - QUARTER_BITS + halvings) + ahead


def centred(place: Values, shown: Values, spare: Values) -> Values:
    """A fixed-point x or y, from the middle of what is shown, in 16 bits. Beyond that it is the nearest edge's."""
    last = (shown - 1) * ONE
    return place.clip(0, last) - (last >> 1) >> spare


def point(x: Values, y: Values, camera: Any) -> tuple[Values, Values]:
    """The (u, v) at a `centred` place."""
    return scaled(x, camera[0], scaled(y, camera[1], 0)), scaled(y, camera[3], scaled(x, camera[2], 0))


def is_shown(place: Values, length: Values, shown: Values) -> Values:
    """Whether a fixed-point x or y is clear of the black that pads the picture."""
    return place.clip(None, (length - 1) * ONE) < shown * ONE - ONE // 2


def faded(u: Values, v: Values, fade: Any) -> Values:
    return scaled(u, fade[0], scaled(v, fade[1], fade[2])).clip(0, 256)


def sky(share: Values, first: Values, second: Values, mask: int) -> Values:
    return (second - first) * share + (first << 8) >> 8 & mask


def terms(zeroth: Values, first: Values, second: Values, third: Values, bias: int) -> tuple[Values, ...]:
    """What `inked` needs of a channel of four inks. With the bias, a shift by 8 divides a lone ink by 255 exactly."""
    return first - zeroth, second - zeroth, third - zeroth, zeroth, 255 * zeroth + bias


def nested(terms: Any) -> tuple[Values, ...]:
    """The terms for the weights of `nearest`, each of which still holds those above it."""
    first, second, third, zeroth, constant = terms
    return 17 * first, 17 * second - 272 * first, 17 * third - 272 * second, zeroth + 16 * third, constant


def nearest(texel: Values) -> tuple[Values, ...]:
    return texel, texel >> 4 & 0xFFF, texel >> 8 & 0xFF, (texel >> 12 & 0xF) * 17


def bilinear(texels: Any, across: Values, down: Values) -> tuple[Values, ...]:
    """The weights, out of 255, between four texels in reading order. Each row is mixed for two weights at once."""

    def mixed(first: Values, second: Values, share: Values) -> Values:
        return (first << 4) + (second - first) * share

    def weight(odd: int, high: int) -> Values:
        pairs = [texel >> odd & 0x0F0F for texel in texels]
        above, below = (mixed(pairs[at], pairs[at + 1], across) >> high & 0xFF for at in (0, 2))
        return mixed(above, below, down) * 17 >> 8 & 0xFF

    return weight(0, 0), weight(4, 0), weight(0, 8), weight(4, 8)


def inked(behind: Values, weights: Any, terms: Any, mask: int) -> Values:
    """Paints one texel in one channel."""
    inks = weights[0] * terms[0] + terms[4] + weights[1] * terms[1] + weights[2] * terms[2]
    return inks + weights[3] * (behind - terms[3]) >> 8 & mask
