"""The warp kernel's JAX body."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from visgym_jax.kernels.colours import MISSING, packed
from visgym_jax.kernels.pixels import Picture, Pixels, colour_at, pack_on_host
from visgym_jax.kernels.warp.scene import BACKDROP, FRACTION_BITS, ONE, Layout, Panels, Photos
from visgym_jax.runtime.indexing import coordinates, window

_RED_AND_BLUE = 0xFF00FF  # They lie 16 bits apart, so one multiplication serves both.

Sampler = Callable[[Pixels, np.ndarray], Array]
"""Takes pixels and the panel that each is in, and returns the photo's packed colours there."""


def picture(layout: Layout, blend: bool, dim: bool, scenes: Panels, photos: Photos) -> Picture:
    """Without `blend` the maps are integer translations, and without `dim` the gains are all 1."""
    sample = (_blended if blend else _shifted)(layout, scenes.maps, jnp.maximum(scenes.photo, 0), photos)
    return composed(layout, dim, scenes, sample)


def composed(layout: Layout, dim: bool, scenes: Panels, sample: Sampler) -> Picture:
    """Puts what `sample` gives into the panels, or `MISSING`, and adds the backdrop and the gains."""
    backdrop = pack_on_host(layout.backdrop)

    def shade(pixels: Pixels) -> Array:
        panel = layout.panels[pixels.y, pixels.x]
        colour = jnp.where(pixels.own(scenes.photo) < 0, packed(MISSING), sample(pixels, np.maximum(panel, 0)))
        if (panel == BACKDROP).any():
            fixed = pixels.fixed(np.where(panel == BACKDROP, backdrop[pixels.y, pixels.x], -1))
            colour = jnp.where(fixed < 0, colour, fixed)
        if not dim:
            return colour
        gain = pixels.own(scenes.gains, panel % scenes.gains.shape[1])
        return _mix(0, colour & _RED_AND_BLUE, gain, _RED_AND_BLUE) | _mix(0, colour & 0xFF00, gain, 0xFF00)

    return Picture((len(scenes.photo), *layout.panels.shape), shade)


def _shifted(layout: Layout, maps: Array, photo: Array, photos: Photos) -> Sampler:
    """Samples under integer translations, each of which is one offset to add to a pixel's flat index."""
    width = photos.shape[2]
    shifts = lax.optimization_barrier((maps[..., 1, 2] >> FRACTION_BITS) * width + (maps[..., 0, 2] >> FRACTION_BITS))

    def sample(pixels: Pixels, panel: np.ndarray) -> Array:
        places = pixels.own(shifts, panel if shifts.shape[1] > 1 else 0) + pixels.fixed(pixels.y * width + pixels.x)
        return colour_at(photos, pixels.own(photo), places)

    return sample


def _blended(layout: Layout, maps: Array, photo: Array, photos: Photos) -> Sampler:
    """Samples bilinearly. A first pass draws each panel's whole bounding box, so no pixel has to look up its map."""
    (_, height, width, _), (left, top, right, bottom) = photos.shape, layout.boxes.T
    rows, cols = (bottom - top).max(), -(-(right - left).max() // 4) * 4  # A thread writes four pixels at once.
    _, _, y, x = coordinates((*maps.shape[:2], rows, cols))

    def coordinate(axis: int, size: int) -> tuple[Array, Array]:
        per_x, per_y, origin = jnp.unstack(maps[:, :, axis], axis=-1)
        corner = per_x * left[None] + per_y * top[None] + origin
        per_x, per_y, corner = (term[..., None, None] for term in (per_x, per_y, corner))
        return _split(jnp.clip(per_x * x + per_y * y + corner, 0, (size - 1) * ONE), size)

    (col, across), (row, down) = coordinate(0, width), coordinate(1, height)
    octets, photo = photos.reshape(len(photos), -1), photo[:, None, None, None]
    above, below = (window(octets, photo, 3 * ((row + step) * width + col), 6) for step in range(2))

    def bilinear(channels: Callable[[list[Array]], Array], mask: int) -> Array:
        sides = [_mix(channels(above[at:]), channels(below[at:]), down, mask) for at in (0, 3)]
        return _mix(sides[0], sides[1], across, mask)

    red_and_blue = bilinear(lambda pixel: pixel[0].astype(jnp.int32) | pixel[2].astype(jnp.int32) << 16, _RED_AND_BLUE)
    boxes = lax.optimization_barrier(red_and_blue | bilinear(lambda pixel: pixel[1].astype(jnp.int32), 0xFF) << 8)

    def sample(pixels: Pixels, panel: np.ndarray) -> Array:
        y, x = (pixels.y - top[panel]).clip(0, rows - 1), (pixels.x - left[panel]).clip(0, cols - 1)
        return pixels.own(boxes, panel, y, x)

    return sample


def _split(coordinate: Array, size: int) -> tuple[Array, Array]:
    """The first of the two pixels around a point, and the weight of the second, from 0 to 256."""
    first = jnp.minimum(coordinate >> FRACTION_BITS, size - 2)
    return first, (coordinate - first * ONE) >> (FRACTION_BITS - 8)


def _mix(first: Any, second: Array, weight: Array, mask: int) -> Array:
    """Interpolates the channels of `mask`, as `(first (256 - weight) + second weight + 128) >> 8`.

    Both colours must be 0 outside `mask`.
    """
    return first * (256 - weight) + second * weight + (0x808080 & mask) >> 8 & mask
