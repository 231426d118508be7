"""What the shape kernel draws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxtyping import Array, ArrayLike

SHARP = 1e4
"""A `sharpness` with no anti-aliasing: a pixel is painted if its centre is inside the outline or on it."""

FAR = 1e6
ON_OUTLINE = 1e-3  # Pixels. With `SHARP`, it keeps rounding from dropping a centre that is exactly on the outline.


class Shape(NamedTuple):
    """Lengths are in pixels, whose centres are at whole numbers."""

    x: ArrayLike
    y: ArrayLike
    colour: Sequence[ArrayLike] | Array  #: Red, green and blue, from 0 to 255.
    radius: ArrayLike = 0  #: How far the outline lies outside the box.
    half_length: ArrayLike = 0
    half_width: ArrayLike = 0
    angle: ArrayLike = 0  #: The direction of the length, in radians from +x toward +y.
    thickness: ArrayLike = FAR  #: How far in from the outline the paint goes.
    dash: ArrayLike = FAR  #: The length of each dash. The first starts at the box's negative end.
    gap: ArrayLike = 0  #: The length of the gaps between dashes. With 0 the shape is solid.
    sharpness: ArrayLike = 1
    tint: bool = False  #: Whether the colour is dimmed to the brightness (the largest channel) of what it covers.
    visible: ArrayLike = True
    clip: Sequence[ArrayLike] = (0, 0, FAR, FAR)  #: Left, top, right, bottom in whole pixels; the last two exclusive.
    #: A plain number: the furthest that the outline ever lies from (x, y), along either axis. Nothing is painted more
    #: than a pixel or two beyond it. A GPU visits all pixels within it, so the default costs a pass over the frame.
    reach: float = FAR


class Row(NamedTuple):
    """A shape's columns in the table that the bodies read. If any is NaN or beyond `FAR`, the shape is not visible."""

    x: Any
    y: Any
    red: Any
    green: Any
    blue: Any
    radius: Any
    half_length: Any
    half_width: Any
    cos: Any
    sin: Any
    thickness: Any
    dash: Any
    gap: Any
    sharpness: Any
    tint: Any
    left: Any
    top: Any
    right: Any
    bottom: Any
    margin: Any  # The pixels that may be painted on each side of the one nearest to the centre.


COLUMNS = len(Row._fields)
