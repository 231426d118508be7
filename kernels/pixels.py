"""What the JAX bodies share: pictures as functions of the pixel, and the one pass that writes them out as frames.

A GPU thread moves a 32-bit word as quickly as a byte. So a colour is one int32 from the first look-up to the last, and
four of them are written as three words.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int32, UInt8

from visgym_jax.runtime.indexing import Index, as_gathered, coordinates, flattened, take, window

Frames = UInt8[Array, "batch height width 3"]


class Pixels(NamedTuple):
    """The input of a shader: the same pixel coordinates in every frame of a batch.

    The coordinates are NumPy constants that broadcast against each other, so a shader may do any NumPy arithmetic on
    them at trace time. Its traced arrays come from `fixed` and `own`. These have an entry for each pixel of each frame,
    in the shape of `as_gathered`.
    """

    shape: tuple[int, ...]  # Groups, rows and columns.
    y: Int32[np.ndarray, "_ _"]
    x: Int32[np.ndarray, "1 columns"]
    # Which frame of its group a pixel is in. A group is usually one frame. If a frame's bytes are not a multiple of
    # four, it is the two or four frames that together fill a whole number of 32-bit words.
    member: Int32[np.ndarray, "1 columns"] | int = 0

    def fixed(self, values: ArrayLike) -> Array:
        """Broadcasts values that depend only on the pixel's coordinates to every frame of the batch."""
        return as_gathered(jnp.broadcast_to(values, self.shape))

    def own(self, table: Array, *index: Index) -> Array:
        """Looks up `table[slot, *index]` for each pixel, where `slot` is the position of its frame in the batch."""
        if all(isinstance(at, int) for at in (self.member, *index)):
            return self.fixed(table[:, *index, None, None])
        groups = table.reshape(self.shape[0], -1, *table.shape[1:])
        index = tuple(at.reshape(self.shape) if isinstance(at, Array) else at for at in index)
        places = jnp.broadcast_to(flattened(groups.shape[1:], self.member, *index), self.shape)
        return as_gathered(jax.vmap(take)(groups.reshape(len(groups), -1), places))


class Picture(NamedTuple):
    """A batch of frames that has not been written yet, so that more can be drawn in the same pass."""

    shape: tuple[int, ...]  # Batch, height and width.
    shade: Callable[[Pixels], Array]  # It returns packed colours.

    def frames(self) -> Frames:
        """Runs the shader and writes the frames as 32-bit words.

        Each word holds the last bytes of one pixel and the first bytes of the next, and the shader runs on both pixels
        for it. Sharing a pixel between two words would save a third of the shading, but XLA then stores the shared
        pixels in a pass of their own, which costs more.
        """
        count, height, width = self.shape
        group = 4 // math.gcd(4, height * width)
        if count % group:  # The batch does not fill a whole number of words, so it is written a byte at a time.
            y, x = np.indices((height, width), np.int32, sparse=True)
            colours = self.shade(Pixels(self.shape, y, x)).reshape(*self.shape, 1)
            return (colours >> 8 * coordinates((*self.shape, 3))[3]).astype(jnp.uint8)

        # If each row is a whole number of words, y and x stay separate axes, and the constant tables of coordinates
        # need only be a row or a column long.
        rows = 1 if width % 4 else height
        # For each word: the pixel in which it begins, and how many of that pixel's bytes are in the word before.
        first, skip = np.divmod(np.arange(0, 3 * group * height * width // rows, 4, dtype=np.int32)[None], 3)
        shape = (count // group, rows, first.size)

        def pixels(places: np.ndarray) -> Pixels:
            if width % 4 == 0:
                return Pixels(shape, np.arange(height, dtype=np.int32)[:, None], places)
            member, y, x = np.array(np.unravel_index(places, (group, height, width)), np.int32)
            return Pixels(shape, y, x, member if group > 1 else 0)

        left, right = pixels(first), pixels(first + 1)
        words = self.shade(left) >> left.fixed(8 * skip) | self.shade(right) << right.fixed(24 - 8 * skip)
        return lax.bitcast_convert_type(words.reshape(shape), jnp.uint8).reshape(count, height, width, 3)


def pack_on_host(pixels: UInt8[np.ndarray, "*shape 3"]) -> Int32[np.ndarray, "*shape"]:
    return pixels.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)


def colour_at(images: UInt8[Array, "images height width 3"], image: Index, place: Index) -> Array:
    """The packed colour of one pixel of `images[image]`. `place` is the pixel's row-major index, y * width + x."""
    red, green, blue = (x.astype(jnp.int32) for x in window(images.reshape(len(images), -1), image, 3 * place, 3))
    return red | green << 8 | blue << 16
