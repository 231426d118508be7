"""Textures, and how they are sampled."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from visgym_jax.data.images.tones import from_linear, to_linear

Wrap = Literal["repeat", "clamp", "mirror"]

_MAX_SIDE = 1024
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


class Mipmaps:
    """An RGBA picture, and its copies at half the size, a quarter and so on. Colours are averaged as light."""

    def __init__(self, image: Image.Image, is_srgb: bool) -> None:
        self._is_srgb = is_srgb
        colour = to_linear(_LEVELS) if is_srgb else _LEVELS
        self.values = np.stack([colour, colour, colour, _LEVELS])  # What each channel's levels stand for.
        self._copies = [self._shrunk(image, -(-max(image.size) // _MAX_SIDE))]

    def __getitem__(self, level: int) -> UInt8[np.ndarray, "height width 4"]:
        while len(self._copies) <= level:
            self._copies.append(self._shrunk(Image.fromarray(self._copies[-1]), 2))
        return self._copies[level]

    def _shrunk(self, image: Image.Image, factor: int) -> UInt8[np.ndarray, "height width 4"]:
        if factor == 1:
            return np.asarray(image)
        size = -(-image.width // factor), -(-image.height // factor)
        bands = (image.getchannel(band).point(self.values[band].tolist(), "F") for band in range(4))
        means = np.stack([np.asarray(band.resize(size, Image.Resampling.BOX)) for band in bands], axis=-1)
        if self._is_srgb:
            means[..., :3] = from_linear(means[..., :3])
        return (255 * means).round().astype(np.uint8)


class Map(NamedTuple):
    """A texture, as one material uses it."""

    picture: Mipmaps
    uv_set: int
    transform: Float[np.ndarray, "2 3"]  # From those UVs to the picture's, whose top left is (0, 0).
    wraps: tuple[Wrap, Wrap]  # Along u, and along v.
    is_blocky: bool  # Enlarged without blending its texels.
    strength: float  # Of a normal map, or an occlusion map.

    def uvs(self, places: Float[np.ndarray, "faces 3 sets 2"]) -> Float[np.ndarray, "faces 3 2"]:
        return places[:, :, self.uv_set] @ self.transform[:, :2].T + self.transform[:, 2]

    def at(self, spots: Float[np.ndarray, "points 2"], footprints: np.ndarray) -> Float[np.ndarray, "points 4"]:
        """Linear values at these UVs, each from the mipmap level that matches the width of its footprint."""
        height, width, _ = self.picture[0].shape
        covered = np.nan_to_num(footprints * np.sqrt(width * height)).clip(1, max(width, height))
        levels, values = np.log2(covered).round().astype(int), np.empty((len(spots), 4), np.float32)
        spots = np.nan_to_num(spots).clip(-1e9, 1e9)
        for level in np.unique(levels).tolist():
            values[levels == level] = self._bilinear(level, spots[levels == level])
        return values

    def _bilinear(self, level: int, spots: Float[np.ndarray, "points 2"]) -> Float[np.ndarray, "points 4"]:
        copy = self.picture[level]
        sides = copy.shape[1::-1]
        corner, past = np.divmod(spots * sides - 0.5, 1)
        past = (past >= 0.5 if self.is_blocky and not level else past).astype(np.float32)
        cols, rows = (_neighbours(*each) for each in zip(corner.astype(int).T, sides, self.wraps, strict=True))
        texels = self.picture.values[np.arange(4), copy[rows[:, None], cols]]
        lines = texels[:, 0] + (texels[:, 1] - texels[:, 0]) * past[:, :1]
        return lines[0] + (lines[1] - lines[0]) * past[:, 1:]


def _neighbours(first: Int[np.ndarray, " points"], side: int, wrap: Wrap) -> Int[np.ndarray, "2 points"]:
    """These texels and the next, along one axis of a picture."""
    both = np.stack([first, first + 1])
    if wrap == "mirror":
        return np.minimum(both % (2 * side), (-1 - both) % (2 * side))
    return both.clip(0, side - 1) if wrap == "clamp" else both % side
