"""The words in which toys are designed. A toy faces along x, with y to its left and z up, and is about 2 long."""

import math
from typing import Any, NamedTuple

from visgym_jax.kernels.solids import BALL, BOX

Point = tuple[float, float, float]


class Form(NamedTuple):
    kind: int  # A field of the kernel's `Kinds`.
    profile: Point


def _lathe(start: float, middle: float, end: float) -> Form:
    """The solid of revolution that has these radii."""
    start, middle, end = start * start, middle * middle, end * end
    return Form(1, (middle, (end - start) / 2, (end + start) / 2 - middle))


BLOCK, EGG = Form(0, BOX), Form(2, BALL)
DRUM, BARREL, SPOOL = _lathe(1, 1, 1), _lathe(0.72, 1, 0.72), _lathe(1, 0.6, 1)
CONE, HORN, TUB = _lathe(1, 0.54, 0.08), _lathe(0.35, 0.675, 1), _lathe(1, 0.85, 0.7)
DOME, BULLET = _lathe(1, 0.866, 0), _lathe(0.9, 0.9, 0)

# Each toy gives the first six paints colours of its own, all different. Stripes have a colour that contrasts.
MAIN, SECOND, TRIM, EXTRA, LEFT, RIGHT, INK, CREAM = range(8)
SIDES = ((1, LEFT), (-1, RIGHT))  # The sign of y. Its sides differ in colour, so no view of a toy is its opposite's.

# Stripes, as in the kernel's `Part`.
PLAIN, BELT, PAIR, TIP, RIM = (9, 0, 1), (0, 0, 0.22), (0, 0.45, 0.15), (1, 0, 0.5), (0.5, 0, 0.2)


class Solid(NamedTuple):
    kind: int
    columns: tuple[float, ...]  # Those of the kernel's `Part`, less its colours.
    paint: int


def rod(form: Form, start: Point, end: Point, radius: Any, paint: int, stripes: Point = PLAIN) -> Solid:
    """A solid whose axis runs between two points. `radius` may be a pair, of which the first is nearest to y."""
    wide, deep = radius if isinstance(radius, tuple) else (radius, radius)
    x, y, z = ((b - a) / 2 for a, b in zip(start, end, strict=True))
    level = math.sqrt(x * x + z * z)
    length, (cos, sin) = math.sqrt(level * level + y * y), (x / level, z / level) if level else (1, 0)
    tilt = wide * y / length
    axes = -tilt * cos, wide * level / length, -tilt * sin, -deep * sin, 0, deep * cos, x, y, z
    return Solid(form.kind, (start[0] + x, start[1] + y, start[2] + z, *axes, *form.profile, *stripes), paint)


def lump(form: Form, centre: Point, half_sizes: Any, paint: int, stripes: Point = PLAIN) -> Solid:
    """An upright solid. `half_sizes` are along x, y and z, or one number for all."""
    x, y, z = half_sizes if isinstance(half_sizes, tuple) else (half_sizes,) * 3
    return Solid(form.kind, (*centre, x, 0, 0, 0, y, 0, 0, 0, z, *form.profile, *stripes), paint)


def axle(form: Form, x: float, z: float, half_width: float, radius: Any, paint: int, stripes: Point = PLAIN) -> Solid:
    """A solid that runs across the toy. One that shows on both sides serves as two ears, or two wings."""
    return rod(form, (x, -half_width, z), (x, half_width, z), radius, paint, stripes)


def eyes(x: float, z: float, half_width: float) -> Solid:
    return axle(EGG, x, z, half_width, 0.15, CREAM, (0, 1, 0.17))


def wheels(x: float, z: float, half_width: float, radius: float) -> list[Solid]:
    ends = [((x, side * (half_width - 0.2), z), (x, side * (half_width + 0.1), z), paint) for side, paint in SIDES]
    return [rod(BARREL, inner, outer, radius, paint, (0, 0, 0.8)) for inner, outer, paint in ends]


def legs(reach: float, half_width: float, length: float, radius: float, stripes: Point) -> list[Solid]:
    return [
        rod(DRUM, (x, side * half_width * 0.8, 0), (x * 1.15, side * half_width, -length), radius, paint, stripes)
        for x in (reach, -reach)
        for side, paint in SIDES
    ]
