"""Copies between raw addresses, for Numba bodies.

Numba's own slice copies check for overlap and do not inline, which costs more than moving a short row. The moves here
are portable LLVM vector code. Nothing here checks bounds.

A body composes each row of a frame in a `row_buffer`, hands it to `emit_row`, and calls `finish_rows` after the
last. These write the output with non-temporal stores, which bypass the cache and need aligned addresses.
"""

from typing import Any

import numba
import numpy as np
from jaxtyping import UInt8
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from visgym_jax.runtime.compiling import inlined
from visgym_jax.runtime.memory import LINE, PAGE, aligned
from visgym_jax.runtime.vectors import load, opaque, store, vector

LONG_RUN = 4 * LINE
"""The fewest bytes that `send_run` may be given."""


def row_buffer(width: int) -> UInt8[np.ndarray, " bytes"]:
    """Room for a row of RGB pixels, which is at `row_in(buffer)`.

    The `LINE` bytes before the row are for `emit_row`. As many after it take the junk that whole vectors leave. The
    buffer starts at a page, so that a row of up to 1,300 pixels lies in one. Amid non-temporal stores, a single store
    across two pages can take as long as drawing a short row.
    """
    return aligned((LINE + 3 * width + LINE,), np.uint8, PAGE)


def _mover(size: int, *, past_cache: bool = False) -> Any:
    @intrinsic
    def move(_: Any, target: Any, source: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
            value = load(builder, opaque(builder, args[1]), vector(8, size))
            written = store(builder, value, args[0], LINE if past_cache else 1)
            if past_cache:
                written.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

        return numba.void(numba.int64, numba.int64), generate

    return move


_move_1, _move_8, _move_16, _move_32, _move_line = (_mover(size) for size in (1, 8, 16, 32, LINE))
_stream_line = _mover(LINE, past_cache=True)


@intrinsic
def _fence(_: Any) -> Any:
    def generate(_: Any, builder: Any, *__: Any) -> None:
        builder.fence("seq_cst")

    return numba.void(), generate


@intrinsic
def prefetch(_: Any, source: Any) -> Any:
    """Prefetches a cache line. This never faults, so any address is safe."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.inttoptr(opaque(builder, args[0]), pointer), word(0), word(3), word(1)])

    return numba.void(numba.int64), generate


@inlined
def address(array: np.ndarray) -> int:
    return numba.int64(array.ctypes.data)


@inlined
def row_in(buffer: UInt8[np.ndarray, " bytes"]) -> int:
    return address(buffer) + LINE


@inlined
def copy(target: int, source: int, size: int) -> None:
    """Copies exactly `size` bytes, as a few wide moves of which the last overlaps the one before."""
    if size >= 32:
        offset = 0
        while offset < size - 32:
            _move_32(target + offset, source + offset)
            offset += 32
        _move_32(target + size - 32, source + size - 32)
    elif size >= 16:
        _move_16(target, source)
        _move_16(target + size - 16, source + size - 16)
    elif size >= 8:
        _move_8(target, source)
        _move_8(target + size - 8, source + size - 8)
    else:
        for offset in range(size):
            _move_1(target + offset, source + offset)


@inlined
def copy_roughly(target: int, source: int, size: int) -> None:
    """Copies `size` bytes, rounded up to a multiple of 32.

    It reads up to 31 bytes past the end of the source, and overwrites as many past the end of the target. The caller
    must leave that much slack after both.
    """
    offset = 0
    while offset < size:
        _move_32(target + offset, source + offset)
        offset += 32


@inlined
def _stream_lines(target: int, source: int, end: int) -> None:
    """Copies whole cache lines with non-temporal stores, stopping short of `end`. `target` must be aligned to one."""
    while target + LINE <= end:
        _stream_line(target, source)
        target, source = target + LINE, source + LINE


@inlined
def send_run(cursor: int, row: int, sent: int, at: int, source: int, size: int) -> int:
    """Streams a run of at least `LONG_RUN` bytes from `source` to the output, as bytes `at` onward of the current row.

    The row so far is streamed from the row buffer, so it must be drawn from left to right. The run's whole cache lines
    then bypass that buffer, and only its two ends are copied there. Returns the new value of `sent`, for `emit_row`.

    It writes the whole cache line that holds `cursor`. So it must not be used in the output's first row, where that
    line may begin before the output does.
    """
    line, inner = max(cursor & -LINE, sent), cursor + at + LINE - 1 & -LINE
    copy(row + at, source, LINE)
    _stream_lines(line, row + line - cursor, inner)
    _stream_lines(inner, source + inner - cursor - at, cursor + at + size)
    copy(row + at + size - LINE, source + size - LINE, LINE)
    return cursor + at + size & -LINE


@inlined
def emit_row(start: int, cursor: int, row: int, size: int, sent: int = 0) -> int:
    """Appends the `size` bytes at `row` to the output that begins at `start`. Returns the advanced `cursor`.

    Whole cache lines are written with non-temporal stores, which are twice as fast as ordinary ones because those first
    read the line. `sent` is the address up to which `send_run` has already written.

    The bytes of an unfinished last line are kept for the next call in the `LINE` bytes before `row`. If the output's
    first line begins before `start`, only the part from `start` on is written.
    """
    line, end = max(cursor & -LINE, sent), cursor + size
    if line < start and line + LINE <= end:
        line += LINE
        copy(start, row + start - cursor, line - start)
    _stream_lines(line, row + line - cursor, end)
    _move_line(row - LINE, row + size - LINE)
    return end


@inlined
def finish_rows(start: int, cursor: int, row: int) -> None:
    """Writes the bytes that `emit_row` left waiting, and makes all of its stores visible to other threads."""
    waiting = cursor - max(start, cursor & -LINE)
    copy(cursor - waiting, row - waiting, waiting)
    _fence()
