"""The strategies for the chain of cubes."""

from visgym_jax.solvers.rotations import PADDED, RotationSolver


class MentalRotation3DCubeSolver(RotationSolver):
    strategies = ("pad3_by-axis", "by-axis", "axis-angle", *PADDED)
    default_parts = 3
