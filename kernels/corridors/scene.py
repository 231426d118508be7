"""What the grid ray caster draws."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Int16, Int32, UInt8


class Outlook(NamedTuple):
    """One scene: the maze, and where the viewer and the ball are in it."""

    walls: Bool[Array, "*batch rows cols"]
    pose: Int32[Array, "*batch 3 2"]  # As `cast` takes it.
    ball: Int32[Array, "*batch 2"]  # An index into `Strips.discs`.


class Strips(NamedTuple):
    """Precomputed tables that all scenes share. A beam is a run of pixel columns whose rays enter the same cells."""

    cells: Int32[np.ndarray, "beams crossings 2"]  # As in `Rays`.
    edges: Int32[np.ndarray, " beams+1"]  # The first column of each beam, and then the frame's width.
    rows: Int32[np.ndarray, "crossings height"]  # The atlas's row for a pixel whose ray ends at that crossing.
    discs: Int16[np.ndarray, "ahead right height 2"]  # The ball's first column in each row, and its last + 1.
    atlas: UInt8[np.ndarray, "atlas_rows width 3"]
    ball_row: int  # The atlas's row that has the ball's colour.
