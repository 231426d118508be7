"""The jigsaw in words."""

from visgym_jax.tasks.jigsaw import Jigsaw, Pieces
from visgym_jax.text.narrator import Narrator, Usage
from visgym_jax.text.permutations import reorder_usage


class JigsawNarrator(Narrator[Jigsaw, Pieces]):
    def introduction(self, state: Pieces, ascii: bool) -> str:
        rows, cols = self.task.num_rows, self.task.num_cols
        return (
            f"A photo has been cut into a grid of {rows} by {cols} pieces (rows by columns), and the pieces are out of "
            "order. Move them until the photo is whole, and then stop. Rows count from 0 at the top and columns from "
            f"0 at the left. The number of a cell is row * {cols} + column."
        )

    def usage(self) -> dict[str, Usage]:
        swap = Usage("Exchange the pieces in two cells.", [0, 0, self.task.num_rows - 1, self.task.num_cols - 1])
        return {"swap": swap, "reorder": reorder_usage(self.task.num_pieces, 0, "cell", "piece")}
