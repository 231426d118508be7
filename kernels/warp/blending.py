"""SIMD bilinear interpolation of RGB bytes, for the warp kernel's CPU body. LLVM does not find these forms itself.

Arguments are raw addresses, and nothing checks bounds. A sample point is located by an int32 offset in bytes. A weight
from 0 to 256 is stored times -128, as the Q15 fixed-point number that `_mix` takes. It is negated because 256 times
+128 would not fit in an int16.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from visgym_jax.kernels.colours_numba import store_rgb
from visgym_jax.kernels.warp.scene import FRACTION_BITS
from visgym_jax.runtime.vectors import load, look_up, opaque, rounded_product, shuffle, splat, store, vector

PIXELS = 8
"""Pixels blended by one call, which also writes four bytes of junk after them."""

PLAN_BYTES = 160
"""The size of the plan that `locate_across` writes for `PIXELS` points.

It has 32 bytes of offsets. Then, for each of `_HALVES`, it has 32 bytes of shuffle indices and 32 of weights.
"""

WIDEST_STEP = 3
"""The largest step between points, in pixels, at which `blend_across` finds two of them in one 16-byte load."""

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_HALVES = ((0, 1, 4, 5), (2, 3, 6, 7))  # The pixels in each of two vectors, in the order that suits `_narrowed`.


def _spread(builder: Any, value: Any, bits: int, lanes: int) -> Any:
    return splat(builder, builder.trunc(value, ir.IntType(bits)), lanes)


def _to_q15(builder: Any, weights: Any) -> Any:
    """Turns weights from 0 to 256 into the negated Q15 form that `_mix` takes."""
    return builder.mul(weights, weights.type([-128] * weights.type.count))


def _mix(builder: Any, first: Any, second: Any, negated_weight: Any) -> Any:
    """`(256 first + (second - first) weight + 128) >> 8`."""
    return builder.add(first, rounded_product(builder, builder.sub(first, second), negated_weight))


def _widened(builder: Any, octets: Any) -> list[Any]:
    """32 bytes as two vectors of 16-bit numbers. Their order suits `_narrowed`: neither crosses a 128-bit lane."""
    halves = ([x for at in (start, start + 16) for lane in range(at, at + 8) for x in (lane, 32)] for start in (0, 8))
    return [builder.bitcast(shuffle(builder, octets, picks), vector(16, 16)) for picks in halves]


def _narrowed(builder: Any, low: Any, high: Any) -> Any:
    """Packs two vectors of 16-bit numbers into 32 bytes, with saturation. It undoes `_widened`."""
    both = shuffle(builder, low, [start + lane for start in (0, 16, 8, 24) for lane in range(8)], high)
    # With these clamps, LLVM emits a single pack instruction.
    for comparison, bound in ((">", both.type(None)), ("<", both.type([255] * 32))):
        both = builder.select(builder.icmp_signed(comparison, both, bound), both, bound)
    return builder.trunc(both, vector(8, 32))


def _neighbours(builder: Any, base: Any, offsets: list[Any], skip: int = 0) -> list[Any]:
    """The four pixels at `base + offsets`, and those to their right, each as four 16-bit lanes.

    Eight bytes are read for the six of a pair, starting `skip` bytes before it.
    """
    words, start = vector(64, 4)(None), builder.sub(base, _I64(skip))
    for pixel, offset in enumerate(offsets):
        words = builder.insert_element(words, load(builder, builder.add(start, offset), _I64), _I32(pixel))
    pairs, zero = builder.bitcast(words, vector(8, 32)), 32
    sides = []
    for first in (skip, skip + 3):
        lanes = [lane for p in range(first, zero, 8) for lane in (p, zero, p + 1, zero, p + 2, zero, zero, zero)]
        sides.append(builder.bitcast(shuffle(builder, pairs, lanes), vector(16, 16)))
    return sides


def _offsets(builder: Any, offsets: Any, pixels: tuple[int, ...]) -> list[Any]:
    return [builder.sext(_at(builder, offsets, 4 * pixel, _I32), _I64) for pixel in pixels]


def _store_pixels(builder: Any, halves: list[Any], target: Any) -> None:
    store_rgb(builder, _narrowed(builder, *halves), target)


def _at(builder: Any, address: Any, offset: int, kind: Any) -> Any:
    return load(builder, builder.add(address, _I64(offset)), kind)


def _split(builder: Any, start: Any, step: Any, size: Any) -> tuple[Any, Any]:
    """As `jax_body._split`, for `PIXELS` fixed-point coordinates along an axis of `size` pixels."""
    start, step, size = (_spread(builder, value, 32, PIXELS) for value in (start, step, size))
    zero, one, two, bits, spare = (start.type([n] * PIXELS) for n in (0, 1, 2, FRACTION_BITS, FRACTION_BITS - 8))

    def limit(comparison: str, value: Any, bound: Any) -> Any:
        return builder.select(builder.icmp_signed(comparison, value, bound), value, bound)

    points = builder.add(start, builder.mul(step, start.type(list(range(PIXELS)))))
    points = limit("<", limit(">", points, zero), builder.shl(builder.sub(size, one), bits))
    first = limit("<", builder.ashr(points, bits), builder.sub(size, two))
    return first, builder.lshr(builder.sub(points, builder.shl(first, bits)), spare)


@intrinsic
def locate_across(_: Any, plan: Any, start: Any, step: Any, width: Any) -> Any:
    """Plans `PIXELS` points of a row for `blend_across`, which loads 16 bytes at every other point.

    The shuffle indices (`picks`) say where in those bytes each channel of each point is. Both they and the weights take
    four lanes for each point.
    """

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        first, weight = _split(builder, *args[1:])
        own = builder.mul(first, first.type([3] * PIXELS))
        gaps = builder.sub(own, shuffle(builder, own, [pixel & -2 for pixel in range(PIXELS)]))
        store(builder, own, args[0])
        for half, pixels in enumerate(_HALVES):
            lanes = [pixel for pixel in pixels for _ in range(4)]
            picks, weights = (shuffle(builder, builder.trunc(x, vector(16, PIXELS)), lanes) for x in (gaps, weight))
            picks = builder.add(picks, picks.type([-0x8000, -0x7FFF, -0x7FFE, -0x7FFE] * 4))  # As `look_up` takes them.
            store(builder, picks, builder.add(args[0], _I64(32 + 64 * half)))
            store(builder, _to_q15(builder, weights), builder.add(args[0], _I64(64 + 64 * half)))

    return numba.void(*[numba.int64] * 4), generate


@intrinsic
def locate(_: Any, offsets: Any, weights: Any, u: Any, du: Any, width: Any, v: Any, dv: Any, height: Any) -> Any:
    """Writes the offsets of `PIXELS` points anywhere in a photo, and their weights in x and y, for `blend_points`."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        (col, across), (row, down) = _split(builder, *args[2:5]), _split(builder, *args[5:])
        pixel = builder.add(builder.mul(row, _spread(builder, args[4], 32, PIXELS)), col)
        both = builder.or_(across, builder.shl(down, down.type([16] * PIXELS)))
        store(builder, builder.mul(pixel, pixel.type([3] * PIXELS)), opaque(builder, args[0]))
        store(builder, _to_q15(builder, builder.bitcast(both, vector(16, 2 * PIXELS))), args[1])

    return numba.void(*[numba.int64] * 8), generate


@intrinsic
def blend_rows(_: Any, target: Any, above: Any, below: Any, weight: Any) -> Any:
    """Blends 32 bytes of two rows with one weight, given by value."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        rows = [_widened(builder, load(builder, row, vector(8, 32))) for row in args[1:3]]
        weight = _to_q15(builder, _spread(builder, args[3], 16, 16))
        store(
            builder,
            _narrowed(builder, *(_mix(builder, a, b, weight) for a, b in zip(*rows, strict=True))),
            opaque(builder, args[0]),
        )

    return numba.void(*[numba.int64] * 4), generate


@intrinsic
def dim(_: Any, target: Any, source: Any, weight: Any) -> Any:
    """Blends 32 bytes with black."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        halves, weight = _widened(builder, load(builder, args[1], vector(8, 32))), _spread(builder, args[2], 16, 16)
        mixed = (_mix(builder, half.type(None), half, _to_q15(builder, weight)) for half in halves)
        store(builder, _narrowed(builder, *mixed), args[0])

    return numba.void(*[numba.int64] * 3), generate


@intrinsic
def blend_across(_: Any, target: Any, row: Any, plan: Any) -> Any:
    """Interpolates `PIXELS` points along one row, by a plan from `locate_across`.

    It loads 16 bytes from a point's offset, even at the end of the row, so the row must have 16 spare bytes after it.
    """

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        (target, row, plan), halves = args, []
        for half, pixels in enumerate(_HALVES):
            low, high = (
                load(builder, builder.add(row, x), vector(8, 16)) for x in _offsets(builder, plan, pixels[::2])
            )
            window = shuffle(builder, low, range(32), high)
            picks, weights = (_at(builder, plan, offset + 64 * half, vector(16, 16)) for offset in (32, 64))
            left, right = (look_up(builder, window, x) for x in (picks, builder.add(picks, picks.type([3] * 16))))
            halves.append(_mix(builder, left, right, weights))
        _store_pixels(builder, halves, target)

    return numba.void(*[numba.int64] * 3), generate


@intrinsic
def halve(_: Any, target: Any, above: Any, below: Any) -> Any:
    """Averages squares of four pixels into `PIXELS` pixels, as `blend_rows` and `blend_across` do at even weights.

    It reads the 48 bytes of each row that it needs, and writes eight bytes of junk after its pixels.
    """

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        def mean(*pair: Any) -> Any:
            first, second = (builder.zext(octets, vector(16, 32)) for octets in pair)
            one = first.type([1] * 32)
            return builder.trunc(builder.lshr(builder.add(builder.add(first, second), one), one), vector(8, 32))

        def windows(row: Any, *starts: int) -> Any:
            low, high = (_at(builder, row, start, vector(8, 16)) for start in starts)
            return shuffle(builder, low, range(32), high)

        # Each 16-byte lane makes four pixels, from a window at the start of its 24 bytes and one at their end.
        heads, tails = (mean(*(windows(row, at, at + 24) for row in args[1:])) for at in (0, 8))
        lefts = [lane + at + 24 * (at >= 12) for lane in (0, 16) for at in (0, 1, 2, 6, 7, 8, 12, 13, 14, 18, 19, 20)]
        sides = [[at + skip for at in lefts] for skip in (0, 3)]
        padded = ([*own[:12], *own[:4], *own[12:], *own[12:16]] for own in sides)
        pixels = builder.bitcast(mean(*(shuffle(builder, heads, picks, tails) for picks in padded)), vector(32, 8))
        store(builder, shuffle(builder, pixels, [0, 1, 2, 4, 5, 6, 7, 7]), args[0])

    return numba.void(*[numba.int64] * 3), generate


@intrinsic
def blend_points(_: Any, target: Any, photo: Any, stride: Any, offsets: Any, weights: Any) -> Any:
    """Samples `PIXELS` points anywhere in a photo, bilinearly, and reads nothing outside the photo.

    Each load takes eight bytes for the six of two pixels. In the upper row the two extra bytes come after the pair, and
    in the lower row before it, so they are inside the photo even at its first and last pixel.
    """

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        target, photo, stride, offsets, weights = args
        halves = []
        pairs = load(builder, weights, vector(16, 2 * PIXELS))
        for pixels in _HALVES:
            across, down = (
                shuffle(builder, pairs, [2 * x + axis for x in pixels for _ in range(4)]) for axis in (0, 1)
            )
            own = _offsets(builder, offsets, pixels)
            rows = _neighbours(builder, photo, own), _neighbours(builder, builder.add(photo, stride), own, skip=2)
            left, right = (_mix(builder, *pair, down) for pair in zip(*rows, strict=True))
            halves.append(_mix(builder, left, right, across))
        _store_pixels(builder, halves, target)

    return numba.void(*[numba.int64] * 5), generate
