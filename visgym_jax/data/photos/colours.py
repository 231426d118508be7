"""Photos with points whose colour is to be guessed.

Choosing a point means measuring 50 windows of the photo, which is far more than a reset should cost. So each photo gets
a list of points when it is loaded, each chosen by the full procedure, and a reset takes one of them.
"""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.images import fitted, shown_size
from visgym_jax.data.photos import PhotoDataset, PhotoFit, PhotoFolder, PhotoSource, photo_folder

PANEL = (336, 448)
"""The (height, width) into which a photo is scaled. Points are chosen, and lengths given, at this size."""

FIT = PhotoFit(framing="letterbox")
_CANDIDATES = 50
_MAX_ROUGHNESS, MIN_SATURATION, MIN_VALUE = 1500, 20, 25


@dataclasses.dataclass(frozen=True)
class PointRule:
    margin: int
    brightness: tuple[int, int]


class ColourDataset(PhotoDataset):
    """An item also has `points`, int32[points, 5]: x and y in the photo's own pixels, hue in degrees, S and V."""

    _rule: PointRule
    num_points = 512

    @property
    def form(self) -> object:
        return super().form, dataclasses.astuple(self._rule), self.num_points

    def objection(self, arrays: Arrays) -> str | None:
        return None if (arrays["points"][:, 3] >= MIN_SATURATION).any() else "it is grey, so it has no hue to find"

    def _prepare(self, image: Image.Image, size: tuple[int, int] | None = None) -> Arrays:
        arrays = super()._prepare(image, size)
        width, height = shown_size(arrays["size"], PANEL, "letterbox")
        panel = arrays["pixels"] if self._size == PANEL else fitted(image, PANEL, "letterbox")
        hsv = to_hsv(panel[:height, :width])
        return arrays | {"points": choose_points(hsv, arrays["size"], self._rule, self.num_points)}


class ColourFolder(ColourDataset, PhotoFolder):
    def __init__(
        self, folder: Path, source: PhotoSource, size: tuple[int, int], rule: PointRule, split: str | None
    ) -> None:
        self._rule = rule
        super().__init__(folder, source, size, FIT, split)


def open_colours(source: PhotoSource, size: tuple[int, int], rule: PointRule, split: str | None) -> ColourFolder | None:
    folder = photo_folder(source)
    return ColourFolder(folder, source, size, rule, split) if folder else None


def to_hsv(rgb: UInt8[np.ndarray, "height width 3"]) -> Float[np.ndarray, "3 height width"]:
    """Converts to 8-bit HSV: H is half of the hue in degrees, from 0 to 179, and S and V run to 255."""
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.float32, order="C")
    value = np.maximum(np.maximum(red, green), blue)
    spread = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.where(
        value == red, green - blue, np.where(value == green, blue - red + 2 * spread, red - green + 4 * spread)
    )
    hue = np.floor(30 * sixths / np.maximum(spread, 1) + 0.5)
    return np.stack([hue + 180 * (hue < 0), np.floor(255 * spread / np.maximum(value, 1) + 0.5), value])


def choose_points(
    hsv: Float[np.ndarray, "3 height width"], size: np.ndarray, rule: PointRule, count: int
) -> Int[np.ndarray, "points 5"]:
    """Chooses `count` target points, each from 50 uniform candidates.

    Candidates that are too rough (by local variance) or outside the range of brightness are dropped, and coloured ones
    are preferred. The point is a random one of the smoothest fifth of the rest.
    """
    from scipy import ndimage

    # The seed is fixed. One derived from the pixels would move every point if a decoder rounded one pixel differently.
    rng, shown = np.random.RandomState(0), np.array(hsv.shape[:0:-1])
    margin = np.minimum(rule.margin, (shown - 1) // 2)
    own = ((rng.randint(margin, shown - margin, (count, 1 + _CANDIDATES, 2)) + 0.5) * size / shown).astype(int)
    own[:, 0] = size // 2  # The photo's centre is the fallback for when no candidate qualifies.
    x, y = np.moveaxis(((own + 0.5) * shown / size).astype(int), -1, 0)

    window = 2 * min(rule.margin // 2, 20) + 1
    weights = np.array([2, 1, 1], np.float32)[:, None, None]
    means = ndimage.uniform_filter(hsv, window, axes=(1, 2))[:, y, x]
    roughness = ndimage.uniform_filter((weights * hsv**2).sum(axis=0), window)[y, x] - (weights * means**2).sum(axis=0)
    hue, saturation, value = hsv[:, y, x]

    bright = (means[2] >= rule.brightness[0]) & (means[2] <= rule.brightness[1]) & (np.arange(x.shape[1]) > 0)
    kept = bright & (roughness <= _MAX_ROUGHNESS)
    coloured = kept & (saturation >= MIN_SATURATION) & (value >= MIN_VALUE)
    kept = np.where(coloured.any(axis=1, keepdims=True), coloured, kept)
    ranked = np.where(np.where(kept.any(axis=1, keepdims=True), kept, bright), roughness, np.inf).argsort(kind="stable")
    chosen = np.arange(count), ranked[np.arange(count), rng.randint(np.maximum(kept.sum(axis=1) // 5, 1))]
    return np.column_stack([own[chosen], 2 * hue[chosen], saturation[chosen], value[chosen]]).astype(np.int32)
