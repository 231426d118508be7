"""Packed colours in vector registers, for the Numba bodies."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from visgym_jax.kernels.colours import pack
from visgym_jax.runtime.lanes import INTS, LANES, formula
from visgym_jax.runtime.vectors import load, shuffle, store, vector

formula(pack)


def store_rgb(builder: Any, octets: Any, address: Any) -> None:
    """Emits code that stores eight packed pixels as 24 bytes of RGB.

    It uses two overlapping 16-byte stores, so it also overwrites the next four bytes with junk. The target must have
    room for 28 bytes.
    """
    picks = [lane for lane in range(16) if lane % 4 < 3] + [15] * 4
    for half in range(2):  # Halves stay within the 128-bit lanes that byte shuffles are confined to.
        part = shuffle(builder, octets, [16 * half + lane for lane in picks])
        store(builder, part, builder.add(address, address.type(12 * half)))


@intrinsic
def mean_colour(_: Any, first: Any, second: Any) -> Any:
    """The mean of two packed colours, rounded up."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        narrow, wide = vector(8, 4 * LANES), vector(16, 4 * LANES)
        one, total = (
            wide([1] * wide.count),
            builder.add(*(builder.zext(builder.bitcast(x, narrow), wide) for x in args)),
        )
        return builder.bitcast(builder.trunc(builder.lshr(builder.add(total, one), one), narrow), args[0].type)

    return INTS(INTS, INTS), generate


@intrinsic
def read_rgb(_: Any, source: Any) -> Any:
    """Reads eight pixels of RGB from an address, as packed colours. It reads 32 bytes."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        picks = [3 * (lane // 4) + lane % 4 if lane % 4 < 3 else 32 for lane in range(4 * LANES)]
        return builder.bitcast(shuffle(builder, load(builder, args[0], vector(8, 32)), picks), vector(32, LANES))

    return INTS(types.int64), generate


@intrinsic
def write_rgb(_: Any, target: Any, colours: Any) -> Any:
    """Writes eight packed colours to an address as RGB. It needs room for 28 bytes, as `store_rgb` explains."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        store_rgb(builder, builder.bitcast(args[1], vector(8, 4 * LANES)), args[0])

    return types.void(types.int64, INTS), generate
