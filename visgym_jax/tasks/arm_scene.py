"""The geometry and cameras of the arm tasks, shared by the renderer and by the instance filter's visibility test."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32

from visgym_jax.kernels.primitives import Boxes, Rods
from visgym_jax.physics import model
from visgym_jax.physics.kinematics import Pose, link_poses, quaternion_axes

FOCAL_LENGTH = 0.5 / math.tan(math.radians(22.5))  # In heights of the frame.
NARROWED = 0.8  # The fraction of its width that the follow camera's view keeps in a square frame.
MARKER_RADIUS = 0.02

_WHITE, _BLUE, _GREY, _DARK = (237, 237, 237), (22, 129, 196), (91, 92, 96), (51, 51, 51)
_PALM = (0.058, 0.06, 0.033)  # Half sizes. The real palm is rounded, and a box of its full size would hide the fingers.

Box = tuple[Any, ...]
"""A centre, three axes, half sizes and a colour."""

Cylinder = tuple[Any, ...]
"""The centres of its two ends, a radius and a colour."""


def _between(low: tuple[float, ...], high: tuple[float, ...], colour: tuple[int, ...]) -> Box:
    return np.add(high, low) / 2, np.eye(3), np.subtract(high, low) / 2, colour


_STILL_BOXES = [
    _between((-0.05, 0.05, 0), (1.65, 1.45, 0), _DARK),  # The floor.
    (model.TABLE[0], np.eye(3), model.TABLE[1], _WHITE),
    _between((0.437, 0.589, 0.358), (0.573, 0.899, 0.407), _BLUE),  # What shows of the column.
    _between((0.42, 0.573, 0.407), (0.62, 0.915, 0.982), _WHITE),  # The torso, and what bears the shoulder.
    _between((0.62, 0.68, 0.56), (0.777, 0.81, 0.68), _WHITE),
    _between((0.533, 0.601, 0.979), (0.8, 0.887, 1.095), _GREY),  # The head, and its face.
    _between((0.746, 0.639, 0.985), (0.856, 0.849, 1.098), _BLUE),
]
_BASE = (0.69, 0.744, 0), (0.69, 0.744, 0.359), 0.27, _GREY


def solids(angles: Float[Any, " 7"], fingers: Any, things: list[Box]) -> tuple[Boxes, Rods]:
    """The boxes and cylinders of the scene, without the marker.

    `fingers` gives each finger's opening. With NumPy angles, the arm's poses are compile-time constants.
    """
    pan, lift, upper, elbow, fore, wrist, roll, hand = link_poses(angles)
    axes = angles.__array_namespace__().stack(hand.axes)
    boxes = [*_STILL_BOXES, (hand.at(-0.096), axes, _PALM, _WHITE)]
    for side, opening in zip((1, -1), fingers, strict=True):
        boxes.append((hand.at(0, side * (model.FINGER[0][1] + opening)), axes, model.FINGER[1], _GREY))

    def limb(pose: Pose, start: float, end: float, colour: tuple[int, ...], radius: float = 0.052) -> Cylinder:
        return pose.at(start), pose.at(end), radius, colour

    def hinge(pose: Pose, radius: float) -> Cylinder:
        return pose.at(0, -radius - 0.008), pose.at(0, radius + 0.008), radius, _WHITE

    rods = [
        _BASE,
        (pan.at(0, 0, -0.05), pan.at(0, 0, 0.08), 0.062, _WHITE),
        hinge(lift, 0.064),
        limb(lift, 0, 0.17, _BLUE, 0.058),
        limb(upper, -0.049, 0.133, _WHITE),
        hinge(elbow, 0.055),
        limb(elbow, 0, 0.167, _BLUE),
        limb(fore, -0.03, 0.1245, _WHITE),
        hinge(wrist, 0.055),
        limb(wrist, 0, 0.1155, _BLUE, 0.05),
        limb(roll, -0.023, 0.0125, _WHITE),
    ]

    return Boxes(*stacked(boxes + things)), Rods(*stacked(rods))


def stacked(rows: list[Any]) -> list[Array]:
    """Turns a list of boxes, or of cylinders, into one stacked array for each field."""
    return [jnp.stack([jnp.asarray(value, jnp.float32) for value in field]) for field in zip(*rows, strict=True)]


def cube_box(positions: Float32[Array, " nq"]) -> Box:
    return positions[model.CUBE_CENTRE], quaternion_axes(positions[model.CUBE_TURN]), [model.CUBE] * 3, _DARK


def eye_and_axes(camera: Float32[Array, " 6"]) -> tuple[Float32[Array, " 3"], Float32[Array, "3 3"]]:
    """The position of an orbit camera, and its right, down and forward directions as the rows of a matrix."""
    (sa, se), (ca, ce) = jnp.sin(jnp.deg2rad(camera[:2])), jnp.cos(jnp.deg2rad(camera[:2]))
    axes = jnp.array([[sa, -ca, 0 * sa], [se * ca, se * sa, -ce], [ce * ca, ce * sa, se]])
    return camera[3:] - camera[2] * axes[2], axes
