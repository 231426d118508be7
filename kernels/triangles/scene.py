"""What the triangle kernel draws."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Float32, Int32, UInt8

FACE_MULTIPLE = 16
BACKGROUND = 0xFFFFFF

# The tangents of half the field of view of a square panel.
_TAN_ACROSS, _TAN_DOWN = math.tan(math.radians(30)), math.tan(math.radians(22.5))


class Pose(NamedTuple):
    mesh: Int32[Array, "*batch"]  # An index into `Meshes`, or -1.
    rotation: Float32[Array, "*batch 3 3"]


class Meshes(NamedTuple):
    """What all scenes share. The number of faces is a multiple of `FACE_MULTIPLE`, and unused ones have no area."""

    corners: Float32[Any, "meshes 9 faces"]  # x, y and z of each of the three, anticlockwise from the front.
    # Each face's patch of texels, in four fields: the index of its first texel; its columns, which run from the first
    # corner toward the second; its rows, which run toward the third; and 1 if the face is two-sided.
    patches: Float32[Any, "meshes 4 faces"]
    texels: Int32[Any, "meshes texels 2"]  # From `pack_texels`.
    portrait: UInt8[Any, "meshes height width 3"]


def pack_texels(
    colours: Float[np.ndarray, "texels 3"],
    finishes: Float[np.ndarray, "texels 2"],
    normals: Float[np.ndarray, "texels 3"],
) -> Int32[np.ndarray, "texels 2"]:
    """Packs linear colours and (metalness, roughness) pairs, all from 0 to 1, and unit normals, into two words.

    From its lowest byte, the low word holds the square roots of red, green and blue, and then the metalness. The high
    word holds the roughness, and then the normal's x, y and z, offset by 128.
    """
    octets = np.hstack([np.sqrt(colours.clip(0, 1)) * 255, finishes.clip(0, 1) * 255, normals.clip(-1, 1) * 127 + 128])
    return octets.round().astype(np.uint8, order="C").view("<i4")


def focal_lengths(width: int) -> tuple[np.float32, np.float32]:
    return np.float32(width / 2 / _TAN_ACROSS), np.float32(width / 2 / _TAN_DOWN)
