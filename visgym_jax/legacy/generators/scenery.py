"""The colours of a generated landscape, and the things that stand in it."""

import colorsys
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from PIL import ImageDraw

Colour = tuple[int, int, int]
Ink = int | tuple[int, ...]
Point = tuple[float, float]

_WOOD, _DARK, _WHITE, _GLASS = (105, 70, 45), (40, 38, 42), (245, 242, 235), (180, 215, 235)

# Zenith and horizon; far and near ground.
SKIES = (
    ((45, 110, 205), (190, 222, 245)),
    ((90, 160, 225), (235, 240, 230)),
    ((60, 70, 150), (250, 175, 110)),
    ((115, 130, 190), (250, 205, 195)),
    ((105, 120, 140), (210, 215, 215)),
)
GROUNDS = (
    ((140, 185, 95), (50, 120, 45)),
    ((115, 165, 105), (40, 100, 60)),
    ((215, 195, 110), (160, 125, 45)),
    ((230, 200, 150), (190, 135, 85)),
    ((240, 244, 250), (175, 195, 220)),
    ((175, 160, 80), (125, 85, 40)),
)


def vivid(rng: np.random.RandomState) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.45, 0.9), rng.uniform(0.7, 1))
    return int(255 * red), int(255 * green), int(255 * blue)


def blend(first: Sequence[int], second: Sequence[int], share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


@dataclasses.dataclass(frozen=True)
class Pen:
    """Draws in a thing's own units: the origin is at its foot, y runs up, and it is about 1 high."""

    draw: ImageDraw.ImageDraw
    foot: Point
    size: float
    mirrored: bool = False

    def _at(self, point: Point) -> Point:
        return self.foot[0] + (-1 if self.mirrored else 1) * self.size * point[0], self.foot[1] - self.size * point[1]

    def shape(self, points: Sequence[Point], ink: Ink) -> None:
        self.draw.polygon([self._at(point) for point in points], ink)

    def box(self, left: float, bottom: float, right: float, top: float, ink: Ink) -> None:
        self.shape([(left, bottom), (right, bottom), (right, top), (left, top)], ink)

    def line(self, points: Sequence[Point], width: float, ink: Ink) -> None:
        self.draw.line([self._at(point) for point in points], ink, max(1, round(width * self.size)))

    def oval(self, centre: Point, across: float, up: float, ink: Ink) -> None:
        (x, y), across, up = self._at(centre), across * self.size, up * self.size
        self.draw.ellipse((x - across, y - up, x + across, y + up), ink)


def _tree(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    pen.shape([(-0.06, 0), (0.06, 0), (0.03, 0.55), (-0.03, 0.55)], _WOOD)
    leaves = blend((45, 120, 50), (200, 130, 40), rng.random() ** 4)
    for light in np.linspace(0, 1, 24):
        centre = (rng.uniform(-0.24, 0.24), 0.52 + 0.2 * light + rng.uniform(-0.1, 0.18))
        pen.oval(
            centre, 0.15 - 0.08 * light, 0.14 - 0.08 * light, blend(blend(leaves, _DARK, 0.4), leaves, 1.25 * light)
        )
    for _ in range(rng.randint(8)):
        pen.oval((rng.uniform(-0.25, 0.25), rng.uniform(0.5, 0.85)), 0.02, 0.02, colour)


def _fir(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    pen.box(-0.04, 0, 0.04, 0.2, _WOOD)
    needles = blend((25, 90, 55), colour, 0.12)
    for level in np.linspace(0, 1, rng.randint(4, 7)):
        half, bottom = 0.28 - 0.17 * level, 0.14 + 0.6 * level
        pen.shape([(-half, bottom), (half, bottom), (0, bottom + 0.3)], needles)
        pen.shape([(0, bottom), (half, bottom), (0, bottom + 0.3)], blend(needles, _DARK, 0.35))


def _house(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    half, floors = rng.uniform(0.4, 0.6), rng.randint(1, 3)
    eaves, wall = 0.2 + 0.3 * floors, blend(colour, _WHITE, 0.45)
    pen.box(half / 2, eaves, half / 2 + 0.1, eaves + 0.36, (135, 75, 60))
    pen.box(-half, 0, half, eaves, wall)
    for height in np.arange(0.07, eaves, 0.07):
        pen.line([(-half, height), (half, height)], 0.005, blend(wall, _DARK, 0.2))
    pen.shape(
        [(-half - 0.08, eaves), (half + 0.08, eaves), (0, eaves + 0.36)], blend((160, 55, 40), _DARK, rng.random())
    )
    for floor in range(floors):
        for x in (-0.6 * half, 0.6 * half):
            y = 0.28 + 0.32 * floor
            pen.box(x - 0.1, y - 0.1, x + 0.1, y + 0.1, _WHITE)
            for dx, dy in ((-0.08, -0.08), (0.01, -0.08), (-0.08, 0.01), (0.01, 0.01)):
                pen.box(x + dx, y + dy, x + dx + 0.07, y + dy + 0.07, (70, 110, 150))
    pen.box(-0.08, 0, 0.08, 0.34, _WOOD)
    pen.oval((0.045, 0.16), 0.012, 0.012, (235, 200, 80))


def _tower(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    bands = int(rng.randint(4, 8))
    for band in range(bands):
        low, high = band / bands, (band + 1) / bands
        wide, narrow = 0.15 - 0.07 * low, 0.15 - 0.07 * high
        pen.shape(
            [(-wide, 0.8 * low), (wide, 0.8 * low), (narrow, 0.8 * high), (-narrow, 0.8 * high)],
            (_WHITE, colour)[band % 2],
        )
    pen.box(-0.06, 0.8, 0.06, 0.9, (250, 225, 120))
    pen.box(-0.11, 0.79, 0.11, 0.81, _DARK)
    pen.shape([(-0.1, 0.9), (0.1, 0.9), (0, 1)], _DARK)
    pen.box(-0.03, 0, 0.03, 0.11, _WOOD)


def _person(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    skin = blend((245, 205, 170), (105, 65, 40), rng.random())
    for side in (-1, 1):
        pen.line([(0.05 * side, 0.48), (side * rng.uniform(0.05, 0.14), 0)], 0.09, blend(_DARK, (50, 70, 140), 0.6))
        pen.line([(0.1 * side, 0.75), (0.25 * side, rng.uniform(0.45, 0.95))], 0.06, skin)
    pen.box(-0.11, 0.43, 0.11, 0.79, colour)
    pen.oval((0, 0.92), 0.095, 0.1, blend(_DARK, (190, 140, 60), rng.random()))
    pen.oval((0, 0.88), 0.08, 0.09, skin)
    for side in (-1, 1):
        pen.oval((0.03 * side, 0.9), 0.01, 0.01, _DARK)


def _animal(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    coat = blend(blend(_WHITE, _WOOD, rng.random()), colour, 0.08)
    for x in (-0.4, -0.25, 0.25, 0.4):
        pen.line([(x, 0.5), (x, 0)], 0.08, blend(coat, _DARK, 0.5))
    pen.line([(-0.5, 0.65), (-0.68, 0.35)], 0.04, _DARK)
    pen.oval((0, 0.58), 0.56, 0.26, coat)
    for _ in range(rng.randint(4)):
        pen.oval((rng.uniform(-0.35, 0.3), rng.uniform(0.52, 0.66)), 0.12, 0.09, _DARK)
    pen.shape([(0.48, 0.9), (0.46, 1.08), (0.6, 0.94)], _DARK)
    pen.oval((0.62, 0.82), 0.2, 0.14, blend(coat, _DARK, 0.2))
    pen.oval((0.66, 0.86), 0.025, 0.025, _DARK)


def _car(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    back = rng.uniform(-0.95, -0.55)
    pen.shape(
        [(-1, 0.2), (1, 0.2), (1, 0.52), (0.55, 0.6), (0.3, 0.95), (back + 0.1, 0.95), (back, 0.6), (-1, 0.6)], colour
    )
    pen.shape([(0.45, 0.62), (0.26, 0.88), (back + 0.17, 0.88), (back + 0.1, 0.62)], _GLASS)
    pen.line([(-0.12, 0.3), (-0.12, 0.9)], 0.04, blend(colour, _DARK, 0.4))
    pen.oval((0.93, 0.43), 0.06, 0.06, (255, 240, 160))
    for x in (-0.58, 0.58):
        pen.oval((x, 0.2), 0.21, 0.21, _DARK)
        pen.oval((x, 0.2), 0.09, 0.09, (190, 190, 195))


def _fence(pen: Pen, rng: np.random.RandomState, colour: Colour) -> None:
    paint, half = blend(blend(_WHITE, _WOOD, rng.random()), colour, 0.15), int(rng.randint(3, 7))
    for height in (0.3, 0.65):
        pen.line([(-0.35 * half, height), (0.35 * half, height)], 0.09, blend(paint, _DARK, 0.25))
    for x in 0.35 * np.arange(-half, half + 1):
        pen.shape([(x - 0.09, 0), (x + 0.09, 0), (x + 0.09, 0.85), (x, 1), (x - 0.09, 0.85)], paint)


THINGS: tuple[tuple[Callable[[Pen, np.random.RandomState, Colour], None], float], ...] = (
    (_tree, 0.36),
    (_tree, 0.28),
    (_fir, 0.38),
    (_house, 0.22),
    (_tower, 0.42),
    (_person, 0.17),
    (_animal, 0.09),
    (_car, 0.08),
    (_fence, 0.06),
)
"""For each thing: a function that draws it in an accent colour, and its foreground height as a share of the scene."""
