"""Generates matchstick puzzles by rejection sampling: a random true equation is made false by random moves.

A generated equation is `A op B = R` or `A op B op C = R`, and no move turns a digit into an operator. So the JAX
version keeps it in twelve fixed places, with `BLANK` in the unused ones, and tests it by arithmetic without parsing it.
Symbols and moves are packed as 4-bit fields, eight to a word, which keeps an attempt in registers.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int8, Int32, UInt32

from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates, divided
from visgym_jax.runtime.sealing import sealed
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

Words = list[Any]
"""A list of uint32 words, each of which packs eight 4-bit numbers, starting from the lowest bits."""

# The twelve places are A A A op B B op C C R R R. Their dot product with each row of weights gives a word with numbers
# at bits 0 and 10 and an operator at bit 20: (A, B, first operator) and (R, C, second operator). Since this is linear,
# a move's effect on the words can simply be added.
_WEIGHTS = np.array(
    [[100, 10, 1, 1 << 20, 10 << 10, 1 << 10, 0, 0, 0, 0, 0, 0], [0] * 6 + [1 << 20, 10 << 10, 1 << 10, 100, 10, 1]],
    np.int32,
)
_FIRST_OF_RESULT = 9
# Added to the first word to mark a change that the symbol does not allow, which `_holds` then rejects.
_IMPOSSIBLE = 1 << 28
_AT_ONCE = 16  # Attempts made in parallel in one round, so that a whole batch seldom needs a second round.


def draw_puzzle(
    break_moves: int, hardest: bool, attempts: int, seed: UInt32[Array, " 2"], kernels: Kernels
) -> Int8[Array, " 12+4*moves"]:
    """Returns a false equation followed by the moves that repair it, or a blank one if all `attempts` fail.

    With `hardest`, an equation that fewer than `break_moves` moves can repair is rejected.
    """
    options = break_moves, break_moves - 1 if hardest else 0, attempts
    bodies = functools.partial(_draw, *options), late(f"{__name__}_numba:draw_puzzles", *options)
    return dispatch(*bodies, jax.ShapeDtypeStruct((DRAWN_LENGTH + 4 * break_moves,), jnp.int8), seed, kernels=kernels)


def _packed(values: Sequence[Any]) -> Words:
    return [sum(x << 4 * k for k, x in enumerate(values[at : at + 8])) for at in range(0, len(values), 8)]


def _entry(words: Words, index: Any) -> Any:
    if isinstance(index, int):
        return words[index // 8] >> 4 * (index % 8) & 15
    word = functools.reduce(
        lambda found, k: jnp.where(index >> 3 == k, words[k], found), range(1, len(words)), words[0]
    )
    return word >> 4 * (index & 7) & 15


def _looked_up(table: Any, symbol: Array) -> Array:
    """Returns `table[symbol]` for a table of 4-bit numbers, by shifting packed constants instead of by a gather."""
    return _entry(list(map(np.uint32, _packed([int(x) for x in table]))), symbol)


def _replaced(words: Words, index: Array, value: Array) -> Words:
    change = (_entry(words, index) ^ value) << 4 * (index & 7)
    return [jnp.where(index >> 3 == k, word ^ change, word) for k, word in enumerate(words)]


def draw_further(
    break_moves: int, hardest: bool, attempts: int, seed: UInt32[Array, " 2"], made: Int32[Array, " 1"]
) -> tuple[Int8[Array, " 12+4*moves"], Int32[Array, " 1"], Bool[Array, ""]]:
    """One round of `draw_puzzle`, as `Searching.search` describes. `made` counts the attempts so far."""
    found, made = _round(break_moves, break_moves - 1 if hardest else 0, attempts, seed[None], made[0])
    return _as_puzzles(found, break_moves)[0], made[None], (found[0][0] != 0) | (made >= attempts)


def _draw(moves: int, too_few: int, attempts: int, seeds: UInt32[Array, "batch 2"]) -> Int8[Array, "batch _"]:
    def further(carry: tuple[Words, Array]) -> tuple[Words, Array]:
        kept, (found, made) = carry[0], _round(moves, too_few, attempts, seeds, carry[1])
        return [jnp.where(kept[0] == 0, new, old) for new, old in zip(found, kept, strict=True)], made

    nothing = [jnp.zeros(len(seeds), jnp.uint32)] * (2 + -(-moves // 2))
    kept, _ = lax.while_loop(lambda c: (c[0][0] == 0).any() & (c[1] < attempts), further, (nothing, jnp.int32(0)))
    return _as_puzzles(kept, moves)


def _round(moves: int, too_few: int, attempts: int, seeds: Array, made: Int32[Array, ""]) -> tuple[Words, Array]:
    """The first good equation of the next few attempts, and its repair. Also the count of attempts after them.

    An equation's first word holds an operator, so it is 0 only if none was found.
    """
    at_once = _AT_ONCE if too_few < 2 else 1  # A deeper search costs too much to run speculatively.

    def spoil(low: Array, high: Array, number: Array) -> Words:
        """The equation is 0 if the attempt fails."""
        draws = Draws(low, high).fork(number)
        equation, steps, legal = _true_equation(draws), list[Array](), number < attempts
        for _ in range(moves):
            equation, (i, s, j, t), possible = _random_move(equation, draws)
            steps, legal = [j, t, i, s, *steps], legal & possible
        return [jnp.where(legal, equation[0], 0), equation[1], *_packed(steps)]

    turn = coordinates((len(seeds), at_once))[1]
    words = list(sealed(spoil, seeds[:, :1], seeds[:, 1:], made + turn))
    first = jnp.where((words[0] != 0) & ~_mendable(words[:2], too_few), turn, at_once).min(axis=1, keepdims=True)
    return [jnp.where(turn == first, word, 0).max(axis=1) for word in words], made + at_once


def _as_puzzles(kept: Words, moves: int) -> Int8[Array, "batch _"]:
    text = [word[:, None] for word in sealed(lambda *own: _written([*own[:2]], [*own[2:]], moves), *kept)]
    index = coordinates((len(kept[0]), DRAWN_LENGTH + 4 * moves), jnp.uint32)[1]
    return jnp.where(kept[0][:, None] == 0, BLANK, _entry(text, index)).astype(jnp.int8)


def _true_equation(draws: Draws) -> Words:
    """Samples a true equation of the form A+B=R, A-B=R, A*B=R, A/B=R or A+B*C=R."""
    form = draws.bits() % 5

    def by_form(*choices: Any) -> Array:
        return lax.select_n(form.astype(jnp.int32), *(jnp.full_like(form, choice) for choice in choices))

    def digits(number: Array, count: int) -> list[Array]:
        units = [10**power for power in reversed(range(count))]
        return [jnp.where((number >= unit) | (unit == 1), number // unit % 10, BLANK) for unit in units]

    a = draws.bits() % by_form(100, 100, 21, 21, 21)
    b = draws.bits() % by_form(100, a + 1, 21, 20, 21) + (form == 3)
    c = draws.bits() % 11
    third = [jnp.where(form == 4, symbol, np.uint32(BLANK)) for symbol in (jnp.uint32(TIMES), *digits(c, 2))]
    left = [*digits(by_form(a, a, a, a * b, a), 3), by_form(PLUS, MINUS, TIMES, OVER, PLUS), *digits(b, 2), *third]
    return _packed([*left, *digits(by_form(a + b, a - b, a * b, a, a + b * c), 3)])


def _outcomes(segments: np.ndarray, results: np.ndarray) -> np.ndarray:
    """For each of a symbol's options in `GIVES` or `TAKES`, what it becomes; or `BLANK` if it has no such option."""
    return np.where(segments >= 0, np.take_along_axis(results, segments.clip(0).astype(int), axis=1), BLANK)


_GIVING, _TAKING = (GIVES, _outcomes(GIVES, REMOVED)), (TAKES, _outcomes(TAKES, ADDED))


def _random_move(equation: Words, draws: Draws) -> tuple[Words, list[Array], Array]:
    """Moves a random match. Returns the new equation, the move (i, s, j, t), and whether any move was possible.

    The pair of symbols is uniform among those that allow a move, and the segment is uniform at each end.
    """
    symbols = [_entry(equation, place) for place in range(DRAWN_LENGTH)]
    gives, takes = ([_looked_up(table[:, 0] >= 0, symbol) for symbol in symbols] for table in (GIVES, TAKES))

    def located(counts: list[Array], number: Array) -> tuple[Array, Array]:
        """Finds the bucket that holds `number`, given the buckets' sizes, and the offset within that bucket."""
        place, passed, end = (jnp.zeros_like(number),) * 3
        for count in counts[:-1]:
            end += count
            place, passed = place + (end <= number), jnp.where(end <= number, end, passed)
        return place, number - passed

    partners = [give * (sum(takes) - take) for give, take in zip(gives, takes, strict=True)]
    i, rest = located(partners, draws.bits() % jnp.maximum(sum(partners), 1))
    j, _ = located([jnp.where(i == place, 0, take) for place, take in enumerate(takes)], rest)

    move: list[Array] = []
    for place, (segments, outcomes) in ((i, _GIVING), (j, _TAKING)):
        symbol = _entry(equation, place)
        option = draws.bits() % jnp.maximum(_looked_up((segments >= 0).sum(axis=1), symbol), 1)
        segment, outcome = (
            lax.select_n(option.astype(jnp.int32), *(_looked_up(column & 15, symbol) for column in table.T))
            for table in (segments, outcomes)
        )
        equation, move = _replaced(equation, place, outcome), [*move, place, segment]
    return equation, move, jnp.asarray(sum(partners)) > 0


def _read(equation: Words) -> tuple[list[Array], list[Array]]:
    """Returns the two words described at `_WEIGHTS`, and lower bounds for A, B, R and C.

    A number that is below its bound, and is not 0, has a leading zero.
    """
    symbols = [_entry(equation, place).astype(jnp.int32) for place in range(DRAWN_LENGTH)]
    used = [symbol != BLANK for symbol in symbols]
    values = [jnp.where(*pair, 0) for pair in zip(used, symbols, strict=True)]
    words: Any = [sum(value * weight for value, weight in zip(values, row, strict=True) if weight) for row in _WEIGHTS]
    a, r = (jnp.where(used[first], np.int32(100), 10 * used[first + 1].astype(jnp.int32)) for first in (0, 9))
    return words, [a, 10 * used[4].astype(jnp.int32), r, 10 * used[7].astype(jnp.int32)]


def _holds(words: list[Array], least: list[Array]) -> Bool[Array, "..."]:
    """Whether the equation is true, given what `_read` returns for it."""
    (a, b, first), (r, c, second) = ((word & 1023, word >> 10 & 1023, word >> 20) for word in words)
    above, below = jnp.where(second == TIMES, b * c, b), jnp.where(second == OVER, c, 1)
    sums = (a - r) * below == jnp.where(first == PLUS, -above, above)
    holds = jnp.where(first == TIMES, a * b == r, jnp.where(first == OVER, (a == r * b) & (b > 0), sums & (below > 0)))
    for number, floor in zip((a, b, r, c), least, strict=True):
        holds &= (number == 0) | (number >= floor)
    return holds & (first < BLANK)


def _changes(equation: Words, outcomes: np.ndarray) -> tuple[Array, Array, list[Array]]:
    """Lists every removal (or addition) of a match along a new last axis.

    Returns the place of each, the symbol that results, and what it adds to the two words of `_read`.
    """
    count = outcomes.shape[1]
    place, option = divided(coordinates((*equation[0].shape, DRAWN_LENGTH * count))[-1], count)
    place = place.astype(jnp.uint32)
    before = _entry([word[..., None] for word in equation], place)
    after = lax.select_n(option, *(_looked_up(column, before) for column in outcomes.T))
    change = after.astype(jnp.int32) - before.astype(jnp.int32)
    first, second = (change * np.repeat(row, count).reshape((1,) * equation[0].ndim + (-1,)) for row in _WEIGHTS)
    return place, after, [jnp.where(after == BLANK, _IMPOSSIBLE, first), second]


def _mendable(equation: Words, moves: int) -> Bool[Array, "..."]:
    """Whether `moves` moves or fewer make the equation true."""
    words, least = lax.optimization_barrier(_read(equation))
    if moves == 0:
        return _holds(words, least)
    (i, less, removed), (j, more, added) = (_changes(equation, outcomes) for _, outcomes in (_GIVING, _TAKING))
    if moves == 1:
        removed, added = lax.optimization_barrier((removed, added))
        moved = [
            x[..., None, None] + y[..., None] + z[..., None, :] for x, y, z in zip(words, removed, added, strict=True)
        ]
        holds = _holds(moved, [floor[..., None, None] for floor in least]) & (i[..., None] != j[..., None, :])
        return _holds(words, least) | holds.any(axis=(-2, -1))

    def visit(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        """Tries each equation's first untried move, and searches on from there with one move fewer."""
        untried, mended = carry
        index = untried.argmax(axis=-1, keepdims=True)
        neighbour = equation
        for places, symbols, option in zip((i, j), (less, more), jnp.divmod(index, j.shape[-1]), strict=True):
            neighbour = _replaced(neighbour, *(jnp.take_along_axis(x, option, -1)[..., 0] for x in (places, symbols)))
        mended |= untried.any(axis=-1) & _mendable(neighbour, moves - 1)
        return untried & (coordinates(untried.shape)[-1] != index) & ~mended[..., None], mended

    legal = (less != BLANK)[..., None] & (more != BLANK)[..., None, :] & (i[..., None] != j[..., None, :])
    return lax.while_loop(lambda c: c[0].any(), visit, (legal.reshape(*i.shape[:-1], -1), _holds(words, least)))[1]


def _written(equation: Words, repair: Words, moves: int) -> Words:
    """Converts to the task's layout: drops the blanks, inserts the equals sign, and appends the renumbered repair."""
    text: Words = [jnp.full_like(equation[0], 0xFFFFFFFF), jnp.full_like(equation[0], 0xFFFF)]
    places, end = [], jnp.zeros_like(equation[0])
    for place in range(DRAWN_LENGTH):
        if place == _FIRST_OF_RESULT:
            text, end = _replaced(text, end, jnp.full_like(end, EQUALS)), end + 1
        symbol = _entry(equation, place)
        places.append(end)
        text, end = _replaced(text, end, symbol), end + (symbol != BLANK)
    fields = [_entry(repair, at) if at % 2 else _entry(_packed(places), _entry(repair, at)) for at in range(4 * moves)]
    return _packed([*(_entry(text, place) for place in range(DRAWN_LENGTH)), *fields])
