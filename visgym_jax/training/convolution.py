"""A convolution whose gradient is as fast inside a loop as outside one.

XLA's CPU compiler rearranges a convolution for its fast routine only outside loops. The gradients that JAX derives need
that, and in a scan are fifty times slower. So here they are written in the arrangement that the routine takes.
"""

from typing import Any

import jax
from jax import lax
from jaxtyping import Array, Float

Grid = Float[Array, "batch rows cols channels"]
Kernel = Float[Array, "3 3 channels channels"]


def convolved(grid: Grid, kernel: Kernel) -> Grid:
    return lax.platform_dependent(grid, kernel, cpu=_on_cpu, default=_plain)


def _plain(grid: Array, kernel: Array) -> Array:
    return lax.conv_general_dilated(grid, kernel, (1, 1), ((1, 1), (1, 1)), dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _backward(inputs: tuple[Grid, Kernel], slope: Grid) -> tuple[Grid, Kernel]:
    (grid, kernel), kept = inputs, lax.optimization_barrier  # Or XLA folds each transposition back in.
    swept = kept(_plain(kept(grid.transpose(3, 1, 2, 0)), kept(slope.transpose(1, 2, 0, 3))))
    return _plain(slope, kept(kernel[::-1, ::-1].swapaxes(2, 3))), swept.transpose(1, 2, 0, 3)


_on_cpu: Any = jax.custom_vjp(_plain)
_on_cpu.defvjp(lambda *inputs: (_plain(*inputs), inputs), _backward)
