"""Grey textures for the things to lie on. Each repeats seamlessly in both directions."""

import numpy as np
from scipy import ndimage, spatial

HEIGHT, WIDTH = 240, 320


def grounds(rng):
    """Eight textures, with values from 0 to 31."""
    y, x = np.indices((HEIGHT, WIDTH))

    def noise(down, across=None):
        field = ndimage.gaussian_filter(rng.normal(size=y.shape), (down, across or down), mode="wrap")
        return field / field.std()

    def cells(count):
        """The distance to the border of a pixel's cell, and a shade for that cell."""
        tree = spatial.KDTree(rng.uniform(size=(count, 2)) * y.shape, boxsize=y.shape)
        distances, nearest = tree.query(np.stack([y, x], axis=2), 2)
        return distances[..., 1] - distances[..., 0], rng.normal(size=count)[nearest[..., 0]]

    def waves(down, across, bend):
        return np.sin(2 * np.pi * (down * y / HEIGHT + across * x / WIDTH) + bend)

    plank, (gap, shade) = y // 48, cells(14)
    grain = noise(0.9, 28)[y, (x + 97 * plank) % WIDTH]
    textures = {
        "planks": 3 * grain + 3 * rng.normal(size=5)[plank] - 12 * (y % 48 < 2),
        "grass": 3.5 * noise(3.5, 0.8) + 4 * noise(20),
        "sand": 4 * waves(9, 2, 2.2 * noise(20)) + 3 * noise(26) + noise(0.8),
        "water": 5 * noise(2.5, 12) + 3 * noise(22),
        "marble": 3 * noise(24) - 13 * np.exp(-((3.5 * waves(1, 2, 1.3 * noise(22) + 0.25 * noise(4))) ** 2)),
        "clouds": 6 * noise(18, 32) + 2.2 * noise(6, 10) + 0.8 * noise(2),
        "flagstones": 3 * shade + 1.5 * noise(3) - 11 * np.exp(-((gap / 2.5) ** 2)),
        "cloth": 5 * waves(1, 5, 1.2 * noise(40, 22)) + 1.3 * noise(0.7, 5) + 1.3 * noise(5, 0.7),
    }
    return np.stack([np.round(16 + each - np.median(each)).clip(0, 31) for each in textures.values()]).astype(np.uint8)
