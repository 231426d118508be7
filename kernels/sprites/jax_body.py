"""The sprite kernel's JAX body. A pixel reads one texel in each layer, however many sprites there are.

Each row and each column of a layer has a word with a bit for every sprite whose box it crosses. The boxes of a layer
are disjoint, so the two words of a pixel share at most one bit.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.kernels.pixels import Picture, Pixels
from visgym_jax.kernels.sprites import formulas
from visgym_jax.kernels.sprites.scene import MAX_RADIUS, SINES, TURN, Atlas, Ground, Page, Scene, Sprites
from visgym_jax.kernels.warp.jax_body import composed
from visgym_jax.kernels.warp.scene import FRACTION_BITS, Layout, Panels
from visgym_jax.runtime.indexing import coordinates, take


def picture(layout: Layout, page: Page, dim: bool, scenes: tuple[Panels, Scene], *tables: Array) -> Picture:
    """A first pass paints the pages, so that no pixel is shaded twice. The panels are then copied from them."""
    panels, scene = scenes
    pages = lax.optimization_barrier(_pages(page, scene, Atlas(*tables))).reshape(len(panels.photo), -1)
    x, y = (panels.maps[..., axis, 2] >> FRACTION_BITS for axis in range(2))
    shifts = lax.optimization_barrier(y * page.width + x)

    def sample(pixels: Pixels, panel: np.ndarray) -> Array:
        shift = pixels.own(shifts, panel if shifts.shape[1] > 1 else 0)
        return pixels.own(pages, shift + pixels.fixed(pixels.y * page.width + pixels.x))

    return composed(layout, dim, panels, sample)


def colours_at(page: Page, scene: Scene, atlas: Atlas, y: Int32[Array, " n"], x: Int32[Array, " n"]) -> Array:
    """The packed colours of a few pixels of one scene. `y` counts from the top of the first page."""
    boxes, entries = lax.optimization_barrier(_prepared(page, scene.sprites, atlas))
    sheet, y = jnp.divmod(y, page.height)
    left, top, right, bottom = (side[sheet] for side in boxes)
    inside = (left <= x[:, None, None]) & (x[:, None, None] < right)
    inside &= (top <= y[:, None, None]) & (y[:, None, None] < bottom)
    count = inside.shape[2]
    found = jnp.where(inside, np.arange(count, dtype=np.int32), count).min(axis=2)
    return _shaded(
        page,
        scene.ground,
        atlas,
        y,
        x,
        lambda layer, n: take(entries[n], sheet, layer, found[:, layer]),
        inside.shape[1],
    )


def _pages(page: Page, scenes: Scene, atlas: Atlas) -> Int32[Array, "batch pages height width"]:
    (left, top, right, bottom), entries = lax.optimization_barrier(_prepared(page, scenes.sprites, atlas))
    rows, cols = lax.optimization_barrier((_crossed(top, bottom, page.height), _crossed(left, right, page.width)))
    count, pages, layers, sprites = left.shape
    shape = (count, pages, page.height, page.width)
    slot, sheet, y, x = (axis.reshape(-1, 1, 1) for axis in coordinates(shape))

    def entry(layer: int, column: int) -> Array:
        found = lax.clz(take(rows, slot, sheet, layer, y) & take(cols, slot, sheet, layer, x))
        return take(entries[column], slot, sheet, layer, jnp.minimum(found, sprites))

    ground = Ground(*(take(field, slot) for field in scenes.ground))
    return _shaded(page, ground, atlas, y, x, entry, layers).reshape(shape)


def _crossed(first: Array, stop: Array, length: int) -> Int32[Array, "batch pages layers length"]:
    """For each row or column, a word with a bit for each sprite, the first highest."""
    at = np.arange(length, dtype=np.int32)[:, None]
    bits = (np.uint32(1 << 31) >> np.arange(first.shape[-1], dtype=np.uint32)).view(np.int32)
    return jnp.where((first[..., None, :] <= at) & (at < stop[..., None, :]), bits, 0).sum(axis=-1, dtype=jnp.int32)


def _prepared(page: Page, sprites: Sprites, atlas: Atlas) -> tuple[list[Array], list[Array]]:
    """Each sprite's box, and what a pixel in it needs. Each layer of the latter ends with a clear entry."""
    x, y, radius, shape, pose, colour = sprites
    radius, shape = jnp.clip(radius, 0, MAX_RADIUS), jnp.clip(shape, 0, len(atlas.texels) - 1)
    boxes = []
    for angle, centre, scale in ((128, x, page.across), (192, y, page.down), (0, x, page.across), (64, y, page.down)):
        support = take(atlas.supports, shape, formulas.direction(pose, angle))
        extent = jnp.minimum(radius * support + (1 << 22) // scale, radius * 128)
        boxes.append(formulas.edge(centre, extent if angle < 128 else -extent, scale))
    first, side, *zoom = (take(atlas.levels, radius, column) for column in range(4))
    sine, cosine = (take(SINES, pose + ahead & TURN - 1) for ahead in (0, TURN // 4))
    maps = formulas.texel_map(page, x, y, pose, sine, cosine, side, zoom)
    entries = *maps, shape * atlas.texels.shape[1] + first, side - 1, colour, take(atlas.accents, shape)
    return boxes, [jnp.pad(entry, [(0, 0)] * (x.ndim - 1) + [(0, 1)]) for entry in entries]


def _shaded(
    page: Page, ground: Ground, atlas: Atlas, y: Array, x: Array, entry: Callable[[int, int], Array], layers: int
) -> Array:
    """`entry(layer, n)` gives, for each pixel, the nth entry of the sprite that it lies in."""

    def wrapped(at: Array, shift: Array, length: int) -> Array:
        at = jnp.minimum(at, length - 1) + ((shift & 255) * length >> 8)
        return jnp.where(at < length, at, at - length)

    height, width, texture = page.shown_height, page.shown_width, jnp.clip(ground.texture, 0, len(atlas.grounds) - 1)
    texture = take(atlas.grounds, texture, wrapped(y, ground.y, height), wrapped(x, ground.x, width))
    colour = formulas.textured(formulas.ground_colour(ground.top, ground.bottom, y, height), texture.astype(jnp.int32))
    for layer in range(layers):
        col_x, col_y, col, row_x, row_y, row, first, last, own, accent = (entry(layer, n) for n in range(10))
        col = jnp.clip(col_x * x + col_y * y + col >> 16, 0, last)
        row = jnp.clip(row_x * x + row_y * y + row >> 16, 0, last)
        colour = formulas.blended(colour, take(atlas.texels.ravel(), first + row * (last + 1) + col), own, accent)
    is_whole = (height, width) == (page.height, page.width)
    return colour if is_whole else jnp.where((y < height) & (x < width), colour, 0)
