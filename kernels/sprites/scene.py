"""What the sprite kernel draws."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int8, Int32

TURN = 256
"""Angles are in 256ths of a turn, clockwise on the screen."""

MAX_RADIUS = 127
MAX_PER_LAYER = 32
FULL = 128
"""The sum of a texel's shares. Only that of what lies beneath can be so large."""

SINES = np.round(4096 * np.sin(2 * np.pi * np.arange(TURN) / TURN)).astype(np.int32)
GROUND_SLACK = 8


class Sprites(NamedTuple):
    """Layers from the farthest to the nearest. In one layer, the squares round the sprites must not overlap."""

    x: Int32[Array, "*batch layers sprites"]  # The centre, in the scene's units.
    y: Int32[Array, "*batch layers sprites"]
    radius: Int32[Array, "*batch layers sprites"]  # Of the circle that holds the shape. 0 marks an unused entry.
    shape: Int32[Array, "*batch layers sprites"]
    pose: Int32[Array, "*batch layers sprites"]  # The angle, plus TURN if the shape is mirrored before it is turned.
    colour: Int32[Array, "*batch layers sprites"]


class Ground(NamedTuple):
    """A texture, from 0 to 31, that is doubled and added to a colour. No channel of a colour may be above 193."""

    texture: Int32[Array, "*batch"]
    x: Int32[Array, "*batch"]  # The point of the texture at the top left, in 256ths of its width and height.
    y: Int32[Array, "*batch"]
    top: Int32[Array, "*batch"]  # The colour changes evenly from the top of the page to its bottom.
    bottom: Int32[Array, "*batch"]


class Scene(NamedTuple):
    ground: Ground
    sprites: Sprites  # With an axis for the pages, which lie one below the other on the same ground.


class Atlas(NamedTuple):
    """The shapes and textures, for pages of one size. `sprites.atlas` prepares it."""

    # A shape's mip levels, one after another, each a square with a clear border. From its lowest byte, a texel has the
    # shares of the sprite's colour, of what lies beneath, of the shape's accent and of white. The rest is black.
    texels: Int32[Array, "shapes texels"]
    accents: Int32[Array, " shapes"]
    supports: Int32[Array, "shapes turn"]  # How far a shape extends in each direction, in 128ths of its radius.
    # For each radius: its level's first texel, its side, and the texels to a pixel across and down, times 4096.
    levels: Int32[Array, "radii 4"]
    grounds: Int8[Array, "textures height padded_width"]  # Each row goes on with its first GROUND_SLACK pixels.


class Page(NamedTuple):
    """What all scenes share."""

    height: int  # In pixels. The scene lies at the top left, and the rest is black.
    width: int
    shown_height: int
    shown_width: int
    down: int  # Pixels to a unit of the scene, times 65536.
    across: int

    @classmethod
    def of(cls, size: tuple[int, int], shown: tuple[int, int], units: tuple[int, int]) -> "Page":
        """Each is a (height, width): of the page and the scene in pixels, and of the scene in its own units."""
        return cls(*size, *shown, *((pixels << 16) // length for pixels, length in zip(shown, units, strict=True)))
