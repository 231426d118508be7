"""The patch puzzle in words."""

from typing import Any

import numpy as np

from visgym_jax.tasks.patch_reassembly import EMPTY, Patches, PatchReassembly
from visgym_jax.text.narrator import Narrator, Usage


class PatchReassemblyNarrator(Narrator[PatchReassembly, Patches]):
    has_ascii = True

    def introduction(self, state: Patches, ascii: bool) -> str:
        rows, cols = self.task.size_of(state)
        legend = (
            "On the board, a number is the piece on that cell and '.' is an empty cell. The pieces that are not on "
            "the board are listed below it, each with a '*' on its anchor cell."
            if ascii
            else "Pieces that are not on the board are parked round it, each with its number on its anchor cell."
        )
        return (
            f"A board of {rows} rows by {cols} columns has been cut into {self.task.num_patches} pieces. {legend} "
            "A piece's anchor is the leftmost cell of its top row. Place all the pieces so that they cover the board, "
            "and then stop. They cannot be turned or flipped."
        )

    def usage(self) -> dict[str, Usage]:
        (rows, cols), last = self.task.grid_size, self.task.num_patches - 1
        place = (
            f"Lay a piece, 0 to {last}, with its anchor on the cell in that row (0 to {rows - 1}, from the top) and "
            f"column (0 to {cols - 1}, from the left). It must lie wholly on the board, and on no other piece. A "
            "piece that is already on the board moves there."
        )
        remove = f"Take a piece, 0 to {last}, off the board."
        return {"place": Usage(place, [0, rows // 3, cols // 2]), "remove": Usage(remove, [0])}

    def objection(self, reason: str, *args: Any) -> str:
        if reason == "not_on_board":
            return f"Piece {args[0]} is already parked."
        return "With its anchor at row {1}, column {2}, piece {0} would leave the board or cover another.".format(*args)

    def characters(self, state: Patches) -> str:
        rows, cols = self.task.size_of(state)
        lines = ["   " + " ".join(f"{col:<2}" for col in range(cols)), "  " + "---" * cols]
        for row, cells in enumerate(state.grid[:rows, :cols].tolist()):
            lines.append(f"{row:<2}|" + "".join(f" {'.' if piece == EMPTY else piece:<2}" for piece in cells))
        lines += ["", "--- Parked Patches ---"]
        for piece in np.flatnonzero(state.parked).tolist():
            cells, name = np.argwhere(state.tiling == piece), str(piece)
            cells -= cells.min(axis=0)
            box = np.full(cells.max(axis=0) + 1, " " * len(name))
            box[tuple(cells.T)] = name
            box[tuple(cells[0])] = "*".ljust(len(name))
            lines += ["", f"Patch {piece}:", *("  " + "".join(row) for row in box)]
        return "\n".join(lines if state.parked.any() else [*lines, "  (None)"])
