"""The words that the 3D rotations share."""

import math
from typing import Any, ClassVar

from visgym_jax.tasks.rotations import RotationTask
from visgym_jax.text.narrator import Narrator, Usage


class RotationNarrator(Narrator[RotationTask[Any], Any]):
    subject: ClassVar[str]
    axes: ClassVar[str]

    def introduction(self, state: Any, ascii: bool) -> str:
        return (
            f"The picture shows the same {self.subject} twice. On the left it is posed as it should be, and stays so. "
            "On the right it has been turned in space. Turn the right one until its orientation is within "
            f"{math.degrees(self.task.tolerance_radians):.3g} degrees of the left one's, and then stop."
        )

    def usage(self) -> dict[str, Usage]:
        frame = {
            "world": "The axes are fixed in the world, and do not turn with the object.",
            "object": "The axes are the object's own: they lie as described on the left, and turn with it.",
        }[self.task.action_frame]
        meaning = f"Turn the right one further, by three angles in degrees, each from -180 to 180. {self.axes} {frame}"
        return {"rotate": Usage(meaning, [30, 0, -12.5])}
