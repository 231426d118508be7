"""Turning the chain of cubes, in words."""

from visgym_jax.text.rotations import RotationNarrator


class MentalRotation3DCubeNarrator(RotationNarrator):
    subject = "chain of cubes"
    axes = (
        "Yaw is about z, which points up; pitch is about y, toward the lower right; roll is about x, toward the lower "
        "left. They are applied in that order, and each is anticlockwise when its axis points at you."
    )
