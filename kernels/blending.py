"""Vector code that blends RGB bytes, for the warp kernel's CPU body. LLVM does not find these forms by itself.

Arguments are raw addresses. Weights are uint16 from 0 to 256, and offsets are int32 counts of bytes.
Numba's disk cache notices edits only to a kernel's own file: after editing this one, delete `kernels/__pycache__`.
"""

from collections.abc import Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from visgym_jax.kernels.machine import load, store, vector

PIXELS = 8
"""Pixels blended by one call, which writes 32 bytes: those beyond the first 24 are junk."""

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_LANES = 4 * PIXELS


def _shuffle(builder: Any, value: Any, lanes: Sequence[int]) -> Any:
    """Picks lanes of `value`. A lane past its end is zero."""
    return builder.shuffle_vector(value, value.type(None), vector(32, len(lanes))(list(lanes)))


def _mix(builder: Any, first: Any, second: Any, weight: Any) -> Any:
    """`(256 first + (second - first) weight + 128) >> 8`. The sum fits in 16 bits, so terms may wrap on the way."""
    eight, half = (first.type([value] * first.type.count) for value in (8, 128))
    total = builder.add(builder.shl(first, eight), builder.mul(builder.sub(second, first), weight))
    return builder.lshr(builder.add(total, half), eight)


def _neighbours(builder: Any, base: Any, offsets: Any, skip: int = 0) -> list[Any]:
    """The pixels at `base + offsets`, and those to their right, each as four 16-bit lanes.

    Eight bytes are read for the six of a pair, starting `skip` bytes before it.
    """
    words = vector(64, PIXELS)(None)
    for pixel in range(PIXELS):
        offset = builder.sext(load(builder, builder.add(offsets, _I64(4 * pixel)), _I32), _I64)
        word = load(builder, builder.add(builder.sub(base, _I64(skip)), offset), _I64)
        words = builder.insert_element(words, word, _I32(pixel))
    pairs, zero = builder.bitcast(words, vector(8, 8 * PIXELS)), 8 * PIXELS
    sides = []
    for first in (skip, skip + 3):
        lanes = [lane for p in range(first, zero, 8) for lane in (p, zero, p + 1, zero, p + 2, zero, zero, zero)]
        sides.append(builder.bitcast(_shuffle(builder, pairs, lanes), vector(16, _LANES)))
    return sides


def _weights(builder: Any, weights: Any) -> Any:
    return _shuffle(builder, load(builder, weights, vector(16, PIXELS)), [lane // 4 for lane in range(_LANES)])


def _store_pixels(builder: Any, lanes: Any, target: Any) -> None:
    rgb = [2 * lane for lane in range(_LANES) if lane % 4 < 3]
    octets = builder.bitcast(lanes, vector(8, 2 * _LANES))
    store(builder, _shuffle(builder, octets, rgb + [2 * _LANES] * PIXELS), target)


@intrinsic
def blend_rows(_: Any, target: Any, above: Any, below: Any, weight: Any) -> Any:
    """Blends 32 bytes of two rows with one weight, given by value."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        first, second = (builder.zext(load(builder, row, vector(8, 32)), vector(16, 32)) for row in args[1:3])
        one = builder.insert_element(vector(16, 1)(None), builder.trunc(args[3], ir.IntType(16)), _I32(0))
        mixed = _mix(builder, first, second, _shuffle(builder, one, [0] * 32))
        store(builder, builder.trunc(mixed, vector(8, 32)), args[0])

    return numba.void(*[numba.int64] * 4), generate


@intrinsic
def blend_across(_: Any, target: Any, row: Any, offsets: Any, across: Any) -> Any:
    """Samples `PIXELS` points of one row, which must have two spare bytes at its end."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        left, right = _neighbours(builder, args[1], args[2])
        _store_pixels(builder, _mix(builder, left, right, _weights(builder, args[3])), args[0])

    return numba.void(*[numba.int64] * 4), generate


@intrinsic
def blend_points(_: Any, target: Any, photo: Any, stride: Any, offsets: Any, across: Any, down: Any) -> Any:
    """Samples `PIXELS` points anywhere in a photo, reading nothing outside it."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        target, photo, stride, offsets, across, down = args
        above = _neighbours(builder, photo, offsets)
        below = _neighbours(builder, builder.add(photo, stride), offsets, skip=2)
        left, right = (_mix(builder, *pair, _weights(builder, down)) for pair in zip(above, below, strict=True))
        _store_pixels(builder, _mix(builder, left, right, _weights(builder, across)), target)

    return numba.void(*[numba.int64] * 6), generate
