"""Shortest solutions of the sliding-block puzzle. The oracle and the distance search on the host, on any device."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int32

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, NoSolutionError, Request, Solver
from visgym_jax.runtime.dispatch import dispatch, late
from visgym_jax.solvers.padding import Detour, with_detours
from visgym_jax.solvers.sliding_reach import near_start
from visgym_jax.tasks.sliding_block import Boards, SlidingBlock
from visgym_jax.tasks.sliding_boards import SHIFTS, legal_moves

FARTHEST = 199
"""No board is more moves than this from the start."""

_ENDLESS = np.iinfo(np.int32).max
_SEARCH_COST = 500_000  # A typical search takes as long as writing this many bytes.


class SlidingBlockSolver(Solver[SlidingBlock, Boards]):
    """A loaded target may be out of reach. Then the distance is infinite, and the oracle stops."""

    def _search(self, state: Boards, most: int = _ENDLESS) -> Int32[Array, " 2"]:
        result, problem = jax.ShapeDtypeStruct((2,), jnp.int32), (state.current, state.target, jnp.int32(most))
        search = late("visgym_jax.solvers.sliding_search:shortest")
        return dispatch(None, search, result, problem, kernels=self.task.kernels, cost=_SEARCH_COST)

    def oracle(self, state: Boards, moves_left: Array) -> Action:
        (length, move), actions = self._search(state), self.task.actions
        return select(length < 0, actions.build("stop"), actions.build("move", move // 4 + 1, move % 4))

    def distance(self, state: Boards) -> Array:
        length = self._search(state)[0]
        return jnp.where(length < 0, jnp.inf, length)

    def goal(self, state: Boards) -> Boards:
        return state._replace(current=state.target)

    def fits(self, state: Boards, moves: int) -> Bool[ArrayLike, ""]:
        """Looks the target up among the boards near the start, so that a reset needs no search."""
        if moves >= min(sum(self.task.phases), FARTHEST):
            return True
        return near_start(moves).holds(state.target)

    def oracle_wins(self, state: Boards, moves: int) -> Bool[Array, ""]:
        """The oracle takes a shortest way, so one search says, and it need look no further than `moves`."""
        return self._search(state, moves)[0] >= 0

    def plan(self, state: Boards, request: Request) -> list[Move]:
        """The shortest solution that comes first in (id, direction) order."""
        from visgym_jax.solvers.sliding_search import UNREACHABLE, shortest

        corners, found = np.array(state.current), np.empty((1, 2), np.int32)
        path: list[Move] = []
        detours: list[Detour] = []
        while True:
            legal = np.flatnonzero(legal_moves(corners)).tolist()
            detours += [(len(path), _as_move(move), _as_move(move ^ 2)) for move in legal]
            shortest(found, (corners[None], np.asarray(state.target)[None], np.array([_ENDLESS])))
            length, move = found[0].tolist()
            if length == UNREACHABLE:
                raise NoSolutionError("No sequence of moves leads from this board to its target.")
            if length == 0:
                return with_detours(path, detours, request.num_steps, request.rng)
            path.append(_as_move(move))
            corners[move // 4] += SHIFTS[move % 4]


def _as_move(number: int) -> Move:
    return "move", number // 4 + 1, number % 4
