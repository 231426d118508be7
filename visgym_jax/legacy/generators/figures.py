"""Flat coloured figures on a smooth background, from which the labelled defaults are made."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageDraw

VERSION = 2
"""Raising it marks cached scenes and clips as stale."""

# No colour is near the red of the dots that players place.
COLOURS = {
    "blue": (35, 80, 220),
    "green": (30, 150, 55),
    "yellow": (245, 215, 25),
    "purple": (130, 50, 185),
    "cyan": (35, 205, 220),
    "brown": (120, 75, 35),
    "black": (22, 22, 26),
    "white": (252, 252, 252),
}
SHAPES = ("disc", "square", "triangle", "star", "ring", "cross")
KINDS = tuple(itertools.product(COLOURS, SHAPES))

_SUPERSAMPLING = 2  # Figures are drawn this much larger and then reduced, for anti-aliasing.
_RING_HOLE = 0.55


def _round(*radii: float, turns: int) -> np.ndarray:
    """A polygon's vertices as complex numbers: at equal angles from straight up, with radii cycling through `radii`."""
    return -1j * np.tile(radii, turns) * np.exp(2j * np.pi * np.arange(turns * len(radii)) / (turns * len(radii)))


_ARM = np.array([0.95 - 0.3j, 0.95 + 0.3j, 0.3 + 0.3j])
_OUTLINES = {
    "disc": _round(1, turns=48),
    "ring": _round(1, turns=48),
    "square": _round(1, turns=4) * np.exp(0.25j * np.pi),
    "triangle": _round(1, turns=3),
    "star": _round(1, 0.45, turns=5),
    "cross": np.concatenate([_ARM * 1j**quarter for quarter in range(4)]),
}


@dataclasses.dataclass(frozen=True)
class Figure:
    colour: str
    shape: str
    x: float  # Its centre, in pixels whose centres are at whole numbers.
    y: float
    radius: float
    angle: float = 0

    @property
    def name(self) -> str:
        return f"{self.colour} {self.shape}"

    def stencil(self) -> tuple[Image.Image, tuple[int, int]]:
        """The figure's anti-aliased coverage mask, and the position of that mask's top left corner in the picture."""
        left, top = math.floor(self.x - self.radius), math.floor(self.y - self.radius)
        return _stencil(self.shape, self.radius, self.angle, self.x - left, self.y - top), (left, top)

    def mask(self, size: tuple[int, int]) -> Bool[np.ndarray, "height width"]:
        """The pixels of a picture of this (width, height) that are at least half covered."""
        whole = Image.new("L", size)
        whole.paste(*self.stencil())
        return np.asarray(whole) >= 128


@functools.lru_cache(maxsize=4096)
def _stencil(shape: str, radius: float, angle: float, x: float, y: float) -> Image.Image:
    fine = Image.new("L", (_SUPERSAMPLING * (math.ceil(2 * radius) + 3),) * 2)
    for scale, ink in ((1, 255), (_RING_HOLE, 0))[: 1 + (shape == "ring")]:
        points = (_OUTLINES[shape] * scale * radius * np.exp(1j * angle) + complex(x + 0.5, y + 0.5)) * _SUPERSAMPLING
        ImageDraw.Draw(fine).polygon(points.view(float).tolist(), ink)  # As x, y, x, y, ...
    return fine.reduce(_SUPERSAMPLING)


def random_kind(rng: np.random.RandomState) -> tuple[str, str]:
    """A colour and a shape."""
    return str(rng.choice(list(COLOURS))), str(rng.choice(SHAPES))


def other_than(value: str, values: Sequence[str], rng: np.random.RandomState) -> str:
    return str(rng.choice([other for other in values if other != value]))


def with_others(value: str, values: Sequence[str], count: int, rng: np.random.RandomState) -> list[str]:
    """Returns `value`, followed by `count - 1` different random others from `values`."""
    return [value, *rng.permutation([other for other in values if other != value])[: count - 1].tolist()]


def background(size: tuple[int, int], rng: np.random.RandomState) -> Image.Image:
    """A blend of two muted colours of middle brightness, against which every figure stands out."""
    first, second = rng.uniform(135, 195, (2, 3))
    share = rng.permutation([0, 1, rng.random(), rng.random()]).reshape(2, 2, 1)
    corners = Image.fromarray((first + share * (second - first)).astype(np.uint8))
    return corners.resize(size, Image.Resampling.BILINEAR, box=(0.5, 0.5, 1.5, 1.5))


def painted(backdrop: Image.Image, figures: Sequence[Figure]) -> Image.Image:
    picture = backdrop.copy()
    for figure in figures:
        stencil, corner = figure.stencil()
        picture.paste(COLOURS[figure.colour], corner, stencil)
    return picture
