"""Reads the photos `scene-N`, which files of version 1 name. They must stay as they are, so do not change this."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from visgym_jax.legacy.generators.scenery import GROUNDS, SKIES, THINGS, Colour, Pen, blend, vivid

SIDE = 672


def draw_scene(seed: int) -> Image.Image:
    rng = np.random.RandomState([seed, 4])
    sky, ground = (pairs[rng.randint(len(pairs))] for pairs in (SKIES, GROUNDS))
    zenith, haze, far, near = (blend(colour, vivid(rng), 0.1) for colour in (*sky, *ground))
    horizon = int(SIDE * rng.uniform(0.36, 0.56))
    image = _gradient([0, horizon], [zenith, haze])
    _draw_sky(image, rng, haze, horizon)
    draw = ImageDraw.Draw(image)
    for height, colour in ((0.24, blend(haze, (70, 80, 115), 0.5)), (0.1, blend(far, (45, 70, 70), 0.45))):
        draw.polygon(_skyline(rng, horizon, SIDE * height * rng.uniform(0.5, 1.2)), colour)

    land = Image.new("L", image.size)
    ImageDraw.Draw(land).polygon(_skyline(rng, horizon + 12, 22), 255)
    image.paste(_gradient([horizon, SIDE], [far, near]), mask=land)
    _draw_ground(draw, rng, horizon + 12, near)

    for depth in np.sort(rng.uniform(0.05, 0.95, rng.randint(9, 15))):  # Far to near.
        thing, height = THINGS[rng.randint(len(THINGS))]
        foot = (SIDE * rng.uniform(0.03, 0.97), horizon + 12 + depth * (SIDE - horizon - 12))
        pen = Pen(draw, foot, SIDE * height * (0.25 + depth) * rng.uniform(0.8, 1.2), mirrored=rng.random() < 0.5)
        pen.oval((0, 0), 0.36, 0.05, blend(blend(far, near, depth), (0, 0, 0), 0.3))
        thing(pen, rng, vivid(rng))

    # Mottling and grain, as in a photograph. They also show how far a view is magnified.
    coarse = Image.fromarray(rng.randint(0, 14, (24, 24), np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
    grain = rng.randint(-10, -3, (SIDE, SIDE), np.int16) + np.asarray(coarse)
    return Image.fromarray((np.asarray(image) + grain[..., None]).clip(0, 255).astype(np.uint8))


def _gradient(rows: Sequence[int], colours: Sequence[Colour]) -> Image.Image:
    column = np.stack([np.interp(np.arange(SIDE), rows, channel) for channel in zip(*colours, strict=True)], axis=-1)
    return Image.fromarray(column[:, None].astype(np.uint8)).resize((SIDE, SIDE), Image.Resampling.NEAREST)


def _skyline(rng: np.random.RandomState, base: float, height: float) -> list[tuple[float, float]]:
    """The outline of everything below a ridge that rises up to `height` above `base`."""
    x = np.linspace(0, SIDE, 97)
    ridge = np.sum([np.interp(x, np.linspace(0, SIDE, n), rng.random(n)) / n for n in (4, 9, 21, 49)], axis=0)
    return [(0, SIDE), *zip(x, base - height * ridge / np.max(ridge), strict=True), (SIDE, SIDE)]


def _draw_sky(image: Image.Image, rng: np.random.RandomState, haze: Colour, horizon: int) -> None:
    def somewhere(size: float) -> tuple[tuple[float, float], float]:
        return (SIDE * rng.random(), horizon * rng.uniform(0.1, 0.65)), size * rng.uniform(0.6, 1.3)

    draw, sun = ImageDraw.Draw(image, "RGBA"), somewhere(30)
    for radius, alpha in ((2.2, 25), (1.7, 35), (1.3, 60), (1, 255)):
        Pen(draw, *sun).oval((0, 0), radius, radius, (255, 238, 160, alpha))

    clouds = Image.new("L", (SIDE // 4, SIDE // 4))
    for _ in range(rng.randint(3, 7)):
        (x, y), size = somewhere(60)
        pen = Pen(ImageDraw.Draw(clouds), (x / 4, y / 4), size / 4)
        for along in np.linspace(-1, 1, 6):
            radius = rng.uniform(0.25, 0.5) * (1.2 - 0.6 * abs(along))
            pen.oval((along, 0.7 * radius), 1.3 * radius, radius, 225)
    soft = clouds.filter(ImageFilter.GaussianBlur(0.8)).resize(image.size, Image.Resampling.BILINEAR)
    image.paste(blend(haze, (255, 255, 255), 0.8), mask=soft)

    for _ in range(rng.randint(3, 9)):
        Pen(draw, *somewhere(11)).line([(-1, 0.3), (-0.5, 0.5), (0, 0), (0.5, 0.5), (1, 0.3)], 0.18, (45, 45, 55))


def _draw_ground(draw: ImageDraw.ImageDraw, rng: np.random.RandomState, top: int, ground: Colour) -> None:
    """Tufts and flowers that grow with nearness, and a path or a stream that winds toward the horizon."""
    petals = vivid(rng)
    for x, depth, kind in rng.random((320, 3)):
        pen = Pen(draw, (SIDE * x, top + depth * (SIDE - top)), 3 + 13 * depth)
        pen.line(
            [(-0.35, 0.7), (0, 0), (0.05, 1), (0, 0), (0.45, 0.6)], 0.12, blend(ground, (10, 40, 10), 0.15 + kind / 3)
        )
        if kind < 0.2:
            pen.oval((0.05, 1), 0.25, 0.25, petals)

    depth = np.linspace(0, 1, 40)
    start, end, phase = rng.random(3)
    middle = SIDE * (start + (end - start) * depth + 0.12 * depth * np.sin(6.3 * phase + 6 * depth))
    y, half = top + depth**1.5 * (SIDE - top), 2 + SIDE * rng.uniform(0.05, 0.1) * depth**1.5
    colour = ((85, 145, 205), (185, 160, 120), (115, 115, 120))[rng.randint(3)]
    outline = [*zip(middle - half, y, strict=True), *zip((middle + half)[::-1], y[::-1], strict=True)]
    draw.polygon(outline, colour, blend(colour, (0, 0, 0), 0.3))
