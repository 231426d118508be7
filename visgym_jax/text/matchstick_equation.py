"""The equation in words."""

from typing import Any

import numpy as np

from visgym_jax.tasks.equations import BLANK, MATCHES
from visgym_jax.tasks.matchstick_equation import Matches, MatchstickEquation
from visgym_jax.text.narrator import Narrator, Usage

# Each segment's character, and its rows and columns in a cell of 8 x 6.
_STROKES: dict[int, tuple[str, Any, Any]] = {
    0: ("-", 0, [1, 2, 3]),
    1: ("|", [1, 2], 4),
    2: ("|", [3, 4], 4),
    3: ("-", 5, [1, 2, 3]),
    4: ("|", [3, 4], 0),
    5: ("|", [1, 2], 0),
    6: ("-", 2, [1, 2, 3]),
    7: ("|", [1, 2, 3], 2),
    8: ("\\", [1, 2, 3], [1, 2, 3]),
    9: ("/", [1, 2, 3], [3, 2, 1]),
    11: ("-", 1, [1, 2, 3]),
    12: ("-", 4, [1, 2, 3]),
}


class MatchstickEquationNarrator(Narrator[MatchstickEquation, Matches]):
    has_ascii = True

    def introduction(self, state: Matches, ascii: bool) -> str:
        form = "written in characters, two or three to a match" if ascii else "laid out in matches"
        budget = self.task.break_moves
        return (
            f"A false equation is {form}. Each symbol has its index below it, from 0. Carry matches from one symbol to "
            f"another until the equation is true, and then stop. You have {budget} "
            f"{'move' if budget == 1 else 'moves'}, and an undo gives one back. * and / come before + and -, division "
            "is exact, and a number like 08 makes an equation false.\n"
            "The places of matches in a symbol are numbered: 0 top, 1 upper right, 2 lower right, 3 bottom, 4 lower "
            "left, 5 upper left, 6 middle (also the bar of - and +), 7 the upright of +, 8 the falling diagonal of *, "
            "9 the rising diagonal of * and /, 11 and 12 the upper and lower bars of =. The digit 1 is places "
            "1 and 2, the digit 7 is 0, 1 and 2, and the digits 6 and 9 have six matches each."
        )

    def usage(self) -> dict[str, Usage]:
        move = (
            "Take the match in place s of symbol i, and lay it in place t of another symbol j. Both must still be "
            "digits or operators afterwards."
        )
        return {"move": Usage(move, [0, 6, 2, 0]), "undo": Usage("Take back the latest move that still stands.")}

    def objection(self, reason: str, *args: Any) -> str:
        if reason == "illegal_move":
            return (
                "That move is not possible. Symbol {} needs a match in place {}, and symbol {} must be another one, "
                "with place {} free. Both must still be digits or operators afterwards."
            ).format(*args)
        return {
            "budget_exhausted": "You have no move left. An undo frees one.",
            "nothing_to_undo": "There is no move to undo.",
        }[reason]

    def characters(self, state: Matches) -> str:
        symbols = [symbol for symbol in state.equation.tolist() if symbol != BLANK]
        cells = np.full((len(symbols), 8, 6), " ")
        for index, (symbol, cell) in enumerate(zip(symbols, cells, strict=True)):
            for segment in sorted(MATCHES[symbol]):
                character, rows, cols = _STROKES[segment]
                cell[rows, cols] = character
            cell[6, :3] = list(f"{index:>3}")
        return "\n".join(map("".join, np.hstack(list(cells))))
