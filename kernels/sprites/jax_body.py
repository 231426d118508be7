"""The sprite kernel's JAX body. A pixel reads one texel in each layer, however many sprites there are.

Each row and each column of a layer has a word with a bit for every sprite whose box it crosses. The boxes of a layer
are disjoint, so the two words of a pixel share at most one bit.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.kernels.pixels import Picture, Pixels
from visgym_jax.kernels.sprites import formulas
from visgym_jax.kernels.sprites.formulas import RED_AND_BLUE
from visgym_jax.kernels.sprites.scene import MAX_RADIUS, SINES, TURN, Atlas, Ground, Page, Scene, Sprites
from visgym_jax.kernels.warp.jax_body import composed
from visgym_jax.kernels.warp.scene import FRACTION_BITS, Layout, Panels
from visgym_jax.runtime.indexing import coordinates, divided, entry_at, fields_at, flattened, take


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


def colours_at(page: Page, probes: tuple[Scene, Array, Array], *tables: Array) -> Int32[Array, "batch n"]:
    return jax.vmap(lambda scene, y, x: _probed(page, scene, Atlas(*tables), y, x))(*probes)


def _probed(page: Page, scene: Scene, atlas: Atlas, y: Int32[Array, " n"], x: Int32[Array, " n"]) -> Array:
    """The packed colours of a few pixels of one scene. `y` counts from the top of the first page."""
    sprites, sheet, y, x = lax.optimization_barrier((scene.sprites, *divided(y, page.height), x))
    left, top, right, bottom = (side[sheet] for side in lax.optimization_barrier(_boxes(page, sprites, atlas)))
    y, x, (_, count, each) = y[:, None], x[:, None], left.shape
    inside = (left <= x[..., None]) & (x[..., None] < right) & (top <= y[..., None]) & (y[..., None] < bottom)
    found = jnp.where(inside, np.arange(each, dtype=np.int32), -1).max(axis=2)
    own = Sprites(*(take(field, sheet[:, None], np.arange(count), jnp.maximum(found, 0)) for field in sprites))
    entries = lax.optimization_barrier([entry * (found >= 0) for entry in _entries(page, own, atlas)])
    layers = [[entry[:, layer, None] for entry in entries] for layer in range(count)]
    return _shaded(page, atlas, y, x, _ground(page, scene.ground, atlas), layers)[:, 0]


def _pages(page: Page, scenes: Scene, atlas: Atlas) -> Int32[Array, "batch pages height width"]:
    sprites = lax.optimization_barrier(scenes.sprites)
    left, top, right, bottom = lax.optimization_barrier(_boxes(page, sprites, atlas))
    # Each layer ends with an entry of zeros, which reads a clear texel.
    entries = jnp.pad(jnp.stack(_entries(page, sprites, atlas), axis=-1), [(0, 0)] * 3 + [(0, 1), (0, 0)])
    grounds = jnp.stack(_ground(page, scenes.ground, atlas), axis=-1)
    tables = _crossed(top, bottom, page.height), _crossed(left, right, page.width), entries, grounds
    rows, cols, entries, grounds = lax.optimization_barrier(tables)
    shape = (*left.shape[:2], page.height, page.width)
    slot, sheet, y, x = (axis.reshape(-1, 1) for axis in coordinates(shape))
    words = zip(_row(rows, slot, sheet, y), _row(cols, slot, sheet, x), strict=True)
    found = (jnp.minimum(lax.clz(across & down), left.shape[3]) for across, down in words)
    layers = [_row(entries, slot, sheet, layer, sprite) for layer, sprite in enumerate(found)]
    return _shaded(page, atlas, y, x, _row(grounds, slot), layers).reshape(shape)


def _row(table: Array, *index: Any) -> list[Int32[Array, "pixels 1"]]:
    return fields_at(table.reshape(-1, table.shape[-1]), flattened(table.shape[:-1], *index))


def _crossed(first: Array, stop: Array, length: int) -> Int32[Array, "batch pages length layers"]:
    """For each row or column, a word with a bit for each sprite, the first highest."""
    at = np.arange(length, dtype=np.int32)[:, None]
    bits = (np.uint32(1 << 31) >> np.arange(first.shape[-1], dtype=np.uint32)).view(np.int32)
    words = jnp.where((first[..., None, :] <= at) & (at < stop[..., None, :]), bits, 0).sum(axis=-1, dtype=jnp.int32)
    return lax.optimization_barrier(words).mT


def _ground(page: Page, ground: Ground, atlas: Atlas) -> list[Array]:
    first = jnp.clip(ground.texture, 0, len(atlas.grounds) - 1) * page.shown_height
    shifts = (ground.y & 255) * page.shown_height >> 8, (ground.x & 255) * page.shown_width >> 8
    return [first, *shifts, ground.top, ground.bottom]


def _boxes(page: Page, sprites: Sprites, atlas: Atlas) -> list[Array]:
    """Each sprite's left, top, right and bottom; the last two exclusive."""
    (x, y, radius, shape, pose, _), boxes = _confined(sprites, atlas), []
    for angle, centre, scale in ((128, x, page.across), (192, y, page.down), (0, x, page.across), (64, y, page.down)):
        support = take(atlas.supports, shape, formulas.direction(pose, angle))
        extent = jnp.minimum(radius * support + (1 << 22) // scale, radius * 128)
        boxes.append(formulas.edge(centre, extent if angle < 128 else -extent, scale))
    return boxes


def _entries(page: Page, sprites: Sprites, atlas: Atlas) -> list[Array]:
    """What a pixel needs of the sprite that it lies in, in the order in which `_shaded` reads it."""
    x, y, radius, shape, pose, colour = _confined(sprites, atlas)
    first, side, *zoom = (take(atlas.levels, radius, column) for column in range(4))
    sine, cosine = (take(SINES, pose + ahead & TURN - 1) for ahead in (0, TURN // 4))
    maps = formulas.texel_map(page, x, y, pose, sine, cosine, side, zoom)
    return [*maps, shape * atlas.texels.shape[1] + first, side - 1, colour, take(atlas.accents, shape)]


def _confined(sprites: Sprites, atlas: Atlas) -> Sprites:
    return sprites._replace(
        radius=sprites.radius.clip(0, MAX_RADIUS), shape=sprites.shape.clip(0, len(atlas.texels) - 1)
    )


def _shaded(page: Page, atlas: Atlas, y: Array, x: Array, ground: list[Array], layers: list[list[Array]]) -> Array:
    """`layers` has, for each pixel, the entries of the sprites that it lies in."""

    def wrapped(at: Array, length: int) -> Array:
        return jnp.where(at < length, at, at - length)

    height, width, (first, down, across, top, bottom) = page.shown_height, page.shown_width, ground
    place = (first + wrapped(y + down, height)) * atlas.grounds.shape[2] + wrapped(x + across, width)
    colour = formulas.textured(formulas.ground_colour(top, bottom, y, height), entry_at(atlas.grounds, place))
    for col_x, col_y, col, row_x, row_y, row, first, last, own, accent in layers:
        col = jnp.clip(col_x * x + col_y * y + col >> 16, 0, last)
        row = jnp.clip(row_x * x + row_y * y + row >> 16, 0, last)
        colour = _blended(colour, entry_at(atlas.texels, first + row * (last + 1) + col), own, accent)
    is_whole = (height, width) == (page.height, page.width)
    return colour if is_whole else jnp.where((y < height) & (x < width), colour, 0)


def _blended(beneath: Array, texel: Array, colour: Array, accent: Array) -> Array:
    own, clear, other, white = texel & 255, texel >> 8 & 255, texel >> 16 & 255, texel >> 24

    def channels(mask: int) -> Array:
        return (beneath & mask) * clear + (colour & mask) * own + (accent & mask) * other + mask * white >> 7 & mask

    return channels(RED_AND_BLUE) | channels(0xFF00)
