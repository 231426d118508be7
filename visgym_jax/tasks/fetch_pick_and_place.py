"""Bring a cube, which only friction holds, to a marker on the table or in the air."""

import dataclasses
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import ActionSpec, Argument
from visgym_jax.physics.kinematics import grip_velocity, quaternion_axes
from visgym_jax.physics.model import CUBE_CENTRE, CUBE_TURN, FINGERS, JOINTS, STEP_SECONDS
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.arm import (
    SPREAD,
    START_ANGLES,
    WORKSPACE,
    Arm,
    ArmTask,
    Point,
    Spread,
    require_in_workspace,
    scaled,
)
from visgym_jax.tasks.rotations import to_angles

START = np.array([1.341935, 0.749101], np.float32)
ON_TABLE = 0.424702  # The height of the cube's centre.

_CLEARANCE = 0.1  # The least horizontal distance from the grip's start to the cube.
_HIGHEST_GOAL = 0.45  # The goal's greatest height above the cube.
_TABLE_TOP = np.column_stack([WORKSPACE[:, :2], [0.42, 0.43]])
_UNTURNED = np.array([1, 0, 0, 0], np.float32)


@dataclasses.dataclass(frozen=True)
class _Stored:
    object_pos: Point


@dataclasses.dataclass(frozen=True)
class FetchPickAndPlace(ArmTask):
    distance_threshold: Annotated[float, Meta(ge=0.005, le=1)] = 0.05
    camera_jitter_lookat: Spread = 0.2

    has_cube = True

    @property
    def moves(self) -> list[ActionSpec]:
        return [*super().moves, ActionSpec("gripper", (Argument("closed", 0, 1),))]

    def carried(self, state: Arm) -> Float[Any, " 3"]:
        return state.bodies.positions[CUBE_CENTRE]

    def start_positions(self, init_state: dict[str, Any]) -> np.ndarray:
        cube = convert(init_state, _Stored).object_pos
        require_in_workspace("object_pos", cube, _TABLE_TOP)
        return np.hstack([START_ANGLES, np.zeros(2), cube, _UNTURNED])

    def generate(self, key: PRNGKeyArray) -> Arm:
        draws = Draws.from_key(key)
        offsets = scaled(2 * draws.uniform((16, 2)) - 1, SPREAD)
        first = jnp.where((offsets**2).sum(axis=1) >= _CLEARANCE**2, np.arange(16, dtype=np.int32), 16).min()
        # Rejection sampling with 16 candidates. In the 5 cases in 10^8 where all are too near, the cube goes to a
        # corner.
        cube = START + offsets.at[first].get(mode="fill", fill_value=SPREAD)
        height = ON_TABLE + scaled(draws.integers(2) * draws.uniform(), _HIGHEST_GOAL)
        goal = jnp.append(START + scaled(2 * draws.uniform((2,)) - 1, SPREAD), height)
        positions = jnp.hstack([START_ANGLES, np.zeros(2, np.float32), cube, np.float32(ON_TABLE), _UNTURNED])
        return self.at_rest(positions, goal, draws)

    def observe(self, state: Arm) -> dict[str, Array]:
        positions = state.bodies.positions
        cube = {"block": positions[CUBE_CENTRE], "block_axes": quaternion_axes(positions[CUBE_TURN])}
        return super().observe(state) | cube | {"opening": positions[FINGERS].sum()}

    def load(self, init_state: dict[str, Any]) -> Arm:
        state = super().load(init_state)
        if abs(np.linalg.norm(state.bodies.positions[CUBE_TURN]) - 1) > 0.001:
            raise ValueError("the last four numbers of motion.qpos must be a unit quaternion")
        if abs(self.carried(state) - np.array(convert(init_state, _Stored).object_pos)).max() > 1e-5:
            raise ValueError("object_pos differs from motion.qpos; leave motion out to start with the cube elsewhere")
        return state

    def dump(self, state: Arm) -> dict[str, Any]:
        return {"object_pos": self.carried(state).tolist(), **super().dump(state)}

    def progress(self, state: Arm) -> dict[str, Any]:
        fingers = {"opening": float(state.bodies.positions[FINGERS].sum()), "gripper_command": int(state.command)}
        return super().progress(state) | {"block": self.carried(state).tolist()} | fingers

    def readings(self, state: Arm) -> dict[str, np.ndarray]:
        positions, velocities, _ = (np.asarray(array, float) for array in state.bodies)
        grip, cube, axes = state.grip.origin, positions[CUBE_CENTRE], quaternion_axes(positions[CUBE_TURN])
        hand = grip_velocity(positions[JOINTS], velocities[JOINTS])
        places = [grip, cube, cube - grip, positions[FINGERS], to_angles(axes.T)[::-1]]
        rates = np.hstack([velocities[CUBE_CENTRE] - hand, velocities[CUBE_TURN] @ axes, hand, velocities[FINGERS]])
        return {"observation": np.hstack([*places, STEP_SECONDS * rates]), **self.goals(state)}
