"""The equation generator in Numba, for the CPU. It gives the same puzzles as the JAX version in `equations`."""

import numpy as np
from jaxtyping import Int8, Int64, UInt32

from visgym_jax.core.draws_numba import bits, fork
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.tasks.equations import BLANK, DRAWN_LENGTH, EQUALS, GIVES, MINUS, OVER, PLUS, TAKES, TIMES
from visgym_jax.tasks.equations_numba import NONE, Symbols, mend, play, reverse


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


def draw_puzzles(moves: int, too_few: int, attempts: int, out: np.ndarray, seeds: np.ndarray) -> None:
    _draw(moves, too_few, attempts, out, seeds, np.empty(moves, np.int64))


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
