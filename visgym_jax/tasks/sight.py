"""An occlusion test by ray casting: whether a camera sees a ball past boxes and cylinders.

A line of sight is `eye + t * ray`, and reaches the ball's surface at t = 1. Each solid is convex, so the ray is inside
it for a single interval of t, a `Span`.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32

from visgym_jax.kernels.primitives import Boxes, Rods

Rays = Float32[Array, "rays 3"]
Span = tuple[Float32[Array, "rays solids"], Float32[Array, "rays solids"]]

# Sample points on the near side of a unit ball, as (right, down, ahead). Each stands for about a seventh of its disc.
_ANGLES = np.arange(6) * np.pi / 3
_SPOTS = np.array([(0, 0, -1), *((0.6 * np.cos(a), 0.6 * np.sin(a), -0.8) for a in _ANGLES)], np.float32)
_FEWEST_SPOTS = 2
_TINY = 1e-12


def sees_ball(
    eye: Float32[Array, " 3"],
    axes: Float32[Array, "3 3"],
    field: Float[np.ndarray, " 2"],
    centre: Float32[Array, " 3"],
    radius: float,
    boxes: Boxes,
    cylinders: Rods,
) -> Bool[Array, ""]:
    """Whether about a quarter of the ball, or more, shows.

    `axes` are the camera's right, down and ahead. `field` has the tangents of half its angles of view, across and down.
    """
    rays = centre - eye + radius * _dot(_SPOTS[:, None], axes.T)
    seen = _dot(rays[:, None], axes)
    shows = (abs(seen[:, :2]) < field * seen[:, 2:]).all(axis=1)
    for enters, leaves in (_in_boxes(eye, rays, boxes), _in_cylinders(eye, rays, cylinders)):
        # A solid that contains the eye hides nothing.
        shows &= ~((enters > 0) & (enters <= jnp.minimum(leaves, 1))).any(axis=1)
    return shows.sum() >= _FEWEST_SPOTS


def _dot(first: Float[Array | np.ndarray, "... 3"], second: Float[Array | np.ndarray, "... 3"]) -> Array:
    """A dot product without matmul, whose operands a GPU would round to lower precision."""
    return jnp.multiply(first, second).sum(axis=-1)


def _in_slab(start: Array, rate: Array, half: Array) -> Span:
    """The slab test: the interval of t in which `start + t * rate` is within `half` of 0."""
    rate = jnp.where(rate == 0, _TINY, rate)
    return -start / rate - abs(half / rate), -start / rate + abs(half / rate)


def _in_boxes(eye: Array, rays: Rays, boxes: Boxes) -> Span:
    centres, axes, half_sizes = map(jnp.asarray, boxes[:3])
    enters, leaves = _in_slab(_dot((eye - centres)[:, None], axes), _dot(rays[:, None, None], axes), half_sizes)
    return enters.max(axis=-1), leaves.min(axis=-1)


def _in_cylinders(eye: Array, rays: Rays, cylinders: Rods) -> Span:
    starts, ends, radii = map(jnp.asarray, cylinders[:3])
    lengths = jnp.sqrt(_dot(ends - starts, ends - starts))
    axes, offsets = (ends - starts) / lengths[:, None], eye - (starts + ends) / 2
    height, climb = _dot(offsets, axes), _dot(rays[:, None], axes)
    above_base, below_top = _in_slab(height, climb, lengths / 2)

    # The squared distance from the axis, less the squared radius, is a t^2 + 2 b t + c.
    a = jnp.maximum(_dot(rays, rays)[:, None] - climb**2, _TINY)
    b = _dot(rays[:, None], offsets) - height * climb
    c = _dot(offsets, offsets) - height**2 - radii**2
    discriminant = b**2 - a * c
    root = jnp.sign(discriminant) * jnp.sqrt(abs(discriminant))  # It is negative for a miss, so that span is empty.
    return jnp.maximum(above_base, (-b - root) / a), jnp.minimum(below_top, (-b + root) / a)
