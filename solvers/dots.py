"""What the solvers that put down dots share."""

import numpy as np

from visgym_jax.core.interfaces import Move


def marks_at(fractions: np.ndarray, size: np.ndarray) -> list[Move]:
    """`mark` moves at these fractions of a photo, with four decimals, or five if four could miss a pixel."""
    return [("mark", x, y) for x, y in fractions.astype(float).clip(0, 1).round(4 + (size.max() > 5000)).tolist()]
