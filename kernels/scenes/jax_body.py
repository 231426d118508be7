"""The scene kernel's JAX body. A first pass draws each panel's bounding box, with every layer at every pixel."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.kernels.pixels import Picture, Pixels
from visgym_jax.kernels.scenes import formulas
from visgym_jax.kernels.scenes.formulas import RED_AND_BLUE, Pair
from visgym_jax.kernels.scenes.scene import MAGNIFIED, SIDE_BITS, Film, Scene, Shot
from visgym_jax.kernels.warp.jax_body import composed
from visgym_jax.kernels.warp.scene import Layout, Panels
from visgym_jax.runtime.indexing import coordinates, take

Places = Int32[Array, "batch panels rows columns"]


def picture(
    layout: Layout, film: Film, dim: bool, smooth: bool, frames: tuple[Panels, Scene, Shot], texels: Array, mips: Array
) -> Picture:
    """Without `smooth` no level is `MAGNIFIED`, and without `dim` the gains are all 1."""
    (panels, scene, shot), (left, top, right, bottom) = frames, layout.boxes.T
    rows, cols = (bottom - top).max(), -(-(right - left).max() // 4) * 4  # A thread draws four pixels at once.
    shape = (*panels.maps.shape[:2], rows, cols)
    corners = panels.maps[..., 0] * left[:, None] + panels.maps[..., 1] * top[:, None] + panels.maps[..., 2]
    maps = panels.maps.at[..., 2].set(corners).reshape(*shape[:2], 6)
    maps, (_, _, y, x) = lax.optimization_barrier(maps), coordinates(shape)
    affine = _fields(maps, shape)
    x, y = (affine[at] * x + affine[at + 1] * y + affine[at + 2] for at in (0, 3))
    boxes = lax.optimization_barrier(colours(film, smooth, scene, shot, x, y, texels, mips))

    def sample(pixels: Pixels, panel: np.ndarray) -> Array:
        y, x = (pixels.y - top[panel]).clip(0, rows - 1), (pixels.x - left[panel]).clip(0, cols - 1)
        return pixels.own(boxes, panel, y, x)

    return composed(layout, dim, panels, sample)


def colours(
    film: Film, smooth: bool, scene: Scene, shot: Shot, x: Places, y: Places, texels: Array, mips: Array
) -> Places:
    """The packed colours at fixed-point places in the picture."""
    common = jnp.concatenate([shot.camera, scene.fade, scene.sky], axis=1)[:, None]
    common, layers = lax.optimization_barrier((common, _layers(scene, shot, mips, smooth)))
    own, sizes = _fields(common, x.shape), film.as_array().tolist()
    u, v = formulas.point(x, y, sizes, own[:6])
    colour = formulas.sky(u, v, own[6:9], *map(formulas.split, own[9:]))
    for layer in jnp.unstack(layers, axis=2):
        colour = _painted(colour, u, v, _fields(layer, x.shape), texels, smooth)
    packed = colour[0] | colour[1] << 8
    return packed if film[:2] == film[2:] else jnp.where(formulas.is_shown(x, y, sizes), packed, 0)


def _fields(table: Int32[Array, "batch _ fields"], shape: tuple[int, ...]) -> list[Array]:
    return [jnp.broadcast_to(column[..., None, None], shape) for column in jnp.unstack(table, axis=2)]


def _layers(scene: Scene, shot: Shot, mips: Array, smooth: bool) -> Int32[Array, "batch views layers fields"]:
    """All that a pixel needs of each layer, in the order in which `_painted` reads it."""
    level = jnp.maximum(shot.levels, 0)
    mip = [take(mips, scene.parts[:, None], level, field) for field in range(4)]
    halves = zip(*map(formulas.split, jnp.unstack(scene.inks[:, None], axis=-1)), strict=True)
    inks = [formulas.terms(*half, bias) for half, bias in zip(halves, (RED_AND_BLUE, 0xFF), strict=True)]
    inks = inks if smooth else list(map(formulas.nested, inks))
    placing = jnp.unstack(jnp.concatenate([scene.scales, scene.offsets], axis=-1)[:, None], axis=-1)
    columns = *placing, SIDE_BITS + level, *mip, *inks[0], *inks[1], jnp.where(shot.levels == MAGNIFIED, 15, 0)
    return jnp.stack(jnp.broadcast_arrays(*columns), axis=-1).astype(jnp.int32)


def _painted(behind: Pair, u: Array, v: Array, layer: list[Array], texels: Array, smooth: bool) -> Pair:
    s, t, shift = u * layer[0] + layer[2], v * layer[1] + layer[3], layer[4]

    def texel(column: Array, row: Array) -> Array:
        return take(texels, formulas.place(column, row, *layer[5:9])).astype(jnp.int32)

    if smooth:
        fraction = layer[19]
        s, t = ((at >> shift - 4) - (fraction & 8) for at in (s, t))
        corners = [texel((s >> 4) + right, (t >> 4) + down) for down in range(2) for right in range(2)]
        weights = formulas.bilinear(corners, s & fraction, t & fraction)
    else:
        weights = formulas.nearest(texel(s >> shift, t >> shift))
    return formulas.inked(behind, weights, layer[9:14], layer[14:19])
