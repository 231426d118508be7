"""Angles in degrees, held in [0, 360). These take and give NumPy or JAX arrays."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

Degrees = Annotated[float, Meta(ge=-1e6, le=1e6)]


def wrapped(angle: Any) -> Any:
    return angle % 360 % 360  # The first `%` can round a tiny negative angle up to 360.


def read_angle(angle: float) -> Any:
    return wrapped(np.float32(angle % 360))


def shorter_turn(start: Any, end: Any) -> Any:
    """The shortest signed angle from `start` to `end`, in (-180, 180]."""
    return 180 - (180 - end + start) % 360
