"""The shorter turn to the secret angle."""

import jax.numpy as jnp
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.solvers.padding import in_parts
from visgym_jax.tasks.mental_rotation_2d import Dial, MentalRotation2D


class MentalRotation2DSolver(Solver[MentalRotation2D, Dial]):
    def oracle(self, state: Dial, moves_left: Array) -> Action:
        return self.task.actions.build("rotate", jnp.round(state.remaining))

    def distance(self, state: Dial) -> Array:
        """Degrees beyond the tolerance."""
        return abs(state.remaining) - self.task.tolerance

    def fits(self, state: Dial, moves: int) -> bool:
        return True

    def goal(self, state: Dial) -> Dial:
        return state._replace(angle=state.secret)

    def plan(self, state: Dial, request: Request) -> list[Move]:
        """The turn, cut at random into `num_steps` turns of one sign: by default 2 to 4."""
        if self.task.solved(state):
            return []
        count = int(request.rng.integers(2, 5)) if request.num_steps is None else request.num_steps
        return [("rotate", part) for part in in_parts(round(float(state.remaining)), count, request.rng)]
