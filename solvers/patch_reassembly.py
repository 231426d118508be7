"""Rebuilds the tiling that was cut, which the state holds, so no search is needed."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from visgym_jax.core.actions import Action
from visgym_jax.core.episode import select
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.runtime import varying
from visgym_jax.tasks.patch_reassembly import EMPTY, Anchors, Patches, PatchReassembly

Away = Bool[Array, " pieces"]
Blocks = Bool[Array, "pieces pieces"]


def _obstacles(state: Patches) -> tuple[Away, Blocks]:
    """Which pieces are not home, and `blocks[i, j]`: whether piece j lies on the home of another piece i."""
    piece = np.arange(len(state.homes))
    homes, covers = state.tiling.ravel() == piece[:, None], state.grid.ravel() == piece[:, None]
    return (state.anchors != state.homes).any(axis=1), (homes[:, None] & covers).any(axis=2) & (piece[:, None] != piece)


def _next_move(away: Away, blocks: Blocks, homes: Anchors) -> tuple[Bool[Array, ""], Array]:
    """Whether a piece can go home, and which; or else the piece that is most in the way, to be removed.

    The board is filled in reading order, as a player would fill it: the next anchor is then the first empty cell.
    """
    free = away & ~blocks.any(axis=1)
    first = jnp.where(free, 256 * homes[:, 0] + homes[:, 1], np.iinfo(np.int16).max).argmin()
    return free.any(), jnp.where(free.any(), first, blocks.sum(axis=0).argmax())


class PatchReassemblySolver(Solver[PatchReassembly, Patches]):
    def oracle(self, state: Patches, moves_left: Array) -> Action:
        (placing, piece), actions = _next_move(*_obstacles(state), state.homes), self.task.actions
        return select(placing, actions.build("place", piece, *state.homes[piece]), actions.build("remove", piece))

    def distance(self, state: Patches) -> Array:
        """The oracle's moves until every piece is home. Another tiling may be nearer."""

        def play(carry: tuple[Away, Blocks, Array]) -> tuple[Away, Blocks, Array]:
            away, blocks, count = carry
            placing, piece = _next_move(away, blocks, state.homes)
            moved = np.arange(len(away)) == piece
            return away & ~(moved & placing), blocks & ~moved, count + 1

        return varying.while_loop(lambda carry: carry[0].any(), play, (*_obstacles(state), jnp.int32(0)))[2]

    def fits(self, state: Patches, moves: int) -> bool:
        return self.task.num_patches <= moves

    def goal(self, state: Patches) -> Patches:
        return state._replace(anchors=state.homes, grid=state.tiling)

    def plan(self, state: Patches, request: Request) -> list[Move]:
        """Removes the misplaced pieces, then places in id order. `num_steps` is the least number of `place` actions."""
        if not state.parked.any():
            return []
        away = np.flatnonzero((state.anchors != state.homes).any(axis=1)).tolist()
        removals: list[Move] = [("remove", piece) for piece in away if not state.parked[piece]]

        # Each piece gets a run of moves that ends at its home. The other pieces stand still meanwhile.
        free = np.isin(state.grid, [EMPTY, *away])
        runs, spots = [], []
        for piece in away:
            cells, home = np.argwhere(state.tiling == piece), state.homes[piece].tolist()
            runs.append([("place", piece, *home)])
            spots.append([("place", piece, *anchor) for anchor in _anchors(cells - cells[0], free)])
            free[state.tiling == piece] = False

        places = len(away)
        while places < (request.num_steps or 0):
            entries = [
                (run, at) for run, moves in enumerate(runs) for at, move in enumerate(moves) if move[0] == "place"
            ]
            others = np.array([len(spots[run]) - 1 for run, _ in entries])
            run, at = entries[request.rng.choice(len(entries), p=others / others.sum() if others.any() else None)]
            if others.any():
                wrong = [move for move in spots[run] if move != runs[run][at]]
                runs[run].insert(at, wrong[request.rng.integers(len(wrong))])
            else:
                runs[run][at + 1 : at + 1] = ("remove", away[run]), runs[run][at]
            places += 1
        return removals + [move for run in runs for move in run]


def _anchors(offsets: np.ndarray, free: np.ndarray) -> list[tuple[int, ...]]:
    """The cells on which a piece's anchor can lie with the whole piece on free cells."""
    free_cells = set(map(tuple, np.argwhere(free).tolist()))
    return [anchor for anchor in sorted(free_cells) if free_cells.issuperset(map(tuple, (offsets + anchor).tolist()))]
