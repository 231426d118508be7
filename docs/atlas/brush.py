"""Paints shaded, outlined parts on a sprite. Coordinates run from 0 to 100, with y down."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import interpolate, ndimage, optimize

# A paint is its shares of the main colour, the accent and white. What is left is black.
MAIN, DEEP, PALE = (1, 0, 0), (0.66, 0, 0), (0.6, 0, 0.4)
ACCENT, WHITE, GREY, BLACK = (0, 1, 0), (0, 0, 1), (0, 0, 0.62), (0, 0, 0.16)

_SCALE, _MARGIN = 5, 14
_SIDE = _SCALE * (100 + 2 * _MARGIN)
_LIGHT = np.array([-0.6, -0.8])


def _pixels(numbers):
    return (np.reshape(numbers, (-1, 2)) + _MARGIN) * _SCALE


def _mask(draw):
    image = Image.new("1", (_SIDE, _SIDE))
    draw(ImageDraw.Draw(image))
    return np.array(image)


def _spline(points, closed):
    points = np.vstack([points, points[:1]]) if closed else points
    knots = np.append(0, np.cumsum(np.sqrt(np.hypot(*np.diff(points, axis=0).T))))
    curve = interpolate.CubicSpline(knots, points, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, knots[-1], 200))


def _filled(points):
    return _mask(lambda draw: draw.polygon(points.ravel().tolist(), 1))


def grown(mask, by):
    return ndimage.distance_transform_edt(~mask) <= by * _SCALE


def polygon(*numbers, rounded=0.0):
    mask = _filled(_pixels(numbers))
    return grown(~grown(~mask, rounded), rounded) if rounded else mask


def blob(*numbers):
    """A smooth closed curve through the points."""
    return _filled(_spline(_pixels(numbers), True))


def box(left, top, right, bottom, rounded=0.0):
    corners = _pixels([left, top, right, bottom]).ravel().tolist()
    return _mask(lambda draw: draw.rounded_rectangle(corners, rounded * _SCALE, 1))


def oval(x, y, across, down=None, degrees=0):
    turn = np.linspace(0, 2 * np.pi, 120)
    points = (across * np.cos(turn) + 1j * (down or across) * np.sin(turn)) * np.exp(1j * np.radians(degrees))
    return _filled(_pixels(np.column_stack([x + points.real, y + points.imag])))


def stroke(width, *numbers):
    """A smooth line through the points."""
    points = _spline(_pixels(numbers), False).ravel().tolist()
    return grown(_mask(lambda draw: draw.line(points, 1)), width / 2)


def both_sides(mask):
    return mask | mask[:, ::-1]


class Sprite:
    def __init__(self):
        self.shares, self.solid = np.zeros((_SIDE, _SIDE, 3), np.float32), np.zeros((_SIDE, _SIDE), bool)

    def part(self, paint, mask):
        """A rounded part, lit from the top left, with a dark line round it."""
        self.mark(np.multiply(paint, 0.3), grown(mask, 1.1))
        depth = ndimage.distance_transform_edt(mask)
        bevel = min(depth.max(), 16 * _SCALE)
        height = ndimage.gaussian_filter(bevel * np.sqrt(1 - (1 - np.minimum(depth / bevel, 1)) ** 2), 1 + bevel / 5)
        down, across = np.gradient(height)
        lit = (-(across * _LIGHT[0] + down * _LIGHT[1]) / np.sqrt(1 + across**2 + down**2))[mask, None]
        gloss = 0.4 * np.maximum(lit, 0) ** 2
        self.shares[mask] = np.multiply(paint, (1 + 0.36 * np.minimum(lit, 0)) * (1 - gloss)) + gloss * WHITE

    def mark(self, paint, mask):
        """Flat paint."""
        self.shares[mask], self.solid[mask] = paint, True

    def eye(self, x, y, radius=4.5):
        self.part(WHITE, oval(x, y, radius))
        self.mark(BLACK, oval(x + radius / 5, y, radius * 0.6))

    def wheel(self, x, y, radius):
        self.part(BLACK, oval(x, y, radius))
        self.mark((0, 0, 0.8), oval(x, y, radius * 0.45))

    def finished(self, side, reach):
        """Outlines it, and fits it in a circle of radius `reach`. Gives the three shares and the cover, from 0 to 1."""
        rim = grown(self.solid, 1.1) & ~self.solid
        self.mark((0.1, 0, 0.06), rim)
        edge = np.argwhere(rim)[:, ::-1]
        fit = optimize.minimize(lambda at: np.hypot(*(edge - at).T).max(), edge.mean(axis=0), method="Nelder-Mead")
        half = fit.fun * side / 2 / reach
        window = (*(fit.x + _SIDE + 0.5 - half), *(fit.x + _SIDE + 0.5 + half))
        planes = (np.pad(plane, _SIDE).astype(np.float32) for plane in (*np.moveaxis(self.shares, 2, 0), self.solid))
        return np.stack([Image.fromarray(x).resize((side, side), Image.Resampling.BILINEAR, window) for x in planes], 2)
