"""The search for the shortest way between two sliding-block boards, packed as in `sliding_boards_numba`."""

import numpy as np
from jaxtyping import Int8, Int32, Int64

from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.tasks.sliding_boards import COLS, EDGES, ROWS, SHAPES, pack
from visgym_jax.tasks.sliding_boards_numba import legal_moves, lowest, slide

UNREACHABLE = -1

# An entry of a table is a board, with a tag above it: the first move on the way to it, or _FROM_TARGET.
_TAG_SHIFT = 50
_BOARD = (1 << _TAG_SHIFT) - 1
_FROM_TARGET = 63
_TABLE_FULL = -2
_TABLE_SIZES = [1 << bits for bits in range(11, 28, 2)]  # Half of the largest holds every board.
_HEAD, _TAIL = 0, 1  # The columns of `ends`.


@inlined
def _place_of(table: Int64[np.ndarray, " size"], board: int) -> int:
    """Where the board is in an open-addressed table, or the empty place (0) where it would go."""
    place = (board ^ board >> 25) * 0x2545F4914F6CDD1D >> 32 & len(table) - 1
    while table[place] and table[place] & _BOARD != board:
        place = place + 1 & len(table) - 1
    return place


@inlined
def _bidirectional_search(
    start: int, target: int, most: int, table: np.ndarray, queues: np.ndarray, ends: np.ndarray
) -> tuple[int, int]:
    """Searches breadth first from both boards, and returns a shortest solution's length and lowest first move.

    Each round expands a whole layer of the side with the smaller frontier, except that the start goes first. `ends`
    holds the head and the tail of each side's queue. A target more than `most` moves away counts as UNREACHABLE.
    """
    for place in range(len(table)):
        table[place] = 0
    queues[0, 0], queues[1, 0] = start, target | _FROM_TARGET << _TAG_SHIFT
    for side in range(2):
        table[_place_of(table, queues[side, 0] & _BOARD)] = queues[side, 0]
        ends[side, _HEAD], ends[side, _TAIL] = 0, 1
    length, best = 0, _FROM_TARGET
    while best == _FROM_TARGET:
        side = 1 if length and ends[1, _TAIL] - ends[1, _HEAD] < ends[0, _TAIL] - ends[0, _HEAD] else 0
        first, ends[side, _HEAD] = ends[side, _HEAD], ends[side, _TAIL]
        if first == ends[side, _HEAD] or length >= most:
            return UNREACHABLE, 0
        for index in range(first, ends[side, _HEAD]):
            # A board has at most 40 moves, and nothing checks bounds. This test keeps both queues within their arrays.
            # It also keeps the table, which is twice as long as a queue, at most half full, so each probe ends.
            if ends[0, _TAIL] + ends[1, _TAIL] + 40 > queues.shape[1]:
                return _TABLE_FULL, 0
            entry = queues[side, index]
            moves = legal_moves(entry & _BOARD)
            while moves:
                # A layer is in the order of its first moves, so a board keeps the lowest that reaches it.
                board, tag = slide(entry & _BOARD, lowest(moves)), entry >> _TAG_SHIFT if length else lowest(moves)
                place = _place_of(table, board)
                if not table[place]:
                    table[place] = queues[side, ends[side, _TAIL]] = board | tag << _TAG_SHIFT
                    ends[side, _TAIL] += 1
                elif (tag == _FROM_TARGET) != (table[place] >> _TAG_SHIFT == _FROM_TARGET):
                    best = min(best, tag, table[place] >> _TAG_SHIFT)
                moves &= moves - 1
        length += 1
    return length, best


@compiled
def _search_open(out: np.ndarray, goals: np.ndarray, table: np.ndarray, queues: np.ndarray, ends: np.ndarray) -> None:
    for slot in range(len(out)):
        if out[slot, 0] == _TABLE_FULL:
            start, target, most = goals[0, slot], goals[1, slot], goals[2, slot]
            out[slot, 0], out[slot, 1] = _bidirectional_search(start, target, most, table, queues, ends)


def _are_boards(corners: Int8[np.ndarray, "*batch 10"]) -> np.ndarray:
    """Whether each block lies on the board, and no two overlap."""
    masks = SHAPES.astype(np.int64) << corners.clip(0, 31)
    wraps = (masks & EDGES[1] > 0) & (masks & EDGES[3] > 0)
    is_inside = ((corners >= 0) & (masks < 1 << ROWS * COLS) & ~wraps).all(axis=-1)
    return is_inside & (masks.sum(axis=-1) == np.bitwise_or.reduce(masks, axis=-1))


def shortest(out: Int32[np.ndarray, "batch 2"], problems: tuple[np.ndarray, ...]) -> None:
    """For each start, target and most moves, writes the least length (or UNREACHABLE) and the lowest first move."""
    corners = np.stack(problems[:2])
    goals = np.vstack([pack(corners), problems[2]])
    out[:, 0], out[:, 1] = np.where(goals[0] == goals[1], 0, _TABLE_FULL), 0
    out[~_are_boards(corners).all(axis=0), 0] = UNREACHABLE  # A search from an invalid board would fill the memory.
    for size in _TABLE_SIZES:  # Most searches are short, and a small table is quick to clear.
        if (out[:, 0] == _TABLE_FULL).any():
            _search_open(out, goals, *(np.empty(shape, np.int64) for shape in (size, (2, size // 2), (2, 2))))
