"""The counting solver, which reads the true count from the state."""

import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.solvers.dots import marks_at
from visgym_jax.tasks.counting import Counting, Tally


class CountingSolver(Solver[Counting, Tally]):
    strategies = ("mark_all", "guess_only")

    def oracle(self, state: Tally, moves_left: Array) -> Action:
        return self.task.actions.build("guess", state.answer)

    def distance(self, state: Tally) -> Array:
        """The absolute error of the guess. Having made no guess counts as one worse than a guess of 0."""
        return abs(state.answer - state.guess)

    def fits(self, state: Tally, moves: int) -> bool:
        return True

    def goal(self, state: Tally) -> Tally:
        return state._replace(guess=state.answer)

    def plan(self, state: Tally, request: Request) -> list[Move]:
        """A mark on each object, and then the guess. If the cap has no room for all the marks, there are none."""
        marks = []
        if request.strategy == "mark_all":
            items, number = self.task.labels(state.photo)
            centres, size = items.centres(number, int(state.category)), np.asarray(state.size)
            marks = marks_at(centres / np.maximum(size - 1, 1), size)
        return [*(marks if len(marks) < request.moves_left else []), ("guess", int(state.answer))]
