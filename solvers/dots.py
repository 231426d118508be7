"""Counting and pointing, whose answers the state holds."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.tasks.counting import Counting, Tally
from visgym_jax.tasks.dots import fractions_for
from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing


def _marks(fractions: np.ndarray, size: np.ndarray) -> list[Move]:
    """With four decimals, or five in a photo so large that four could miss a pixel."""
    return [("mark", x, y) for x, y in fractions.astype(float).clip(0, 1).round(4 + (size.max() > 5000)).tolist()]


class CountingSolver(Solver[Counting, Tally]):
    strategies = ("mark_all", "guess_only")

    def oracle(self, state: Tally, moves_left: Array) -> Action:
        return self.task.actions.build("guess", state.answer)

    def distance(self, state: Tally) -> Array:
        """The error of the guess. No guess is one worse than a guess of 0."""
        return abs(state.answer - state.guess)

    def fits(self, state: Tally, moves: int) -> bool:
        return True

    def goal(self, state: Tally) -> Tally:
        return state._replace(guess=state.answer)

    def plan(self, state: Tally, request: Request) -> list[Move]:
        """A mark on each object, as far as the cap allows, and then the guess."""
        marks = []
        if request.strategy == "mark_all":
            centres, size = (
                self.task.bank.catalog.centres(int(state.photo), int(state.category)),
                np.asarray(state.size),
            )
            marks = _marks(centres / np.maximum(size - 1, 1), size)[: max(0, request.moves_left - 1)]
        return [*marks, ("guess", int(state.answer))]


class ReferringDotPointingSolver(Solver[ReferringDotPointing, Pointer]):
    def oracle(self, state: Pointer, moves_left: Array) -> Action:
        return self.task.actions.build("mark", *fractions_for(state.aim, state.size))

    def distance(self, state: Pointer) -> Array:
        """From the dot to the oracle's point, over the photo's diagonal; 1 with no dot."""
        return jnp.where(state.dot[0] < 0, 1, jnp.hypot(*(state.aim - state.dot)) / jnp.hypot(*state.size))

    def fits(self, state: Pointer, moves: int) -> bool:
        return True

    def goal(self, state: Pointer) -> Pointer:
        return state._replace(dot=state.aim, hit=jnp.ones_like(state.hit))

    def plan(self, state: Pointer, request: Request) -> list[Move]:
        """`num_steps` marks, by default 3, on the line from a random pixel of the object to the oracle's point."""
        count = max(1, 3 if request.num_steps is None else request.num_steps)
        start = request.rng.choice(np.argwhere(self.task.bank.catalog.mask(int(state.photo))))[::-1]
        points, size = np.linspace(start, np.asarray(state.aim), count + 1)[1:], np.asarray(state.size)
        return _marks(fractions_for(points, size), size)
