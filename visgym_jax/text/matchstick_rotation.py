"""Aligning the stick, in words."""

from visgym_jax.tasks.matchstick_rotation import MatchstickRotation, Sticks
from visgym_jax.text.narrator import Narrator, Usage


class MatchstickRotationNarrator(Narrator[MatchstickRotation, Sticks]):
    def introduction(self, state: Sticks, ascii: bool) -> str:
        return (
            "Shift and turn the solid blue stick until it lies on the dashed red one, and then stop. How far a shift "
            "of 1 carries the stick is hidden, and may be very little or very much, so find out by trying. To win, "
            f"the midpoints must be within {self.task.pos_tolerance:g} of each other, in a unit whose size on the "
            f"screen is hidden too, and the directions within {self.task.ang_tolerance:g} degrees. The two ends of a "
            "stick are alike."
        )

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "Shift by dx to the right and dy upward, and turn by da degrees anticlockwise. Each is any number. The "
            "midpoint stops at the edge of the box, and only what is inside the box is drawn, so the stick can vanish "
            "in a corner."
        )
        return {"move": Usage(meaning, [2, -1.5, 30])}
