"""How far two compiled programs may differ on one input. They may round real numbers differently."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Shaped, UInt8

_EXACT = (
    "jigsaw",
    "matchstick_equation",
    "maze_2d",
    "maze_3d",
    "patch_reassembly",
    "sliding_block",
    "video_unshuffle",
)
_BLENDED = ("counting", "matchstick_rotation", "referring_dot_pointing")
# A generated photo is sampled at the nearest texel, so the last bit of a real-valued map can pick its neighbour.
_WARPED = ("colorization", "mental_rotation_2d", "zoom_in_puzzle")
_ABSOLUTE, _RELATIVE = 0.005, 1e-4


class FrameTolerance(NamedTuple):
    levels: int  # By how much a channel may differ.
    share: float  # Of the pixels that may differ by more.

    def unlike(self, first: UInt8[Any, "*pixels 3"], second: UInt8[Any, "*pixels 3"]) -> float:
        """The share of the pixels that differ by more than `levels`."""
        return float((abs(np.asarray(first, np.int16) - np.asarray(second)) > self.levels).any(axis=-1).mean())


def frame_tolerance(task_id: str) -> FrameTolerance:
    """The loosest is for users' own tasks and for the 3D ones, where a sample on an outline may fall either way."""
    task = task_id.partition("/")[0]
    if task in _EXACT:
        return FrameTolerance(0, 0)
    return FrameTolerance(1, 0) if task in _BLENDED else FrameTolerance(1 if task in _WARPED else 2, 0.002)


def look_alike(task_id: str, first: UInt8[Any, "*pixels 3"], second: UInt8[Any, "*pixels 3"]) -> bool:
    """Whether frames of this task agree to within its tolerance."""
    tolerance = frame_tolerance(task_id)
    return tolerance.unlike(first, second) <= tolerance.share


def unlike_values(
    first: Shaped[np.ndarray, "*shape"], second: Shaped[np.ndarray, "*shape"]
) -> Bool[np.ndarray, "*shape"]:
    """Integers must be equal, and real numbers close. A NaN is unlike everything."""
    if not np.issubdtype(first.dtype, np.floating):
        return first != second
    with np.errstate(invalid="ignore"):  # Two infinities have no gap, and are alike only if they are equal.
        gap = abs(first.astype(np.float64) - second)
        gap = np.minimum(gap, abs(gap - 360))  # Rounding can put an angle on either side of where it wraps round.
        is_close = gap - _RELATIVE * np.minimum(abs(first), abs(second)) <= _ABSOLUTE
    return ~(is_close | (first == second))
