"""What the tile kernel draws."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int32, Int64, UInt8

BAND = 63
"""A sprite's rows are taken in bands of this many, so that a bit mask over a band fits in a positive int64."""


class Tiles(NamedTuple):
    grid: Int32[Array, "*batch rows cols"]  # Each cell's sprite.
    layout: Int32[Array, "*batch"]


class Sheet(NamedTuple):
    """What all scenes share."""

    atlas: UInt8[np.ndarray, "sprites sprite_height sprite_width 3"]
    heights: Int32[np.ndarray, "layouts rows"]
    widths: Int32[np.ndarray, "layouts cols"]
    # Bit y is set if row y of the band differs from the row above. Bit 0 is never set, as a first row is always copied.
    changes: Int64[np.ndarray, "bands sprites"]
    # The range of bytes within a row (start and stop) outside which all rows of the sprite are the same.
    spans: Int64[np.ndarray, "sprites 2"]

    @classmethod
    def of(cls, atlas: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> "Sheet":
        count, height, width, _ = atlas.shape
        differs = np.zeros((count, -(-height // BAND) * BAND), np.int64)
        differs[:, 1:height] = (atlas[:, 1:] != atlas[:, :-1]).any(axis=(2, 3))
        changes = (differs.reshape(count, -1, BAND) << np.arange(BAND))[..., 1:].sum(axis=-1).T.copy()
        varies = (atlas != atlas[:, :1]).any(axis=1).reshape(count, -1)
        spans = np.stack([varies.argmax(axis=1), 3 * width - varies[:, ::-1].argmax(axis=1)], axis=1)
        return cls(atlas, heights, widths, changes, spans)
