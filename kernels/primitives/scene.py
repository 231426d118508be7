"""What the primitive kernel draws."""

from typing import NamedTuple

from jaxtyping import ArrayLike, Float


class Boxes(NamedTuple):
    """A plane is a box with one half size of 0."""

    centres: Float[ArrayLike, "boxes 3"]
    axes: Float[ArrayLike, "boxes 3 3"]  #: Each box's own x, y and z, as rows.
    half_sizes: Float[ArrayLike, "boxes 3"]
    colours: Float[ArrayLike, "boxes 3"]  #: From 0 to 255.


class Rods(NamedTuple):
    """Cylinders, or capsules. A sphere is a capsule that ends where it starts."""

    starts: Float[ArrayLike, "rods 3"]
    ends: Float[ArrayLike, "rods 3"]
    radii: Float[ArrayLike, " rods"]
    colours: Float[ArrayLike, "rods 3"]


class Light(NamedTuple):
    """A surface has its colour times `ambient` + the sum of `strengths` x max(0, normal . `directions`)."""

    ambient: Float[ArrayLike, ""]
    strengths: Float[ArrayLike, " 2"]
    directions: Float[ArrayLike, "2 3"]  #: Unit vectors toward the two lamps.


class View(NamedTuple):
    """What one camera sees."""

    eye: Float[ArrayLike, " 3"]
    #: Maps point - eye to homogeneous (x w, y w, w), with x and y in pixels from the view's centre.
    projection: Float[ArrayLike, "3 3"]
    light: Light
    boxes: Boxes | None = None
    cylinders: Rods | None = None
    capsules: Rods | None = None
    pitch: Float[ArrayLike, ""] = 1.0  #: The spacing of the grid lines drawn on boxes, which start at a corner.


class Style(NamedTuple):
    """What all scenes share."""

    height: int
    width: int
    view_width: int
    stride: int  # Samples from one pixel to the next, along each axis.
    background: int  # A packed colour.
    line_width: float
    busy_share: float
