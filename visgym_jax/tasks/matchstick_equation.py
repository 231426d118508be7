"""Carry matches from one symbol to another, within a budget, until a false equation is true."""

import dataclasses
import re
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int8, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.instances import Searching
from visgym_jax.core.interfaces import Task, eased
from visgym_jax.runtime.dispatch import dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty, between
from visgym_jax.tasks.equations import BLANK, DRAWN_LENGTH, LENGTH, SEGMENTS, SYMBOLS, Equation, is_true, moved, to_text
from visgym_jax.tasks.generators.equations import draw_further, draw_puzzle

_SHORT = 6  # The most symbols at difficulty 0.
_SIDE = r"[0-9]+(?:[-+*/][0-9]+)*"


class Matches(NamedTuple):
    equation: Equation
    played: Int8[Array, "budget 4"]  # The moves that can be undone, oldest first, and then -1.
    repair: Int8[Array, "budget 4"]  # Moves that mend the equation that the episode began with, and then -1.

    @property
    def moves_used(self) -> Int32[Array, ""]:
        return (self.played[:, 0] >= 0).sum(dtype=np.int32)

    @property
    def original(self) -> Equation:
        """The equation that the episode began with."""
        equation = self.equation
        for move in self.played[::-1]:
            equation = jnp.where(move[0] >= 0, moved(equation, jnp.roll(move, 2))[0], equation)
        return equation


@dataclasses.dataclass(frozen=True)
class _Stored:
    broken: Annotated[list[str], Meta(max_length=LENGTH)]
    moves: list[tuple[int, int, int, int]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class MatchstickEquation(Task[Matches], Searching):
    break_moves: Annotated[int, Meta(ge=1, le=4)] = 1
    enforce_min_distance: bool = True
    image_width: Annotated[int, Meta(ge=120, le=2048)] = 300
    image_height: Annotated[int, Meta(ge=32, le=1024)] = 80
    gen_retry_limit: Annotated[int, Meta(ge=1, le=10_000)] = 300

    reasons = ("budget_exhausted", "illegal_move", "nothing_to_undo")

    @property
    def moves(self) -> list[ActionSpec]:
        def symbol(name: str) -> Argument:
            return Argument(name, 0, LENGTH - 1, usual=(0, DRAWN_LENGTH - 1))

        args = (symbol("i"), Argument("s", 0, SEGMENTS - 1), symbol("j"), Argument("t", 0, SEGMENTS - 1))
        return [ActionSpec("move", args, as_list=True), ActionSpec("undo")]

    def generate(self, key: PRNGKeyArray) -> Matches:
        return self._posed(draw_puzzle(*self._wanted, Draws.from_key(key).seed, self.kernels))

    @property
    def progress_size(self) -> int:
        return 1

    def search(self, key: PRNGKeyArray, progress: Array, difficulty: Difficulty | None) -> tuple[Matches, Array, Array]:
        puzzle, progress, is_over = draw_further(*self._wanted, Draws.from_key(key).seed, progress)
        return eased(self, self._posed(puzzle), key, difficulty), progress, is_over

    @property
    def _wanted(self) -> tuple[int, bool, int]:
        return self.break_moves, self.enforce_min_distance, self.gen_retry_limit

    @staticmethod
    def _posed(puzzle: Array) -> Matches:
        equation = jnp.pad(puzzle[:DRAWN_LENGTH], (0, LENGTH - DRAWN_LENGTH), constant_values=BLANK)
        repair = puzzle[DRAWN_LENGTH:].reshape(-1, 4)
        return Matches(equation, jnp.full_like(repair, -1), repair)

    def admits(self, state: Matches) -> Bool[Array, ""]:
        return state.equation[0] != BLANK

    def ease(self, state: Matches, difficulty: Difficulty, key: PRNGKeyArray) -> Matches:
        """Applies some of the repair in advance. A long equation is blanked, so that `admits` rejects it."""
        draws, equation = Draws.from_key(key), state.equation
        done = self.break_moves - between(1, self.break_moves, difficulty, draws)
        for number in range(self.break_moves - 1):
            equation = jnp.where(number < done, moved(equation, state.repair[number])[0], equation)
        left = np.arange(self.break_moves)[:, None] < self.break_moves - done
        repair = jnp.where(left, state.repair[np.arange(self.break_moves) + done], -1)
        is_short = (state.equation != BLANK).sum() <= between(_SHORT, DRAWN_LENGTH, difficulty, draws)
        return state._replace(equation=jnp.where(is_short & self.admits(state), equation, BLANK), repair=repair)

    def apply(self, state: Matches, action: Action) -> tuple[Matches, Array]:
        undoing, used, move = action.name == 1, state.moves_used, action.args.astype(jnp.int8)
        equation, legal = moved(state.equation, jnp.where(undoing, jnp.roll(state.played[used - 1], 2), move))
        entry = (np.arange(self.break_moves) == used - undoing)[:, None]
        played = jnp.where(entry, jnp.where(undoing, -1, move), state.played)
        reason = jnp.where(undoing, 3 * (used == 0), jnp.where(used == self.break_moves, 1, 2 * ~legal))
        return state._replace(equation=equation, played=played), reason

    def solved(self, state: Matches) -> Bool[Array, ""]:
        numba_body, result = late("visgym_jax.tasks.equations_numba:truth_of_each"), jax.ShapeDtypeStruct((), bool)
        return dispatch(jax.vmap(is_true), numba_body, result, state.equation, kernels=self.kernels)

    def observe(self, state: Matches) -> dict[str, Array]:
        return {"equation": state.equation}

    def identity(self, state: Matches) -> Equation:
        return state.equation

    def load(self, init_state: dict[str, Any]) -> Matches:
        from visgym_jax.tasks.equations_numba import shortest_repair

        stored = convert(init_state, _Stored)
        text = "".join(stored.broken)
        if any(len(symbol) != 1 for symbol in stored.broken) or not re.fullmatch(f"{_SIDE}={_SIDE}", text):
            raise ValueError(f"broken must spell an equation, one of {SYMBOLS} at a time, such as 7*14=80")
        if self.break_moves > 2 and len(text) > DRAWN_LENGTH:  # The search for a repair would take hours.
            raise ValueError(f"with break_moves={self.break_moves}, broken may have up to {DRAWN_LENGTH} symbols")
        terms = [re.split("[*/]", term) for term in re.split("[-+=]", text)]
        digits = max(len(factors[0]) for factors in terms) + sum(len(x) for factors in terms for x in factors[1:])
        if len(terms) * 10**digits > 1 << 32:
            raise ValueError("the numbers in broken are too large for exact 32-bit arithmetic")

        equation = np.array([*map(SYMBOLS.index, text), *[BLANK] * (LENGTH - len(text))], np.int8)
        repair = shortest_repair(equation, self.break_moves)
        if repair is None:
            raise ValueError(f"{text} cannot be mended within break_moves={self.break_moves}")
        if len(stored.moves) > self.break_moves:
            raise ValueError(f"moves has more entries than break_moves={self.break_moves}")
        current = jnp.asarray(equation)
        for move in stored.moves:
            in_range = all(0 <= value < limit for value, limit in zip(move, (LENGTH, SEGMENTS) * 2, strict=True))
            current, legal = moved(current, jnp.array(move if in_range else (0, 0, 0, 0)))
            if not legal:
                raise ValueError(f"{list(move)} in moves is not legal")
        played, mending = (
            jnp.array([*moves, *[(-1,) * 4] * self.break_moves][: self.break_moves])
            for moves in (stored.moves, repair.tolist())
        )
        return Matches(current, played, mending)

    def dump(self, state: Matches) -> dict[str, Any]:
        moves = state.played[: state.moves_used].tolist()
        return {"broken": list(to_text(state.original))} | ({"moves": moves} if moves else {})

    def progress(self, state: Matches) -> dict[str, Any]:
        return {"equation": to_text(state.equation), "moves_used": int(state.moves_used)}

    def info(self, state: Matches) -> dict[str, Any]:
        from visgym_jax.tasks.equations_numba import shortest_repair

        used, correct = int(state.moves_used), shortest_repair(np.asarray(state.equation), 0) is not None
        counts = {"max_steps": self.max_steps, "history_depth": used, "current_moves": used}
        return {"equation": to_text(state.equation), "is_correct": correct, **counts}
