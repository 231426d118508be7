"""The shorter turn to the secret angle."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Solver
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

    def plan(self, state: Dial, strategy: str | None, num_steps: int | None, rng: np.random.Generator) -> list[Move]:
        """The turn, cut at random into `num_steps` turns of one sign: by default 2 to 4."""
        if self.task.solved(state):
            return []
        turn = round(float(state.remaining))
        count = max(1, min(int(rng.integers(2, 5)) if num_steps is None else num_steps, abs(turn)))
        cuts = np.sort(rng.choice(np.arange(1, abs(turn)), count - 1, replace=False))
        return [("rotate", part) for part in (np.sign(turn) * np.diff([0, *cuts, abs(turn)])).tolist()]
