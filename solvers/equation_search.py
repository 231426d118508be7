"""The depth-first walk through equations that the `dfs` demonstration shows, and the legal moves."""

import numpy as np
from jaxtyping import Int8, Int64

from visgym_jax.runtime.compiling import compiled
from visgym_jax.tasks.equations_numba import NONE, Symbols, checked, is_true, next_move, play, reverse, unpack

_FULL = -2
_TABLE_SIZES = [1 << bits for bits in range(12, 25, 4)]


@compiled
def _walk(equation: Symbols, most: int, path: Int64[np.ndarray, " moves"], seen: np.ndarray, trace: np.ndarray) -> int:
    """Searches depth first for a true equation, and writes to `trace` each move tried, and NONE for each undo.

    Returns the number of entries, or NONE if the search fails, or _FULL if `trace` is too short.

    `seen` is a set of hashes of equations, with linear probing. Its size must be a power of two and twice that of
    `trace`. Each new equation takes an entry of `trace`, so the set never fills and each probe ends.
    """
    depth, path[0], written = 0, NONE, 0
    while written + 2 < len(trace):
        code = 0
        for symbol in equation:
            code = (code + symbol + 1) * 0x2545F4914F6CDD1D
        place = code >> 32 & len(seen) - 1
        while seen[place] and seen[place] != code:
            place = place + 1 & len(seen) - 1

        if path[depth] == NONE and seen[place]:  # The move led to an equation seen before, so drop it from the trace.
            written -= 1
        else:
            seen[place] = code
            if is_true(equation):
                return written
            move = next_move(equation, path[depth]) if depth < most else NONE
            if move != NONE:
                play(equation, move)
                trace[written] = path[depth] = move
                written, depth = written + 1, depth + 1
                path[depth] = NONE
                continue
            if depth == 0:
                return NONE
            trace[written] = NONE
            written += 1
        depth -= 1
        play(equation, reverse(path[depth]))
    return _FULL


def depth_first(equation: Symbols, most: int) -> Int8[np.ndarray, "actions 4"] | None:
    """A walk of up to `most` moves deep that ends at a true equation and enters none twice. An undo is a row of -1."""
    for size in _TABLE_SIZES:
        trace = np.empty(size // 2, np.int64)
        count = _walk(checked(equation), most, np.empty(most + 1, np.int64), np.zeros(size, np.int64), trace)
        if count != _FULL:
            break
    return unpack(trace[:count]) if count >= 0 else None


@compiled
def _next_move(equation: Symbols, after: int) -> int:
    return next_move(equation, after)


def legal_moves(equation: Symbols) -> Int8[np.ndarray, "moves 4"]:
    moves, symbols = [NONE], checked(equation)
    while (move := _next_move(symbols, moves[-1])) != NONE:
        moves.append(move)
    return unpack(np.array(moves[1:], np.int64))
