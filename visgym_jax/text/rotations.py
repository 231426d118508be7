"""The words that the 3D rotations share."""

import math
from typing import Any, ClassVar

from visgym_jax.tasks.rotations import RotationTask
from visgym_jax.text.narrator import Narrator, Usage


class RotationNarrator(Narrator[RotationTask[Any], Any]):
    subject: ClassVar[str]
    look: ClassVar[str] = ""
    axes: ClassVar[str]
    order: ClassVar[tuple[str, str, str]]  # In which the angles apply about fixed axes.

    def introduction(self, state: Any, ascii: bool) -> str:
        return (
            f"The picture shows the same {self.subject} twice. On the left it is posed as it should be, and stays so. "
            f"On the right it has been turned in space.{self.look} Turn the right one until its orientation is within "
            f"{math.degrees(self.task.tolerance_radians):.3g} degrees of the left one's, and then stop."
        )

    def usage(self) -> dict[str, Usage]:
        frame, order = {
            "world": ("The axes are fixed in the world, and do not turn with the object.", self.order),
            # One rotation is the same angles in the opposite order, if each of them carries the axes along.
            "object": (
                "The axes are the object's own: they lie as described on the left, and turn with it.",
                self.order[::-1],
            ),
        }[self.task.action_frame]
        meaning = (
            f"Turn the right one further, by three angles in degrees, each from -180 to 180. {self.axes} {frame} "
            f"{order[0].capitalize()} is applied first, then {order[1]}, then {order[2]}."
        )
        return {"rotate": Usage(meaning, [30, 0, -12.5])}
