"""The default photos: landscapes with a sky, hills, ground, and things standing on it.

Each has a clear way up, large shapes that run across a jigsaw's cuts, and small details for a close zoom. A batch needs
thousands, so a landscape is put together at the size at which it is wanted, from parts that are drawn once. Lengths are
shares of the picture's side.
"""

import colorsys
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from visgym_jax.legacy.generators.scenery import GROUNDS, SKIES, THINGS, Colour, Pen, blend, vivid

VERSION = 1
"""Raising it marks cached pictures as stale."""

SIDE = 672
"""The size that a landscape has as a photo, and at which its textures are drawn."""

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_LOOKS = 16  # The number of variants of each sprite.
_MEADOWS = 4
_CLOUD, _SUN, _BIRD = range(len(THINGS), len(THINGS) + 3)


def draw_landscape(seed: int, side: int) -> Image.Image:
    rng = np.random.RandomState([seed, 8])
    sky, ground = (pairs[rng.randint(len(pairs))] for pairs in (SKIES, GROUNDS))
    return _draw(rng, side, sky, ground)


def draw_colourful_landscape(seed: int, side: int) -> Image.Image:
    """A landscape for the colour task. Most smooth points are in the sky or on the ground, so those take every hue.

    Skies run from turquoise through blue, dusk and sunset to gold, and fields fill the gap from yellow to sea green.
    """
    rng = np.random.RandomState([seed, 7])

    def shades(hue: float, values: tuple[float, float]) -> list[Colour]:
        saturation = rng.uniform(0.25, 1)
        return [_from_hsv(hue + rng.uniform(-12, 12), saturation * rng.uniform(0.8, 1), value) for value in values]

    # The golden-ratio sequence spreads any number of sky hues evenly. Fewer are blue, since the far hills always are.
    sky_hue = float(np.interp(seed * _GOLDEN_RATIO % 1, [0, 0.4, 1], [155, 285, 425]))
    return _draw(rng, side, shades(sky_hue, (0.7, 0.92)), shades(rng.uniform(70, 150), (0.78, 0.55)))


def _draw(rng: np.random.RandomState, side: int, sky: Sequence[Colour], ground: Sequence[Colour]) -> Image.Image:
    zenith, haze, far, near = (blend(colour, vivid(rng), 0.1) for colour in (*sky, *ground))
    horizon = rng.uniform(0.36, 0.56)
    image = _gradient(side, (0, horizon), (zenith, haze))
    for part, size, count in ((_SUN, 0.045, 1), (_CLOUD, 0.09, rng.randint(3, 7)), (_BIRD, 0.016, rng.randint(3, 9))):
        for x, y, scale, look in rng.random((count, 4)).tolist():
            _stamp(image, part, look, (x, horizon * (0.1 + 0.55 * y)), size * (0.6 + 0.7 * scale))

    for height, colour in ((0.24, blend(haze, (70, 80, 115), 0.5)), (0.1, blend(far, (45, 70, 70), 0.45))):
        _fill_below(image, colour, horizon - height * rng.uniform(0.5, 1.2) * _ridge(rng, side), horizon + 0.03)
    top = horizon + 0.018
    land = _gradient(side, (horizon, 1), (far, near))
    meadow = _part_of(_meadow(rng.randint(_MEADOWS), side), side, rng.random(), 0)
    land.paste(meadow, mask=meadow)
    _draw_path(land, rng, top)
    _fill_below(image, land, top - 0.033 * _ridge(rng, side), 1)

    for depth, x, thing, look, scale in sorted(rng.random((rng.randint(9, 15), 5)).tolist()):  # Far to near.
        depth, thing = 0.05 + 0.9 * depth, int(thing * len(THINGS))
        size = THINGS[thing][1] * (0.25 + depth) * (0.8 + 0.4 * scale)
        _stamp(image, thing, look, (0.03 + 0.94 * x, top + depth * (1 - top)), size)
    return ImageChops.add(image, _part_of(_grain(side), side, *rng.random(2)), offset=-10)


def _from_hsv(degrees: float, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(degrees / 360 % 1, saturation, value)
    return int(255 * red), int(255 * green), int(255 * blue)


@functools.cache
def _centres(side: int) -> Float[np.ndarray, " side"]:
    return (np.arange(side, dtype=np.float32) + 0.5) / side


def _gradient(side: int, rows: Sequence[float], colours: Sequence[Colour]) -> Image.Image:
    column = np.stack([np.interp(_centres(side), rows, channel) for channel in zip(*colours, strict=True)], axis=-1)
    return Image.fromarray(column[:, None].astype(np.uint8)).resize((side, side), Image.Resampling.NEAREST)


def _ridge(rng: np.random.RandomState, side: int) -> Float[np.ndarray, " side"]:
    """A jagged line of heights from 0 to 1."""
    waves = [np.interp(_centres(side) * (n - 1), np.arange(n), rng.random(n)) / n for n in (4, 9, 21, 49)]
    return (2.6 * np.sum(waves, axis=0)).astype(np.float32)


def _mask(inside: Float[np.ndarray, "rows side"]) -> Image.Image:
    """An anti-aliased mask from a signed distance field, which is positive inside the shape."""
    return Image.fromarray(np.clip(inside * (255 * inside.shape[1]) + 128, 0, 255).astype(np.uint8))


def _fill_below(image: Image.Image, paint: Colour | Image.Image, line: Float[np.ndarray, " side"], end: float) -> None:
    side = image.width
    box = (0, max(0, int(side * line.min()) - 1), side, min(side, int(side * end) + 1))
    mask = _mask(_centres(side)[box[1] : box[3], None] - line)
    image.paste(paint.crop(box) if isinstance(paint, Image.Image) else paint, box, mask)


def _draw_path(land: Image.Image, rng: np.random.RandomState, top: float) -> None:
    """A path or a stream that winds toward the horizon."""
    centres, first = _centres(land.width), int(land.width * top)
    below_horizon = np.maximum(centres[first:, None] - top, 0) / (1 - top)
    depth, (start, end, phase) = below_horizon ** (2 / 3), rng.random(3).tolist()
    middle = start + (end - start) * depth + 0.12 * depth * np.sin(6.3 * phase + 6 * depth)
    colour = ((85, 145, 205), (185, 160, 120), (115, 115, 120))[rng.randint(3)]
    land.paste(colour, (0, first), _mask(0.003 + rng.uniform(0.05, 0.1) * below_horizon - abs(centres - middle)))


def _stamp(image: Image.Image, part: int, look: float, foot: tuple[float, float], size: float) -> None:
    """Pastes a part with its origin at `foot`. `look`, from 0 to 1, picks one of its looks, which may be mirrored."""
    scaled, (left, top) = _scaled(part, int(2 * _LOOKS * look), max(1, round(size * image.width)))
    image.paste(scaled, (round(foot[0] * image.width + left), round(foot[1] * image.width + top)), scaled)


@functools.lru_cache(maxsize=4096)
def _scaled(part: int, look: int, unit: int) -> tuple[Image.Image, tuple[float, float]]:
    level = min(256, 1 << int(1.5 * unit).bit_length())
    sprite, (left, top) = _sprite(part, look, level)
    scale = unit / level
    size = [max(1, round(scale * length)) for length in sprite.size]
    return sprite.resize(size, Image.Resampling.BILINEAR), (left * scale, top * scale)


@functools.cache
def _sprite(part: int, look: int, unit: int) -> tuple[Image.Image, tuple[int, int]]:
    """Draws a part at `unit` pixels per unit of length. Also returns its top left corner, relative to its origin."""
    fine = max(unit, 64)
    reach = (2.3, 2.3, 2.3) if part == _SUN else (2.3 if THINGS[part % len(THINGS)][1] < 0.07 else 1.7, 1.25, 0.6)
    across, up, down = (int(np.ceil(length * unit)) * fine // unit for length in reach)
    rng, canvas = np.random.RandomState([part, look // 2, 9]), Image.new("RGBA", (2 * across, up + down))
    pen = Pen(ImageDraw.Draw(canvas), (across, up), fine, mirrored=look % 2 == 1)
    if part == _SUN:
        for radius, alpha in ((2.2, 25), (1.7, 57), (1.3, 104), (1, 255)):
            pen.oval((0, 0), radius, radius, (255, 238, 160, alpha))
    elif part == _BIRD:
        pen.line([(-1, 0.3), (-0.5, 0.5), (0, 0), (0.5, 0.5), (1, 0.3)], 0.18, (45, 45, 55))
    elif part == _CLOUD:
        for along in np.linspace(-1, 1, 6):
            radius = rng.uniform(0.25, 0.5) * (1.2 - 0.6 * abs(along))
            pen.oval((along, 0.7 * radius), 1.3 * radius, radius, (250, 250, 250, 220))
    else:
        pen.oval((0, 0), 0.36, 0.05, (0, 0, 0, 77))
        THINGS[part][0](pen, rng, vivid(rng))
    sprite = canvas.convert("RGBa").reduce(fine // unit)
    sprite = sprite.filter(ImageFilter.GaussianBlur(unit / 20)) if part == _CLOUD else sprite
    box = sprite.getbbox() or (0, 0, 1, 1)
    return sprite.crop(box), (box[0] - across * unit // fine, box[1] - up * unit // fine)


def _part_of(texture: Image.Image, side: int, across: float, down: float) -> Image.Image:
    left, top = round(across * (texture.width - side)), round(down * (texture.height - side))
    return texture.crop((left, top, left + side, top + side))


@functools.lru_cache(maxsize=8 * _MEADOWS)
def _meadow(number: int, side: int) -> Image.Image:
    """Tufts and flowers, larger toward the foreground, on a transparent layer that is two pictures wide."""
    rng, canvas = np.random.RandomState([number, 10]), Image.new("RGBA", (2 * SIDE, SIDE))
    draw, petals = ImageDraw.Draw(canvas), vivid(rng)
    for x, depth, kind in rng.random((700, 3)).tolist():
        pen = Pen(draw, (2 * SIDE * x, SIDE * (0.4 + 0.6 * depth)), 2 + 14 * depth)
        pen.line([(-0.35, 0.7), (0, 0), (0.05, 1), (0, 0), (0.45, 0.6)], 0.12, (10, 40, 10, int(38 + 85 * kind)))
        if kind < 0.2:
            pen.oval((0.05, 1), 0.25, 0.25, petals)
    return canvas.convert("RGBa").resize((2 * side, side), Image.Resampling.BOX)


@functools.lru_cache(maxsize=8)
def _grain(side: int) -> Image.Image:
    """Mottling and grain, as in a photograph, two pictures wide and high. They show how far a view is magnified."""
    rng, size = np.random.RandomState(11), (2 * SIDE, 2 * SIDE)
    coarse = Image.fromarray(rng.randint(0, 14, (48, 48), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    grain = Image.fromarray(rng.randint(0, 7, size, np.uint8) + np.asarray(coarse))
    return grain.resize((2 * side, 2 * side), Image.Resampling.BOX).convert("RGB")
