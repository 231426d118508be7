"""Shades the floor, the ceiling, the walls and the ball in advance, with NumPy.

`across` and `down` are the slopes of rays: how far they go to the right, and downward, for each cell of depth.
"""

import numpy as np
from jaxtyping import Float

Texture = Float[np.ndarray, "rows cols 3"]
"""What covers one face of a cell, in levels from 0 to 255."""


def middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def _box_filtered(
    texture: Texture, bands: Float[np.ndarray, "2 lines"], edges: Float[np.ndarray, "lines pixels+1"]
) -> Float[np.ndarray, "lines pixels 3"]:
    """The mean of a repeating texture over each pixel's footprint, so that thin marks fade and never vanish.

    The pixels form lines. Each line lies between its two `bands` along the texture's first axis, and is cut into pixels
    at `edges` along the second. The means are differences of prefix sums, as with a summed-area table.
    """

    def integral(values: np.ndarray, lines: np.ndarray, at: np.ndarray) -> np.ndarray:
        count = values.shape[1]
        sums = (values.cumsum(axis=1) - values).reshape(-1, values.shape[2])
        whole, part = np.divmod(at * count, 1)
        index = lines * count + whole.astype(np.intp) % count
        return (
            sums.take(index, 0) + part.astype(np.float32)[..., None] * values.reshape(sums.shape).take(index, 0)
        ) / count

    mean = texture.mean(axis=(0, 1), dtype=np.float32)
    texture, lines = texture.astype(np.float32) - mean, np.arange(len(edges))[:, None]
    drift = texture.mean(axis=0)  # Without its mean, a repeating function has a repeating integral.
    low, high = integral((texture - drift).reshape(1, len(texture), -1), np.zeros((), np.intp), bands)
    profiles = ((high - low) / np.diff(bands, axis=0).T.astype(np.float32)).reshape(len(edges), -1, 3) + drift
    base = profiles.mean(axis=1, keepdims=True)
    steps = np.diff(integral(profiles - base, lines, edges), axis=1)
    return steps / np.diff(edges)[..., None].astype(np.float32) + (base + mean)


def floor_rows(texture: Texture, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Shades the floor, or the ceiling. `down` and `across` hold the slopes at the pixels' edges."""
    depths = 0.5 / np.maximum(down, 1e-4)
    return _box_filtered(texture, np.stack([depths[:-1], depths[1:]]), 0.5 + middles(depths)[:, None] * across)


def wall_rows(
    texture: Texture, depths: np.ndarray, across: np.ndarray, down: np.ndarray, behind: np.ndarray
) -> np.ndarray:
    """Shades rows in which each column's ray meets a wall at `depths`. `behind` shows above and below the wall."""
    sides = np.stack([across[:-1], across[1:]])
    along_side = (depths * abs(middles(across))) / np.maximum(abs(sides), 1e-9)
    # A wall that faces the camera is at a whole depth plus one half. Any other runs along the side of the corridor.
    bands = 0.5 + np.where(depths % 1 == 0.5, depths * sides, along_side)
    heights = 0.5 + depths[:, None] * down
    cover = (np.diff(heights.clip(0, 1)) / np.diff(heights)).T[..., None].astype(np.float32)
    wall = _box_filtered(texture.swapaxes(0, 1), bands, heights).swapaxes(0, 1)
    return (behind + (wall - behind) * cover).round().clip(0, 255).astype(np.uint8)


def discs(furthest: np.ndarray, radius: float, focal_length: float, down: np.ndarray, width: int) -> np.ndarray:
    """The ball's silhouette for each cell that it may be in: in each row, its first column and its last plus one."""
    depth = np.arange(1.0, furthest[0] + 2)[:, None, None]
    side = np.arange(-furthest[1], furthest[1] + 1.0)[:, None]
    radii = np.maximum(radius, 0.75 * depth / focal_length)  # It always covers the centre of some pixel.
    # A ray touches the sphere where its slope across solves a quadratic. `spread` is the discriminant.
    square, linear = depth**2 - radii**2, side * depth
    spread = linear**2 - square * ((down**2 + 1) * (side**2 + square) - depth**2)
    slopes = (linear[..., None] + np.sqrt(spread.clip(0))[..., None] * [-1, 1]) / square[..., None]
    return np.ceil(slopes * focal_length + (width - 1) / 2).clip(0, width).astype(np.int16)
