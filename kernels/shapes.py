"""The shape kernel: discs, rings, capsules and rectangles, solid or dashed, painted over another kernel's frame.

Every shape is a box with rounded corners, and a pixel's coverage follows from its distance to the outline. The two
bodies work in float32, and agree to within one level of 255.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float32, UInt8

from visgym_jax import varying
from visgym_jax.kernels.dispatch import Overlay

SHARP = 1e4
"""A `sharpness` with no anti-aliasing: a pixel is painted if its centre is inside the outline or on it."""

FAR = 1e6
ON_OUTLINE = 1e-3  # Pixels. With `SHARP`, keeps rounding from dropping a centre that is exactly on the outline.


class Shape(NamedTuple):
    """Lengths are in pixels, whose centres are at whole numbers. A field may be an array, for several shapes."""

    x: ArrayLike
    y: ArrayLike
    colour: Sequence[ArrayLike] | Array  # Red, green and blue, from 0 to 255.
    radius: ArrayLike = 0  # How far the outline lies outside the box.
    half_length: ArrayLike = 0
    half_width: ArrayLike = 0
    angle: ArrayLike = 0  # Of the length, in radians from +x toward +y.
    thickness: ArrayLike = FAR  # How far in from the outline the paint goes.
    dash: ArrayLike = FAR  # Along the length, from its negative end: this much paint,
    gap: ArrayLike = 0  # then this much without, and so on.
    sharpness: ArrayLike = 1
    tint: ArrayLike = False  # Whether the colour is dimmed to the brightness (the largest channel) of what it covers.
    visible: ArrayLike = True
    clip: Sequence[ArrayLike] = (0, 0, FAR, FAR)  # Left, top, right, bottom in whole pixels; the last two exclusive.


def shapes(*drawn: Shape) -> Overlay:
    """Paints the shapes in order."""
    from visgym_jax.kernels.shapes_numba import paint_shapes

    def rows(shape: Shape) -> Array:
        x, y, colour, radius, length, width, angle, *rest, clip = shape
        fields = (x, y, *colour, radius, length, width, jnp.cos(angle), jnp.sin(angle), *rest, *clip)
        return jnp.stack(jnp.broadcast_arrays(*(jnp.atleast_1d(jnp.asarray(f, jnp.float32)) for f in fields)), axis=1)

    table = jnp.concatenate([rows(shape) for shape in drawn])
    table = jnp.where((abs(table) <= FAR).all(axis=1, keepdims=True), table, 0)  # Not finite: not visible.
    return Overlay(table, paint_shapes, _paint)


def _paint(frame: UInt8[Array, "height width 3"], table: Float32[Array, "shapes 20"]) -> Array:
    row, col = jnp.indices(frame.shape[:2], jnp.float32, sparse=True)

    def paint(pixels: Array, shape: Array) -> tuple[Array, None]:
        x, y, _, _, _, radius, length, width, cos, sin, thickness, dash, gap, sharpness, tint, visible = shape[:16]
        allowed = (col >= shape[16]) & (row >= shape[17]) & (col < shape[18]) & (row < shape[19])
        along, across = (col - x) * cos + (row - y) * sin, (row - y) * cos - (col - x) * sin
        over_length, over_width = abs(along) - length, abs(across) - width
        outside = jnp.sqrt(jnp.maximum(over_length, 0) ** 2 + jnp.maximum(over_width, 0) ** 2)
        distance = outside + jnp.minimum(jnp.maximum(over_length, over_width), 0) - radius
        distance = jnp.maximum(distance - ON_OUTLINE, -distance - thickness + ON_OUTLINE)
        from_middle = along + length - dash / 2
        from_middle -= (dash + gap) * jnp.floor(from_middle / (dash + gap) + 0.5)
        distance = jnp.where(gap > 0, jnp.maximum(distance, abs(from_middle) - dash / 2), distance)
        cover = jnp.where(allowed & (visible > 0), jnp.clip(0.5 - distance * sharpness, 0, 1), 0)[..., None]
        colour = shape[2:5] * jnp.where(tint > 0, pixels.max(axis=-1, keepdims=True) / 255, 1)
        return jnp.floor(pixels + (colour - pixels) * cover + 0.5), None

    # Unrolled, the shapes fuse into one pass over the frame.
    start = varying.like(frame.astype(jnp.float32), table)
    return lax.scan(paint, start, table, unroll=min(len(table), 32))[0].astype(jnp.uint8)
