"""The 2D rotation in words."""

from visgym_jax.tasks.mental_rotation_2d import Dial, MentalRotation2D
from visgym_jax.text.narrator import Narrator, Usage


class MentalRotation2DNarrator(Narrator[MentalRotation2D, Dial]):
    def introduction(self, state: Dial, ascii: bool) -> str:
        return (
            "Two discs show the same photo. The left one is the model and stays as it is. The right one has been "
            f"turned. Turn it until it agrees with the left one to within {self.task.tolerance:g} degrees, and then "
            "stop."
        )

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "Turn the right disc by a whole number of degrees from -180 to 180. Positive is clockwise and negative "
            "is anticlockwise."
        )
        return {"rotate": Usage(meaning, [-35])}
