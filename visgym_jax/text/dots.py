"""Counting and pointing in words."""

from typing import Any

from visgym_jax.tasks.counting import Counting, Tally
from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing
from visgym_jax.text.narrator import Narrator, Usage

_FRACTIONS = "x runs from 0 at the left edge to 1 at the right, and y from 0 at the top to 1 at the bottom."


class CountingNarrator(Narrator[Counting, Tally]):
    def introduction(self, state: Tally, ascii: bool) -> str:
        category = self.task.bank.catalog.categories[state.category].replace("_", " ")
        return (
            f'Count the objects of this kind in the picture: "{category}". There are from {self.task.min_count} to '
            f"{self.task.max_count}. Record your count with a guess, and then stop; the latest guess is the one "
            "that is judged. You may put dots on the picture to keep track, but need not."
        )

    def usage(self) -> dict[str, Usage]:
        return {
            "mark": Usage(f"Add a red dot. {_FRACTIONS}", [0.25, 0.6]),
            "undo": Usage("Remove the newest dot."),
            "guess": Usage("Record a whole number as your count.", [self.task.min_count]),
        }


class ReferringDotPointingNarrator(Narrator[ReferringDotPointing, Pointer]):
    def introduction(self, state: Pointer, ascii: bool) -> str:
        phrase, (width, height) = self.task.bank.catalog.phrases(int(state.photo))[state.sentence], state.size
        return (
            f'Put a dot on the object that this describes: "{phrase}". Then stop, which hands in the dot where it is. '
            f"The original picture is {width} pixels wide and {height} high, and a dot lands on column x * {width - 1} "
            f"and row y * {height - 1}, each rounded down."
        )

    def usage(self) -> dict[str, Usage]:
        return {"mark": Usage(f"Place the one dot, or move it. {_FRACTIONS}", [0.25, 0.6])}

    def objection(self, reason: str, *args: Any) -> str:
        return "The picture is no longer loaded."
