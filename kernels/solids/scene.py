"""What the solid kernel draws."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float32, Int32

from visgym_jax.kernels.columns import starts
from visgym_jax.kernels.triangles.scene import focal_lengths

MOST_PARTS = 16


class Part(NamedTuple):
    """The columns of one part. In its own coordinates it lies between -1 and 1 in z, and a box does in x and y too."""

    centre: Any
    x: Any  # Its own unit vectors. They may have any lengths and angles, but must not lie in one plane.
    y: Any
    z: Any
    # The (a, b, c) of a round part's surface, x^2 + y^2 = a + b z + c z^2. It is `BOX` or `BALL` for those two kinds.
    profile: Any
    stripes: Any  # (middle, gap, half width): a stripe lies at z = middle - gap, and another at middle + gap.
    colours: Any  # The packed colours of the part, and of its stripes.


PART_WIDTHS = Part(3, 3, 3, 3, 3, 3, 2)
PART = starts(PART_WIDTHS)
BOX, BALL = (1.0, 0.0, 0.0), (1.0, 0.0, -1.0)


class Kinds(NamedTuple):
    """How many parts there are of each kind, in the order in which they come."""

    boxes: int
    lathes: int  # Solids of revolution with flat ends: cylinders, cones, domes, barrels, spools.
    balls: int  # Whole ellipsoids, which cost half as much as lathes.


class Model(NamedTuple):
    item: Int32[Array, "*batch"]  # If it is negative, the frame is `MISSING`.
    parts: Float32[Array, "*batch columns MOST_PARTS"]  # The last part is repeated, to fill whole vectors.
    rotation: Float32[Array, "*batch 3 3"]


class Style(NamedTuple):
    """What all scenes share."""

    height: int
    width: int  # Of the frame. If it is odd, a column lies between the panels.
    kinds: Kinds

    def slopes(self, col: Any, row: Any) -> tuple[Any, Any]:
        """How far the ray of a panel's pixel runs to the right and up, for each unit of depth."""
        half = self.width // 2
        across, up = focal_lengths(half)
        return (col - np.float32((half - 1) / 2)) * (1 / across), (np.float32((self.height - 1) / 2) - row) * (1 / up)
