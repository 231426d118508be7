"""Prepares shapes and textures for pages of one size, on the host. It is exact, so every machine gets the same."""

import numpy as np
from jaxtyping import Bool, Float32, Int32, UInt8

from visgym_jax.kernels.sprites.scene import FULL, GROUND_SLACK, MAX_RADIUS, SINES, TURN, Atlas, Page

_LEVELS = 10
_BORDER = 3


def prepared(
    shapes: UInt8[np.ndarray, "shapes side side 4"],
    diameter: int,
    accents: Int32[np.ndarray, " shapes"],
    grounds: UInt8[np.ndarray, "textures height width"],
    page: Page,
) -> Atlas:
    """Builds the mip levels that sprites on this page can need.

    A pixel reads one texel, with no interpolation. So a sprite takes a level with more texels than it has pixels, and
    each level is blurred to about the width of a pixel.

    Args:
        shapes: The shares of the sprite's colour, the accent and white, and then the cover, each out of 127.
        diameter: Of the circle, about the centre of each square, that holds its shape.
        accents: Each shape's second colour.
        grounds: Textures that repeat seamlessly, with values from 0 to 31. One covers the scene.
        page: The size at which scenes are drawn.
    """
    diameters = np.array([(diameter * (256 - 75 * (n % 2)) >> 8 + n // 2) // 2 * 2 for n in range(_LEVELS)])[::-1]
    radii = np.maximum(np.arange(MAX_RADIUS + 1), 1)
    wanted = 2 * radii * max(page.across, page.down) * 7 // 6 >> 16
    level = np.minimum(np.searchsorted(diameters, wanted), _LEVELS - 1)
    sides = diameters[: level.max() + 1] + 2 * _BORDER
    planes = np.ascontiguousarray(np.moveaxis(shapes, 3, 1), np.float32)
    texels = np.concatenate([_level(planes, diameter, side) for side in sides], axis=1)
    zooms = [np.minimum((diameters[level] << 27) // (radii * scale), 1 << 18) for scale in (page.across, page.down)]
    levels = np.stack([(np.cumsum(sides**2) - sides**2)[level], sides[level], *zooms], axis=1).astype(np.int32)
    supports = _supports(shapes[..., 3] > 63, diameter)
    return Atlas(texels, accents.astype(np.int32), supports, levels, _grounds(grounds, page))  # type: ignore[arg-type]


def _weights(offsets: np.ndarray, reach: int) -> Float32[np.ndarray, "targets sources"]:
    """A tent filter in whole numbers, with each row summing to 256. Sums of its products are exact in float32."""
    running = np.maximum(reach - abs(offsets), 0).cumsum(axis=1)
    return np.diff(256 * running // np.maximum(running[:, -1:], 1), prepend=0).astype(np.float32)


def _level(planes: Float32[np.ndarray, "shapes 4 side side"], diameter: int, side: int) -> np.ndarray:
    inner, source = side - 2 * _BORDER, planes.shape[-1]
    offsets = np.arange(1 - side, side, 2)[:, None] * diameter - np.arange(1 - source, source, 2) * inner
    weights = _weights(offsets, 3 * diameter)
    weights[[0, -1]] = 0
    sums = (weights @ planes @ weights.T).astype(np.int32).reshape(len(planes), 4, -1)
    cover = (sums[:, 3] + (sums[:, 3] >> 7) + 0x8000) >> 16
    # Rounded shares may not add up to more than the cover, or a channel would overflow into the next.
    own = np.minimum(sums[:, 0] + 0x8000 >> 16, cover)
    other = np.minimum(sums[:, 1] + 0x8000 >> 16, cover - own)
    white = np.minimum(sums[:, 2] + 0x8000 >> 16, cover - own - other)
    return own | FULL - cover << 8 | other << 16 | white << 24


def _supports(solid: Bool[np.ndarray, "shapes side side"], diameter: int) -> Int32[np.ndarray, "shapes turn"]:
    side = solid.shape[1]
    half_widths = side - 2 * solid[..., ::-1].argmax(axis=2), side - 2 * solid.argmax(axis=2)
    cosines, y = np.roll(SINES, -TURN // 4), np.arange(1 - side, side, 2)[:, None]
    along = np.maximum(half_widths[0][..., None] * cosines, -half_widths[1][..., None] * cosines) + y * SINES
    return (np.where(solid.any(axis=2, keepdims=True), along, 0).max(axis=1) // (32 * diameter) + 1).astype(np.int32)


def _grounds(grounds: UInt8[np.ndarray, "textures height width"], page: Page) -> np.ndarray:
    def weights(target: int, source: int) -> np.ndarray:
        offsets, period = (
            np.arange(1, 2 * target, 2)[:, None] * source - np.arange(1, 2 * source, 2) * target,
            2 * target * source,
        )
        return _weights((offsets + period // 2) % period - period // 2, 2 * max(target, source))

    down, across = weights(page.shown_height, grounds.shape[1]), weights(page.shown_width, grounds.shape[2])
    resized = ((down @ grounds.astype(np.float32) @ across.T).astype(np.int32) + 0x8000 >> 16).astype(np.int8)
    return np.pad(resized, ((0, 0), (0, 0), (0, GROUND_SLACK)), "wrap")
