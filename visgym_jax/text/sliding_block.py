"""The sliding-block puzzle in words."""

from typing import Any

import numpy as np

from visgym_jax.tasks.sliding_block import Boards, SlidingBlock
from visgym_jax.tasks.sliding_boards import board_of
from visgym_jax.text.narrator import Narrator, Usage

WAY_NAMES = ("up", "right", "down", "left")
_SYMBOLS = np.array(list(".1234567890"))


class SlidingBlockNarrator(Narrator[SlidingBlock, Boards]):
    has_ascii = True

    def introduction(self, state: Boards, ascii: bool) -> str:
        legend = (
            "Each cell shows the number of the block on it, with '0' standing for block 10, or '.' if it is empty."
            if ascii
            else "Each block bears its number, and white cells are empty."
        )
        return (
            "Ten numbered blocks lie on a board of 5 rows by 4 columns. The board on the left is the target, and the "
            f"one on the right is yours to change. {legend} Slide the blocks until every one of them, by its number, "
            "stands where the target shows it, and then stop."
        )

    def usage(self) -> dict[str, Usage]:
        meaning = (
            "Slide a block, 1 to 10, by one cell into empty space; it pushes nothing. "
            "The direction is 0 for up, 1 for right, 2 for down or 3 for left."
        )
        return {"move": Usage(meaning, [7, 1])}

    def objection(self, reason: str, *args: Any) -> str:
        block, way = args
        if block == 0:  # The ASCII view's name for block 10, which an action does not share.
            return "There is no block 0. In an action, the blocks are 1 to 10."
        return f"Block {block} cannot go {WAY_NAMES[way]}."

    def characters(self, state: Boards) -> str:
        target, current = (map("".join, _SYMBOLS[board_of(corners)]) for corners in (state.target, state.current))
        return "\n".join(["Target   Current", "-" * 11, *map(" | ".join, zip(target, current, strict=True))])
