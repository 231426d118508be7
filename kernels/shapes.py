"""The shape kernel: discs, rings, capsules and rectangles, solid or dashed, painted over another kernel's frame.

Every shape is a box with rounded corners, and a pixel's coverage follows from its distance to the outline. The two
bodies work in float32, and agree to within one level of 255.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float32, UInt8

from visgym_jax.kernels.dispatch import Overlay

SHARP = 1e4
"""A `sharpness` with no anti-aliasing: a pixel is painted if its centre is inside the outline or on it."""

FAR = 1e6
_NO_GAP = 0.0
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
    gap: ArrayLike = _NO_GAP  # then this much without, and so on.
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

    groups = [rows(shape) for shape in drawn]
    table = jnp.concatenate(groups)
    table = jnp.where((abs(table) <= FAR).all(axis=1, keepdims=True), table, 0)  # Not finite: not visible.
    # What is known to be unused is left out of the JAX body, which pays for every shape at every pixel.
    kinds = [
        (len(group), shape.gap is not _NO_GAP, shape.tint is not False)
        for group, shape in zip(groups, drawn, strict=True)
    ]
    return Overlay(table, paint_shapes, functools.partial(_paint, kinds))


def _paint(
    kinds: list[tuple[int, bool, bool]], frame: UInt8[Array, "height width 3"], table: Float32[Array, "shapes 20"]
) -> Array:
    row, col = (axis[..., None] for axis in jnp.indices(frame.shape[:2], jnp.float32, sparse=True))

    def paint(dashed: bool, tinted: bool, pixels: Array, shape: Array) -> tuple[Array, None]:
        pixels = pixels.astype(jnp.float32)
        x, y, _, _, _, radius, length, width, cos, sin, thickness, dash, gap, sharpness, tint, visible = shape[:16]
        allowed = (col >= shape[16]) & (row >= shape[17]) & (col < shape[18]) & (row < shape[19]) & (visible > 0)
        along, across = (col - x) * cos + (row - y) * sin, (row - y) * cos - (col - x) * sin
        over_length, over_width = abs(along) - length, abs(across) - width
        outside = jnp.sqrt(jnp.maximum(over_length, 0) ** 2 + jnp.maximum(over_width, 0) ** 2)
        distance = outside + jnp.minimum(jnp.maximum(over_length, over_width), 0) - radius
        distance = jnp.maximum(distance - ON_OUTLINE, -distance - thickness + ON_OUTLINE)
        if dashed:
            from_middle = along + length - dash / 2
            from_middle -= (dash + gap) * jnp.floor(from_middle / (dash + gap) + 0.5)
            distance = jnp.where(gap > 0, jnp.maximum(distance, abs(from_middle) - dash / 2), distance)
        cover = jnp.where(allowed, jnp.clip(0.5 - distance * sharpness, 0, 1), 0)
        colour = shape[2:5] * (jnp.where(tint > 0, pixels.max(axis=-1, keepdims=True) / 255, 1) if tinted else 1)
        return jnp.floor(pixels + (colour - pixels) * cover + 0.5).astype(jnp.uint8), None

    first, pixels = 0, frame
    for count, dashed, tinted in kinds:  # Unrolled, several shapes fuse into one pass over the frame.
        body = functools.partial(paint, dashed, tinted)
        pixels, first = lax.scan(body, pixels, table[first : first + count], unroll=min(count, 5))[0], first + count
    return pixels
