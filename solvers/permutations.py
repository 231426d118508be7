"""Sorting by swaps or by one reorder, for all of the ordering puzzles."""

import abc
from typing import Any, ClassVar, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, Request, Solver, Task
from visgym_jax.tasks.permutations import Order, inverse
from visgym_jax.tasks.video_unshuffle import Reel
from visgym_jax.tasks.zoom_in_puzzle import Views

S = TypeVar("S")
T = TypeVar("T", bound=Task[Any])


class OrderSolver(Solver[T, S]):
    strategies: ClassVar[tuple[str, ...]] = ("reorder", "swap")

    first = 1
    """The number by which actions name the first place."""

    @abc.abstractmethod
    def order(self, state: S) -> Order:
        """For each place, the place where its content belongs."""

    def swap_args(self, one: Any, other: Any) -> tuple[Any, ...]:
        return one + self.first, other + self.first

    def movable(self, state: S) -> np.ndarray:
        """On the host: the places whose content may move."""
        return np.arange(len(self.order(state)))

    def visiting_order(self, count: int, rng: np.random.Generator) -> list[int]:
        """The order in which the `swap` strategy mends the places."""
        return list(range(count))

    def oracle(self, state: S, moves_left: Array) -> Action:
        """Swaps, which the discrete view can express; one reorder when too few steps are left for them."""
        order, actions = self.order(state), self.task.actions
        sources, wrong = inverse(order), (order != np.arange(len(order))).argmax()
        swap = actions.build("swap", *self.swap_args(wrong, sources[wrong]))
        return select(self.distance(state) <= moves_left, swap, actions.build("reorder", *(sources + self.first)))

    def distance(self, state: S) -> Array:
        """The fewest swaps: the number of places less the number of cycles."""
        jump = self.order(state)
        places = lowest = jnp.arange(len(jump), dtype=jump.dtype)
        # Pointer jumping finds the lowest place in each cycle. Every other place needs one swap.
        for _ in range((len(jump) - 1).bit_length()):
            lowest, jump = jnp.minimum(lowest, lowest[jump]), jump[jump]
        return (lowest != places).sum()

    def fits(self, state: S, moves: int) -> bool:
        return True

    def plan(self, state: S, request: Request) -> list[Move]:
        order = self.order(state).tolist()
        if order == sorted(order):
            return []
        if request.strategy == "reorder":
            return [("reorder", *(np.argsort(order) + self.first).tolist())]

        def swap(one: int, other: int) -> Move:
            return "swap", *self.swap_args(one, other)

        swaps = []
        for place in self.visiting_order(len(order), request.rng):
            if (source := order.index(place)) != place:
                swaps.append(swap(place, source))
                order[place], order[source] = place, order[place]
        while len(swaps) < (request.num_steps or 0):  # A random swap, done twice running.
            gap = request.rng.integers(len(swaps) + 1)
            swaps[gap:gap] = [swap(*request.rng.choice(self.movable(state), 2, replace=False).tolist())] * 2
        return swaps


class SlotsSolver(OrderSolver[Any, Any]):
    """For a state whose `order` is solved when it is sorted."""

    def order(self, state: Views | Reel) -> Order:
        return state.order

    def goal(self, state: Views | Reel) -> Views | Reel:
        return state._replace(order=jnp.arange(len(state.order), dtype=state.order.dtype))
