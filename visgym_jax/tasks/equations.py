"""Matchstick equations: their symbols, the moves that turn one symbol into another, and the test of truth.

An equation is an int8 array of indices into `SYMBOLS`, padded with `BLANK`. A move is (i, s, j, t): segment s of symbol
i becomes segment t of symbol j.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8

from visgym_jax.runtime.sealing import sealed

SYMBOLS = "0123456789+-*/="
PLUS, MINUS, TIMES, OVER, EQUALS, BLANK = range(10, 16)
SEGMENTS = 13
LENGTH = 30
"""The most symbols in a loaded equation."""
DRAWN_LENGTH = 12
"""The most symbols in a generated equation."""

# fmt: off
MATCHES = (
    {0, 1, 2, 3, 4, 5}, {1, 2}, {0, 1, 3, 4, 6}, {0, 1, 2, 3, 6}, {1, 2, 5, 6}, {0, 2, 3, 5, 6}, {0, 2, 3, 4, 5, 6},
    {0, 1, 2}, {0, 1, 2, 3, 4, 5, 6}, {0, 1, 2, 3, 5, 6}, {6, 7}, {6}, {8, 9}, {9}, {11, 12},
)
# fmt: on


def _changes(adding: bool) -> Int8[np.ndarray, "16 13"]:
    table = np.full((BLANK + 1, SEGMENTS), -1, np.int8)
    for symbol, segment in np.ndindex(BLANK, SEGMENTS):
        if (segment in MATCHES[symbol]) != adding and MATCHES[symbol] ^ {segment} in MATCHES:
            table[symbol, segment] = MATCHES.index(MATCHES[symbol] ^ {segment})
    return table


REMOVED, ADDED = _changes(adding=False), _changes(adding=True)
"""Indexed by symbol and segment: the symbol left when that match is removed, or added; -1 if there is none."""

GIVES, TAKES = (
    np.array([[*np.flatnonzero(row >= 0), *[-1] * most][:most] for row in table], np.int8)
    for table, most in ((REMOVED, 3), (ADDED, 2))
)
"""For each symbol, the segments from which a match can be removed, and to which one can be added; padded with -1."""

Equation = Int8[Array, " symbols"]


def to_text(equation: Any) -> str:
    return "".join(SYMBOLS[symbol] for symbol in equation.tolist() if symbol != BLANK)


@jax.jit
def moved(equation: Equation, move: Int[Array, " 4"]) -> tuple[Equation, Bool[Array, ""]]:
    """The equation after a move, and whether the move is legal. A move with a negative segment is illegal."""
    i, s, j, t = move
    less, more = jnp.asarray(REMOVED)[equation[i], s], jnp.asarray(ADDED)[equation[j], t]
    places = np.arange(len(equation))
    legal = (i != j) & (jnp.minimum(s, t) >= 0) & (jnp.minimum(less, more) >= 0)
    return jnp.where(places == i, less, jnp.where(places == j, more, equation)), legal


def is_true(equation: Equation) -> Bool[Array, ""]:
    """Whether the equation holds. Division by zero, or a leading zero as in 08, makes it false.

    One pass over the symbols keeps the left side minus the right as an exact fraction, `total / scale`. The term being
    read is `above / below`.
    """

    def read(carry: tuple[Array, ...], symbol: Array) -> tuple[Array, ...]:
        total, scale, above, below, number, digits, dividing, side, sound = carry
        is_digit, ends_number = symbol < 10, (symbol >= 10) & (digits > 0)
        sound &= ~(is_digit & (digits > 0) & (number == 0) & (symbol > 0)) & ~(ends_number & dividing & (number == 0))
        above = jnp.where(ends_number & ~dividing, above * number, above)
        below = jnp.where(ends_number & dividing, below * number, below)
        ends_term = ends_number & (symbol != TIMES) & (symbol != OVER)
        total, scale = (
            jnp.where(ends_term, total * below + above * scale, total),
            jnp.where(ends_term, scale * below, scale),
        )
        side = jnp.where(symbol == EQUALS, -1, side)
        above, below = (
            jnp.where(ends_term, jnp.where(symbol == MINUS, -side, side), above),
            jnp.where(ends_term, 1, below),
        )
        number, digits = jnp.where(is_digit, 10 * number + symbol, 0), jnp.where(is_digit, digits + 1, 0)
        return (
            total,
            scale,
            above,
            below,
            number,
            digits,
            jnp.where(is_digit, dividing, symbol == OVER),
            side,
            sound,
        )

    def holds(*words: Array) -> list[Array]:
        zero, one = jnp.int32(0), jnp.int32(1)
        carry: tuple[Array, ...] = (zero, one, one, one, zero, zero, jnp.bool_(False), one, jnp.bool_(True))
        for place in range(len(equation)):
            carry = read(carry, words[place // 8] >> 4 * (place % 8) & 15)
        total, *_, sound = read(carry, jnp.int32(BLANK))
        return [(sound & (total == 0)).astype(jnp.uint32)]

    fields = jnp.pad(equation, (0, -len(equation) % 8)).reshape(-1, 8).astype(jnp.int32)
    fields <<= 4 * np.arange(8, dtype=np.int32)
    return sealed(holds, *fields.sum(axis=1, dtype=jnp.int32))[0] == 1
