"""Equations in Numba: truth, moves, and the search for a repair.

A move is one number here, with a byte for each of (i, s, j, t) from the highest down, so that moves sort as tuples do.
"""

import numpy as np
from jaxtyping import Bool, Int8, Int64

from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.tasks.equations import (
    ADDED,
    BLANK,
    EQUALS,
    GIVES,
    MINUS,
    OVER,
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
    """The lowest-numbered legal move that is greater than `after`, or NONE."""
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
    """Searches by iterative deepening for a shortest repair of up to `most` moves, and writes it to `path`.

    Returns its length, or NONE. Ties go to the lowest-numbered moves. The equation is left as it was.
    """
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


def checked(equation: Symbols) -> Symbols:
    """A copy that is safe to hand to compiled code, which indexes tables with its symbols."""
    symbols = np.array(equation)
    if symbols.ndim != 1 or len(symbols) > 255 or not ((symbols >= 0) & (symbols < len(GIVES))).all():
        raise ValueError(f"This state holds no equation: its symbols are {symbols.tolist()}.")
    return symbols.astype(np.int8)


def unpack(moves: Int64[np.ndarray, " moves"]) -> Int8[np.ndarray, "moves 4"]:
    return (moves[:, None] >> np.array([24, 16, 8, 0])).astype(np.int8)


def shortest_repair(equation: Symbols, most: int) -> Int8[np.ndarray, "moves 4"] | None:
    """The first, in (i, s, j, t) order, of the shortest repairs of up to `most` moves."""
    path = np.empty(most + 1, np.int64)
    length = _mend(checked(equation), most, path)
    return None if length == NONE else unpack(path[:length])
