"""Closed-loop control of the arm. The oracle reads its phase from the state, so it recovers from a missed grasp."""

import abc
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, NoSolutionError, Request, Solver
from visgym_jax.physics import model
from visgym_jax.physics.kinematics import grip_pose, quaternion_axes, reaching
from visgym_jax.tasks.arm import START_ANGLES, Arm, ArmTask
from visgym_jax.tasks.fetch_pick_and_place import ON_TABLE

_FROM_REST, _AT_SPEED = 0.0305, 0.0335  # What a unit move covers.
_LOWEST_GRIP = 0.4153  # Over the table.
_FINGERTIPS = model.FINGER[1][0] - model.GRIP  # Below the grip.
_COASTING = 0.004  # Seconds of its present speed that the hand will still cover.
_MAX_MOVES = 100
_START_GRIP = grip_pose(START_ANGLES).origin

# From a search for the most wins within 20 steps, which the highest goals leave no move to spare in.
_HALF_SPAN = 0.058  # Of the open fingers, and what they nudge into place.
_MARGIN = 0.009
_HIGH = 0.4
_IN_REACH = 0.041  # How far off the cube may be when the fingers begin to close.
_OFF_CENTRE = np.array([0.011, 0.023, 0.031], np.float32)  # How far toward the goal a grasp still holds.

_WAIT = ("move", 0.0, 0.0, 0.0)


def _strides(offset: Float32[Array, " 3"]) -> Float32[Array, " 3"]:
    """A move, in hundredths, so that its text is exact."""
    return jnp.round(100 * jnp.clip(offset / _FROM_REST, -1, 1)) / 100


def _moves_to_cover(offset: Float32[Array, " 3"], radius: float) -> Array:
    """A lower bound on the moves that come within `radius` of a point."""
    return jnp.ceil(jnp.maximum(abs(offset).max() - radius, 0) / _AT_SPEED)


class ArmSolver(Solver[ArmTask, Arm]):
    @abc.abstractmethod
    def demonstrate(self, state: Arm) -> tuple[Action, Bool[Array, ""]]:
        """A demonstration's next move, and whether it stops instead."""

    def plan(self, state: Arm, request: Request) -> list[Move]:
        plan = self._simulate(state, 0)
        spare = (request.num_steps or 0) - len(plan)
        return self._simulate(state, spare) if spare > 0 else plan

    def _simulate(self, state: Arm, waits: int) -> list[Move]:
        moves: list[Move] = []
        while len(moves) < waits + _MAX_MOVES:
            action, finished, state = jax.device_get(_rehearse(self, state, len(moves) < waits))
            if finished:
                return moves
            args = [round(value, 2) + 0.0 for value in action.args.tolist()]
            moves.append(("move", *args) if action.name == 0 else ("gripper", int(args[0])))
        raise NoSolutionError(f"The solver finds no way to win from this state in {_MAX_MOVES} moves.")


@functools.partial(jax.jit, static_argnums=0)
def _rehearse(solver: ArmSolver, state: Arm, waits: Bool[Array, ""]) -> tuple[Action, Bool[Array, ""], Arm]:
    action, finished = solver.demonstrate(state)
    action = select(waits, solver.task.actions.build(*_WAIT), action)
    return action, finished & ~waits, solver.task.apply(state, action)[0]


class FetchReachSolver(ArmSolver):
    def _aim(self, state: Arm) -> Float32[Array, " 3"]:
        """The goal, unless it is in the table."""
        return state.goal.at[2].max(jnp.minimum(_LOWEST_GRIP, state.goal[2] + 0.9 * self.task.distance_threshold))

    def oracle(self, state: Arm, moves_left: Array) -> Action:
        return Action(jnp.int32(0), _strides(self._aim(state) - state.grip.origin))

    def demonstrate(self, state: Arm) -> tuple[Action, Bool[Array, ""]]:
        """Whole strides along one axis at a time, while they bring the grip nearer; then fractions if need be."""
        offset = self._aim(state) - state.grip.origin
        near, stride = abs(offset).max() < 0.018, jnp.where(np.arange(3) == abs(offset).argmax(), jnp.sign(offset), 0)
        return Action(jnp.int32(0), jnp.where(near, _strides(offset), stride)), near & self.task.solved(state)

    def distance(self, state: Arm) -> Array:
        """Metres beyond the threshold."""
        return jnp.maximum(self.task.error(state) - self.task.distance_threshold, 1e-6)

    def fits(self, state: Arm, moves: int) -> Bool[Array, ""]:
        radius = self.task.distance_threshold
        return (_moves_to_cover(state.goal - state.grip.origin, radius) <= moves) & (
            state.goal[2] + radius > _LOWEST_GRIP
        )

    def goal(self, state: Arm) -> Arm:
        return state._replace(bodies=state.bodies.resting_at(reaching(self._aim(state))))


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
        approach = _strides(offset.at[2].add(jnp.where(free, 0, top - jnp.maximum(_FROM_REST - aside, 0))))
        in_the_way = ~free & (below < top - _MARGIN) & (aside < 3 * _FROM_REST) & (apart < _FROM_REST)
        approach = jnp.where(in_the_way, np.array([0, 0, 1], np.float32), approach)

        # The fingers take two steps to close. The second is a move, which ends with the cube between the pads.
        caution = jnp.where(state.goal[2] - cube[2] > _HIGH, 0, 1)  # A hasty grasp can squeeze the cube out.
        ready = (aside < -_MARGIN - 0.01 * caution) & (abs(ahead) < _IN_REACH - 0.012 * caution)
        ready &= (below < _IN_REACH) & (below > -0.02)
        closing = opening > 0.075
        to_go = state.goal.at[2].max(ON_TABLE + 0.4 * self.task.distance_threshold) - cube  # Dragged, it would slip.
        carry = _strides(jnp.where(closing, offset + jnp.clip(to_go, -_OFF_CENTRE, _OFF_CENTRE), to_go))
        within = jnp.where(closing, 0.06, _IN_REACH + 0.002)
        held = (state.command < 0) & (opening > 0.025) & (abs(jnp.stack([below, across, ahead])) < within).all()

        actions = self.task.actions
        action = select(ready, actions.build("gripper", 1), Action(jnp.int32(0), approach))
        action = select(state.command <= 0, actions.build("gripper", 0), action)
        return select(held, Action(jnp.int32(0), carry), action)

    def demonstrate(self, state: Arm) -> tuple[Action, Bool[Array, ""]]:
        return self.oracle(state, jnp.int32(_MAX_MOVES)), self.task.solved(state)

    def distance(self, state: Arm) -> Array:
        """Metres from the grip to the cube, and from there to the threshold."""
        away = jnp.linalg.norm(self.task.carried(state) - state.grip.origin)
        return jnp.maximum(self.task.error(state) - self.task.distance_threshold, 1e-6) + away

    def fits(self, state: Arm, moves: int) -> Bool[Array, ""]:
        """A bound that no player beats: the strides to the cube and the goal, and two gripper actions to lift it."""
        cube, radius = self.task.carried(state), self.task.distance_threshold
        strides = _moves_to_cover(cube - _START_GRIP, 0.045) + _moves_to_cover(state.goal - cube, radius)
        return strides + 2 * (state.goal[2] - cube[2] > radius + 0.02) <= moves

    def goal(self, state: Arm) -> Arm:
        angles = reaching(state.goal)
        ahead, _, up = grip_pose(angles).axes[2]
        half_tilt = -jnp.arctan2(up, ahead) / 2  # The cube leans with the hand.
        turn = jnp.stack([jnp.cos(half_tilt), 0 * up, jnp.sin(half_tilt), 0 * up])
        positions = jnp.hstack([angles, np.full(2, model.CUBE - 0.001, np.float32), state.goal, turn])
        return state._replace(bodies=state.bodies.resting_at(positions), command=jnp.int32(-1))
