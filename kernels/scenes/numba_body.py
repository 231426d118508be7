"""The scene kernel's CPU body. It draws each panel in small blocks, and then puts the frame together run by run.

A block is painted only with the layers that reach it, and that no opaque layer hides.
"""

import functools
from typing import Any

import numpy as np
from jaxtyping import Int16, Int32, Int64, UInt8, UInt16
from numba.cpython.unsafe.numbers import trailing_zeros

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.scenes import blocks, formulas
from visgym_jax.kernels.scenes.blocks import PIXELS, SIDE
from visgym_jax.kernels.scenes.formulas import QUARTER_BITS
from visgym_jax.kernels.scenes.scene import MAGNIFIED, MAX_LAYERS, NEVER, NO_WRAP, Film, Scene, Shot
from visgym_jax.kernels.warp.blending import dim
from visgym_jax.kernels.warp.scene import BACKDROP, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.lanes import formula
from visgym_jax.runtime.memory import LINE, aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows
from visgym_jax.runtime.threads import HostBody

for _function in (formulas.aimed, formulas.terms, formulas.nested):
    formula(_function)

_FAR = (1 << 15) - 1


def body(layout: Layout, film: Film) -> HostBody:
    """Lists the blocks that each panel needs, and gives each panel a canvas of RGB bytes."""
    corners, canvases, size = list[np.ndarray](), np.zeros((len(layout.boxes), 3), np.int64), 0
    for panel, (left, top, right, bottom) in enumerate(layout.boxes.tolist()):
        rows, cols = -((top - bottom) // SIDE), -((left - right) // SIDE)
        y, x = np.nonzero(layout.panels[top:bottom, left:right] == panel)
        down, across = np.divmod(np.unique(y // SIDE * cols + x // SIDE), max(cols, 1))
        corners.append(np.stack([left + SIDE * across, top + SIDE * down], axis=1))
        stride = 3 * SIDE * cols + 4  # With room for the junk that `write_out` leaves.
        # Where the frame's pixel (0, 0) would be, the bytes of a row, and the end of the panel's blocks.
        canvases[panel] = size - top * stride - 3 * left, stride, sum(map(len, corners))
        size += stride * rows * SIDE
    return functools.partial(_run, layout, film.as_array(), np.concatenate(corners).astype(np.int32), canvases, size)


def _run(
    layout: Layout,
    film: np.ndarray,
    corners: np.ndarray,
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
    block, frame = aligned((blocks.PLANES // 2, PIXELS), np.int32), np.resize(film, blocks.FRAME_WORDS)
    layers = np.empty((MAX_LAYERS, blocks.LAYER_WORDS), np.int32), np.zeros((blocks.BOUNDS, MAX_LAYERS), np.int16)
    fixed = texels, mips, corners, canvases, layout.runs, layout.run_colours, missing
    order = np.lexsort(scene.parts.T[::-1])  # Frames with the same parts are drawn together, while those are cached.
    _draw(out, order, *panels, *scene[1:], *shot, *fixed, *pixels, block, frame, *layers)


@inlined
def _twice(value: int) -> int:
    return (value & 0xFFFF) * 0x10001


@inlined
def _set_frame(frame: np.ndarray, camera: np.ndarray, fade: np.ndarray, sky: np.ndarray) -> None:
    for at in range(4):
        frame[blocks.CAMERA + at] = _twice(camera[at])
    for at in range(3):
        frame[blocks.FADE + at] = _twice(fade[at])
        for end in range(2):
            frame[blocks.SKY + 2 * at + end] = _twice(sky[end] >> 8 * at & 255)


@inlined
def _set_layer(
    layer: np.ndarray, bounds: np.ndarray, scale: np.ndarray, offset: np.ndarray, level: int, mip: np.ndarray
) -> None:
    """Also sets a box in (u, v) outside which it is clear, and the v from which it is opaque, on the safe side."""
    across, down = formulas.aimed(scale[0], offset[0], level, 0), formulas.aimed(scale[1], offset[1], level, 1)
    for at, value in enumerate((*across, *down, np.int64(mip[1]), np.int64(mip[2]), mip[3] + 1)):
        layer[blocks.AIM + at] = _twice(value)
    layer[blocks.START] = mip[0] - mip[2] - 1  # That of row -1.
    first, is_sprite, is_solid = -1 if level == MAGNIFIED else 0, mip[1] == NO_WRAP, mip[4] != NEVER
    ends = _where_is(first, across), _where_is(mip[2], across)
    bounds[blocks.LEFT] = min(ends) - 2 if is_sprite else -_FAR
    bounds[blocks.RIGHT] = max(ends) + 2 if is_sprite else _FAR
    bounds[blocks.TOP] = _where_is(first + 1, down) - 2
    bounds[blocks.BOTTOM] = _FAR if is_solid else _where_is(mip[3] + 1, down) + 2
    bounds[blocks.OPAQUE] = _where_is(mip[4] + 1, down) + 2 if is_solid else _FAR


@inlined
def _where_is(texel: int, aim: tuple[int, int]) -> int:
    """The u or v at which a column or a row begins."""
    return int(min(max(((texel << QUARTER_BITS) - aim[1]) * 65536 / (aim[0] + 1e-9), 2 - _FAR), _FAR - 2))


@inlined
def _set_inks(layer: np.ndarray, inks: np.ndarray, level: int) -> None:
    for channel in range(3):
        at = 8 * channel
        terms = formulas.terms(inks[0] >> at & 255, inks[1] >> at & 255, inks[2] >> at & 255, inks[3] >> at & 255, 255)
        terms = terms if level == MAGNIFIED else formulas.nested(terms)
        for term in range(5):
            layer[blocks.INKS + 5 * channel + term] = _twice(terms[term])


@inlined
def _paint_block(block: int, frame: int, x: int, y: int, layers: Any, bounds: int, levels: Any, texels: int) -> None:
    found, every = blocks.locate((block, frame, x, y, bounds)), (1 << len(levels)) - 1
    hiding = ~found >> MAX_LAYERS & every
    for shift in (1, 2, 4, 8):
        hiding |= hiding >> shift
    if not hiding:
        blocks.paint_sky((block, frame))
    needed = ~found & every & ~(hiding >> 1)
    while needed:
        index = trailing_zeros(needed)
        layer = address(layers) + 4 * blocks.LAYER_WORDS * index
        if levels[index] == MAGNIFIED:
            for corner in range(4):
                blocks.fetch_corner((block, layer, texels, corner))
            blocks.paint_magnified((block, layer))
        else:
            blocks.paint((block, layer, texels))
        needed &= needed - 1


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    order: Int64[np.ndarray, " batch"],
    numbers: Int32[np.ndarray, " batch"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    gains: Int32[np.ndarray, "batch panels+1"],
    skies: Int32[np.ndarray, "batch 2"],
    fades: Int32[np.ndarray, "batch 3"],
    parts: Int32[np.ndarray, "batch layers"],
    scales: Int32[np.ndarray, "batch layers 2"],
    offsets: Int32[np.ndarray, "batch layers 2"],
    inks: Int32[np.ndarray, "batch layers 4"],
    cameras: Int32[np.ndarray, "batch 4"],
    levels: Int32[np.ndarray, "batch views layers"],
    texels: UInt16[np.ndarray, " texels"],
    mips: Int32[np.ndarray, "parts levels 5"],
    corners: Int32[np.ndarray, "blocks 2"],  # The (x, y) at which each block begins in the frame, panel by panel.
    canvases: Int64[np.ndarray, "panels 3"],
    runs: Int32[np.ndarray, "runs 4"],
    backdrop: UInt8[np.ndarray, " bytes"],
    missing: UInt8[np.ndarray, " row_bytes"],
    canvas: UInt8[np.ndarray, " canvas_bytes"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],
    planes: Int32[np.ndarray, "pairs pixels"],
    frame: Int32[np.ndarray, " frame_words"],  # It begins with the film.
    layers: Int32[np.ndarray, "most layer_words"],
    bounds: Int16[np.ndarray, "bounds most"],
) -> None:
    block, row, is_padded = address(planes), address(scratch) + LINE, frame[0] != frame[2] or frame[1] != frame[3]
    for slot in order:
        _set_frame(frame, cameras[slot], fades[slot], skies[slot])
        first = 0
        for panel in range(len(canvases) if numbers[slot] >= 0 else 0):
            own, affine = levels[slot, min(panel, levels.shape[1] - 1)], maps[slot, panel]
            if panel < levels.shape[1]:
                for at, level in enumerate(own):
                    mip = mips[parts[slot, at], max(level, 0)]
                    _set_layer(layers[at], bounds[:, at], scales[slot, at], offsets[slot, at], level, mip)
                    if panel == 0 or (level == MAGNIFIED) != (levels[slot, panel - 1, at] == MAGNIFIED):
                        _set_inks(layers[at], inks[slot, at], level)
                for axis in range(2):
                    steps, per_x, per_y = planes[blocks.X // 2 + axis], affine[axis, 0], affine[axis, 1]
                    for pixel in range(PIXELS):
                        steps[pixel] = per_x * (pixel % SIDE) + per_y * (pixel // SIDE)

            origin, stride, last = address(canvas) + canvases[panel, 0], canvases[panel, 1], canvases[panel, 2]
            for index in range(first, last):
                left, top = corners[index, 0], corners[index, 1]
                x = affine[0, 0] * left + affine[0, 1] * top + affine[0, 2]
                y = affine[1, 0] * left + affine[1, 1] * top + affine[1, 2]
                shown = blocks.find_shown((block, address(frame), x, y)) if is_padded else -1
                if shown:
                    _paint_block(block, address(frame), x, y, layers, address(bounds), own, address(texels))
                if shown != -1:
                    blocks.pad((block,))
                blocks.write_out((block, origin + top * stride + 3 * left, stride))
            first = last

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
