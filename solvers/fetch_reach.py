"""Strides toward the marker."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32

from visgym_jax.core.actions import Action
from visgym_jax.physics.kinematics import reaching
from visgym_jax.solvers.arm import ArmSolver, moves_to_cover, strides_for
from visgym_jax.tasks.arm import Arm

_LOWEST_GRIP = 0.4153  # The least height that the grip can reach over the table.


class FetchReachSolver(ArmSolver):
    def _aim(self, state: Arm) -> Float32[Array, " 3"]:
        """The goal. One that is too low to reach is raised, by at most 90% of the distance threshold."""
        return state.goal.at[2].max(jnp.minimum(_LOWEST_GRIP, state.goal[2] + 0.9 * self.task.distance_threshold))

    def oracle(self, state: Arm, moves_left: Array) -> Action:
        return Action(jnp.int32(0), strides_for(self._aim(state) - state.grip.origin))

    def demonstrate(self, state: Arm) -> tuple[Action, Bool[Array, ""]]:
        """Whole strides along one axis at a time, while they bring the grip nearer; then fractions if need be."""
        offset = self._aim(state) - state.grip.origin
        near, stride = abs(offset).max() < 0.018, jnp.where(np.arange(3) == abs(offset).argmax(), jnp.sign(offset), 0)
        return Action(jnp.int32(0), jnp.where(near, strides_for(offset), stride)), near & self.task.solved(state)

    def distance(self, state: Arm) -> Array:
        """Metres beyond the threshold."""
        return jnp.maximum(self.task.error(state) - self.task.distance_threshold, 1e-6)

    def fits(self, state: Arm, moves: int) -> Bool[Array, ""]:
        radius = self.task.distance_threshold
        return (moves_to_cover(state.goal - state.grip.origin, radius) <= moves) & (
            state.goal[2] + radius > _LOWEST_GRIP
        )

    def goal(self, state: Arm) -> Arm:
        return state._replace(bodies=state.bodies.resting_at(reaching(self._aim(state))))
