"""The primitive kernel: lit boxes, planes, capsules, spheres and cylinders, seen by cameras side by side.

Each view is sampled on a grid, where the nearest surface wins, and a pixel is the mean of four samples. The bodies work
in float32: they agree to within two levels of 255, except where a sample lies on an outline.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from visgym_jax.kernels.colours import packed
from visgym_jax.kernels.overlays import Frame
from visgym_jax.kernels.primitives import jax_body
from visgym_jax.kernels.primitives.scene import Boxes, Light, Rods, Style, View
from visgym_jax.kernels.primitives.tables import tables
from visgym_jax.runtime.dispatch import Kernels, dispatch, late

__all__ = ["Boxes", "Canvas", "Light", "Rods", "View"]


class Canvas(NamedTuple):
    """A frame that is shared equally, from left to right, among the views."""

    height: int
    width: int
    background: tuple[int, int, int]
    #: Whether each pixel has four samples of its own (2 x 2 supersampling). Otherwise it averages its four corners,
    #: which it shares with its neighbours.
    oversampled: bool = False
    #: The width in pixels of the black grid lines on boxes, `View.pitch` apart. Any width above 0 implies oversampling.
    line_width: float = 0
    #: About what share of the picture's tiles of 8 x 4 pixels have more than one colour. It affects only a GPU's speed.
    busy_share: float = 0.5

    def draw(self, views: View, *, kernels: Kernels) -> Frame:
        """Each array of `views` has a leading axis, with an entry for each view."""
        scene = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), views)
        if scene.eye.shape[1:] != (3,) or not 1 <= len(scene.eye) <= self.width or self.height < 1:
            raise ValueError(
                f"A canvas of {self.height} x {self.width} cannot show eyes of the shape {scene.eye.shape}. Each array "
                "needs a leading axis with an entry for each view, and each view needs at least one pixel."
            )
        stride, view_width = 1 + (self.oversampled or self.line_width > 0), -(-self.width // len(scene.eye))
        style = Style(
            self.height, self.width, view_width, stride, packed(self.background), self.line_width, self.busy_share
        )
        bodies = functools.partial(jax_body.draw, style), late(f"{__name__}.numba_body:draw", style)
        result, to_host = (
            jax.ShapeDtypeStruct((self.height, self.width, 3), jnp.uint8),
            functools.partial(tables, style),
        )
        return dispatch(*bodies, result, _with_a_box(scene), kernels=kernels, cost=8 * result.size, to_host=to_host)


def _with_a_box(views: Any) -> View:
    """Drops the kinds that have no solids. Both bodies need a box, so they may get one that does not show."""
    kinds = views.boxes, views.cylinders, views.capsules
    boxes, cylinders, capsules = (kind if kind and kind.colours.size else None for kind in kinds)
    boxes = boxes or Boxes(*(jnp.full((len(views.eye), 1, *shape), jnp.nan) for shape in ((3,), (3, 3), (3,), (3,))))
    return views._replace(boxes=boxes, cylinders=cylinders, capsules=capsules)
