"""The scene kernel's CPU body. It draws each panel in small blocks, and then puts the frame together run by run.

A block is painted only with the layers that reach it, and that no opaque layer hides.
"""

import functools
from typing import Any

import numpy as np
from jaxtyping import Int32, UInt8, UInt16
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.colours_numba import write_rgb
from visgym_jax.kernels.scenes import formulas
from visgym_jax.kernels.scenes.formulas import RED_AND_BLUE
from visgym_jax.kernels.scenes.scene import MAGNIFIED, NEVER, NO_WRAP, SIDE_BITS, Film, Scene, Shot
from visgym_jax.kernels.warp.blending import dim
from visgym_jax.kernels.warp.scene import BACKDROP, FRACTION_BITS, ONE, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import to_int, where
from visgym_jax.runtime.lanes import INTS, LANES, bits_of, formula, ramp, read, write
from visgym_jax.runtime.memory import LINE, aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows
from visgym_jax.runtime.threads import HostBody
from visgym_jax.runtime.vectors import load, opaque, vector

for _function in vars(formulas).values():
    if getattr(_function, "__module__", None) == formulas.__name__:
        formula(_function)

_ROWS = 8  # A block is `LANES` pixels wide, and this high.
_BLOCK = _ROWS * LANES
_U, _V, _RED_AND_BLUE, _GREEN, _PLACES = range(0, 5 * _BLOCK, _BLOCK)  # Where each is in a block's scratch memory.
_SLOTS = 2 * LANES  # For layers.
_LEFT, _RIGHT, _TOP, _BOTTOM, _OPAQUE = range(0, 5 * _SLOTS, _SLOTS)  # Where each is in the layers' bounds.
_FAR = 1 << 30


def body(layout: Layout, film: Film) -> HostBody:
    """Lists the blocks that each panel needs, and gives each panel a canvas of RGB bytes."""
    blocks, canvases, size = list[np.ndarray](), np.zeros((len(layout.boxes), 3), np.int64), 0
    for panel, (left, top, right, bottom) in enumerate(layout.boxes.tolist()):
        rows, cols = -((top - bottom) // _ROWS), -((left - right) // LANES)
        y, x = np.nonzero(layout.panels[top:bottom, left:right] == panel)
        down, across = np.divmod(np.unique(y // _ROWS * cols + x // LANES), max(cols, 1))
        blocks.append(np.stack([left + LANES * across, top + _ROWS * down], axis=1))
        stride = 3 * LANES * cols + 4  # With room for the junk that `write_rgb` leaves.
        # Where the frame's pixel (0, 0) would be, the bytes of a row, and the end of the panel's blocks.
        canvases[panel] = size - top * stride - 3 * left, stride, sum(map(len, blocks))
        size += stride * rows * _ROWS
    return functools.partial(_run, layout, film.as_array(), np.concatenate(blocks).astype(np.int32), canvases, size)


def _run(
    layout: Layout,
    film: np.ndarray,
    blocks: np.ndarray,
    canvases: np.ndarray,
    size: int,
    out: np.ndarray,
    frames: tuple[Panels, Scene, Shot],
    texels: np.ndarray,
    mips: np.ndarray,
) -> None:
    panels, scene, shot = frames
    warn_of_missing(panels.photo)
    # Runs are copied in whole vectors, so what they are read from and written to has 32 spare bytes.
    missing = np.frombuffer(bytes(MISSING) * (out.shape[2] + 11), np.uint8)
    pixels = np.empty(size + 32, np.uint8), np.empty(LINE + len(missing), np.uint8)
    work = (aligned((count,), np.int32) for count in (_PLACES + 4 * _BLOCK, _SLOTS * 19 * LANES, 5 * _SLOTS))
    fixed = texels, mips, film, blocks, canvases, layout.runs, layout.run_colours, missing
    _draw(out, *panels, *scene[1:], *shot, *fixed, *pixels, *work)


@intrinsic
def _texels_at(_: Any, texels: Any, places: Any) -> Any:
    """Eight texels, whose indices are in memory. Loading those is quicker than taking them out of a register."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        found, word, wide = vector(16, LANES)(None), ir.IntType(32), ir.IntType(64)
        indices = opaque(builder, args[1])
        for lane in range(LANES):
            index = builder.zext(load(builder, builder.add(indices, wide(4 * lane)), word), wide)
            texel = load(builder, builder.add(args[0], builder.shl(index, wide(1))), ir.IntType(16))
            found = builder.insert_element(found, texel, word(lane))
        return builder.zext(found, vector(32, LANES))

    return INTS(types.int64, types.int64), generate


@inlined
def _set_layer(
    layers: np.ndarray, layer: int, scale: np.ndarray, offset: np.ndarray, inks: np.ndarray, level: int, mip: np.ndarray
) -> None:
    """Writes each of a layer's numbers to all lanes, so that the loops over pixels need not broadcast them."""
    a, b, c, d = formulas.split(inks[0]), formulas.split(inks[1]), formulas.split(inks[2]), formulas.split(inks[3])
    red_and_blue = formulas.terms(a[0], b[0], c[0], d[0], RED_AND_BLUE)
    green = formulas.terms(a[1], b[1], c[1], d[1], 0xFF)
    if level != MAGNIFIED:
        red_and_blue, green = formulas.nested(red_and_blue), formulas.nested(green)
    at = 19 * LANES * layer
    for axis in range(2):
        write(layers, at + axis * LANES, scale[axis])
        write(layers, at + (2 + axis) * LANES, offset[axis])
    write(layers, at + 4 * LANES, SIDE_BITS + max(level, 0))
    for field in range(4):
        write(layers, at + (5 + field) * LANES, mip[field])
    for field in range(5):
        write(layers, at + (9 + field) * LANES, red_and_blue[field])
        write(layers, at + (14 + field) * LANES, green[field])


@inlined
def _set_bounds(
    bounds: np.ndarray, layer: int, scale: np.ndarray, offset: np.ndarray, level: int, mip: np.ndarray
) -> None:
    """A box in (u, v) outside which a layer is clear, and the v from which it is opaque. They err on the safe side."""
    texel, across, down = 1 << SIDE_BITS + max(level, 0), 1 / (scale[0] + 1e-9), 1 / (scale[1] + 1e-9)
    blur = texel if level == MAGNIFIED else 0
    first, last = (-blur - offset[0]) * across, (mip[2] * texel + blur - offset[0]) * across
    is_sprite, is_solid = mip[1] == NO_WRAP, mip[4] != NEVER
    bounds[_LEFT + layer] = _whole(min(first, last) - 2) if is_sprite else -_FAR
    bounds[_RIGHT + layer] = _whole(max(first, last) + 2) if is_sprite else _FAR
    bounds[_TOP + layer] = _whole((-blur - offset[1]) * down - 2)
    bounds[_BOTTOM + layer] = _FAR if is_solid else _whole((mip[3] * texel + blur - offset[1]) * down + 2)
    bounds[_OPAQUE + layer] = _whole((mip[4] * texel + blur - offset[1]) * down + 2) if is_solid else _FAR


@inlined
def _whole(value: float) -> int:
    return int(min(max(value, -_FAR), _FAR))


@inlined
def _needed(bounds: np.ndarray, count: int, u: Any, v: Any, reach: tuple[int, int]) -> tuple[int, bool]:
    """A bit for each layer that shows within `reach` of (u, v), and whether the sky is hidden there."""
    seen = hiding = 0
    for at in range(0, count, LANES):
        across = (u + reach[0] >= read(bounds, _LEFT + at)) & (u - reach[0] <= read(bounds, _RIGHT + at))
        down = (v + reach[1] >= read(bounds, _TOP + at)) & (v - reach[1] <= read(bounds, _BOTTOM + at))
        seen |= bits_of(across & down) << at
        hiding |= bits_of(v - reach[1] >= read(bounds, _OPAQUE + at)) << at
    hiding &= (1 << count) - 1
    for shift in (1, 2, 4, 8):
        hiding |= hiding >> shift
    return seen & ((1 << count) - 1) & ~(hiding >> 1), hiding != 0


@inlined
def _reach(affine: np.ndarray, film: np.ndarray, camera: np.ndarray) -> tuple[int, int]:
    """How far in u and in v a block's pixels may be from its centre."""
    x = (abs(affine[0, 0] * (LANES - 1)) + abs(affine[0, 1] * (_ROWS - 1)) >> film[4] + 1) + 2
    y = (abs(affine[1, 0] * (LANES - 1)) + abs(affine[1, 1] * (_ROWS - 1)) >> film[5] + 1) + 2
    u, v = x * abs(camera[0]) + y * abs(camera[1]), x * abs(camera[3]) + y * abs(camera[4])
    return min((u >> FRACTION_BITS) + 2, ONE), min((v >> FRACTION_BITS) + 2, ONE)


@inlined
def _four(layers: np.ndarray, at: int) -> tuple[Any, ...]:
    return read(layers, at), read(layers, at + LANES), read(layers, at + 2 * LANES), read(layers, at + 3 * LANES)


@inlined
def _ink(block: np.ndarray, at: int, weights: Any, red_and_blue: Any, green: Any) -> None:
    behind = read(block, _RED_AND_BLUE + at), read(block, _GREEN + at)
    colour = formulas.inked(behind, weights, red_and_blue, green)
    write(block, _RED_AND_BLUE + at, colour[0])
    write(block, _GREEN + at, colour[1])


@inlined
def _paint(block: np.ndarray, layers: np.ndarray, first: int, texels: int, is_magnified: bool) -> None:
    """Paints the layer whose numbers begin at `first` over a block."""
    placing, shift, mip = _four(layers, first), read(layers, first + 4 * LANES), _four(layers, first + 5 * LANES)
    places = address(block) + 4 * _PLACES
    for at in range(0, _BLOCK, LANES):
        s, t = read(block, _U + at) * placing[0] + placing[2], read(block, _V + at) * placing[1] + placing[3]
        if is_magnified:
            column, row = s - (1 << SIDE_BITS - 1) >> SIDE_BITS, t - (1 << SIDE_BITS - 1) >> SIDE_BITS
            for corner in range(4):
                place = formulas.place(column + (corner & 1), row + (corner >> 1), *mip)
                write(block, _PLACES + corner * _BLOCK + at, place)
        else:
            write(block, _PLACES + at, formulas.place(s >> shift, t >> shift, *mip))
    red_and_blue = (*_four(layers, first + 9 * LANES), read(layers, first + 13 * LANES))
    green = (*_four(layers, first + 14 * LANES), read(layers, first + 18 * LANES))
    if not is_magnified:
        for at in range(0, _BLOCK, LANES):
            _ink(block, at, formulas.nearest(_texels_at(texels, places + 4 * at)), red_and_blue, green)
        return
    for at in range(0, _BLOCK, LANES):
        own, step = places + 4 * at, 4 * _BLOCK
        above = _texels_at(texels, own), _texels_at(texels, own + step)
        below = _texels_at(texels, own + 2 * step), _texels_at(texels, own + 3 * step)
        s, t = read(block, _U + at) * placing[0] + placing[2], read(block, _V + at) * placing[1] + placing[3]
        across, down = (s >> SIDE_BITS - 4) - 8 & 15, (t >> SIDE_BITS - 4) - 8 & 15
        _ink(block, at, formulas.bilinear((*above, *below), across, down), red_and_blue, green)


@inlined
def _six(values: np.ndarray) -> tuple[int, ...]:
    """As a tuple, which stays in registers whatever is written to memory."""
    return values[0], values[1], values[2], values[3], values[4], values[5]


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    numbers: Int32[np.ndarray, " batch"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    gains: Int32[np.ndarray, "batch panels+1"],
    skies: Int32[np.ndarray, "batch 2"],
    fades: Int32[np.ndarray, "batch 3"],
    parts: Int32[np.ndarray, "batch layers"],
    scales: Int32[np.ndarray, "batch layers 2"],
    offsets: Int32[np.ndarray, "batch layers 2"],
    inks: Int32[np.ndarray, "batch layers 4"],
    cameras: Int32[np.ndarray, "batch 6"],
    levels: Int32[np.ndarray, "batch views layers"],
    texels: UInt16[np.ndarray, " texels"],
    mips: Int32[np.ndarray, "parts levels 5"],
    sizes: Int32[np.ndarray, " 6"],  # Of the film.
    blocks: Int32[np.ndarray, "blocks 2"],  # The (x, y) at which each begins in the frame, panel by panel.
    canvases: np.ndarray,
    runs: Int32[np.ndarray, "runs 4"],
    backdrop: UInt8[np.ndarray, " bytes"],
    missing: UInt8[np.ndarray, " row_bytes"],
    canvas: UInt8[np.ndarray, " canvas_bytes"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],
    block: Int32[np.ndarray, " block_words"],
    layers: Int32[np.ndarray, " layer_words"],
    bounds: Int32[np.ndarray, " bound_words"],
) -> None:
    count, film, lanes, row = parts.shape[1], _six(sizes), to_int(ramp()), address(scratch) + LINE
    is_padded = film[0] != film[2] or film[1] != film[3]
    for slot in range(len(out)):
        camera, fade = _six(cameras[slot]), (fades[slot, 0], fades[slot, 1], fades[slot, 2])
        above, below, first = formulas.split(skies[slot, 0]), formulas.split(skies[slot, 1]), 0
        for panel in range(len(canvases) if numbers[slot] >= 0 else 0):
            view, affine = min(panel, levels.shape[1] - 1), maps[slot, panel]
            for layer in range(count if view == panel else 0):
                level, scale, offset = levels[slot, view, layer], scales[slot, layer], offsets[slot, layer]
                mip = mips[parts[slot, layer], max(level, 0)]
                _set_layer(layers, layer, scale, offset, inks[slot, layer], level, mip)
                _set_bounds(bounds, layer, scale, offset, level, mip)
            reach, stride = _reach(affine, sizes, cameras[slot]), canvases[panel, 1]
            per_x, per_y = (affine[0, 0], affine[1, 0]), (affine[0, 1], affine[1, 1])

            for index in range(first, canvases[panel, 2]):
                left, top = blocks[index, 0], blocks[index, 1]
                corner_x = per_x[0] * left + per_y[0] * top + affine[0, 2]
                corner_y = per_x[1] * left + per_y[1] * top + affine[1, 2]
                middle_x = corner_x + (per_x[0] * (LANES - 1) + per_y[0] * (_ROWS - 1) >> 1)
                middle_y = corner_y + (per_x[1] * (LANES - 1) + per_y[1] * (_ROWS - 1) >> 1)
                u, v = formulas.point(middle_x, middle_y, film, camera)
                needed, hides_sky = _needed(bounds, count, u, v, reach)
                x0, y0, shown = lanes * per_x[0] + corner_x, lanes * per_x[1] + corner_y, not is_padded
                for down in range(_ROWS if is_padded else 0):
                    shown |= bits_of(formulas.is_shown(x0 + per_y[0] * down, y0 + per_y[1] * down, film)) != 0
                x, y = x0, y0
                for at in range(0, _BLOCK if shown else 0, LANES):
                    u, v = formulas.point(x, y, film, camera)
                    write(block, _U + at, u)
                    write(block, _V + at, v)
                    if not hides_sky:
                        colour = formulas.sky(u, v, fade, above, below)
                        write(block, _RED_AND_BLUE + at, colour[0])
                        write(block, _GREEN + at, colour[1])
                    x, y = x + per_y[0], y + per_y[1]
                while needed and shown:
                    layer = trailing_zeros(needed)
                    _paint(block, layers, 19 * LANES * layer, address(texels), levels[slot, view, layer] == MAGNIFIED)
                    needed &= needed - 1
                target = address(canvas) + canvases[panel, 0] + top * stride + 3 * left
                for down in range(_ROWS):
                    packed = read(block, _RED_AND_BLUE + down * LANES) | read(block, _GREEN + down * LANES) << 8
                    if is_padded:
                        packed = where(formulas.is_shown(x0 + per_y[0] * down, y0 + per_y[1] * down, film), packed, 0)
                    write_rgb(target + down * stride, packed)
            first = canvases[panel, 2]

        start = cursor = address(out[slot])
        colours = address(backdrop)
        for run in range(len(runs)):
            line, left, right, panel = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            target, size, gain = row + 3 * left, 3 * (right - left), gains[slot, panel]
            if panel == BACKDROP:
                source, colours = colours, colours + size
            elif numbers[slot] < 0:
                source = address(missing)
            else:
                source = address(canvas) + canvases[panel, 0] + line * canvases[panel, 1] + 3 * left
            copy_roughly(target, source, size)
            for done in range(0, size if gain < 256 else 0, 32):
                dim(target + done, gain)
            if right == out.shape[2]:
                cursor = emit_row(start, cursor, row, 3 * out.shape[2])
        finish_rows(start, cursor, row)
