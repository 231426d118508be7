"""The sliding-block rules in Numba, for searches and for the CPU version of the shuffle.

A board is an integer with five bits per block, for its top left cell. A move is 4 x block + way.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from visgym_jax.runtime.compiling import inlined
from visgym_jax.tasks.sliding_boards import COLS, EDGES, SHAPES, SHIFTS


@inlined
def legal_moves(board: int) -> int:
    """A 40-bit mask with a bit set for each legal move."""
    covered = legal = 0
    for block in range(10):
        covered |= SHAPES[block] << (board >> 5 * block & 31)
    for block in range(10):
        mask = SHAPES[block] << (board >> 5 * block & 31)
        others = covered ^ mask
        up, down = mask & (EDGES[0] | others << COLS), mask & (EDGES[2] | others >> COLS)
        right, left = mask & (EDGES[1] | others >> 1), mask & (EDGES[3] | others << 1)
        legal |= ((up == 0) + 2 * (right == 0) + 4 * (down == 0) + 8 * (left == 0)) << 4 * block
    return legal


@inlined
def lowest(moves: int) -> int:
    return trailing_zeros(moves)


@inlined
def slide(board: int, move: int) -> int:
    return board + (int(SHIFTS[move & 3]) << 5 * (move >> 2))
