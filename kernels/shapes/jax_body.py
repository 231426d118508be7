"""The shape kernel's JAX body. Each shape reads a small window of the frame, and writes it back in place."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, UInt8

from visgym_jax.kernels.pixels import Frames, Picture
from visgym_jax.kernels.shapes.scene import FAR, ON_OUTLINE, Row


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
    cover = _coverage(shape, (top + down).astype(jnp.float32), (left + across).astype(jnp.float32))
    colour = jnp.where(channel == 0, shape.red, jnp.where(channel == 1, shape.green, shape.blue))
    if stamp.tint:
        colour *= before.max(axis=-1, keepdims=True) / 255
    after = jnp.floor(before + (colour - before) * cover + 0.5).astype(jnp.uint8)
    return lax.dynamic_update_slice(frame, after, corner, allow_negative_indices=False)


def _coverage(shape: Row, y: Array, x: Array) -> Array:
    """The share of each pixel that the shape covers."""
    dx, dy = x - shape.x, y - shape.y
    along, across = dx * shape.cos + dy * shape.sin, dy * shape.cos - dx * shape.sin
    over_length, over_width = abs(along) - shape.half_length, abs(across) - shape.half_width
    outside = jnp.sqrt(jnp.maximum(over_length, 0) ** 2 + jnp.maximum(over_width, 0) ** 2)
    distance = outside + jnp.minimum(jnp.maximum(over_length, over_width), 0) - shape.radius
    distance = jnp.maximum(distance - ON_OUTLINE, -distance - shape.thickness + ON_OUTLINE)

    period, from_middle = shape.dash + shape.gap, along + shape.half_length - shape.dash / 2
    from_middle -= period * jnp.floor(from_middle / period + 0.5)
    distance = jnp.where(shape.gap > 0, jnp.maximum(distance, abs(from_middle) - shape.dash / 2), distance)
    allowed = (x >= shape.left) & (y >= shape.top) & (x < shape.right) & (y < shape.bottom)
    return jnp.where(allowed, jnp.clip(0.5 - distance * shape.sharpness, 0, 1), 0)
