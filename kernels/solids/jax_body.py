"""The solid kernel's JAX body. One pass tests every part at every pixel, in registers. The next lights each pixel."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32

from visgym_jax.kernels.colours import MISSING, packed
from visgym_jax.kernels.pixels import Frames, Picture, Pixels
from visgym_jax.kernels.solids import formulas, tables
from visgym_jax.kernels.solids.scene import MOST_PARTS, PART, PART_WIDTHS, Model, Part, Style
from visgym_jax.kernels.triangles.formulas import framing_eye
from visgym_jax.kernels.triangles.scene import BACKGROUND, focal_lengths
from visgym_jax.runtime.indexing import as_gathered, columns, coordinates

Table = Float32[Array, "views rows columns"]


def draw(style: Style, models: Model) -> Frames:
    batch, half = len(models.item), style.width // 2
    panels = lax.optimization_barrier(_panels(style, *_tables(style, models))).reshape(batch, 2, style.height, half)

    def shade(pixels: Pixels) -> Array:
        view = (pixels.x >= half).astype(np.int32)
        col = pixels.x - view * (style.width - half)
        colour = pixels.own(panels, view, pixels.y, col.clip(0))
        colour = jnp.where(pixels.fixed(col < 0), BACKGROUND, colour) if style.width % 2 else colour
        return jnp.where(pixels.own(models.item) < 0, packed(MISSING), colour)

    return Picture((batch, style.height, style.width), shade).frames()


def _tables(style: Style, models: Model) -> tuple[Table, Table]:
    """The `Hit`s and the `Surface`s of each view. The barriers keep XLA from computing shared terms for each column."""
    table = jnp.repeat(models.parts, 2, axis=0).swapaxes(0, 1)
    part = Part(*(tuple(table[at : at + width]) for at, width in zip(PART, PART_WIDTHS, strict=True)))
    rotations = jnp.stack(jnp.broadcast_arrays(jnp.eye(3, dtype=jnp.float32), models.rotation), axis=1)
    part = lax.optimization_barrier(tables.turned(part, jnp.moveaxis(rotations.reshape(-1, 3, 3, 1), 0, 2)))
    is_box = np.arange(MOST_PARTS).clip(max=sum(style.kinds) - 1) < style.kinds.boxes
    low, high = zip(*lax.optimization_barrier([tables.extent(part, axis, is_box) for axis in range(3)]), strict=True)
    corners = [x.min(axis=1, keepdims=True) for x in low], [x.max(axis=1, keepdims=True) for x in high]
    camera = framing_eye(*corners, focal_lengths(style.width // 2), style.height, style.width // 2)
    hits, surfaces = lax.optimization_barrier(tables.rows(part, lax.optimization_barrier(camera), is_box))
    faces = lax.optimization_barrier([jnp.stack(face, axis=-1) for face in surfaces])
    return lax.optimization_barrier((jnp.stack(hits, axis=-1)[:, : sum(style.kinds)], jnp.hstack(faces)))


def _panels(style: Style, hits: Table, surfaces: Table) -> Int32[Array, "pixels 1 1"]:
    shape = len(hits), style.height, style.width // 2
    on_cpu, elsewhere = (functools.partial(_nearest, style, read) for read in (_sliced, _gathered))
    key = lax.optimization_barrier(lax.platform_dependent(hits, cpu=on_cpu, default=elsewhere))
    _, row, col = as_gathered(coordinates(shape, jnp.float32))
    surface = columns(surfaces, key.reshape(shape) & formulas.MASK)
    return jnp.where(key > formulas.MASK, formulas.shade(surface, key, *style.slopes(col, row)), BACKGROUND)


def _gathered(hits: Table, shape: tuple[int, ...]) -> list[Array]:
    """A GPU fuses a gather at each pixel into the pass, where each slice of the table would be a launch of its own."""
    return columns(hits.reshape(1, len(hits), -1), coordinates((1, *shape))[1])


def _sliced(hits: Table, shape: tuple[int, ...]) -> list[Array]:
    """A CPU would store that gather, which is hundreds of times as large as the frames."""
    return [jnp.broadcast_to(column[:, None, None], shape) for column in hits.reshape(len(hits), -1).T]


def _nearest(style: Style, read: Callable[..., list[Array]], hits: Table) -> Int32[Array, "pixels 1 1"]:
    shape, kinds = (len(hits), style.height, style.width // 2), style.kinds
    own = read(hits, shape)
    _, row, col = (axis.reshape(own[0].shape) for axis in coordinates(shape, jnp.float32))
    tests = [formulas.hit_box] * kinds.boxes + [formulas.hit_lathe] * kinds.lathes + [formulas.hit_ball] * kinds.balls
    key, (x, y) = jnp.zeros(row.shape, jnp.int32), style.slopes(col, row)
    for part, test in enumerate(tests):
        key = test(key, own[part * hits.shape[2] :], part, x, y)
    return as_gathered(key)
