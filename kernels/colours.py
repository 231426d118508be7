"""Colours packed in one int32, with red in the lowest byte."""

import warnings
from collections.abc import Sequence

from visgym_jax.runtime.elementwise import Values, minimum, to_int

MISSING = (255, 0, 255)
"""The colour that is drawn in place of a photo or a mesh that is not in the bank."""


def warn_of_missing(slots: Values) -> None:
    """Warns if any scene's index into the bank is negative. Only host bodies call it, since JAX bodies cannot warn."""
    if slots.size and slots.flat[slots.argmin()] < 0:
        warnings.warn(
            "A frame is magenta, because its photo, clip or mesh is not in this environment's bank. Outside jit, take "
            "env.holding(states), and pass that environment to the jitted function as an argument.",
            stacklevel=1,
        )


def pack(red: Values, green: Values, blue: Values) -> Values:
    """Rounds three float channels of at least 0, clips them to 255 and packs them. It works in JAX and in Numba."""
    return (
        to_int(minimum(red + 0.5, 255.0))
        | to_int(minimum(green + 0.5, 255.0)) << 8
        | to_int(minimum(blue + 0.5, 255.0)) << 16
    )


def packed(colour: Sequence[int]) -> int:
    """Packs a colour that is given as three Python integers from 0 to 255."""
    red, green, blue = colour
    return red | green << 8 | blue << 16
