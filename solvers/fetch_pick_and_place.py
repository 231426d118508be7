"""Approach, grasp and carry. The oracle reads its phase from the state, so it recovers from a missed grasp."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.physics import model
from visgym_jax.physics.kinematics import grip_pose, quaternion_axes, reaching
from visgym_jax.solvers.arm import FROM_REST, MAX_MOVES, ArmSolver, moves_to_cover, strides_for
from visgym_jax.tasks.arm import START_ANGLES, Arm
from visgym_jax.tasks.fetch_pick_and_place import ON_TABLE

_FINGERTIPS = model.FINGER[1][0] - model.GRIP  # How far the fingertips reach below the grip point.
_COASTING = 0.004  # Seconds of its present speed that the hand will still cover.
_START_GRIP = grip_pose(START_ANGLES).origin
# The next five constants were tuned for the most wins within 20 steps. The highest goals leave no move to spare.
_HALF_SPAN = 0.058  # Half the gap between the open fingers, plus the overlap that they nudge into place.
_MARGIN = 0.009
_HIGH = 0.4  # A goal this far above the cube leaves no time for a cautious grasp.
_IN_REACH = 0.041  # How far off the cube may be when the fingers begin to close.
_OFF_CENTRE = np.array([0.011, 0.023, 0.031], np.float32)  # How far toward the goal a grasp still holds.


class FetchPickAndPlaceSolver(ArmSolver):
    def oracle(self, state: Arm, moves_left: Array) -> Action:
        positions, velocities, _ = state.bodies
        grip = grip_pose(positions[model.JOINTS] + _COASTING * velocities[model.JOINTS])
        cube, opening = positions[model.CUBE_CENTRE], positions[model.FINGERS].sum()
        offset = cube - grip.origin
        below, across, ahead = ((offset * axis).sum() for axis in grip.axes)  # In the hand's frame.
        turned = quaternion_axes(positions[model.CUBE_TURN])
        half_height, half_width, half_length = (model.CUBE * abs((turned * x).sum(axis=1)).sum() for x in grip.axes)

        # How far the open fingers are from straddling the cube, from touching its front, and from touching its top.
        aside = abs(across) + half_width - _HALF_SPAN
        apart = abs(ahead) - half_length - model.FINGER[1][2]
        top = half_height + _FINGERTIPS + _MARGIN
        free = (aside < 0) | (apart > aside + _MARGIN)
        approach = strides_for(offset.at[2].add(jnp.where(free, 0, top - jnp.maximum(FROM_REST - aside, 0))))
        in_the_way = ~free & (below < top - _MARGIN) & (aside < 3 * FROM_REST) & (apart < FROM_REST)
        approach = jnp.where(in_the_way, np.array([0, 0, 1], np.float32), approach)

        # The fingers take two steps to close. The second is a move, which ends with the cube between the pads.
        caution = jnp.where(state.goal[2] - cube[2] > _HIGH, 0, 1)  # A hasty grasp can squeeze the cube out.
        ready = (aside < -_MARGIN - 0.01 * caution) & (abs(ahead) < _IN_REACH - 0.012 * caution)
        ready &= (below < _IN_REACH) & (below > -0.02)
        closing = opening > 0.075
        # The cube is lifted even for a goal on the table, since it would slip if it were dragged.
        to_go = state.goal.at[2].max(ON_TABLE + 0.4 * self.task.distance_threshold) - cube
        carry = strides_for(jnp.where(closing, offset + jnp.clip(to_go, -_OFF_CENTRE, _OFF_CENTRE), to_go))
        within = jnp.where(closing, 0.06, _IN_REACH + 0.002)
        held = (state.command < 0) & (opening > 0.025) & (abs(jnp.stack([below, across, ahead])) < within).all()

        actions = self.task.actions
        action = select(ready, actions.build("gripper", 1), Action(jnp.int32(0), approach))
        action = select(state.command <= 0, actions.build("gripper", 0), action)
        return select(held, Action(jnp.int32(0), carry), action)

    def demonstrate(self, state: Arm) -> tuple[Action, Bool[Array, ""]]:
        return self.oracle(state, jnp.int32(MAX_MOVES)), self.task.solved(state)

    def distance(self, state: Arm) -> Array:
        """Metres from the grip to the cube, plus those by which the cube is outside the goal's threshold."""
        away = jnp.linalg.norm(self.task.carried(state) - state.grip.origin)
        return jnp.maximum(self.task.error(state) - self.task.distance_threshold, 1e-6) + away

    def fits(self, state: Arm, moves: int) -> Bool[Array, ""]:
        """Tests a lower bound: the strides to the cube and to the goal, and two gripper actions to lift the cube."""
        cube, radius = self.task.carried(state), self.task.distance_threshold
        strides = moves_to_cover(cube - _START_GRIP, 0.045) + moves_to_cover(state.goal - cube, radius)
        return strides + 2 * (state.goal[2] - cube[2] > radius + 0.02) <= moves

    def goal(self, state: Arm) -> Arm:
        angles = reaching(state.goal)
        ahead, _, up = grip_pose(angles).axes[2]
        half_tilt = -jnp.arctan2(up, ahead) / 2  # The cube leans with the hand.
        turn = jnp.stack([jnp.cos(half_tilt), 0 * up, jnp.sin(half_tilt), 0 * up])
        positions = jnp.hstack([angles, np.full(2, model.CUBE - 0.001, np.float32), state.goal, turn])
        return state._replace(bodies=state.bodies.resting_at(positions), command=jnp.int32(-1))
