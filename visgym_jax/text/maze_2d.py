"""The 2D maze in words."""

from typing import Any

import numpy as np

from visgym_jax.tasks.maze_2d import Maze2D
from visgym_jax.tasks.mazes import Maze
from visgym_jax.text.narrator import Narrator, Usage


class Maze2DNarrator(Narrator[Maze2D, Maze]):
    has_ascii = True

    def introduction(self, state: Maze, ascii: bool) -> str:
        legend = (
            "It is written in characters, inside an extra border of '#': '#' is wall, a space is floor, 'A' is you and "
            "'T' is the target."
            if ascii
            else "Grey cells are wall and white cells are floor. You are the blue dot; the target is the red square."
        )
        rows, cols = self.task.size_of(state)
        return (
            f"You see from above a maze of {rows} rows by {cols} columns. {legend} "
            "Walk to the target, and stop while you stand on it."
        )

    def usage(self) -> dict[str, Usage]:
        return {"move": Usage("Go one cell. The direction is 0 for right, 1 for up, 2 for left or 3 for down.", [1])}

    def objection(self, reason: str, *args: Any) -> str:
        return "A wall is in the way, so you did not move."

    def characters(self, state: Maze) -> str:
        cells = np.where(self.task.map_of(state), "#", " ")
        cells[tuple(state.target)] = "T"
        cells[tuple(state.agent)] = "A"
        return "\n".join(map("".join, np.pad(cells, 1, constant_values="#")))
