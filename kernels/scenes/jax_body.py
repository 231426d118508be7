"""The scene kernel's JAX body. A first pass draws each panel's bounding box, with every layer at every pixel."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.kernels.pixels import Picture, Pixels
from visgym_jax.kernels.scenes import formulas
from visgym_jax.kernels.scenes.formulas import QUARTER_BITS
from visgym_jax.kernels.scenes.scene import MAGNIFIED, Film, Scene, Shot
from visgym_jax.kernels.warp.jax_body import composed
from visgym_jax.kernels.warp.scene import Layout, Panels
from visgym_jax.runtime.indexing import coordinates, entry_at, fields_at, take

Column = Int32[Array, "*pixels 1"]
"""A number for each pixel, in the shape of a gather's result, so that XLA fuses all the layers."""

_POINT = 16 + QUARTER_BITS  # The bits of a place that are a fraction of a texel.
_RED_AND_BLUE = 0xFF00FF
_MASKS = _RED_AND_BLUE, -1  # Green is alone in its number, and needs none.


def picture(
    layout: Layout, film: Film, dim: bool, smooth: bool, frames: tuple[Panels, Scene, Shot], texels: Array, mips: Array
) -> Picture:
    """Without `smooth` no level is `MAGNIFIED`, and without `dim` the gains are all 1."""
    (panels, scene, shot), (left, top, right, bottom) = frames, layout.boxes.T
    rows, cols = (bottom - top).max(), (right - left).max()
    cols += -cols % 4 * (rows * cols % 4 > 0)  # A thread draws four pixels of one panel at once.
    shape = (*panels.maps.shape[:2], rows, cols)
    slot, panel, y, x = coordinates(shape)

    def place(axis: int) -> Array:
        per_x, per_y, origin = jnp.unstack(panels.maps[:, :, axis], axis=-1)
        per_x, per_y, corner = (
            term[..., None, None] for term in (per_x, per_y, per_x * left[None] + per_y * top[None] + origin)
        )
        return per_x * x + per_y * y + corner

    def for_a_gpu(*pixels: Array) -> Array:
        return _colours(film, smooth, scene, shot, tuple(each.reshape(-1, 1) for each in pixels), texels, mips)

    def for_a_cpu(slot: Array, panel: Array, x: Array, y: Array) -> Array:
        """A CPU stores every gather, so the fields of each panel are looked up once, and then broadcast."""
        pixels = tuple(each.reshape(*shape[:2], -1, 1) for each in (slot[..., :1, :1], panel[..., :1, :1], x, y))
        return _colours(film, smooth, scene, shot, pixels, texels, mips).reshape(-1, 1)

    boxes = lax.platform_dependent(slot, panel, place(0), place(1), cpu=for_a_cpu, default=for_a_gpu)
    boxes = lax.optimization_barrier(boxes).reshape(shape)

    def sample(pixels: Pixels, panel: np.ndarray) -> Array:
        y, x = (pixels.y - top[panel]).clip(0, rows - 1), (pixels.x - left[panel]).clip(0, cols - 1)
        return pixels.own(boxes, panel, y, x)

    return composed(layout, dim, panels, sample)


def _colours(
    film: Film, smooth: bool, scene: Scene, shot: Shot, pixels: tuple[Column, ...], texels: Array, mips: Array
) -> Column:
    """The packed colours of pixels, each given by its slot, its panel and its fixed-point place in the picture."""
    common = jnp.concatenate([shot.camera, scene.fade, *_split(scene.sky), scene.sky[:, :1]], axis=1)  # 12 fields.
    common, (inks, layers) = lax.optimization_barrier((common, _layers(scene, shot, mips, smooth)))
    (slot, panel, x, y), (_, views, count) = pixels, shot.levels.shape
    own, view = fields_at(common, slot), slot * views + panel * (views > 1)
    across, down = map(formulas.centred, (x, y), film[2:], film.spare_bits)
    u, v = formulas.point(across, down, own[:4])
    share = formulas.faded(u, v, own[4:7])
    colour = [formulas.sky(share, own[at], own[at + 1], mask) for at, mask in zip((7, 9), _MASKS, strict=True)]
    for layer in range(count):
        fields = fields_at(inks, slot * count + layer)[:10] + fields_at(layers, view * count + layer)
        colour = _painted(colour, u, v, fields, texels, smooth)
    packed = colour[0] | colour[1] << 8
    if film[:2] != film[2:]:
        packed = jnp.where(formulas.is_shown(x, *film[0::2]) & formulas.is_shown(y, *film[1::2]), packed, 0)
    return packed


def _split(colours: Array) -> tuple[Array, Array]:
    return colours & _RED_AND_BLUE, colours >> 8 & 0xFF


def _layers(scene: Scene, shot: Shot, mips: Array, smooth: bool) -> list[Int32[Array, "_ fields"]]:
    """What `_painted` reads: the inks of each frame's layers, and the placing of each view's."""
    start, wrap, width, height = (take(mips, scene.parts[:, None], shot.levels.clip(0), field) for field in range(4))
    inks: list[Array] = []
    for half, bias in zip(_split(scene.inks[:, None]), (_RED_AND_BLUE, 0xFF), strict=True):
        terms = formulas.terms(half[..., 0], half[..., 1], half[..., 2], half[..., 3], bias)
        inks += terms if smooth else formulas.nested(terms)
    across, down = (
        formulas.aimed(scene.scales[:, None, :, axis], scene.offsets[:, None, :, axis], shot.levels, border=axis)
        for axis in range(2)
    )
    # A strip's columns are moved to the top of the word, so that they wrap round by overflowing.
    lift = jnp.maximum(lax.clz(wrap) - _POINT, 0)
    placing = across[0] << lift, across[1] << 16 + lift, down[0], down[1] << 16, _POINT + lift
    mip = [start - width - 1, width + 1, height + 1] + [jnp.where(shot.levels == MAGNIFIED, 15, 0)] * smooth
    # Fused into the stack, every field's arithmetic would be run for every entry.
    groups = inks, lax.optimization_barrier([field.astype(jnp.int32) for field in (*placing, *mip)])
    padded = (group + group[: -len(group) % 4] for group in groups)  # A thread loads four fields at once.
    return [jnp.stack(group, axis=-1).reshape(-1, len(group)) for group in padded]


def _painted(behind: list[Array], u: Array, v: Array, layer: list[Array], texels: Array, smooth: bool) -> list[Array]:
    s, t = u * layer[10] + layer[11], v * layer[12] + layer[13]
    point, start, stride, last = layer[14:18]

    def texel(right: int, below: int) -> Array:
        column = jnp.minimum(lax.shift_right_logical(s + (right << point), point), stride - 1)
        row = jnp.maximum(jnp.minimum((t >> _POINT) + below, last), 0)  # In this order, it is one instruction.
        return entry_at(texels, (row * stride + start + column).astype(jnp.uint32))

    if smooth:
        corners = [texel(right, below) for below in range(2) for right in range(2)]
        weights = formulas.bilinear(corners, s >> point - 4 & layer[18], t >> _POINT - 4 & layer[18])
    else:
        weights = formulas.nearest(texel(0, 0))
    return [formulas.inked(behind[half], weights, layer[5 * half :], _MASKS[half]) for half in range(2)]
