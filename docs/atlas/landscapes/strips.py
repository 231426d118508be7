"""Skies, ridges, grounds and rows of things. Each repeats sideways. Lengths are in texels, with y down."""

import itertools

import nature
import numpy as np
import works
from pen import DARK, FINE, STRIP, A, B, C, Pen, dim, mix, spread, waves
from scipy import ndimage

TALL = 288


def _noise(rng, p, across, down):
    """Smooth noise of unit deviation, for each pixel."""
    coarse = ndimage.gaussian_filter(rng.normal(size=(p.image.height // FINE, STRIP)), (down, across), mode="wrap")
    return np.kron(coarse / coarse.std(), np.ones((FINE, FINE))).astype(np.float32)


def _cloud(p, rng):
    puffs = [(x, rng.uniform(0.3, 0.62) * (1.15 - 0.5 * abs(x))) for x in np.linspace(-1.4, 1.4, rng.integers(5, 9))]
    p.oval(B, 0, 0.08, 2, 0.13)
    for x, size in puffs:
        p.oval(B, x, 0.85 * size, 1.15 * size, 0.9 * size)
    for paint, lift, share in ((mix(A, B, 0.4), 1, 0.88), (A, 1.17, 0.74)):
        for x, size in puffs:
            p.oval(paint, x - 0.1 * size, lift * size, 1.15 * share * size, 0.9 * share * size)


def _wisps(p, rng, strength):
    """Faint cloud over the whole sky, so that no part of it is blank."""
    y = p.grid[1]
    density = _noise(rng, p, 34, 5) + 0.5 * _noise(rng, p, 10, 1.6) + 0.2 * _noise(rng, p, 3, 1)
    opacity = (strength * (density + 0.7)).clip(0, 0.6) * np.minimum(y / 12, (TALL - y) / 6).clip(0, 1)
    p.fill(opacity[..., None] * A, opacity > 0)


def _flocks(p, rng, count):
    for x in spread(rng, count):
        y, size = rng.uniform(25, 230), rng.uniform(2.5, 7)
        for dx, dy in rng.normal(0, [3.5 * size, 1.5 * size], (rng.integers(1, 6), 2)):
            nature.bird(p.at(x + dx, max(y + dy, 8), size * rng.uniform(0.8, 1.1)), rng)


def cumulus(rng, counts=(14, 9, 6, 4), strength=0.07, size=1.0):
    p = Pen.strip(TALL)
    _wisps(p, rng, strength)
    for count, y, height in zip(counts, (250, 200, 145, 85), (9, 16, 24, 30), strict=True):
        for x in spread(rng, count):
            _cloud(p.at(x, y + rng.uniform(-28, 28), size * height * rng.uniform(0.55, 1.25), rng.random() < 0.5), rng)
    _flocks(p, rng, 22)
    return p


def cirrus(rng):
    return cumulus(rng, (8, 7, 7, 7), 0.16, 0.5)


def stars(rng):
    p = Pen.strip(TALL)
    _wisps(p, rng, 0.09)
    for x, y, size in rng.uniform([0, 5, 0], [STRIP, TALL - 20, 1], (900, 3)):
        p.oval(C, x, y, 0.6 + 1.5 * size**4)
        if size > 0.95:
            p.oval(C, x, y, 5, 0.7)
            p.oval(C, x, y, 0.7, 5)
    for x in spread(rng, 9):
        _cloud(p.at(x, rng.uniform(110, 260), rng.uniform(8, 20)), rng)
    return p


def _mist(p, start, strength):
    """Fades the foot of a ridge into ink 3."""
    paints, y = np.asarray(p.image) / np.float32(255), p.grid[1]
    share = strength * ((y - start) / (y.max() - start)).clip(0, 1)
    p.fill(mix(paints, C * paints[..., 3:], share[..., None]), paints[..., 3] > 0)
    return p


def _jagged(rng, start, stop, roughness, rounds=5):
    points = np.array([start, stop], float)
    for _ in range(rounds):
        gaps = np.hypot(*np.diff(points, axis=0).T)[:, None]
        middles = (points[1:] + points[:-1]) / 2 + rng.normal(0, roughness, (len(gaps), 2)) * gaps
        points = np.insert(points, range(1, len(points)), middles, axis=0)
    return points


def peaks(rng):
    """A ridge's inks are its shade, its lit side, snow or light, and the haze."""
    p = Pen.strip(176)
    _x, y = p.grid
    p.box(mix(A, C, 0.5), 0, 150, STRIP, 176)
    snow = y + 9 * _noise(rng, p, 2, 5)
    for count, tops, haze in ((9, (45, 90), 0.5), (5, (8, 60), 0.1), (8, (90, 125), 0)):
        for at in spread(rng, count):
            top, own = np.array([at, rng.uniform(*tops)]), Pen.strip(176)
            half = (190 - top[1]) * rng.uniform(0.95, 1.35)
            left, right, spine = (_jagged(rng, top, (at + half * side, 195), 0.055) for side in (-1, 1, 0.15))
            own.shape(A, *left[::-1], *right)
            own.shape(B, *spine[::-1], *right)
            for side, edge in ((B, left), (A, spine)) * 4:
                start = edge[rng.integers(4, 20)]
                own.line(side, 0.5, *_jagged(rng, start, start + rng.uniform([2, 20], [14, 40]), 0.08, 3), taper=9)
            sides = np.asarray(own.image)
            paints = np.where((snow < min(top[1] + 42, 88))[..., None], B, A)
            p.fill(mix(dim(paints, 0.42 * (sides[..., 1:2] > 0)), C, haze), sides[..., 3] > 0)
    return _mist(p, 100, 0.55)


def hills(rng, trees=True):
    p = Pen.strip(128)
    x, y = p.grid
    for level, swing, paint in ((34, 22, mix(A, C, 0.55)), (64, 20, mix(A, C, 0.25)), (94, 14, A)):
        line = level + swing * waves(rng, x[0], (2, 3, 5, 7, 11), 1.2)
        light = (0.7 - (y - line) / 26 + 0.1 * _noise(rng, p, 8, 1)).clip(0, 1)
        p.fill(mix(paint, B, 0.55 * light[..., None]), y > line)
        for at in np.repeat(spread(rng, 14), 8 * trees) + rng.normal(0, 11, 112 * trees):
            foot, size = line[int(at % STRIP * FINE)] + rng.uniform(1, 14), level / 40 + rng.uniform(1, 2)
            p.oval(dim(paint, 0.45), at, foot - size, 0.8 * size, 1.2 * size)
    return _mist(p, 90, 0.25)


def mesas(rng):
    p = Pen.strip(144)
    y = p.grid[1]
    p.box(mix(A, C, 0.4), 0, 122, STRIP, 144)
    strata = (0.25 + 0.22 * _noise(rng, p, 90, 1.3)).clip(0, 1)[..., None]
    for count, tops, haze in ((9, (60, 100), 0.5), (6, (8, 70), 0)):
        for at in spread(rng, count):
            top, half, own = rng.uniform(*tops), rng.choice([10, 22, 40, 60]), Pen.strip(144)
            knee = top + 0.55 * (135 - top)
            corners = [
                (-half - 70, 146),
                (-half - 7, knee),
                (-half, top),
                (half, top),
                (half + 7, knee),
                (half + 70, 146),
            ]
            edges = [_jagged(rng, *pair, 0.035, 3) + np.array([at, 0]) for pair in itertools.pairwise(corners)]
            own.shape(A, *np.vstack(edges))
            own.shape(B, (at + 0.5 * half, top), *edges[3], *edges[4], (at + half, 146), (at + 0.55 * half, knee))
            for along in rng.uniform(-half, half / 2, half // 5):
                own.line(B, 2.5, at + along, top + 2, at + 1.1 * along, rng.uniform(top + 8, knee + 9), taper=0.2)
            sides = np.asarray(own.image)
            p.fill(mix(dim(mix(A, B, strata), 0.5 * (sides[..., 1:2] > 0)), C, haze), (sides[..., 3] > 0) & (y > 1))
    return _mist(p, 90, 0.35)


def skyline(rng):
    """Ink 2 is that of its windows."""
    p = Pen.strip(160)
    p.box(mix(A, C, 0.5), 0, 130, STRIP, 160)
    for count, tops, haze in ((34, (40, 110), 0.6), (17, (18, 90), 0.25), (24, (85, 125), 0)):
        for x in spread(rng, count):
            top, half, wall = rng.uniform(*tops), rng.uniform(9, 19), mix(dim(A, rng.uniform(0, 0.5)), C, haze)
            if rng.random() < 0.4:
                p.box(wall, x - half / 2, top - 7, x + half / 2, top)
                p.line(wall, 2, x, top, x, top - 16, taper=0.3)
            p.box(wall, x - half, top, x + half, 160)
            p.box(dim(wall, 0.25), x + 0.6 * half, top, x + half, 160)
            for left in np.arange(x - half + 2.5, x + 0.6 * half - 3, 5.5):
                for y in np.arange(top + 4, 152, 7.5):
                    p.box(mix(wall, B, rng.choice([0.15, 0.9]) * (1 - haze)), left, y, left + 3, y + 4)
    return _mist(p, 110, 0.25)


def woods(rng):
    p = Pen.strip(128)
    x, y = p.grid
    for level, size, paint in ((42, 13, mix(A, C, 0.6)), (72, 19, mix(A, C, 0.3)), (104, 26, dim(A, 0.15))):
        line = level + 16 * waves(rng, x[0], (1, 2, 3, 5))
        p.fill(paint, y > line)
        for at in spread(rng, 4200 // size):
            tree = p.at(at, line[int(at * FINE)] + rng.uniform(2, 20), size * rng.uniform(0.7, 1.3))
            for low in (0, 0.25, 0.5):
                half = 0.32 - 0.3 * low
                tree.shape(dim(paint, 0.22), -half, low, half, low, 0, low + 0.5)
                tree.shape(mix(paint, B, 0.3), -half, low, 0, low, 0, low + 0.5)
    return p


def _land(rng, swing):
    """A ground's inks are its shade, its near and far colours, and that of its paths, flowers or foam."""
    p = Pen.strip(TALL)
    x, y = p.grid
    edge = 10 + swing * waves(rng, x[0], (2, 3, 5, 8))
    p.fill(mix(B, A, (y / TALL + 0.07 * _noise(rng, p, 22, 2.5))[..., None]), y > edge)
    return p, x, y


def _scatter(rng, count):
    """Places on the ground from far to near, each with the size of things there."""
    depths = np.sort(rng.random(count)) ** 1.7
    return zip(rng.uniform(0, STRIP, count), 22 + depths * (TALL - 30), 0.2 + depths, strict=True)


def _tuft(p, paint):
    for lean in (-0.5, 0.05, 0.55):
        p.line(paint, 0.2, lean / 4, 0, lean, 1 - abs(lean) / 2, taper=0.2)


def _swells(p, rng, levels, light, swing=0.12):
    """Each swell of the land is lit along its crest."""
    x, y = p.grid
    for level in levels:
        line = level + (4 + swing * level) * waves(rng, x[0], (1, 2, 3, 5), 0.7)
        depth = ((y - line) / (10 + 0.45 * level) + 0.1 * _noise(rng, p, 14, 2))[..., None]
        own = mix(B, A, level / TALL)
        p.fill(mix(mix(own, light, 0.6), dim(mix(own, A, 0.5), 0.2), depth), y > line)


def _paths(p, rng, count, paint):
    y = np.linspace(15, TALL + 4, 90)
    depth = (y - 15) / TALL
    for start in spread(rng, count, 0.2):
        x = start + rng.uniform(-110, 110) * depth + (14 + 55 * depth) * np.sin(9 * depth**0.6 + rng.uniform(0, 6))
        for ink, half in ((mix(paint, DARK, 0.5), 1.5 + 46 * depth), (paint, 0.8 + 41 * depth)):
            p.shape(ink, *np.stack([x - half, y], axis=1), *np.stack([x + half, y], axis=1)[::-1])
        for at in rng.integers(8, 87, 70):
            along, size = x[at] + rng.uniform(-30, 30) * depth[at], 0.3 + depth[at]
            p.oval(mix(paint, rng.choice([DARK, B]), 0.3), along, y[at], rng.uniform(2, 6) * size, size)


def meadow(rng, paths=0):
    p, _, _ = _land(rng, 6)
    _swells(p, rng, (32, 66, 120, 195), B)
    for x, y, size in _scatter(rng, 2000):
        _tuft(p.at(x, y, 9 * size), dim(A, rng.uniform(0.15, 0.55)) if rng.random() < 0.7 else B)
    for x, y, size in _scatter(rng, 0 if paths else 110):
        for dx, dy in rng.normal(0, [15 * size, 4 * size], (7, 2)):
            p.oval(C, x + dx, min(y + dy, TALL - 6), 2.4 * size, 1.9 * size)
            p.oval(B, x + dx, min(y + dy, TALL - 6), 0.8 * size)
    _paths(p, rng, paths, C)
    return p


def valley(rng):
    return meadow(rng, paths=2)


def fields(rng):
    p, x, y = _land(rng, 6)
    for level, count in ((20, 13), (40, 10), (72, 8), (122, 6), (195, 4)):
        line, size = level + (3 + 0.09 * level) * waves(rng, x[0], (1, 2, 3, 4), 0.6), 0.2 + level / TALL
        along = (x + (y - level) * 2.2 * waves(rng, x[0], (2, 3)) + rng.uniform(0, STRIP)) % STRIP / STRIP * count
        crops = np.array([[A, C, B, mix(C, DARK, 0.35), mix(B, C, 0.5)][(n + level) % 5] for n in range(count + 1)])
        furrows = (np.sin(2 * np.pi * along * 11) > 0.35) * rng.choice([0.08, 0.2, 0.3], count + 1)[along.astype(int)]
        paints = dim(crops[along.astype(int)], (furrows + 0.035 * _noise(rng, p, 1.5, 0.8))[..., None])
        p.fill(paints, y > line)
        for at in spread(rng, int(170 / size)):
            if np.sin(at * 2 * np.pi * 5 / STRIP + level) > -0.5:
                foot, radius = line[int(at * FINE)], size * rng.uniform(3.5, 7)
                p.oval(dim(A, 0.65), at, foot - radius / 3, 1.2 * radius, radius)
                p.oval(dim(A, 0.25), at - radius / 4, foot - radius / 1.6, 0.7 * radius, 0.55 * radius)
    return p


def water(rng):
    p, _, _ = _land(rng, 0)
    for x, y, size in _scatter(rng, 2300):
        own, long = mix(B, A, y / TALL), size * rng.uniform(6, 24)
        p.oval(mix(own, *[(DARK, 0.3), (C, 0.22), (B, 0.7)][rng.integers(3)]), x, y, long, 1.3 * size)
    for x, y, size in _scatter(rng, 230):
        for side in (-1, 1):
            p.at(x, y, size * 9).curve(C, 0.26, 0, 0.4, 0.4 * side, -0.05, 1.3 * side, 0, taper=0.2)
    return p


def beach(rng):
    """Ink 0 is the sand."""
    p = water(rng)
    x, y = p.grid
    shore = y - 128 - 26 * waves(rng, x[0], (1, 2, 3)) - 3 * waves(rng, x[0], (13, 19, 29))
    p.fill(mix(B, C, ((shore + 34) / 70)[..., None]), shore > -26)
    for level, width in ((-26, 1), (-13, 1.6), (0, 4)):
        p.fill(C, abs(shore - level) < width * (1 + 0.5 * _noise(rng, p, 5, 2)))
    sand = mix(mix(DARK, A, 0.2), mix(DARK, C, 0.12), (shore / 30)[..., None])
    p.fill(mix(sand, C, 0.06 * _noise(rng, p, 9, 1.2)[..., None]), shore > 3)
    for at, down in rng.uniform([0, 170], [STRIP, TALL - 6], (520, 2)):
        p.oval(mix(DARK, rng.choice([A, C]), rng.uniform(0.3, 0.8)), at, down, *rng.uniform([1, 0.8], [3.5, 1.8]))
    return p


def dunes(rng):
    """Sand, or snow."""
    p, _x, y = _land(rng, 7)
    _swells(p, rng, (26, 48, 80, 128, 190, 250), C, 0.2)
    paints = np.asarray(p.image) / np.float32(255)
    ripples = np.sin(62 * np.log(y + 25) + 2.2 * _noise(rng, p, 14, 6)) > 0.6
    p.fill(dim(paints, 0.16), ripples & (_noise(rng, p, 30, 10) > -0.2) & (y > 40) & (y < TALL - 4))
    for at, down, size in _scatter(rng, 330):
        if rng.random() < 0.5:
            nature.rock(p.at(at, down, size * rng.uniform(2, 7)), rng, dim(A, 0.5))
        else:
            _tuft(p.at(at, down, 9 * size), DARK)
    return p


def street(rng):
    """Paving, and a road from row 120 to row 210."""
    p, _, _ = _land(rng, 0)
    rows = 12 + (TALL - 12) * np.linspace(0, 1, 30) ** 1.5
    for top, bottom in itertools.pairwise(rows):
        count = int(STRIP / (2.6 * (bottom - top) + 3))
        p.box(dim(B, 0.3), 0, top, STRIP, bottom)
        for left in (np.arange(count) + rng.random()) * STRIP / count:
            p.box(mix(B, A, rng.uniform(0, 0.6)), left, top + 0.8, left + STRIP / count - 1, bottom)
    y = p.grid[1]
    p.fill(mix(DARK, B, (0.14 + 0.04 * _noise(rng, p, 2, 1))[..., None]), abs(y - 145) < 55)
    for top in (87, 200):
        p.box(mix(B, C, 0.6), 0, top, STRIP, top + 4)
    for left in range(0, STRIP - 128, 64):
        p.box(C, left, 138, left + 34, 142)
    for top in np.arange(96, 196, 15):
        p.shape(C, 920 - top / 8, top, 960 + top / 8, top, 961 + top / 8, top + 8, 919 - top / 8, top + 8)
    return p


def row(rng, count, *things, height=96, depth=16, jitter=0.6):
    """`things` are pairs of a function and its height, as a share of the tallest that fits."""
    p = Pen.strip(height)
    for back, x in zip(np.linspace(1, 0, count), spread(rng, count, jitter), strict=True):
        thing, size = things[rng.integers(len(things))]
        size *= (height - depth - 8) * rng.uniform(0.75, 1) * (1 - 0.2 * back)
        thing(p.at(x, height - 6 - depth * back, size, thing in _FACING and rng.random() < 0.5), rng)
    return p


_FACING = (nature.sheep, nature.cow, nature.deer, nature.palm, works.car, works.sailboat, works.steamer, works.cottage)


def terrace(rng):
    p, halves = Pen.strip(144), rng.uniform(0.15, 0.25, 19)
    halves *= STRIP / 138 / 2 / halves.sum()
    for x, half in zip(138 * (2 * halves.cumsum() - halves), halves, strict=True):
        works.town_house(p.at(x, 142, 138), rng, half)
    return p


def _bank(rng, paint):
    p = Pen.strip(112)
    x, y = p.grid
    line = 80 + 13 * waves(rng, x[0], (1, 2, 3, 5), 0.6)
    p.fill(dim(paint, ((y - line) / 90 + 0.05 * _noise(rng, p, 3, 1))[..., None]), y > line)
    return p, lambda at: line[int(at % STRIP * FINE)]


def _blades(p, rng, ground, count, tallest):
    for x in spread(rng, count):
        paint, lean = mix(dim(A, 0.4), B, rng.random() ** 2), rng.normal(0, 0.25)
        blade = p.at(x, min(ground(x) + rng.uniform(2, 28), 108), tallest * rng.uniform(0.35, 1))
        blade.curve(paint, 3.2 / tallest, 0, 0, 0, 0.6, lean, 1, taper=0.15)


def flowers(rng):
    p, ground = _bank(rng, dim(A, 0.2))
    _blades(p, rng, ground, 700, 34)
    for x in spread(rng, 60, 1.5):
        y, size, lean = ground(x) - rng.uniform(-10, 48), rng.uniform(3, 5.5), rng.normal(0, 5)
        p.curve(dim(A, 0.3), 1.8, x + lean, ground(x) + 14, x + lean, y + 9, x, y)
        for angle in np.arange(6) * np.pi / 3 + rng.random():
            p.oval(C, x + 1.2 * size * np.cos(angle), y + 1.1 * size * np.sin(angle), 0.75 * size)
        p.oval(DARK, x, y, 0.6 * size)
    return p


def fence(rng):
    p, ground = _bank(rng, dim(A, 0.1))
    posts = np.arange(0, STRIP + 1, 64)
    for left, right in itertools.pairwise(posts):
        for lift in (18, 38) if left % 448 else (18,):
            p.line(dim(C, 0.25), 6, left, ground(left) - lift, right, ground(right) - lift + rng.normal(0, 1.5))
    for x in posts[:-1]:
        p.line(C, 9, x, ground(x) + 8, x + rng.normal(0, 1.5), ground(x) - rng.uniform(48, 55))
        p.line(dim(C, 0.4), 2.5, x + 3, ground(x) + 8, x + 3, ground(x) - 46)
    _blades(p, rng, ground, 420, 22)
    return p


def reeds(rng):
    p, ground = _bank(rng, dim(A, 0.25))
    for x in spread(rng, 16, 1):
        nature.rock(p.at(x, ground(x) + 12, rng.uniform(12, 30)), rng)
    for x in np.repeat(spread(rng, 8), 9) + rng.normal(0, 14, 72):
        top, lean = ground(x) - rng.uniform(25, 58), rng.normal(0, 7)
        p.curve(mix(dim(A, 0.4), B, rng.random()), 2.4, x, ground(x) + 10, x, top + 20, x + lean, top, taper=0.4)
        if rng.random() < 0.5:
            p.oval(dim(C, 0.65), x + lean, top + 3, 2.3, 7)
    _blades(p, rng, ground, 380, 24)
    return p


def boulders(rng):
    p, ground = _bank(rng, dim(C, 0.25))
    for x in spread(rng, 22, 1.2):
        nature.rock(p.at(x, ground(x) + rng.uniform(8, 18), rng.uniform(12, 52)), rng)
    for x in spread(rng, 11, 1):
        for lean in np.linspace(-0.8, 0.8, 9):
            leaf = p.at(x, min(ground(x) + 22, 108), 36 * (1 - abs(lean) / 3))
            leaf.curve(mix(A, B, rng.random()), 0.16, 0, 0, lean / 3, 0.6, lean, 1 - abs(lean) / 2, taper=0.1)
    for x in spread(rng, 120):
        nature.rock(p.at(x, min(ground(x) + rng.uniform(15, 35), 108), rng.uniform(2, 6)), rng)
    return p
