"""Paints with mixtures of four inks, whose colours each scene chooses."""

import dataclasses

import numpy as np
from PIL import Image, ImageDraw

FINE = 3  # Pixels for each texel's side.
STRIP = 1024

# A paint is its shares of inks 1 to 3, and its opacity. Ink 0, which is usually the darkest, has the rest.
DARK, A, B, C = (np.array([*row, 1.0]) for row in np.eye(4)[:, 1:])
SHADOW = 0.27 * DARK


def mix(first, second, share):
    return first + (second - first) * np.clip(share, 0, 1)


def dim(paint, share):
    return mix(paint, DARK, share)


@dataclasses.dataclass(frozen=True)
class Pen:
    """Draws in a thing's own units: the origin is at its foot, y runs up, and it is about 1 high.

    A stroke replaces what is under it, even if it is translucent.
    """

    image: Image.Image
    wraps: bool
    foot: tuple[float, float] = (0, 0)
    unit: tuple[float, float] = (FINE, FINE)

    @classmethod
    def strip(cls, height):
        """Its units are texels from the top left, with y down. What leaves it at one side enters at the other."""
        return cls(Image.new("RGBA", (FINE * STRIP, FINE * height)), True)

    @classmethod
    def sprite(cls, height):
        return cls(Image.new("RGBA", (4 * FINE * height, 2 * FINE * height)), False).at(
            2 * height, 1.5 * height, height
        )

    def at(self, x, y, size, mirrored=False):
        across, down = (size * abs(unit) for unit in self.unit)
        sign = np.sign(self.unit[0]) * (-1 if mirrored else 1)
        return dataclasses.replace(self, foot=self._pixels([x, y])[0], unit=(sign * across, -down))

    def _pixels(self, points):
        return np.reshape(points, (-1, 2)) * self.unit + self.foot

    def shape(self, paint, *points):
        pixels, ink = self._pixels(points), tuple(int(255 * share + 1e-6) for share in paint)
        for shift in (-self.image.width, 0, self.image.width) if self.wraps else (0,):
            if pixels[:, 0].max() + shift >= 0 and pixels[:, 0].min() + shift <= self.image.width:
                ImageDraw.Draw(self.image).polygon((pixels + np.array([shift, 0])).ravel().tolist(), ink)

    def box(self, paint, left, bottom, right, top):
        self.shape(paint, left, bottom, right, bottom, right, top, left, top)

    def oval(self, paint, x, y, across, up=None, start=0, stop=360):
        angles = np.radians(np.linspace(start, stop, 40))
        self.shape(paint, *np.stack([x + across * np.cos(angles), y + (up or across) * np.sin(angles)], axis=1))

    def line(self, paint, width, *points, taper=1):
        points = np.reshape(points, (-1, 2))
        along = np.gradient(points, axis=0)
        normals = along[:, ::-1] * [-1, 1] / np.hypot(*along.T)[:, None]
        offsets = normals * width / 2 * np.linspace(1, taper, len(points))[:, None]
        self.shape(paint, *(points + offsets), *(points - offsets)[::-1])

    def curve(self, paint, width, *points, taper=1):
        """A quadratic Bézier curve through its first and last point."""
        (first, middle, last), t = np.reshape(points, (3, 2)), np.linspace(0, 1, 12)[:, None]
        self.line(paint, width, *((1 - t) ** 2 * first + 2 * t * (1 - t) * middle + t**2 * last), taper=taper)

    def fill(self, paints, where):
        """Paints the pixels of a mask with one paint, or with one for each pixel."""
        pixels = np.where(where[..., None], 255 * paints + 1e-6, np.asarray(self.image))
        self.image.paste(Image.fromarray(pixels.astype(np.uint8)))

    @property
    def grid(self):
        """The x and y of a strip's pixels."""
        y, x = ((axis + 0.5) / FINE for axis in np.indices(self.image.size[::-1], np.float32, sparse=True))
        return x, y


def waves(rng, x, counts, fall=1.0):
    """A smooth curve, from about -1 to 1, that repeats with the strip."""
    terms = [np.sin(2 * np.pi * (count * x / STRIP + rng.random())) / count**fall for count in counts]
    return sum(terms) / np.sqrt(sum(2 / count ** (2 * fall) for count in counts)) * 1.2


def spread(rng, count, jitter=0.45):
    """Places along a strip, in a random order, that do not pile up."""
    return rng.permutation((np.arange(count) + rng.uniform(-jitter, jitter, count)) * STRIP / count % STRIP)
