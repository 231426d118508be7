"""Sorts the pieces, which actions name by row and column."""

from typing import Any

import numpy as np

from visgym_jax.solvers.permutations import OrderSolver
from visgym_jax.tasks.jigsaw import Jigsaw, Pieces
from visgym_jax.tasks.permutations import Order


class JigsawSolver(OrderSolver[Jigsaw, Pieces]):
    first = 0

    def order(self, state: Pieces) -> Order:
        return state.parts

    def swap_args(self, one: Any, other: Any) -> tuple[Any, ...]:
        return *divmod(one, self.task.num_cols), *divmod(other, self.task.num_cols)

    def movable(self, state: Pieces) -> np.ndarray:
        return np.flatnonzero(self.task.is_filled(state))

    def visiting_order(self, count: int, rng: np.random.Generator) -> list[int]:
        return rng.permutation(count).tolist()

    def goal(self, state: Pieces) -> Pieces:
        return state._replace(current=state.target)
