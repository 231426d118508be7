"""What the arm's solvers share: the length of a stride, and demonstrations that are rehearsed in the physics."""

import abc
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float32

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, NoSolutionError, Request, Solver
from visgym_jax.tasks.arm import Arm, ArmTask

FROM_REST, _AT_SPEED = 0.0305, 0.0335  # The metres that a unit move carries the hand, from rest and at full speed.
MAX_MOVES = 100
_WAIT = ("move", 0.0, 0.0, 0.0)


def strides_for(offset: Float32[Array, " 3"]) -> Float32[Array, " 3"]:
    """The arguments of a move toward `offset`, rounded to hundredths so that their text is exact."""
    return jnp.round(100 * jnp.clip(offset / FROM_REST, -1, 1)) / 100


def moves_to_cover(offset: Float32[Array, " 3"], radius: float) -> Array:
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
        while len(moves) < waits + MAX_MOVES:
            action, finished, state = jax.device_get(_rehearse(self, state, len(moves) < waits))
            if finished:
                return moves
            args = [round(value, 2) + 0.0 for value in action.args.tolist()]
            moves.append(("move", *args) if action.name == 0 else ("gripper", int(args[0])))
        raise NoSolutionError(f"The solver finds no way to win from this state in {MAX_MOVES} moves.")


@functools.partial(jax.jit, static_argnums=0)
def _rehearse(solver: ArmSolver, state: Arm, waits: Bool[Array, ""]) -> tuple[Action, Bool[Array, ""], Arm]:
    action, finished = solver.demonstrate(state)
    action = select(waits, solver.task.actions.build(*_WAIT), action)
    return action, finished & ~waits, solver.task.apply(state, action)[0]
