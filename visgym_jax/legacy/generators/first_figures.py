"""Reads the scenes for counting and pointing that files of version 1 name, and from which no new episode is made.

Their recipes gave the answer away. They must keep drawing the same pictures, so do not change them.
"""

from collections.abc import Sequence

import numpy as np

from visgym_jax.legacy.generators import figures


def counting_scene(
    number: int, categories: Sequence[int], counts: tuple[int, int]
) -> tuple[int, int, list[figures.Figure], np.random.RandomState]:
    rng = np.random.RandomState([number, 3])
    category, count = int(rng.choice(categories)), rng.randint(counts[0], counts[1] + 1)
    colour, shape = figures.KINDS[category]
    kinds = [(colour, shape)] * count
    for index in range(min(rng.randint(16), 48 - count)):
        other = figures.other_than(colour, list(figures.COLOURS), rng), figures.other_than(shape, figures.SHAPES, rng)
        kinds.append(other if index % 2 else ((colour, other[1]), (other[0], shape))[rng.randint(2)])
    cells = zip(kinds, rng.permutation(48), strict=False)
    return category, count, [_in_cell(kind, cell, 8, 80, rng.uniform(12, 32), rng) for kind, cell in cells], rng


def pointing_scene(number: int) -> tuple[str, list[figures.Figure], np.random.RandomState]:
    rng, radii = np.random.RandomState([number, 1]), {"small": (20, 35), "large": (55, 75)}
    places = {
        "left half": (0, 1, 4, 5, 8, 9),
        "right half": (2, 3, 6, 7, 10, 11),
        "top third": (0, 1, 2, 3),
        "bottom third": (8, 9, 10, 11),
    }
    values = (list(radii), list(figures.COLOURS), figures.SHAPES)

    def altered(look: list[str], field: int) -> list[str]:
        return [*look[:field], figures.other_than(look[field], values[field], rng), *look[field + 1 :]]

    target, place = [str(rng.choice(options)) for options in values], str(rng.choice(list(places)))
    cells = rng.permutation(12).tolist()
    inside, outside = ([cell for cell in cells if (cell in places[place]) == wanted] for wanted in (True, False))
    looks = {inside[0]: target, outside[0]: target} | {inside[1 + field]: altered(target, field) for field in range(3)}
    for cell in [cell for cell in cells if cell not in looks][: rng.randint(2, 6)]:
        look = altered(list(looks.values())[rng.randint(2, len(looks))], int(rng.randint(3)))
        looks |= {cell: look} if look != target else {}
    placed = [
        _in_cell((colour, shape), cell, 4, 160, rng.uniform(*radii[size]), rng)
        for cell, (size, colour, shape) in looks.items()
    ]
    return f"the {' '.join(target)} in the {place}", placed, rng


def _in_cell(
    kind: tuple[str, str], cell: int, cols: int, side: int, radius: float, rng: np.random.RandomState
) -> figures.Figure:
    """A figure at a random place and angle, wholly inside one square cell of a grid."""
    x, y = (np.array(divmod(cell, cols))[::-1] + 0.5) * side - 0.5 + rng.uniform(-1, 1, 2) * (side / 2 - radius - 2)
    return figures.Figure(*kind, x, y, radius, rng.uniform(0, 2 * np.pi))
