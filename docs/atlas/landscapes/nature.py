"""Plants, animals and lights of the sky. A plant's inks are its shade, its leaves, their light, and its wood."""

import numpy as np
from pen import DARK, SHADOW, A, B, C, dim, mix


def oak(p, rng):
    p.oval(SHADOW, 0.05, 0, 0.34, 0.035)
    p.shape(C, -0.07, 0, -0.035, 0.08, -0.03, 0.5, 0.03, 0.5, 0.04, 0.08, 0.08, 0)
    p.shape(dim(C, 0.4), 0.02, 0, 0.005, 0.5, 0.03, 0.5, 0.04, 0.08, 0.08, 0)
    for side in (-1, 1):
        p.curve(dim(C, 0.2), 0.04, 0, 0.22, side * 0.12, 0.3, side * 0.2, 0.48, taper=0.4)
    wide = rng.uniform(0.28, 0.38)
    for tier, (paint, size, count) in enumerate([(dim(A, 0.45), 0.13, 26), (A, 0.09, 34), (mix(A, B, 0.6), 0.055, 26)]):
        for angle, reach in rng.uniform([0, 0], [6.3, 1], (count, 2)):
            reach = np.sqrt(reach) * (1 - 0.1 * tier)
            x, y = wide * reach * np.cos(angle) - 0.035 * tier, 0.64 + 0.23 * reach * np.sin(angle) + 0.04 * tier
            p.oval(paint, x, y, size * rng.uniform(0.8, 1.2), size * 0.85)
    for x, y in rng.normal([-0.06, 0.7], [0.14, 0.09], (40, 2)).clip([-wide, 0.45], [wide, 0.9]):
        p.oval(B if rng.random() < 0.7 else dim(A, 0.4), x, y, 0.016, 0.011)


def poplar(p, rng):
    p.oval(SHADOW, 0.03, 0, 0.16, 0.025)
    p.box(C, -0.018, 0, 0.018, 0.3)
    p.oval(dim(A, 0.4), 0, 0.56, 0.14, 0.44)
    p.oval(A, -0.025, 0.58, 0.11, 0.4)
    for y in rng.uniform(0.3, 0.88, 26):
        p.oval(mix(A, B, rng.uniform(0.4, 1)), rng.uniform(-0.1, 0.03) * (1.2 - 2 * abs(y - 0.56)), y, 0.016, 0.035)


def pine(p, rng):
    p.oval(SHADOW, 0.04, 0, 0.26, 0.03)
    p.box(C, -0.028, 0, 0.028, 0.25)
    wide, tiers = rng.uniform(0.24, 0.32), rng.integers(5, 8)
    for share in np.arange(tiers) / tiers:
        low, half = 0.12 + 0.8 * share, wide * (1 - 0.92 * share)
        top, hem = min(low + 0.3, 1), np.linspace(-half, half, 9)
        fringe = np.stack([hem, low + 0.03 * (np.arange(9) % 2) + rng.uniform(-0.01, 0.01, 9)], axis=1)
        p.shape(dim(A, 0.4), *fringe, (0, top))
        p.shape(A, *fringe[:6], (0, top))
        p.shape(B, -half, low + 0.01, -0.6 * half, low + 0.06, -0.4 * half, low + 0.045, 0.1 * half, low + 0.12, 0, top)


def bush(p, rng):
    for paint, size, lift in ((dim(A, 0.4), 0.42, 0), (A, 0.3, 0.16), (mix(A, B, 0.7), 0.13, 0.34)):
        for x in rng.uniform(-0.55, 0.5, 8):
            p.oval(paint, x - lift / 3, 0.36 + lift + 0.25 * (0.5 - abs(x)), size * rng.uniform(0.7, 1))


def palm(p, rng):
    lean = rng.uniform(0.08, 0.22)
    p.oval(SHADOW, 0.1, 0, 0.28, 0.03)
    p.curve(C, 0.065, 0, 0, 0, 0.4, lean, 0.76, taper=0.55)
    for t in np.linspace(0.06, 0.9, 12):
        p.oval(dim(C, 0.4), lean * t**2, 0.8 * t - 0.04 * t**2, 0.03 - 0.012 * t, 0.005)
    for number, angle in enumerate(np.radians([-15, 195, 15, 165, 80, 45, 135, 105]) + rng.normal(0, 0.08, 8)):
        t, paint = np.linspace(0.02, 1, 15), [dim(A, 0.35), A, mix(A, B, 0.6)][number // 3]
        x, y = lean + 0.4 * t * np.cos(angle), 0.76 + 0.4 * t * np.sin(angle) - 0.17 * t**2
        p.line(paint, 0.03, *np.stack([x, y], axis=1), taper=0.3)
        for at, height, long in zip(x, y, 0.03 + 0.07 * np.sin(3 * t), strict=True):
            p.line(paint, 0.032, at, height, at + 0.45 * long * np.sign(np.cos(angle)), height - long, taper=0.1)
    for x in (-0.03, 0.025):
        p.oval(dim(C, 0.45), lean + x, 0.72, 0.027)


def cactus(p, rng):
    p.oval(SHADOW, 0.08, 0, 0.26, 0.03)

    def stem(x, low, high, half):
        p.box(A, x - half, low, x + half, high)
        p.oval(A, x, high, half)
        for along, paint in ((-0.5, B), (0.1, dim(A, 0.2)), (0.7, dim(A, 0.45))):
            p.box(paint, x + (along - 0.16) * half, low, x + (along + 0.16) * half, high + 0.4 * half)

    for side, low in zip((-1, 1), rng.permutation([0.3, 0.45]), strict=True):
        p.curve(dim(A, 0.15), 0.1, 0, low, side * 0.22, low - 0.02, side * 0.22, low + 0.13)
        stem(side * 0.22, low + 0.12, low + rng.uniform(0.24, 0.36), 0.05)
    stem(0, 0, 0.92, 0.075)


def rock(p, rng, paint=C):
    tops = np.stack([np.linspace(-0.6, 0.6, 4), rng.uniform(0.6, 1, 4) * [0.7, 1, 1, 0.6]], axis=1)
    p.shape(dim(paint, 0.45), (-0.85, 0), *tops, (0.85, 0))
    p.shape(paint, (-0.85, 0), *tops[:3], (0, 0.4), (0.15, 0))


def _legs(p, paint, places, width, height):
    for x in places:
        p.line(paint, width, x, height, x + 0.01, 0, taper=0.65)


def sheep(p, rng):
    """The inks of animals are their dark parts, white, brown and a bright colour."""
    p.oval(SHADOW, 0, 0, 0.6, 0.06)
    _legs(p, DARK, (-0.34, -0.2, 0.18, 0.32), 0.08, 0.4)
    for paint, lift in ((dim(A, 0.22), 0), (A, 0.08)):
        for angle in np.arange(11) * 0.571:
            p.oval(paint, 0.34 * np.cos(angle), 0.54 + lift + 0.14 * np.sin(angle), 0.2 - lift / 2)
    p.oval(A, 0, 0.62, 0.35, 0.2)
    height = rng.choice([0.3, 0.75])
    p.oval(DARK, 0.6, height, 0.16, 0.12)
    p.oval(DARK, 0.46, height + 0.08, 0.09, 0.04)
    p.oval(A, 0.63, height + 0.03, 0.02)


def cow(p, rng):
    patch = DARK if rng.random() < 0.5 else B
    p.oval(SHADOW, 0, 0, 0.65, 0.06)
    _legs(p, dim(A, 0.25), (-0.33, 0.22), 0.1, 0.5)
    _legs(p, A, (-0.44, 0.33), 0.12, 0.55)
    p.curve(patch, 0.03, -0.5, 0.78, -0.62, 0.7, -0.6, 0.35)
    p.box(A, -0.36, 0.38, 0.3, 0.84)
    for x in (-0.34, 0.28):
        p.oval(A, x, 0.61, 0.19, 0.23)
    for x, y, size in ((-0.3, 0.68, 0.14), (-0.18, 0.72, 0.11), (0.12, 0.53, 0.13), (0.26, 0.73, 0.09)):
        p.oval(patch, x, y, size)
    p.line(patch, 0.25, 0.4, 0.72, 0.6, 0.84, taper=0.8)
    p.line(patch, 0.21, 0.56, 0.9, 0.74, 0.7, taper=0.8)
    p.oval(mix(A, B, 0.4), 0.74, 0.69, 0.09, 0.08)
    p.curve(A, 0.04, 0.58, 0.92, 0.56, 1, 0.64, 1.04, taper=0.2)
    p.oval(A, 0.65, 0.85, 0.02)


def deer(p, rng):
    p.oval(SHADOW, 0, 0, 0.38, 0.035)
    _legs(p, dim(B, 0.35), (-0.16, 0.1), 0.04, 0.4)
    _legs(p, B, (-0.23, 0.17), 0.05, 0.42)
    p.oval(A, -0.29, 0.5, 0.04, 0.05)
    p.oval(B, -0.02, 0.43, 0.27, 0.115)
    p.line(B, 0.14, 0.16, 0.44, 0.26, 0.7, taper=0.6)
    p.line(mix(B, A, 0.7), 0.04, 0.23, 0.44, 0.29, 0.64)
    p.shape(B, 0.21, 0.68, 0.13, 0.78, 0.27, 0.75, 0.41, 0.67, 0.39, 0.64, 0.27, 0.64)
    p.oval(DARK, 0.3, 0.705, 0.01)
    for side in (-1, 1):
        p.curve(dim(B, 0.5), 0.02, 0.25, 0.74, 0.25 + 0.17 * side, 0.82, 0.25 + 0.14 * side, 1, taper=0.4)
        for x, y in ((0.08, 0.8), (0.13, 0.87)):
            p.line(dim(B, 0.5), 0.016, 0.25 + x * side, y, 0.25 + (x - 0.04) * side, y + 0.1, taper=0.4)
    for x, y in rng.uniform([-0.2, 0.44], [0.1, 0.51], (7, 2)):
        p.oval(A, x, y, 0.009)


def camel(p, rng):
    p.oval(SHADOW, 0, 0, 0.5, 0.04)
    _legs(p, dim(B, 0.35), (-0.2, 0.12), 0.06, 0.55)
    _legs(p, B, (-0.31, 0.22), 0.075, 0.58)
    p.curve(dim(B, 0.3), 0.025, -0.35, 0.64, -0.44, 0.58, -0.42, 0.36)
    p.oval(B, -0.04, 0.58, 0.33, 0.14)
    p.oval(B, -0.05, 0.7, 0.17, 0.17)
    p.curve(B, 0.15, 0.2, 0.58, 0.5, 0.48, 0.48, 0.9, taper=0.55)
    p.oval(B, 0.54, 0.9, 0.11, 0.05)
    p.oval(DARK, 0.53, 0.915, 0.011)
    p.shape(C, -0.18, 0.54, 0.08, 0.54, 0.07, 0.82, -0.05, 0.88, -0.17, 0.82)
    p.box(A, -0.18, 0.58, 0.08, 0.61)


def snowman(p, rng):
    p.oval(SHADOW, 0.05, 0.02, 0.34, 0.04)
    for side in (-1, 1):
        p.line(B, 0.02, 0, 0.48, 0.36 * side, 0.62 + 0.05 * side)
        p.line(B, 0.014, 0.28 * side, 0.59 + 0.04 * side, 0.31 * side, 0.69 + 0.04 * side)
    for y, size in ((0.21, 0.23), (0.5, 0.17), (0.73, 0.12)):
        p.oval(dim(A, 0.22), 0, y, size)
        p.oval(A, -0.1 * size, y + 0.08 * size, 0.85 * size)
    p.box(C, -0.12, 0.61, 0.12, 0.655)
    p.line(C, 0.05, 0.07, 0.63, 0.11, 0.45)
    p.box(DARK, -0.14, 0.82, 0.14, 0.845)
    p.box(DARK, -0.085, 0.82, 0.085, 0.99)
    p.box(C, -0.085, 0.845, 0.085, 0.875)
    p.shape(B, 0, 0.745, 0, 0.71, -0.16, 0.715)
    for x, y in ((-0.045, 0.77), (0.04, 0.77), (-0.01, 0.54), (-0.01, 0.46), (-0.01, 0.28)):
        p.oval(DARK, x, y, 0.014)


def bird(p, rng, paint=DARK):
    lift = rng.uniform(0.1, 0.7)
    for side in (-1, 1):
        p.curve(paint, 0.26, 0, 0, 0.4 * side, 0.35 + lift / 2, side, lift - 0.1, taper=0.25)


def _halo(p):
    for size, opacity in ((0.5, 1), (0.42, 2), (0.35, 3), (0.29, 5), (0.24, 8)):
        p.oval(B * opacity / 15, 0, 0.5, size)


def sun(p, rng):
    _halo(p)
    p.oval(A, 0, 0.5, 0.19)


def moon(p, rng):
    _halo(p)
    p.oval(A, 0, 0.5, 0.2)
    for x, y, size in ((-0.07, 0.56, 0.045), (0.06, 0.43, 0.055), (0.07, 0.59, 0.025), (-0.08, 0.41, 0.022)):
        p.oval(dim(A, 0.2), x, y, size)


def crescent(p, rng):
    _halo(p)
    p.oval(A, 0, 0.5, 0.22)
    p.oval(B * 8 / 15, 0.06, 0.53, 0.175)
