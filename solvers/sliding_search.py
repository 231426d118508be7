"""Breadth-first searches over sliding-block boards.

A board is an integer with five bits per block, for its top left cell. A move is 4 x block + way.
"""

import numpy as np
from jaxtyping import Int8, Int32, Int64

from visgym_jax.kernels.machine import compiled
from visgym_jax.tasks.sliding_block import EDGES, SHAPES, SHIFTS

UNREACHABLE = -1
_TABLE_FULL = -2

# An entry of a table is a board, with a tag above it: the first move on the way to it, or _FROM_TARGET.
_TAG_SHIFT = 50
_BOARD = (1 << _TAG_SHIFT) - 1
_FROM_TARGET = 63
_FIRST_TABLE, _GROWTH = 1 << 11, 4


@compiled
def pack(corners: Int8[np.ndarray, " 10"]) -> int:
    board = 0
    for block in range(10):
        board |= np.int64(corners[block]) << 5 * block
    return board


@compiled
def successors(board: int, moves: Int64[np.ndarray, " 40"], boards: Int64[np.ndarray, " 40"]) -> int:
    """Writes the legal moves, in rising order, and the boards that they lead to. Returns how many there are."""
    covered = 0
    for block in range(10):
        covered |= SHAPES[block] << (board >> 5 * block & 31)
    count = 0
    for block in range(10):
        corner = board >> 5 * block & 31
        mask = SHAPES[block] << corner
        for way in range(4):
            if not mask & EDGES[way] and not SHAPES[block] << corner + SHIFTS[way] & (covered ^ mask):
                moves[count], boards[count] = 4 * block + way, board + (np.int64(SHIFTS[way]) << 5 * block)
                count += 1
    return count


@compiled
def _place_of(table: Int64[np.ndarray, " size"], board: int) -> int:
    """Where the board is in an open-addressed table, or the empty place (0) where it would go."""
    place = board * 0x2545F4914F6CDD1D >> 32 & len(table) - 1
    while table[place] and table[place] & _BOARD != board:
        place = place + 1 & len(table) - 1
    return place


@compiled
def _meet(start: int, target: int, size: int) -> tuple[int, int]:
    """Searches from both ends, a whole layer at a time, in a table of `size` entries."""
    table, queues = np.zeros(size, np.int64), np.empty((2, size // 2 + 40), np.int64)
    moves, boards = np.empty(40, np.int64), np.empty(40, np.int64)
    queues[0, 0], queues[1, 0] = start, target | _FROM_TARGET << _TAG_SHIFT
    for side in range(2):
        table[_place_of(table, queues[side, 0] & _BOARD)] = queues[side, 0]
    heads, tails = np.zeros(2, np.int64), np.ones(2, np.int64)
    length, best = 0, _FROM_TARGET
    while best == _FROM_TARGET:
        side = int(length > 0 and tails[1] - heads[1] < tails[0] - heads[0])
        first, heads[side] = heads[side], tails[side]
        if first == heads[side]:
            return UNREACHABLE, 0
        for index in range(first, heads[side]):
            if tails[0] + tails[1] > size // 2:
                return _TABLE_FULL, 0
            entry = queues[side, index]
            for option in range(successors(entry & _BOARD, moves, boards)):
                # A layer is in the order of its first moves, so a board keeps the lowest that reaches it.
                tag = moves[option] if length == 0 else entry >> _TAG_SHIFT
                place = _place_of(table, boards[option])
                if not table[place]:
                    table[place] = queues[side, tails[side]] = boards[option] | tag << _TAG_SHIFT
                    tails[side] += 1
                elif (tag == _FROM_TARGET) != (table[place] >> _TAG_SHIFT == _FROM_TARGET):
                    best = min(best, tag, table[place] >> _TAG_SHIFT)
        length += 1
    return length, best


@compiled
def shortest(start: int, target: int) -> tuple[int, int]:
    """The length of a shortest solution, or UNREACHABLE; and the lowest move that begins one."""
    length, move, size = 0 if start == target else _TABLE_FULL, 0, _FIRST_TABLE
    while length == _TABLE_FULL:
        length, move = _meet(start, target, size)
        size *= _GROWTH
    return length, move


@compiled
def shortest_of_each(
    out: Int32[np.ndarray, "batch 2"], starts: Int8[np.ndarray, "batch 10"], targets: Int8[np.ndarray, "batch 10"]
) -> None:
    for slot in range(len(out)):
        out[slot, 0], out[slot, 1] = shortest(pack(starts[slot]), pack(targets[slot]))


@compiled
def _spread(start: int, depth: int, size: int) -> tuple[Int64[np.ndarray, " boards"], bool]:
    table, queue = np.zeros(size, np.int64), np.empty(size // 2 + 40, np.int64)
    moves, boards = np.empty(40, np.int64), np.empty(40, np.int64)
    table[_place_of(table, start)] = queue[0] = start
    head, tail = 0, 1
    for _ in range(depth):
        first, head = head, tail
        for index in range(first, head):
            if tail > size // 2:
                return queue[:tail], False
            for option in range(successors(queue[index], moves, boards)):
                place = _place_of(table, boards[option])
                if not table[place]:
                    table[place] = queue[tail] = boards[option]
                    tail += 1
    return queue[:tail], True


def boards_within(start: int, depth: int) -> Int64[np.ndarray, " boards"]:
    """Every board that `depth` moves or fewer lead to, in rising order."""
    size, complete = _FIRST_TABLE, False
    while not complete:
        boards, complete = _spread(start, depth, size)
        size *= _GROWTH
    return np.sort(boards)
