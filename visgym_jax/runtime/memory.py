"""Large arrays on the host: their alignment, and the size of their pages."""

import ctypes
import functools
import math
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

LINE = 64
"""Bytes in a cache line."""

PAGE = 4096
"""Bytes in the least page of memory."""

_HUGE_PAGE = 2 << 20


def aligned(shape: tuple[int, ...], dtype: DTypeLike, to: int = LINE) -> np.ndarray:
    """Zeros that start at a multiple of `to`. On CPU, JAX adopts them uncopied, so they stay on NumPy's huge pages."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + to, np.uint8)
    return np.ndarray(shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % to)


def ask_for_huge_pages(out: np.ndarray) -> None:
    """Asks Linux to back a large buffer with transparent huge pages, as NumPy does for its own.

    Faulting a fresh buffer in 4 KB at a time costs several times more than filling it.
    """
    if out.nbytes >= 2 * _HUGE_PAGE and sys.platform == "linux":
        skip = -out.ctypes.data % mmap.PAGESIZE
        _madvise()(out.ctypes.data + skip, out.nbytes - skip, mmap.MADV_HUGEPAGE)


@functools.cache
def _madvise() -> Any:
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return signature(("madvise", ctypes.CDLL(None)))
