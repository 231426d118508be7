"""Bring the arm's grip to a marker in the air."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from visgym_jax.physics.kinematics import grip_velocity
from visgym_jax.physics.model import STEP_SECONDS
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.arm import SPREAD, START_ANGLES, Arm, ArmTask, scaled

START = np.array([1.341835, 0.749101, 0.534724], np.float32)


@dataclasses.dataclass(frozen=True)
class FetchReach(ArmTask):
    has_cube = False

    def carried(self, state: Arm) -> Float[Any, " 3"]:
        return state.grip.origin

    def start_positions(self, init_state: dict[str, Any]) -> np.ndarray:
        return START_ANGLES

    def generate(self, key: PRNGKeyArray) -> Arm:
        draws = Draws.from_key(key)
        return self.at_rest(START_ANGLES, START + scaled(2 * draws.uniform((3,)) - 1, SPREAD), draws)

    def readings(self, state: Arm) -> dict[str, np.ndarray]:
        velocity, fingers = grip_velocity(*map(np.asarray, state.bodies[:2])), np.zeros(2)
        observation = np.hstack([state.grip.origin, fingers, STEP_SECONDS * velocity, fingers])
        return {"observation": observation, **self.goals(state)}
