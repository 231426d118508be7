"""Steering the arm, in words."""

from visgym_jax.tasks.arm import Arm, ArmTask
from visgym_jax.text.narrator import Narrator, Usage


class FetchReachNarrator(Narrator[ArmTask, Arm]):
    aim = "Bring the point between its fingers close to the red ball, which is only a marker, and then stop."

    def introduction(self, state: Arm, ascii: bool) -> str:
        views = (
            "The left half of the picture is a view from the side, and the right half travels with the gripper."
            if self.task.use_follow_camera
            else "The picture is a view from the side."
        )
        return f"You steer the gripper of a robot arm over a table. {self.aim} {views}"

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "Move the gripper by one fixed stride along each axis that is -1 or 1, and not at all along one that is 0. "
            "A fraction gives a shorter stride. x runs away from the robot (to the right in the side view), y to the "
            "robot's left (away from you in the side view), and z up."
        )
        return {"move": Usage(meaning, [1, 0, -1])}
