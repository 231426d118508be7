"""The robot at its table, from the side and from a camera that travels with the hand."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels.geometry import product
from visgym_jax.kernels.primitives import Canvas, Light, Rods, View
from visgym_jax.physics.model import JOINTS
from visgym_jax.tasks.arm import Arm, ArmTask
from visgym_jax.tasks.arm_scene import FOCAL_LENGTH, MARKER_RADIUS, NARROWED, eye_and_axes, stacked

_SIDE = 480
_SKY, _RED = (114, 219, 145), (255, 0, 0)

# The corners of a box that holds every cube and goal. A square frame's side view is zoomed to fit it.
_ACTION = np.array(list(itertools.product((1.17, 1.51), (0.58, 0.92), (0.38, 0.9))), np.float32)


class ArmRenderer(Renderer[ArmTask, Arm]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or _SIDE, self.resolution or _SIDE * (1 + self.task.use_follow_camera), 3

    @property
    def min_resolution(self) -> int:
        return 64

    def draw(self, state: Arm) -> Frame:
        task, (height, width, _) = self.task, self.frame_shape
        cameras = task.cameras(state, state.bodies.positions[JOINTS])
        eyes, axes = jax.vmap(eye_and_axes)(cameras)

        focal = FOCAL_LENGTH * min(height, width / NARROWED / len(cameras))
        projections = axes * np.array([[focal], [focal], [1]], np.float32)
        if self.resolution is not None:
            # Shift the hand's camera to show less wrist and more table.
            projections = projections.at[1:, 1].add(-0.15 * height * axes[1:, 2])
            projections = projections.at[0].set(_fitted(eyes[0], axes[0], width / len(cameras), height))
        marker = Rods(*stacked([(state.goal, state.goal, MARKER_RADIUS, _RED)]))
        solids = *task.solids(state, state.bodies.positions[JOINTS]), marker

        def view(eye: Array, projection: Array, ahead: Array) -> View:
            lamps = jnp.stack([np.array([0, 0, 1], np.float32), -ahead])  # One overhead, and one at the camera.
            return View(eye, projection, Light(0.3, np.array([0.8, 0.4]), lamps), *solids)

        canvas = Canvas(height, width, _SKY, oversampled=height < _SIDE // 2)
        return canvas.draw(jax.vmap(view)(eyes, projections, axes[:, 2]), kernels=task.kernels)


def _fitted(eye: Array, axes: Array, width: float, height: float) -> Float32[Array, "3 3"]:
    """The projection from the same camera, zoomed and shifted so that the box `_ACTION` just fits the view."""
    seen = product(_ACTION - eye, axes.T)
    spots = seen[:, :2] / jnp.maximum(seen[:, 2:], 0.05)
    low, high = spots.min(axis=0), spots.max(axis=0)
    zoom = (np.array([width, height], np.float32) / (high - low)).min()
    return jnp.vstack([zoom * (axes[:2] - (low + high)[:, None] / 2 * axes[2]), axes[2:]])
