"""Turning the mesh, in words."""

from visgym_jax.text.rotations import RotationNarrator


class MentalRotation3DObjaverseNarrator(RotationNarrator):
    subject = "object"
    order = ("roll", "yaw", "pitch")
    axes = (
        "Positive yaw swings the near side to the right, positive pitch tips it downwards, and positive roll spins the "
        "object clockwise."
    )
