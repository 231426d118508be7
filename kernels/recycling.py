"""Memory on CPU: aligned arrays, and frame buffers that a plain Python loop draws into again and again."""

import collections
import math
import weakref
from collections.abc import Callable

import jax
import numpy as np
from numpy.typing import DTypeLike

from visgym_jax.kernels.dispatch import untouched_bytes


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start at a cache line. On CPU, JAX adopts them without a copy, so they stay on NumPy's huge pages."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Recycler:
    """Owns frame buffers and lends out views of them.

    The operating system takes longer to hand over fresh pages than a kernel takes to draw on them. A buffer returns
    here only when the last array that shares its memory is gone, so frames that a caller keeps are never redrawn.
    """

    def __init__(self) -> None:
        self._spare: collections.deque[jax.Array] = collections.deque(maxlen=1)

    def draw(self, shape: tuple[int, ...], draw_over: Callable[[jax.Array], jax.Array]) -> jax.Array:
        """Calls `draw_over`, a jitted function to which its argument is donated, with a uint8 buffer of `shape`."""
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = None
        owner = draw_over(buffer if buffer is not None and buffer.shape == shape else untouched_bytes(shape))
        view = np.asarray(owner)
        weakref.finalize(view, self._spare.append, owner)
        return jax.device_put(view, may_alias=True)
