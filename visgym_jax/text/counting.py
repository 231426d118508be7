"""Counting in words."""

from visgym_jax.tasks.counting import Counting, Tally
from visgym_jax.text.dots import FRACTIONS
from visgym_jax.text.narrator import Narrator, Usage


class CountingNarrator(Narrator[Counting, Tally]):
    def introduction(self, state: Tally, ascii: bool) -> str:
        category = self.task.labels(state.photo).items.spoken(int(state.category))
        return (
            f'Count the objects of this kind in the picture: "{category}". There are from {self.task.min_count} to '
            f"{self.task.max_count}. Record your count with a guess, and then stop; the latest guess is the one "
            "that is judged. You may put dots on the picture to keep track, but need not."
        )

    def usage(self) -> dict[str, Usage]:
        return {
            "mark": Usage(f"Add a red dot. {FRACTIONS}", [0.25, 0.6]),
            "undo": Usage("Remove the newest dot."),
            "guess": Usage("Record a whole number as your count.", [self.task.min_count]),
        }
