"""The 3D maze in words."""

from typing import Any

from visgym_jax.tasks.maze_3d import Maze3D, Walker
from visgym_jax.text.narrator import Narrator, Usage


class Maze3DNarrator(Narrator[Maze3D, Walker]):
    def introduction(self, state: Walker, ascii: bool) -> str:
        rows, cols = self.task.size_of(state.maze)
        return (
            f"You are inside a maze of {rows} by {cols} cells, counting those that "
            "are wall, the outer wall too. The picture is what you see ahead of you. The view is narrow: an opening at "
            "your side shows only at its very edge, so count the cells as you near one. A red ball hangs in one of the "
            "cells. Walk into that cell, and stop there. While you are in it, the ball is in front of you whichever "
            "way you face, and over a third as wide as the picture."
        )

    def usage(self) -> dict[str, Usage]:
        return {
            "move": Usage("Go one cell forward. If a wall is there, you stay where you are.", [0]),
            "turn": Usage(
                "Face another way, in the same cell. The direction is 1 for left, 2 for right or 3 for back.", [2]
            ),
        }

    def objection(self, reason: str, *args: Any) -> str:
        return "There is a wall ahead, so you did not move."
