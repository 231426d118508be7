"""The shape kernel: discs, rings, capsules and rectangles, solid or dashed, painted over another kernel's frame.

Every shape is a box with rounded corners, and a pixel's coverage follows from its signed distance to the outline. The
two bodies work in float32, and agree to within one level of 255.
"""

import functools
import math

import jax.numpy as jnp
from jaxtyping import Array, Float32

from visgym_jax.kernels.columns import tabled
from visgym_jax.kernels.overlays import Overlay
from visgym_jax.kernels.shapes import jax_body
from visgym_jax.kernels.shapes.scene import FAR, SHARP, Row, Shape
from visgym_jax.runtime.dispatch import late

__all__ = ["SHARP", "Shape", "shapes"]


def shapes(*drawn: Shape) -> Overlay:
    """Paints the shapes in order. One with a field that is not finite is not visible."""
    stamps = [jax_body.Stamp(2 * _margin(shape) + 1, shape.tint) for shape in drawn]
    bodies = functools.partial(jax_body.paint, stamps), late(f"{__name__}.numba_body:paint")
    return Overlay(list(map(_row, drawn)), *bodies, _table)


def _table(rows: list[Row]) -> Float32[Array, "shapes columns"]:
    """The table for the Numba body. A shape that is not visible becomes a row of zeros, whose clip is empty."""
    table = jnp.concatenate([tabled([row], (1,)) for row in rows])
    return jnp.where((abs(table) <= FAR).all(axis=1, keepdims=True), table, 0)


def _margin(shape: Shape) -> int:
    """How many pixels may be painted on each side of the centre. Anti-aliasing adds half a pixel to the outline."""
    return math.ceil(min(shape.reach + 1, FAR))


def _row(shape: Shape) -> Row:
    x = jnp.where(shape.visible, shape.x, 2 * FAR)
    box = shape.radius, shape.half_length, shape.half_width, jnp.cos(shape.angle), jnp.sin(shape.angle)
    paint = shape.thickness, shape.dash, shape.gap, shape.sharpness, shape.tint
    colour = (jnp.clip(channel, 0, 255) for channel in shape.colour)
    columns = x, shape.y, *colour, *box, *paint, *shape.clip, _margin(shape)
    return Row._make(jnp.asarray(column, jnp.float32) for column in columns)
