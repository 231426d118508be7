"""The strategies for the mesh."""

from visgym_jax.solvers.rotations import PADDED, RotationSolver


class MentalRotation3DObjaverseSolver(RotationSolver):
    strategies = ("axis-angle", "by-axis", "pad3_by-axis", *PADDED)
    default_parts = 1
