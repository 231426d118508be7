"""Thoughts in the tasks on photos and clips."""

from collections.abc import Callable, Sequence

import numpy as np

from visgym_jax.demos.thoughts.moment import Moment, counted, listed

_HUES = (
    "red",
    "orange",
    "yellow",
    "yellow-green",
    "green",
    "sea green",
    "cyan",
    "sky blue",
    "blue",
    "violet",
    "magenta",
    "pink",
)


def colour(at: Moment) -> str:
    """It names the colour that has been chosen, and never the photo's own."""

    def name(hue: float, saturation: int) -> str:
        return f"{('greyish', 'pale', 'medium', 'strong')[int(saturation) // 64]} {_HUES[round(float(hue) / 30) % 12]}"

    now = name(at.now.hue, at.now.saturation)
    seen = at.pick(f"The disc is {now}.", f"The ring on the wheel is at {now}.")
    if at.stops:
        return f"{seen} {at.pick('That suits the photo round it.', 'I judge that it fits the scene.')}"
    amount, then = int(at.args[0]), name(at.next.hue, at.next.saturation)
    if at.name == "rotate":
        change = f"turn the hue {counted(abs(amount), 'degree')} {'clockwise' if amount > 0 else 'anticlockwise'}"
    else:
        change = f"{'raise' if amount > 0 else 'lower'} the saturation by {abs(amount)}"
    return f"{seen} I {change}{f', to {then},' * (then != now)} {at.pick('and compare again', 'to see how it fits')}."


def _region(x: float, y: float) -> str:
    """Of a point in fractions of the picture."""
    row, col = ("top", "", "bottom")[min(int(3 * y), 2)], ("left", "", "right")[min(int(3 * x), 2)]
    return f"at the {' '.join(filter(None, [row, col]))}" if row or col else "in the middle"


def count(at: Moment) -> str:
    dots = int(at.now.num_dots)
    if at.name == "mark":
        seen = f"I have put down {counted(dots, 'dot')}." if dots else at.pick("I mark each one.", "I count by dots.")
        where = _region(*at.args)
        return f"{seen} {at.pick(f'There is one {where} to mark.', f'The next one is {where}.')}"
    total = int(at.now.guess if at.stops else at.args[0])
    seen = at.pick(f"I count {total}.", f"I see {total} of them.", f"Going over the picture, I find {total}.")
    return f"{seen} {'I have recorded that.' if at.stops else at.pick('I record that.', 'That is my guess.')}"


def point(at: Moment) -> str:
    if at.stops:
        return at.pick("The dot is on the object that was described.", "My dot lies on the right object.")
    where = _region(*(at.now.aim / np.maximum(at.now.size - 1, 1)).tolist())
    seen = at.pick(f"The object that fits the words is {where}.", f"What is described is {where} of the picture.")
    if not at.next.hit:
        return f"{seen} I put the dot near it."
    return f"{seen} {'The dot is on it already, and I adjust it.' if at.now.hit else 'I put the dot on it.'}"


def jigsaw(at: Moment) -> str:
    def cell(number: int) -> str:
        return "({}, {})".format(*divmod(number, at.turn.env.rules.num_cols))  # type: ignore[attr-defined]

    before, after = (state.parts.tolist() for state in (at.now, at.next))
    whole = at.pick("The pieces join up into one photo.", "Every edge now matches its neighbour.")
    return _ordering(at, before, after, cell, "piece", whole)


def clip(at: Moment) -> str:
    whole = at.pick("The frames run from the earliest to the latest.", "The motion now follows on from slot to slot.")
    return _ordering(at, at.now.order, at.next.order, lambda number: f"slot {number + 1}", "frame", whole)


def zoom(at: Moment) -> str:
    whole = at.pick("Each view is closer than the one before.", "The views go from the widest to the closest.")
    return _ordering(at, at.now.order, at.next.order, lambda number: f"slot {number + 1}", "view", whole)


def _ordering(
    at: Moment, before: Sequence[int], after: Sequence[int], place: Callable[[int], str], thing: str, whole: str
) -> str:
    """`before` and `after` say, for each place, where its content belongs."""
    wrong = [number for number, home in enumerate(before) if home != number]
    seen = whole
    if wrong:
        seen = at.pick(f"{len(wrong)} {thing}s are out of place.", f"Misplaced: {listed(map(place, wrong))}.")
    if at.stops:
        return seen
    mended = [number for number in wrong if after[number] == number]
    if not mended:
        return f"{seen} I try exchanging two, to see how they look."
    source = list(before).index(mended[0])
    move = "One reorder puts them all right." if at.name == "reorder" else at.pick("I swap them.", "A swap mends that.")
    return f"{seen} The {thing} in {place(source)} belongs in {place(mended[0])}. {move}"
