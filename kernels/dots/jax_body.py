"""The dot kernel's JAX body. The dots become a mask with a bit for each pixel, which the picture's own pass reads."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, UInt32

from visgym_jax.kernels.dots.scene import Dots
from visgym_jax.kernels.pixels import Frames, Picture, Pixels


def paint(beneath: Picture, scenes: Dots) -> Frames:
    masks = lax.optimization_barrier(jax.vmap(lambda scene: _mask(scene, *beneath.shape[1:]))(scenes))

    def shade(pixels: Pixels) -> Array:
        bare = pixels.own(masks, pixels.y, pixels.x >> 5) & pixels.fixed(1 << pixels.x.astype(np.uint32) % 32) == 0
        return jnp.where(bare, beneath.shade(pixels), pixels.own(scenes.colour))

    return beneath._replace(shade=shade).frames()


def _mask(scene: Dots, height: int, width: int) -> UInt32[Array, "height words"]:
    """A bit mask of the painted pixels. In each row a dot covers one span, so a word of 32 pixels is set at once."""
    y, word = (axis[..., None] for axis in jnp.indices((height, -(-width // 32)), jnp.int32, sparse=True))
    (col, row), (right, bottom) = scene.centres.T, scene.size
    shown = (col >= 0) & (col < right) & (row >= 0) & (row < bottom)
    spare = jnp.where(shown, scene.squared_radius, -1) - (y - row) ** 2
    # Adding 0.5 keeps an inexact square root of a perfect square from being truncated to the integer below.
    half = jnp.where(spare >= 0, jnp.sqrt(spare.astype(jnp.float32) + 0.5), -1).astype(jnp.int32)
    runs = _bits_from(col - half - 32 * word) & ~_bits_from(col + half + 1 - 32 * word)
    allowed = ~_bits_from(jnp.where(y < bottom, right, 0) - 32 * word)[..., 0]
    return lax.reduce(runs, np.uint32(0), lax.bitwise_or, (2,)) & allowed


def _bits_from(bit: Array) -> Array:
    """A word with this bit and all higher ones set. A shift by 32 or more gives 0."""
    return np.uint32(0xFFFFFFFF) << jnp.maximum(bit, 0).astype(jnp.uint32)
