"""Helpers for writing portable LLVM vector code in Numba's intrinsics. Addresses are plain integers, unchecked."""

import functools
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target


@functools.cache
def _has_avx2() -> bool:
    """Whether Numba's target processor has AVX2. `NUMBA_CPU_FEATURES` can make that differ from the real one."""
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def call_intrinsic(builder: Any, name: str, *operands: Any) -> Any:
    """Calls the LLVM intrinsic `name`, whose result must have the type of its first operand."""
    kind = ir.FunctionType(operands[0].type, [x.type for x in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def vector(bits: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes)


def load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def store(builder: Any, value: Any, address: Any, align: int = 1) -> Any:
    return builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=align)


def opaque(builder: Any, address: Any) -> Any:
    """Passes an address through empty inline assembly, so that the optimiser knows nothing about the result.

    This also keeps the enclosing loop from being unrolled. The loops here are short, and LLVM's tuning for AMD would
    unroll them sixteen times.
    """
    nothing = ir.InlineAsm(ir.FunctionType(address.type, [address.type]), "", "=r,0")
    return builder.call(nothing, [address], attrs=("convergent", "readnone", "nounwind"))


def shuffle(builder: Any, first: Any, picks: Sequence[int], second: Any = None) -> Any:
    """Picks lanes of `first`. A lane past its end comes from `second`, which is all zeros by default."""
    second = first.type(None) if second is None else second
    return builder.shuffle_vector(first, second, vector(32, len(picks))(list(picks)))


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, ir.IntType(32)(0))
    return shuffle(builder, one, [0] * lanes)


# LLVM does not find the single AVX2 instruction for either of the next two, so they name it where it exists.


def rounded_product(builder: Any, first: Any, second: Any) -> Any:
    """`(first * second + 2^14) >> 15` in each of sixteen signed 16-bit lanes, as x86's `pmulhrsw` computes it."""
    if _has_avx2():
        return call_intrinsic(builder, "llvm.x86.avx2.pmul.hr.sw", first, second)
    wide = vector(32, 16)
    product = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    return builder.trunc(builder.ashr(builder.add(product, wide([1 << 14] * 16)), wide([15] * 16)), first.type)


def look_up(builder: Any, octets: Any, picks: Any) -> Any:
    """Picks eight bytes from each 16-byte half of `octets`, and zero-extends them to sixteen 16-bit numbers.

    A pick is 0x8000 plus an index into its half. The high byte, 0x80, makes x86's `pshufb` write a zero there.
    """
    indices = builder.bitcast(picks, octets.type)
    if _has_avx2():
        return builder.bitcast(call_intrinsic(builder, "llvm.x86.avx2.pshuf.b", octets, indices), picks.type)
    found, word = vector(8, 16)(None), ir.IntType(32)
    halves = [shuffle(builder, octets, range(start, start + 16)) for start in (0, 16)]
    indices = builder.and_(indices, indices.type([15] * 32))
    for lane in range(16):
        octet = builder.extract_element(halves[lane // 8], builder.extract_element(indices, word(2 * lane)))
        found = builder.insert_element(found, octet, word(lane))
    return builder.zext(found, picks.type)


def paired_products(builder: Any, first: Any, second: Any) -> Any:
    """Multiplies two 256-bit vectors, and adds each pair of products in a lane of twice the width. No sum may overflow.

    The lanes are signed 16-bit numbers, as for x86's `pmaddwd`; or bytes, unsigned in `first`, as for `pmaddubsw`.
    """
    bits, count = first.type.element.width, first.type.count
    if _has_avx2():
        name = "llvm.x86.avx2.pmadd.ub.sw" if bits == 8 else "llvm.x86.avx2.pmadd.wd"
        kind = ir.FunctionType(vector(2 * bits, count // 2), [first.type, second.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [first, second])
    wide = vector(2 * bits, count)
    products = builder.mul((builder.zext if bits == 8 else builder.sext)(first, wide), builder.sext(second, wide))
    return builder.add(*(shuffle(builder, products, range(start, count, 2)) for start in range(2)))
