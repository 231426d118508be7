"""Turns the hue and changes the saturation, the larger error first."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.solvers.padding import in_parts
from visgym_jax.tasks.colorization import Colorization, Colours, colour_distance


class ColorizationSolver(Solver[Colorization, Colours]):
    def _best(self, state: Colours) -> tuple[Array, Array]:
        """Whether turning the hue leaves less error than changing the saturation, and the lesser of the two errors."""
        turn, change = state.remaining
        turned, saturated = colour_distance(turn - jnp.round(turn), change), colour_distance(turn, 0)
        return turned <= saturated, jnp.minimum(turned, saturated)

    def oracle(self, state: Colours, moves_left: Array) -> Action:
        (turn, change), actions = state.remaining, self.task.actions
        return select(self._best(state)[0], actions.build("rotate", jnp.round(turn)), actions.build("saturate", change))

    def distance(self, state: Colours) -> Array:
        """The colour distance beyond the threshold."""
        return colour_distance(*state.remaining) - self.task.threshold

    def fits(self, state: Colours, moves: int) -> Array:
        return (moves > 1) | (self._best(state)[1] <= self.task.threshold)

    def goal(self, state: Colours) -> Colours:
        return state._replace(hue=state.target_hue, saturation=state.target_saturation)

    def plan(self, state: Colours, request: Request) -> list[Move]:
        """Two to four turns, then one to three changes of saturation. `num_steps` is a least number of moves."""
        (turn, change), rng = (value.item() for value in state.remaining), request.rng
        plan: list[Move] = []
        if not (
            abs(turn) <= self.task.hue_tolerance and abs(change) <= self.task.sat_tolerance and self.task.solved(state)
        ):
            plan += [("rotate", part) for part in in_parts(round(turn), int(rng.integers(2, 5)), rng)]
            plan += [("saturate", part) for part in in_parts(change, int(rng.integers(1, 4)), rng) if part]

        while (missing := (request.num_steps or 0) - len(plan)) > 0:
            gap, wobble = int(rng.integers(len(plan) + 1)), int(rng.integers(1, 6))
            block: list[Move] = [("rotate", wobble), ("rotate", -wobble)]
            if missing >= 3:
                level = int(state.saturation) + sum(move[1] for move in plan[:gap] if move[0] == "saturate")
                step = int(np.minimum(rng.integers(1, 11), 255 - level)) or -1  # At the top, it goes down and back.
                block = [("saturate", step), ("saturate", -step), *block]
            plan[gap:gap] = block
        return plan
