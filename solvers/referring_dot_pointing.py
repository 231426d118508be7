"""The pointing solver, which reads a point on the object from the state."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.solvers.dots import marks_at
from visgym_jax.tasks.dots import fractions_for
from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing


class ReferringDotPointingSolver(Solver[ReferringDotPointing, Pointer]):
    def oracle(self, state: Pointer, moves_left: Array) -> Action:
        return self.task.actions.build("mark", *fractions_for(state.aim, state.size))

    def distance(self, state: Pointer) -> Array:
        """The distance from the dot to the oracle's point, as a share of the photo's diagonal. With no dot it is 1."""
        return jnp.where(state.dot[0] < 0, 1, jnp.hypot(*(state.aim - state.dot)) / jnp.hypot(*state.size))

    def fits(self, state: Pointer, moves: int) -> bool:
        return True

    def goal(self, state: Pointer) -> Pointer:
        return state._replace(dot=state.aim, hit=jnp.ones_like(state.hit))

    def plan(self, state: Pointer, request: Request) -> list[Move]:
        """`num_steps` marks, by default 3, on the line from a random pixel of the object to the oracle's point."""
        count = max(1, 3 if request.num_steps is None else request.num_steps)
        items, number = self.task.labels(state.photo)
        mask = items.mask(number, int(state.sentence))
        start = request.rng.choice(np.argwhere(mask))[::-1]
        points, size = np.linspace(start, np.asarray(state.aim), count + 1)[1:], np.asarray(state.size)
        return marks_at(fractions_for(points, size), size)
