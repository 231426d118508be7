"""The oracle follows a repair that the state holds. The demonstrations search for theirs, in Numba."""

import dataclasses
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32
from msgspec import Meta

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, NoSolutionError, Request, Solver
from visgym_jax.tasks.equations import ADDED, REMOVED, moved
from visgym_jax.tasks.matchstick_equation import Matches, MatchstickEquation

UNDO = ("undo",)


def _on_track(state: Matches) -> Int32[Array, ""]:
    """How many of the moves played are the first moves of the repair."""
    return jnp.cumprod((state.played == state.repair).all(axis=1) & (state.played[:, 0] >= 0)).sum(dtype=jnp.int32)


def _after(equation: np.ndarray, move: np.ndarray) -> np.ndarray:
    (i, s, j, t), changed = move, equation.copy()
    changed[i], changed[j] = REMOVED[equation[i], s], ADDED[equation[j], t]
    return changed


class MatchstickEquationSolver(Solver[MatchstickEquation, Matches]):
    distance_counts_moves = True
    strategies = ("sos", "bfs", "dfs")

    @dataclasses.dataclass(frozen=True)
    class Options:
        sos_seed: Annotated[int, Meta(ge=0)] | None = None
        sos_max_len: int | None = None

    def oracle(self, state: Matches, moves_left: Array) -> Action:
        done, actions = _on_track(state), self.task.actions
        return select(done < state.moves_used, actions.build("undo"), actions.build("move", *state.repair[done]))

    def distance(self, state: Matches) -> Array:
        """The oracle's moves and undos. Another true equation may be nearer."""
        return state.moves_used + (state.repair[:, 0] >= 0).sum() - 2 * _on_track(state)

    def goal(self, state: Matches) -> Matches:
        equation = state.original
        for move in state.repair:
            equation = jnp.where(move[0] >= 0, moved(equation, move)[0], equation)
        return state._replace(equation=equation, played=state.repair)

    def plan(self, state: Matches, request: Request) -> list[Move]:
        """Undoes until a repair is within the budget. Detours and dead ends are added only as far as the cap allows."""
        from visgym_jax.solvers.equation_search import depth_first
        from visgym_jax.tasks.equations_numba import shortest_repair

        equation, used, undos = np.asarray(state.equation), int(state.moves_used), 0
        while (repair := shortest_repair(equation, self.task.break_moves - used + undos)) is None:
            if undos == used:
                raise NoSolutionError(f"This equation cannot be made true within {self.task.break_moves} moves.")
            undos += 1
            equation = _after(equation, np.roll(state.played[used - undos], 2))
        budget, room = self.task.break_moves - used + undos, request.moves_left - undos

        moves: list[Move] = [("move", *move) for move in repair.tolist()]
        if request.strategy == "sos":
            moves = self._with_detours(equation, repair, budget, room, request)
        elif request.strategy == "dfs" and (walk := depth_first(equation, budget)) is not None:
            shortened = _without_dead_ends(walk.tolist(), room)
            moves = shortened if len(shortened) <= room else moves
        return [UNDO] * undos + moves

    def _with_detours(
        self, equation: np.ndarray, repair: np.ndarray, budget: int, room: int, request: Request
    ) -> list[Move]:
        """Before each move of the repair, up to two random moves that leave the equation false, and their undos."""
        from visgym_jax.solvers.equation_search import legal_moves
        from visgym_jax.tasks.equations_numba import shortest_repair

        seed, longest = request.options.sos_seed, request.options.sos_max_len
        rng = request.rng if seed is None else np.random.default_rng(seed)
        spare = min(2 * len(repair) if longest is None else (longest - 1 - len(repair)) // 2, (room - len(repair)) // 2)
        plan: list[Move] = []
        for made, move in enumerate(repair):
            astray, ahead = equation, _after(equation, move)
            depth, wanted = 0, int(rng.integers(max(0, min(2, budget - made, spare)), endpoint=True))
            while depth < wanted:
                changed = ((option, _after(astray, option)) for option in rng.permutation(legal_moves(astray)))
                wrong = (x for x in changed if (x[1] != ahead).any() and shortest_repair(x[1], 0) is None)
                if (found := next(wrong, None)) is None:
                    break
                plan.append(("move", *found[0].tolist()))
                astray, depth = found[1], depth + 1
            plan += [*[UNDO] * depth, ("move", *move.tolist())]
            equation, spare = ahead, spare - depth
        return plan


def _without_dead_ends(walk: list[list[int]], room: int) -> list[Move]:
    """Drops whole dead ends, from the last one back, until the walk has `room` actions or only its path is left."""
    opened, dead_ends = [], []
    for index, move in enumerate(walk):
        if move[0] >= 0:
            opened.append(index)
        else:
            dead_ends.append((opened.pop(), index))
    dead_ends.sort()  # A dead end comes before those inside it, so that a move is never kept without its parent.
    kept = sorted(opened + [index for pair in dead_ends[: max(0, (room - len(opened)) // 2)] for index in pair])
    return [("move", *walk[index]) if walk[index][0] >= 0 else UNDO for index in kept]
