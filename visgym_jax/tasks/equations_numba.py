"""Equations in Numba: truth, the search for a repair, and the CPU body of `equation_puzzles`.

A move is one number here, with a byte for each of (i, s, j, t) from the highest down, so that moves sort as tuples do.
"""

import numpy as np
from jaxtyping import Bool, Int8, Int64, UInt32

from visgym_jax.core.draws_numba import bits, fork
from visgym_jax.kernels.machine import compiled, inlined
from visgym_jax.tasks.equations import (
    ADDED,
    BLANK,
    DRAWN_LENGTH,
    EQUALS,
    GIVES,
    MINUS,
    OVER,
    PLUS,
    REMOVED,
    TAKES,
    TIMES,
)

Symbols = Int8[np.ndarray, " symbols"]
NONE = -1


@inlined
def is_true(equation: Symbols) -> bool:
    total, scale, above, below, number, digits, dividing, side = 0, 1, 1, 1, 0, 0, False, 1
    for place in range(len(equation) + 1):
        symbol = equation[place] if place < len(equation) else BLANK
        if symbol < 10:
            if digits and number == 0 and symbol:
                return False
            number, digits = 10 * number + symbol, digits + 1
            continue
        if dividing and number == 0:
            return False
        above, below = (above, below * number) if dividing else (above * number, below)
        if symbol != TIMES and symbol != OVER:
            total, scale = total * below + above * scale, scale * below
            side = -1 if symbol == EQUALS else side
            above, below = -side if symbol == MINUS else side, 1
        if symbol == BLANK:
            break
        number, digits, dividing = 0, 0, symbol == OVER
    return total == 0


@compiled
def truth_of_each(out: Bool[np.ndarray, " batch"], equations: Int8[np.ndarray, "batch symbols"]) -> None:
    for slot in range(len(out)):
        out[slot] = is_true(equations[slot])


@inlined
def next_move(equation: Symbols, after: int) -> int:
    """The lowest legal move above `after`, or NONE."""
    for i in range(max(after, 0) >> 24, len(equation)):
        for give in range(GIVES.shape[1]):
            source = i << 8 | GIVES[equation[i], give]
            if GIVES[equation[i], give] < 0 or source < after >> 16:
                continue
            for j in range(after >> 8 & 255 if source == after >> 16 else 0, len(equation)):
                if equation[j] == BLANK:
                    break
                for take in range(TAKES.shape[1]):
                    move = source << 16 | j << 8 | TAKES[equation[j], take]
                    if move > after and TAKES[equation[j], take] >= 0 and j != i:
                        return move
    return NONE


@inlined
def play(equation: Symbols, move: int) -> None:
    equation[move >> 24] = REMOVED[equation[move >> 24], move >> 16 & 255]
    equation[move >> 8 & 255] = ADDED[equation[move >> 8 & 255], move & 255]


@inlined
def reverse(move: int) -> int:
    return (move & 0xFFFF) << 16 | move >> 16


@inlined
def mend(equation: Symbols, most: int, path: Int64[np.ndarray, " moves"]) -> int:
    """Writes to `path` the first of the shortest repairs of up to `most` moves. Returns its length, or NONE."""
    if is_true(equation):
        return 0
    for length in range(1, most + 1):
        depth, path[0] = 0, NONE
        while depth >= 0:
            path[depth] = next_move(equation, path[depth])
            if path[depth] != NONE:
                play(equation, path[depth])
                if depth + 1 < length:
                    depth += 1
                    path[depth] = NONE
                    continue
                if is_true(equation):
                    for undone in range(depth, -1, -1):
                        play(equation, reverse(path[undone]))
                    return length
            else:
                depth -= 1
            if depth >= 0:
                play(equation, reverse(path[depth]))
    return NONE


@compiled
def _mend(equation: Symbols, most: int, path: Int64[np.ndarray, " moves"]) -> int:
    return mend(equation, most, path)


def unpack(moves: Int64[np.ndarray, " moves"]) -> Int8[np.ndarray, "moves 4"]:
    return (moves[:, None] >> np.array([24, 16, 8, 0])).astype(np.int8)


def shortest_repair(equation: Symbols, most: int) -> Int8[np.ndarray, "moves 4"] | None:
    """The first, in (i, s, j, t) order, of the shortest repairs of up to `most` moves."""
    path = np.empty(most + 1, np.int64)
    length = _mend(np.array(equation, np.int8), most, path)
    return None if length == NONE else unpack(path[:length])


@inlined
def _write(equation: Symbols, place: int, number: int, then: int) -> int:
    for unit in (100, 10, 1):
        if number >= unit or unit == 1:
            equation[place] = number // unit % 10
            place += 1
    if place < len(equation):
        equation[place] = then
    return place + 1


@inlined
def _write_true_equation(equation: Symbols, low: int, high: int) -> None:
    form = bits(low, high, 0) % 5
    a = bits(low, high, 1) % (100 if form < 2 else 21)
    b = bits(low, high, 2) % (100, a + 1, 21, 20, 21)[form] + (form == 3)
    c = bits(low, high, 3) % 11
    for place in range(len(equation)):
        equation[place] = BLANK
    place = _write(equation, 0, a * b if form == 3 else a, (PLUS, MINUS, TIMES, OVER, PLUS)[form])
    if form == 4:
        place = _write(equation, place, b, TIMES)
    place = _write(equation, place, c if form == 4 else b, EQUALS)
    _write(equation, place, (a + b, a - b, a * b, a, a + b * c)[form], BLANK)


@inlined
def _segment(options: Int8[np.ndarray, " options"], draw: int) -> int:
    count = 0
    for segment in options:
        count += segment >= 0
    return options[draw % count]


@inlined
def _random_move(equation: Symbols, low: int, high: int, used: int) -> int:
    givers = takers = both = 0
    for symbol in equation:
        givers += GIVES[symbol, 0] >= 0
        takers += TAKES[symbol, 0] >= 0
        both += GIVES[symbol, 0] >= 0 and TAKES[symbol, 0] >= 0
    skip = bits(low, high, used) % max(givers * takers - both, 1)
    for i in range(len(equation)):
        for j in range(len(equation) if GIVES[equation[i], 0] >= 0 else 0):
            skip -= i != j and TAKES[equation[j], 0] >= 0
            if skip < 0:
                s, t = (
                    _segment(GIVES[equation[i]], bits(low, high, used + 1)),
                    _segment(TAKES[equation[j]], bits(low, high, used + 2)),
                )
                return i << 24 | s << 16 | j << 8 | t
    return NONE


def draw_puzzles(break_moves: int, hardest: bool, attempts: int, out: np.ndarray, seeds: np.ndarray) -> None:
    _draw(break_moves, break_moves - 1 if hardest else 0, attempts, out, seeds, np.empty(break_moves, np.int64))


@compiled
def _draw(
    moves: int,
    too_few: int,
    attempts: int,
    out: Int8[np.ndarray, "batch 12+4*moves"],
    seeds: UInt32[np.ndarray, "batch 2"],
    path: Int64[np.ndarray, " moves"],
) -> None:
    for slot in range(len(out)):
        equation = out[slot, :DRAWN_LENGTH]
        for attempt in range(attempts):
            low, high = fork(np.int64(seeds[slot, 0]), np.int64(seeds[slot, 1]), attempt)
            _write_true_equation(equation, low, high)
            move = NONE
            for made in range(moves):
                move = _random_move(equation, low, high, 4 + 3 * made)
                if move == NONE:
                    break
                play(equation, move)
                for field in range(4):
                    out[slot, out.shape[1] - 4 * made - 4 + field] = reverse(move) >> 24 - 8 * field & 255
            if move != NONE and mend(equation, too_few, path) == NONE:
                break
            for place in range(out.shape[1]):
                out[slot, place] = BLANK
