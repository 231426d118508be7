"""The arm and the cube."""

from jaxtyping import Array, Float32

from visgym_jax.physics.kinematics import quaternion_axes
from visgym_jax.physics.model import CUBE, CUBE_CENTRE, CUBE_TURN, FINGERS
from visgym_jax.renderers.arm import DARK, ArmRenderer, Box
from visgym_jax.tasks.arm import Arm


class FetchPickAndPlaceRenderer(ArmRenderer):
    def openings(self, state: Arm) -> Float32[Array, " 2"]:
        return state.bodies.positions[FINGERS]

    def things(self, state: Arm) -> list[Box]:
        positions = state.bodies.positions
        return [(positions[CUBE_CENTRE], quaternion_axes(positions[CUBE_TURN]), [CUBE] * 3, DARK)]
