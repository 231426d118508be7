"""Buildings and vehicles. Their inks are their shade, their walls, their roofs or paint, and their windows."""

import numpy as np
from pen import DARK, SHADOW, A, B, C, dim, mix


def window(p, x, y, across, up, frame=A):
    p.box(dim(frame, 0.45), x - 1.25 * across, y - 1.2 * up, x + 1.25 * across, y + 1.15 * up)
    p.box(C, x - across, y - up, x + across, y + up)
    p.box(frame, x - across / 8, y - up, x + across / 8, y + up)
    p.box(frame, x - across, y - up / 10, x + across, y + up / 10)


def _gabled(p, wall, roof, long):
    """A gable to the left, and a long side in the shade."""
    p.oval(SHADOW, long / 2 - 0.1, 0, 0.5 + long / 2, 0.05)
    p.box(dim(wall, 0.25), 0.1, 0, 0.1 + long, 0.52)
    p.shape(wall, -0.55, 0, 0.1, 0, 0.1, 0.52, -0.225, 0.87, -0.55, 0.52)
    p.shape(roof, -0.225, 0.9, long - 0.18, 0.9, long + 0.18, 0.47, 0.14, 0.47)
    for t in np.linspace(0.2, 1, 5):
        p.line(dim(roof, 0.3), 0.012, 0.365 * t - 0.225, 0.9 - 0.43 * t, long - 0.18 + 0.36 * t, 0.9 - 0.43 * t)
    for side in (-1, 1):
        p.line(dim(roof, 0.35), 0.045, -0.225, 0.89, 0.38 * side - 0.225, 0.47)


def cottage(p, rng):
    long, wall = rng.uniform(0.5, 0.8), mix(A, B, rng.choice([0, 0, 0.25]))
    p.box(dim(wall, 0.35), 0.15, 0.8, 0.25, 1)
    _gabled(p, wall, dim(B, rng.uniform(0, 0.3)), long)
    p.box(dim(B, 0.45), -0.2, 0, -0.03, 0.33)
    p.oval(A, -0.06, 0.16, 0.012)
    for x, y in ((-0.38, 0.27), (-0.225, 0.58), (0.1 + 0.28 * long, 0.27), (0.1 + 0.72 * long, 0.27)):
        window(p, x, y, 0.06, 0.07)


def barn(p, rng):
    p.box(dim(A, 0.15), -0.8, 0, -0.52, 0.84)
    p.box(dim(A, 0.35), -0.62, 0, -0.52, 0.84)
    p.oval(dim(A, 0.5), -0.66, 0.84, 0.15, 0.15, 0, 180)
    _gabled(p, B, dim(A, 0.6), 0.65)
    p.box(A, -0.41, 0, -0.04, 0.39)
    p.box(dim(B, 0.3), -0.385, 0, -0.065, 0.365)
    p.line(A, 0.025, -0.39, 0.01, -0.06, 0.37)
    p.line(A, 0.025, -0.39, 0.37, -0.06, 0.01)
    for x, y in ((-0.225, 0.57), (0.3, 0.28), (0.56, 0.28)):
        window(p, x, y, 0.05, 0.055)


def church(p, rng):
    _gabled(p.at(0.22, 0, 0.52), A, B, 0.7)
    p.box(A, -0.2, 0, 0.02, 0.62)
    p.box(dim(A, 0.2), -0.03, 0, 0.02, 0.62)
    p.shape(B, -0.23, 0.62, 0.05, 0.62, -0.09, 1)
    p.shape(dim(B, 0.3), -0.04, 0.62, 0.05, 0.62, -0.09, 1)
    p.oval(DARK, -0.11, 0.51, 0.052)
    p.oval(mix(A, C, 0.3), -0.11, 0.51, 0.043)
    p.line(DARK, 0.009, -0.11, 0.545, -0.11, 0.51, -0.085, 0.5)
    for x, y, paint in ((-0.11, 0, dim(B, 0.5)), (-0.11, 0.27, C), (0.13, 0.08, C), (0.37, 0.07, C), (0.53, 0.07, C)):
        p.box(paint, x - 0.03, y, x + 0.03, y + 0.1)
        p.oval(paint, x, y + 0.1, 0.03)


def castle(p, rng):
    p.oval(SHADOW, 0, 0, 0.75, 0.04)
    for x, half, top, shade in (
        (0.05, 0.15, 0.66, 0.2),
        (0, 0.45, 0.36, 0.12),
        (-0.46, 0.1, 0.55, 0),
        (0.46, 0.1, 0.5, 0),
    ):
        p.box(dim(A, shade), x - half, 0, x + half, top)
        for along, height in rng.uniform([-0.8, 0.05], [0.5, 0.95], (14, 2)):
            p.box(dim(A, shade + 0.15), x + along * half, top * height, x + along * half + 0.04, top * height + 0.015)
        if half > 0.4:
            for left in np.arange(-0.35, 0.35, 0.1):
                p.box(dim(A, shade), left, top, left + 0.06, top + 0.05)
            continue
        p.box(dim(A, shade + 0.25), x + half / 2, 0, x + half, top)
        p.shape(B, x - half - 0.03, top, x + half + 0.03, top, x, top + 0.24)
        p.line(DARK, 0.008, x, top + 0.23, x, top + 0.34)
        p.shape(B, x, top + 0.34, x + 0.1, top + 0.31, x, top + 0.28)
        p.box(C, x - 0.035, top - 0.16, x + 0.015, top - 0.06)
    p.box(DARK, -0.08, 0, 0.08, 0.14)
    p.oval(DARK, 0, 0.14, 0.08)


def windmill(p, rng):
    p.oval(SHADOW, 0.04, 0, 0.28, 0.03)
    p.shape(A, -0.17, 0, 0.17, 0, 0.1, 0.58, -0.1, 0.58)
    p.shape(dim(A, 0.25), 0.08, 0, 0.17, 0, 0.1, 0.58, 0.05, 0.58)
    p.oval(B, 0, 0.57, 0.125, 0.14, 0, 180)
    p.box(dim(B, 0.4), -0.06, 0, 0.02, 0.13)
    window(p, -0.015, 0.28, 0.025, 0.035)
    for angle in rng.uniform(0.4, 1.1) + np.arange(4) * np.pi / 2:
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        for paint, points in [
            (mix(A, B, 0.35), [[0.09, 0], [0.4, 0], [0.4, 0.1], [0.09, 0.08]]),
            (DARK, [[0, -0.008], [0.41, -0.006], [0.41, 0.006], [0, 0.008]]),
            *((dim(B, 0.5), [[x, 0], [x + 0.006, 0], [x + 0.006, 0.09], [x, 0.09]]) for x in np.arange(0.1, 0.4, 0.05)),
        ]:
            p.shape(paint, *(np.array(points) @ turn + [0, 0.61]))
    p.oval(DARK, 0, 0.61, 0.02)


def lighthouse(p, rng):
    for x, size in ((-0.25, 0.09), (0.27, 0.08), (-0.1, 0.14), (0.12, 0.13)):
        p.oval(dim(A, 0.75), x, 0, 1.5 * size, size, 0, 180)
        p.oval(dim(A, 0.55), x - 0.03, 0, size, 0.85 * size, 0, 180)
    for band in range(5):
        (low, high), paint = 0.1 + 0.13 * np.array([band, band + 1]), B if band % 2 else A
        for left, ink in ((-1, paint), (0.4, dim(paint, 0.25))):
            wide, slim = 0.125 - 0.07 * low, 0.125 - 0.07 * high
            p.shape(ink, left * wide, low, wide, low, slim, high, left * slim, high)
    for y in (0.14, 0.4, 0.66):
        p.box(C, -0.03, y, 0.005, y + 0.055)
    p.box(DARK, -0.11, 0.745, 0.11, 0.77)
    p.box(C, -0.055, 0.77, 0.055, 0.88)
    for x in (-0.1, -0.055, 0, 0.055, 0.1):
        p.line(DARK, 0.009, x, 0.77, x, 0.88 if abs(x) < 0.1 else 0.81)
    p.line(DARK, 0.008, -0.1, 0.81, 0.1, 0.81)
    p.shape(B, -0.085, 0.88, 0.085, 0.88, 0, 1)


def town_house(p, rng, half=0.22):
    wall, top = dim(mix(A, B, rng.choice([0, 0.1, 0.35, 0.65, 0.9])), rng.uniform(0, 0.2)), rng.uniform(0.55, 0.8)
    p.box(dim(wall, 0.4), half / 3, top, half * 0.65, top + 0.17)
    p.box(wall, -half, 0, half, top)
    p.box(dim(wall, 0.2), 0.88 * half, 0, half, top)
    ridge = rng.choice([0, 0.6]) * half
    p.shape(dim(B, rng.uniform(0.1, 0.7)), -half - 0.015, top, half + 0.015, top, ridge, top + 0.19, -ridge, top + 0.19)
    for y in np.arange(0.28, top - 0.06, 0.16):
        for x in np.linspace(-half, half, 5 if half > 0.2 else 4)[1:-1]:
            window(p, 1.15 * x, y, 0.027, 0.045)
    p.box(DARK, -0.75 * half, 0, -0.3 * half, 0.15)
    p.box(C, -0.1 * half, 0.04, 0.75 * half, 0.13)
    for stripe, x in enumerate(np.linspace(-0.2, 0.85, 7)[:-1] * half):
        p.box(A if stripe % 2 else B, x, 0.13, x + 0.175 * half, 0.18)


def tent(p, rng):
    p.oval(SHADOW, 0.2, 0, 1.2, 0.08)
    p.shape(dim(B, 0.25), -0.3, 0.95, 0.65, 0.9, 1.2, 0.03, 0.3, 0)
    p.shape(B, -0.9, 0, 0.3, 0, -0.3, 0.95)
    p.shape(mix(DARK, C, 0.6), -0.55, 0, -0.05, 0, -0.3, 0.7)
    p.line(A, 0.02, -0.3, 0.97, -1.2, 0)
    p.line(A, 0.03, -0.3, 0.95, 0.3, 0)


def pyramid(p, rng):
    p.shape(A, -0.95, 0, 0.3, 0, 0, 1)
    p.shape(dim(A, 0.35), 0.3, 0, 0.95, 0.04, 0, 1)
    for y in np.arange(0.08, 0.95, 0.08):
        p.line(dim(A, 0.17), 0.012, -0.95 * (1 - y), y, 0.3 * (1 - y), y)
    p.box(DARK, -0.36, 0, -0.26, 0.15)


def _wheel(p, x, size):
    for paint, share in ((DARK, 1), (A, 0.55), (dim(A, 0.5), 0.2)):
        p.oval(paint, x, size, size * share)


def car(p, rng):
    paint = mix(B, rng.choice([A, DARK]), rng.choice([0, 0, 0.5, 0.85]))
    p.oval(SHADOW, 0, 0.02, 1.25, 0.08)
    p.shape(paint, -1.1, 0.2, 1.12, 0.2, 1.1, 0.52, 0.62, 0.62, 0.32, 0.98, -0.55, 0.98, -0.85, 0.62, -1.1, 0.58)
    p.shape(C, -0.7, 0.63, -0.16, 0.63, -0.16, 0.9, -0.5, 0.9)
    p.shape(C, -0.08, 0.63, 0.5, 0.63, 0.27, 0.9, -0.08, 0.9)
    p.oval(A, 1.04, 0.46, 0.07, 0.05)
    for x in (-0.65, 0.65):
        _wheel(p, x, 0.22)


def tractor(p, rng):
    p.oval(SHADOW, 0, 0.01, 0.8, 0.06)
    p.box(DARK, 0.38, 0.5, 0.42, 0.85)
    p.box(B, -0.3, 0.25, 0.66, 0.58)
    p.box(B, -0.5, 0.4, 0.05, 0.95)
    p.box(C, -0.43, 0.6, -0.02, 0.9)
    p.box(A, -0.55, 0.94, 0.1, 1)
    for x in (0.45, 0.52, 0.59):
        p.box(dim(B, 0.5), x, 0.38, x + 0.03, 0.53)
    _wheel(p, -0.35, 0.31)
    _wheel(p, 0.47, 0.18)


def sailboat(p, rng):
    p.oval(SHADOW, 0, 0, 0.42, 0.04)
    p.oval(A * 0.6, -0.15, 0.012, 0.4, 0.012)
    p.line(DARK, 0.014, 0.03, 0.1, 0.03, 1)
    p.shape(A, 0.01, 0.18, -0.36, 0.18, -0.2, 0.58, 0.01, 0.94)
    p.shape(B, 0.01, 0.36, -0.288, 0.36, -0.256, 0.44, 0.01, 0.44)
    p.shape(mix(A, B, rng.choice([0.15, 0.8])), 0.05, 0.86, 0.24, 0.52, 0.38, 0.16, 0.05, 0.19)
    p.shape(B, 0.03, 1, -0.07, 0.975, 0.03, 0.95)
    p.shape(dim(B, 0.25), -0.38, 0.13, 0.43, 0.14, 0.3, 0.01, -0.31, 0.01)
    p.line(A, 0.016, -0.375, 0.12, 0.42, 0.13)


def steamer(p, rng):
    p.oval(SHADOW, 0, 0, 1.25, 0.08)
    p.oval(A * 0.6, -0.3, 0.02, 1.2, 0.03)
    for x in (-0.3, 0.1):
        p.box(B, x, 0.6, x + 0.2, 1)
        p.box(DARK, x, 0.92, x + 0.2, 1)
    for left, right, low in ((-0.8, 0.7, 0.3), (-0.55, 0.5, 0.52)):
        p.box(A, left, low, right, low + 0.21)
        p.box(dim(A, 0.4), left - 0.04, low + 0.2, right + 0.04, low + 0.225)
        for x in np.arange(left + 0.08, right - 0.1, 0.17):
            p.box(C, x, low + 0.07, x + 0.09, low + 0.16)
    p.shape(dim(B, 0.6), -1.1, 0.32, 0.6, 0.32, 1.2, 0.4, 0.95, 0.02, -1, 0.02)
    p.shape(B, -1.025, 0.1, 1, 0.1, 0.95, 0.02, -1, 0.02)
    for x in np.arange(-0.8, 0.9, 0.23):
        p.oval(A, x, 0.21, 0.03)


def parasol(p, rng):
    p.oval(SHADOW, 0.1, 0.02, 0.55, 0.07)
    p.shape(C, 0.05, -0.04, 0.7, -0.04, 0.8, 0.08, 0.2, 0.08)
    p.line(DARK, 0.03, 0, 0, 0, 1)
    for stripe, half in enumerate((0.55, 0.36, 0.13)):
        p.oval(A if stripe % 2 else B, 0, 0.68, half, 0.28, 0, 180)


def balloon(p, rng):
    for side in (-1, 1):
        p.line(DARK, 0.008, 0.045 * side, 0.08, 0.08 * side, 0.22)
    p.box(dim(B, 0.6), -0.055, 0, 0.055, 0.085)
    angles = np.linspace(np.pi / 2, -0.7, 24)
    outline = np.vstack([np.stack([0.35 * np.cos(angles), 0.65 + 0.35 * np.sin(angles)], axis=1), [0.08, 0.2]])
    edges = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 8))
    for gore in range(7):
        paint = dim([B, A, C, A][gore % 4], 0.06 * max(gore - 3, 0))
        p.shape(paint, *(outline * [edges[gore], 1]), *(outline * [edges[gore + 1], 1])[::-1])


def airplane(p, rng):
    p.shape(dim(A, 0.3), 0.3, 0.5, -0.3, 0.9, -0.5, 0.9, -0.2, 0.5)
    p.shape(B, -0.85, 0.5, -1.2, 1, -1.4, 1, -1.3, 0.45)
    p.oval(A, 0, 0.45, 1.35, 0.17)
    p.shape(B, 0.4, 0.38, -0.4, 0, -0.65, 0, -0.2, 0.38)
    for x in np.arange(-0.7, 1, 0.18):
        p.oval(DARK, x, 0.49, 0.035)
