"""The shape kernel's JAX body. Each shape reads a small window of the frame, and writes it back in place."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, UInt8

from visgym_jax.kernels.pixels import Frames, Picture
from visgym_jax.kernels.shapes.formulas import blended, coverage
from visgym_jax.kernels.shapes.scene import FAR, Row


class Stamp(NamedTuple):
    """What is known of a shape when it is compiled."""

    side: int  # The side of a square window that is large enough for all that the shape paints.
    tint: bool


def paint(stamps: Sequence[Stamp], beneath: Picture, scenes: Sequence[Row]) -> Frames:
    frames = beneath.frames()
    for stamp, shape in zip(stamps, lax.optimization_barrier(list(map(_sanitised, scenes))), strict=True):
        frames = jax.vmap(functools.partial(_paint, stamp))(frames, shape)
    return frames


def _sanitised(shape: Row) -> Row:
    """Narrows the clip rectangle to the shape's margin. A shape that is not visible becomes zeros: an empty clip."""
    visible = functools.reduce(jnp.logical_and, [abs(column) <= FAR for column in shape])
    x, y = jnp.round(shape.x), jnp.round(shape.y)
    shape = shape._replace(
        left=jnp.maximum(shape.left, x - shape.margin),
        top=jnp.maximum(shape.top, y - shape.margin),
        right=jnp.minimum(shape.right, x + shape.margin + 1),
        bottom=jnp.minimum(shape.bottom, y + shape.margin + 1),
    )
    return Row._make(jnp.where(visible, column, 0) for column in shape)


def _paint(stamp: Stamp, frame: UInt8[Array, "height width 3"], shape: Row) -> Array:
    height, width = (min(stamp.side, size) for size in frame.shape[:2])
    top = jnp.clip(shape.top, 0, frame.shape[0] - height).astype(jnp.int32)
    left = jnp.clip(shape.left, 0, frame.shape[1] - width).astype(jnp.int32)
    corner = (top, left, jnp.int32(0))
    before = lax.dynamic_slice(frame, corner, (height, width, 3), allow_negative_indices=False).astype(jnp.float32)

    down, across, channel = jnp.indices(before.shape, jnp.int32, sparse=True)
    y, x = (top + down).astype(jnp.float32), (left + across).astype(jnp.float32)
    allowed = (x >= shape.left) & (y >= shape.top) & (x < shape.right) & (y < shape.bottom)
    colour = jnp.where(channel == 0, shape.red, jnp.where(channel == 1, shape.green, shape.blue))
    if stamp.tint:
        colour *= before.max(axis=-1, keepdims=True) / 255
    after = blended(before, colour, jnp.where(allowed, coverage(shape, x, y), 0)).astype(jnp.uint8)
    return lax.dynamic_update_slice(frame, after, corner, allow_negative_indices=False)
