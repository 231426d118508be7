"""What the dot kernel draws."""

from typing import NamedTuple

from jaxtyping import Array, Int32

MAX_RADIUS = 2000
"""Enough for one dot to cover any frame. Up to its square, distinct integers have distinct float32 square roots."""


class Dots(NamedTuple):
    centres: Int32[Array, "*batch dots 2"]
    squared_radius: Int32[Array, "*batch"]
    colour: Int32[Array, "*batch"]
    size: Int32[Array, "*batch 2"]
