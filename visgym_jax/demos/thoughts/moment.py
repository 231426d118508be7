"""What a thought is made from, and the phrases that all tasks share."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from visgym_jax.chat.turns import Turn
from visgym_jax.text import literals


@dataclasses.dataclass(frozen=True)
class Moment:
    """A turn, and the action that is about to be taken in it."""

    turn: Turn
    action: str
    name: str
    args: list[Any]
    rng: np.random.Generator

    @classmethod
    def of(cls, turn: Turn, action: str, rng: np.random.Generator) -> "Moment":
        spec, args = literals.read_move(turn.env.actions, action)
        return cls(turn, action, spec.name, args, rng)

    @property
    def stops(self) -> bool:
        return self.name == "stop"

    @property
    def now(self) -> Any:
        return self.turn.state.task

    @functools.cached_property
    def next(self) -> Any:
        """The state after the action. Only what follows from the view and the rules may be told of it."""
        return self.turn.episode.after(self.turn.env.text.parse(self.action))[0].state.task

    @property
    def last(self) -> Any:
        """The state in the turn before, or None if the request does not hold that turn."""
        *earlier, _ = self.turn.trail(min(self.turn.opening.protocol.history or 2, 2))
        return earlier[0].state.task if earlier else None

    def pick(self, *wordings: str) -> str:
        return wordings[self.rng.integers(len(wordings))]


def listed(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def rough(degrees: float) -> str:
    """An angle, as well as the eye can judge it."""
    size = abs(float(degrees))
    return "under 5 degrees" if size < 5 else f"about {5 * round(size / 5)} degrees"
