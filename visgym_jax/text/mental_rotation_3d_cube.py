"""Turning the chain of cubes, in words."""

from visgym_jax.text.rotations import RotationNarrator


class MentalRotation3DCubeNarrator(RotationNarrator):
    subject = "chain of cubes"
    look = " Its faces are all alike: the more one points upward, the darker it is drawn."
    order = ("yaw", "pitch", "roll")
    axes = (
        "Yaw is about z, which points up; pitch is about y, toward the lower right; roll is about x, toward the lower "
        "left. Each is anticlockwise when its axis points at you."
    )
