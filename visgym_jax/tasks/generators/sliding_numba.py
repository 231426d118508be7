"""The sliding blocks' shuffle in Numba, for the CPU. It gives the same boards as the JAX version in `sliding`."""

import numpy as np
from jaxtyping import Int8, Int32, UInt32

from visgym_jax.core.draws_numba import bits, fork
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.tasks.sliding_boards import START
from visgym_jax.tasks.sliding_boards_numba import legal_moves, lowest, slide

_START = sum(int(corner) << 5 * block for block, corner in enumerate(START))


@inlined
def _choice(low: int, high: int, used: int, moves: int) -> int:
    """Picks a set bit of `moves`, as `Draws.choice` would after `used` other draws. `moves` must not be 0."""
    best = -1
    while moves:
        best = max(best, bits(low, high, used + lowest(moves)) >> 7 << 6 | lowest(moves))
        moves &= moves - 1
    return best & 63


def shuffle(phases: tuple[int, int, int], out: np.ndarray, scenes: tuple[np.ndarray, np.ndarray]) -> None:
    _shuffle(phases, out, *scenes)


@compiled
def _shuffle(
    phases: tuple[int, int, int],
    out: Int8[np.ndarray, "batch 2 10"],
    seeds: UInt32[np.ndarray, "batch 2"],
    wanted: Int32[np.ndarray, " batch"],
) -> None:
    for slot in range(len(out)):
        (pushes, wanders, budget), board, back, kept = phases, _START, 0, _START
        for step in range(pushes + wanders):
            low, high = fork(np.int64(seeds[slot, 0]), np.int64(seeds[slot, 1]), step)
            legal = legal_moves(board)
            if step < pushes:
                way = bits(low, high, 0) & 3
                move = way if legal >> way & 1 else _choice(low, high, 1, legal)
            else:
                move = _choice(low, high, 0, legal & ~back if legal != back else legal)
                back = 1 << (move ^ 2)
            kept = board if step <= wanted[slot] else kept
            board = slide(board, move)
        for block in range(10):
            ways = legal_moves(board) & 15 << 4 * block
            if budget and ways and board >> 5 * block & 31 == START[block]:
                kept = board if pushes + wanders + block <= wanted[slot] else kept
                board, budget = slide(board, lowest(ways)), budget - 1
        for block in range(10):
            out[slot, 0, block], out[slot, 1, block] = board >> 5 * block & 31, kept >> 5 * block & 31
