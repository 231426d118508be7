"""Steering the arm, in words."""

import numpy as np

from visgym_jax.tasks.arm import Arm, ArmTask
from visgym_jax.text.narrator import Narrator, Usage

_WAYS = (("left", "right"), ("up", "down"), ("toward you", "away from you"))
_NOTABLE = 0.45  # The least part of an axis that is named. The presets' jitter takes no part across it.


class FetchReachNarrator(Narrator[ArmTask, Arm]):
    aim = "Bring the point between its fingers within {} cm of the red ball, which is only a marker, and then stop."

    def introduction(self, state: Arm, ascii: bool) -> str:
        task, fixed = self.task, _directions(*state.camera[:2].tolist())
        views = (
            f"The left half of the picture is a fixed view, in which {fixed}. The right half travels with the "
            f"gripper, and in it {_directions(task.follow_cam_azimuth, task.follow_cam_elevation)}."
            if task.use_follow_camera
            else f"The picture is a fixed view, in which {fixed}."
        )
        aim = self.aim.format(f"{100 * task.distance_threshold:g}")
        return f"You steer the gripper of a robot arm over a table. {aim} {views}"

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "Move the gripper along each axis by a number from -1 to 1, which may be a fraction. 1 is about 3 cm. x "
            "runs away from the robot, y to the robot's left, and z up."
        )
        return {"move": Usage(meaning, [1, 0, -1])}


def _directions(azimuth: float, elevation: float) -> str:
    """Where the three axes point, as seen by an orbit camera with these angles in degrees."""
    angles = np.deg2rad([azimuth, elevation])
    right = np.array([np.sin(angles[0]), -np.cos(angles[0]), 0])
    forward = np.append(np.cos(angles[1]) * np.array([-right[1], right[0]]), np.sin(angles[1]))
    x, y, z = (
        " and ".join(ways[part > 0] for ways, part in zip(_WAYS, axis, strict=True) if abs(part) > _NOTABLE)
        for axis in np.column_stack([right, np.cross(forward, right), forward]).tolist()
    )
    return f"x points {x}, y points {y}, and z points {z}"
