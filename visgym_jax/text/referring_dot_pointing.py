"""Pointing in words."""

from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing
from visgym_jax.text.dots import FRACTIONS
from visgym_jax.text.narrator import Narrator, Usage


class ReferringDotPointingNarrator(Narrator[ReferringDotPointing, Pointer]):
    def introduction(self, state: Pointer, ascii: bool) -> str:
        items, number = self.task.labels(state.photo)
        phrase, (width, height) = items.phrases(number)[state.sentence], state.size
        return (
            f'Put a dot on the object that this describes: "{phrase}". Then stop, which hands in the dot where it is. '
            f"The original picture is {width} pixels wide and {height} high, and a dot lands on column x * {width - 1} "
            f"and row y * {height - 1}, each rounded down."
        )

    def usage(self) -> dict[str, Usage]:
        return {"mark": Usage(f"Place the one dot, or move it. {FRACTIONS}", [0.25, 0.6])}
