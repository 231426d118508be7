"""The inner loop of the sprite kernel's CPU body, on eight pixels. It works in bytes and in 16-bit pairs."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from visgym_jax.runtime.lanes import INTS, LANES
from visgym_jax.runtime.vectors import load, opaque, paired_products, shuffle, splat, vector

_BYTES, _PAIRS, _WORDS = (vector(bits, 32 * LANES // bits) for bits in (8, 16, 32))
_WORD, _ADDRESS = ir.IntType(32), ir.IntType(64)


def _each(kind: Any, value: int) -> Any:
    return kind([value] * kind.count)


@intrinsic
def widened(_: Any, source: Any) -> Any:
    """The eight bytes at an address, as lanes."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(load(builder, args[0], vector(8, LANES)), _WORDS)

    return INTS(types.int64), generate


@intrinsic
def texels_at(_: Any, square: Any, side: Any, cols: Any, rows: Any, last: Any) -> Any:
    """Reads the square of texels at an address, at places times 65536.

    These are clamped to `last`, which has a column in its low half and a row in its high half.
    """

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        square, side, cols, rows, last = args
        cols, rows, last = (builder.bitcast(x, _PAIRS) for x in (builder.lshr(cols, _each(_WORDS, 16)), rows, last))
        pairs = shuffle(builder, cols, [lane + lane % 2 * 2 * LANES for lane in range(2 * LANES)], rows)
        for sign, bound in ((">", _each(_PAIRS, 0)), ("<", last)):
            pairs = builder.select(builder.icmp_signed(sign, pairs, bound), pairs, bound)
        strides = builder.or_(builder.shl(side, _WORD(16)), _WORD(1))
        places = paired_products(builder, pairs, builder.bitcast(splat(builder, strides, LANES), _PAIRS))

        # The places go through memory, since a load is cheaper than taking a lane out of a register.
        spilt = cgutils.alloca_once(builder, _WORDS)
        builder.store(places, spilt)
        spilt = builder.inttoptr(opaque(builder, builder.ptrtoint(spilt, _ADDRESS)), _WORD.as_pointer())
        square, found = builder.inttoptr(square, _WORD.as_pointer()), _WORDS(None)
        for lane in map(_WORD, range(LANES)):
            place = builder.zext(builder.load(builder.gep(spilt, [lane])), _ADDRESS)
            found = builder.insert_element(found, builder.load(builder.gep(square, [place])), lane)
        return found

    return INTS(types.int64, types.int32, INTS, INTS, INTS), generate


@intrinsic
def blended(_: Any, beneath: Any, texel: Any, colour: Any, accent: Any) -> Any:
    """What the JAX body's `_blended` gives. A share of 128 fits a signed byte only when it is negated."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        beneath, shares = args[0], builder.bitcast(args[1], _BYTES)
        colour, accent = (splat(builder, x, LANES) for x in args[2:])
        negated = builder.neg(shares)

        def masked(words: Any, mask: int, shift: int = 0) -> Any:
            return builder.shl(builder.and_(words, _each(_WORDS, mask)), _each(_WORDS, shift))

        def twice(octets: Any, first: int) -> Any:
            return shuffle(builder, octets, [lane // 4 * 4 + first + lane % 2 * 2 for lane in range(4 * LANES)])

        def products(channels: Any, weights: Any) -> Any:
            return paired_products(builder, builder.bitcast(channels, _BYTES), weights)

        inks = products(builder.or_(masked(colour, 0xFF00FF), masked(accent, 0xFF00FF, 8)), twice(shares, 0))
        rest = products(builder.or_(beneath, _each(_WORDS, 0xFF00FF00)), twice(negated, 1))
        red_and_blue = builder.bitcast(builder.lshr(builder.sub(inks, rest), _each(_PAIRS, 7)), _WORDS)

        greens = builder.or_(builder.lshr(masked(colour, 0xFF00), _each(_WORDS, 8)), masked(accent, 0xFF00, 8))
        greens = builder.or_(builder.or_(greens, _each(_WORDS, 0xFF000000)), masked(beneath, 0xFF00))
        green = paired_products(builder, products(greens, negated), _each(_PAIRS, -2))
        return builder.or_(red_and_blue, masked(green, 0xFF00))

    return INTS(INTS, INTS, types.int32, types.int32), generate
