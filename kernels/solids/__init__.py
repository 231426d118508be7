"""The solid kernel: a model made of boxes and quadrics, ray-cast unrotated and rotated, side by side.

It has the triangle kernel's camera, framing and background. The bodies agree to within two levels of 255, except where
a pixel's centre lies on an outline or on the edge of a stripe.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32, Int32

from visgym_jax.kernels.overlays import Frame
from visgym_jax.kernels.solids import jax_body
from visgym_jax.kernels.solids.scene import BALL, BOX, MOST_PARTS, PART_WIDTHS, Kinds, Model, Part, Style
from visgym_jax.runtime.dispatch import Kernels, dispatch, late

__all__ = ["BALL", "BOX", "Kinds", "Part", "draw_solids"]


def draw_solids(
    item: Int32[Array, ""],
    parts: Float32[Array, "columns parts"],
    kinds: Kinds,
    rotation: Float32[Array, "3 3"],
    size: tuple[int, int],
    *,
    kernels: Kernels,
) -> Frame:
    """Draws a table of `Part`s in a frame of (height, width). A negative `item` gives `MISSING`."""
    needed = sum(PART_WIDTHS), sum(kinds)
    if parts.shape != needed or rotation.shape != (3, 3) or not 0 < sum(kinds) <= MOST_PARTS or min(kinds) < 0:
        raise ValueError(  # The CPU body checks no bounds.
            f"{kinds} need a table of the shape {needed}, with 1 to {MOST_PARTS} parts, and a 3 x 3 rotation. "
            f"These have the shapes {parts.shape} and {rotation.shape}."
        )
    style, result = Style(*size, kinds), jax.ShapeDtypeStruct((*size, 3), jnp.uint8)
    padded = jnp.pad(parts.astype(jnp.float32), ((0, 0), (0, MOST_PARTS - sum(kinds))), "edge")
    model = Model(item.astype(jnp.int32), padded, rotation.astype(jnp.float32))
    bodies = functools.partial(jax_body.draw, style), late(f"{__name__}.numba_body:draw", style)
    return dispatch(*bodies, result, model, kernels=kernels, cost=10 * result.size)
