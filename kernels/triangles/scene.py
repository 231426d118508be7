"""What the triangle kernel draws."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Float32, Int, Int32, UInt8

FACE_MULTIPLE = 16
BACKGROUND = 0xFFFFFF

# Flags that are added to a texel's index, which stays exact as a float: it is seen from behind; it has a third word.
FROM_BEHIND, GLOWING = 1 << 22, 1 << 23

# The tangents of half the field of view of a square panel.
_TAN_ACROSS, _TAN_DOWN = math.tan(math.radians(30)), math.tan(math.radians(22.5))


class Pose(NamedTuple):
    mesh: Int32[Array, "*batch"]  # An index into `Meshes`, or -1.
    rotation: Float32[Array, "*batch 3 3"]


class Meshes(NamedTuple):
    """What all scenes share. The number of faces is a multiple of `FACE_MULTIPLE`, and unused ones have no area."""

    corners: Float32[Any, "meshes 9 faces"]  # x, y and z of each of the three, anticlockwise from the front.
    # Each face's patch of texels, in four fields: its first texel, from `lay_out`; its columns, which run from the
    # first corner toward the second; its rows, which run toward the third; and 1 if the face is two-sided.
    patches: Float32[Any, "meshes 4 faces"]
    texels: Int32[Any, "meshes texels 2"]  # From `lay_out`. If none glows, as `pack_texels` gives them.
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


def pack_glows(glows: Float[np.ndarray, "texels 3"]) -> Int32[np.ndarray, " texels"]:
    """Packs linear emitted light into a third word, as the low word holds a colour."""
    return (np.sqrt(glows.clip(0, 1)) * 255).round().astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)


def lay_out(
    words: Int32[np.ndarray, "texels 3"], counts: Int[np.ndarray, " faces"]
) -> tuple[Int[np.ndarray, " faces"], Int32[np.ndarray, "_ 2"]]:
    """Each face's first texel, and `Meshes.texels`, given the words of all patches in turn and the size of each.

    Only a patch that glows keeps its third words, so that others cost no more to hold or to draw. Those patches come
    first, and their indices count in threes of words.
    """
    glows = np.logical_or.reduceat(words[:, 2] != 0, counts.cumsum() - counts)
    threes = words[glows.repeat(counts)].ravel()
    wide = np.pad(threes, (0, len(threes) % 2)).reshape(-1, 2)
    ends = np.where(glows, GLOWING + (counts * glows).cumsum(), len(wide) + (counts * ~glows).cumsum())
    return ends - counts, np.vstack([wide, words[~glows.repeat(counts), :2]])


def focal_lengths(width: int) -> tuple[np.float32, np.float32]:
    return np.float32(width / 2 / _TAN_ACROSS), np.float32(width / 2 / _TAN_DOWN)
