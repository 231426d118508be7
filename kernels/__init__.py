"""Raster primitives. Each has a JAX body, which is its definition, and a Numba body, which is the CPU path."""

from visgym_jax.kernels.dispatch import Kernels
from visgym_jax.kernels.shapes import SHARP, Shape, shapes
from visgym_jax.kernels.tiles import TileSheet
from visgym_jax.kernels.warp import BACKDROP, Collage

__all__ = ["BACKDROP", "SHARP", "Collage", "Kernels", "Shape", "TileSheet", "shapes"]
