"""What the warp kernel draws."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int, Int32, UInt8

BACKDROP = -1
"""In a collage's `panels`, a pixel that no photo covers."""

FRACTION_BITS = 16
ONE = 1 << FRACTION_BITS

Photos = UInt8[Array, "photos photo_height photo_width 3"]


class Panels(NamedTuple):
    photo: Int32[Array, "*batch"]  # An index into the bank, or -1.
    maps: Int32[Array, "*batch panels 2 3"]  # From (x, y, 1) in the frame to (x, y) in the photo, times ONE.
    gains: Int32[Array, "*batch panels+1"]  # From 0 to 256. The last is the backdrop's.


class Layout(NamedTuple):
    """What all scenes share."""

    panels: Int32[np.ndarray, "height width"]
    backdrop: UInt8[np.ndarray, "height width 3"]
    runs: Int32[np.ndarray, "runs 4"]  # Runs of pixels of one panel, in reading order: y, first x, last x + 1, panel.
    boxes: Int32[np.ndarray, "panels 4"]  # Each panel's left, top, right and bottom; the last two exclusive.
    run_colours: UInt8[np.ndarray, " bytes"]  # The RGB bytes of the backdrop's runs, end to end.

    @classmethod
    def of(cls, panels: Int[np.ndarray, "height width"], backdrop: UInt8[np.ndarray, "height width 3"]) -> "Layout":
        y, first = np.nonzero(np.diff(panels, axis=1, prepend=BACKDROP - 1))
        last = (np.roll(first, -1) - 1) % panels.shape[1]
        runs = np.stack([y, first, last + 1, panels[y, first]], axis=1).astype(np.int32)
        boxes = np.zeros((panels.max() + 1, 4), np.int32)
        for panel in np.unique(panels[panels != BACKDROP]):
            own = runs[runs[:, 3] == panel]
            boxes[panel] = own[:, 1].min(), own[0, 0], own[:, 2].max(), own[-1, 0] + 1
        # The Numba body copies these in blocks of 32 bytes, so it may read up to 31 bytes past the last colour.
        run_colours = np.pad(backdrop[panels == BACKDROP].ravel(), (0, 32))
        return cls(panels.astype(np.int32), backdrop, runs, boxes, run_colours)
