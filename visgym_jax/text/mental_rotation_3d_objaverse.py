"""Turning the mesh, in words."""

from visgym_jax.text.rotations import RotationNarrator


class MentalRotation3DObjaverseNarrator(RotationNarrator):
    subject = "object"
    axes = (
        "Positive yaw swings the near side to the right, positive pitch tips it downwards, and positive roll spins the "
        "object clockwise. Roll is applied first, then yaw, then pitch."
    )
