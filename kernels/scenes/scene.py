"""What the scene kernel draws: a sky, and layers in front of it, each of which shows one part of an atlas.

A point of a scene is (u, v), to the right and down from its centre, in units of `1 / SIDE` of its side.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int32, UInt16

SIDE_BITS = 14
SIDE = 1 << SIDE_BITS

MAX_LAYERS = 16
MAX_SCALE = 2047

FULL = 15
"""The sum of a texel's weights.

From its lowest four bits up, a texel holds the weights of inks 1, 2 and 3, and of what lies behind. Ink 0 has the rest.
"""

CLEAR = FULL << 12
NO_WRAP = 0xFFFF
NEVER = 1 << 20
MAGNIFIED = -1
"""In place of a mip level: the finest, sampled bilinearly."""


class Atlas(NamedTuple):
    """Each part has levels, of half the resolution of the one before.

    A level is stored with rows -1 and `height`, and a column `width`, which repeat for ever. Five numbers describe it:

    - `start`, the index of the texel in row 0 and column 0;
    - `wrap`, which is `width - 1` for a strip, which repeats sideways, and otherwise `NO_WRAP`;
    - `width` and `height`;
    - `opaque`, the row from which all is opaque. With `NEVER`, row `height` is clear.
    """

    texels: UInt16[Array, " texels"]
    mips: Int32[Array, "parts levels 5"]


class Scene(NamedTuple):
    # Out of `SIDE`, how far upright things lean, and how the horizon slopes. For a camera that rolls, they are equal.
    tilt: Int32[Array, "*batch 2"]
    sky: Int32[Array, "*batch 2"]  # Two packed colours.
    # The second colour's share of the sky, out of 256, is about `(fade[:2] @ (u, v) >> 16) + fade[2]`.
    fade: Int32[Array, "*batch 3"]
    parts: Int32[Array, "*batch layers"]  # From the farthest layer to the nearest.
    # The point (u, v) shows the part's finest texel `scales * (u, v) + offsets >> SIDE_BITS`. So a scale is in texels
    # for the scene's side. The first is negative for a mirror image, and the second is positive. Neither is
    # beyond `MAX_SCALE`.
    scales: Int32[Array, "*batch layers 2"]
    offsets: Int32[Array, "*batch layers 2"]
    inks: Int32[Array, "*batch layers 4"]  # Packed colours.


class Shot(NamedTuple):
    """How one frame sees its scene."""

    camera: Int32[Array, "*batch 4"]  # A linear map from a point of the picture to (u, v). See `formulas.point`.
    levels: Int32[Array, "*batch views layers"]  # The mip levels, for each panel or once for all of them.


class Film(NamedTuple):
    """The picture that a scene stands for. It is known when compiling."""

    width: int
    height: int
    shown_width: int  # The scene fills this much of the picture from the top left, and the rest is black.
    shown_height: int

    @property
    def spare_bits(self) -> tuple[int, int]:
        """What a fixed-point x and y lose, so that they are below 2**16."""
        return (self.shown_width - 1).bit_length(), (self.shown_height - 1).bit_length()

    def as_array(self) -> Int32[np.ndarray, " 6"]:
        return np.array([*self, *self.spare_bits], np.int32)
