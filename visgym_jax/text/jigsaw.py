"""The jigsaw in words."""

from typing import Any

from visgym_jax.tasks.jigsaw import Jigsaw, Pieces
from visgym_jax.text.narrator import Narrator, Usage
from visgym_jax.text.permutations import reorder_usage


class JigsawNarrator(Narrator[Jigsaw, Pieces]):
    def introduction(self, state: Pieces, ascii: bool) -> str:
        (rows, cols), width = self.task.size_of(state), self.task.num_cols
        empty = " The black cells are empty, and must stay so." * (not self.task.is_filled(state).all())
        return (
            f"A photo has been cut into a grid of {rows} by {cols} pieces (rows by columns), and the pieces are out of "
            "order. Move them until the photo is whole, and then stop. Rows count from 0 at the top and columns from "
            f"0 at the left. The number of a cell is row * {width} + column.{empty}"
        )

    def objection(self, reason: str, *args: Any) -> str:
        return "That would move a piece to an empty cell, so nothing moved."

    def usage(self) -> dict[str, Usage]:
        last = [min(side, self.task.min_size or side) - 1 for side in self.task.largest]
        swap = Usage("Exchange the pieces in two cells.", [0, 0, *last])
        return {"swap": swap, "reorder": reorder_usage(self.task.num_pieces, 0, "cell", "piece")}
