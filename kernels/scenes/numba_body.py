"""The scene kernel's CPU body. It draws each panel in small blocks, and then puts the frame together run by run.

A block is painted only with the layers that reach it, and that no opaque layer hides. Blocks are painted in groups,
a layer at a time, so that few branches are mispredicted.
"""

import functools
from typing import Any

import numpy as np
from jaxtyping import Int16, Int32, Int64, UInt8, UInt16
from numba.cpython.unsafe.numbers import trailing_zeros

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.scenes import blocks, formulas
from visgym_jax.kernels.scenes.blocks import GROUP, PIXELS, SIDE
from visgym_jax.kernels.scenes.formulas import QUARTER_BITS
from visgym_jax.kernels.scenes.scene import MAGNIFIED, MAX_LAYERS, NEVER, NO_WRAP, Film, Scene, Shot
from visgym_jax.kernels.warp.blending import dim
from visgym_jax.kernels.warp.scene import BACKDROP, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.lanes import formula
from visgym_jax.runtime.memory import aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows, row_buffer, row_in
from visgym_jax.runtime.threads import HostBody

for _function in (formulas.aimed, formulas.terms):
    formula(_function)

_FAR = (1 << 15) - 1


def body(layout: Layout, film: Film) -> HostBody:
    """Lists the blocks that each panel needs, in groups, and gives each panel a canvas of RGB bytes."""
    origins, groups = list[np.ndarray](), list[tuple[int, int]]()
    canvases, size = np.zeros((len(layout.boxes), 2), np.int64), 0
    for panel, (left, top, right, bottom) in enumerate(layout.boxes.tolist()):
        rows, cols = -((top - bottom) // SIDE), -((left - right) // SIDE)
        y, x = np.nonzero(layout.panels[top:bottom, left:right] == panel)
        needed = np.unique(y // SIDE * cols + x // SIDE)
        for first in range(0, len(needed), GROUP):
            down, across = np.divmod(np.resize(needed[first:], GROUP), cols)
            origins.append(np.stack([left + SIDE * across, top + SIDE * down]))
            groups.append((panel, min(len(needed) - first, GROUP)))
        stride = 3 * SIDE * cols + 4  # With room for the junk that `write_out` leaves.
        canvases[panel] = size - top * stride - 3 * left, stride
        size += stride * rows * SIDE
    plan = np.array(origins, np.int32).reshape(-1, 2, GROUP), np.array(groups, np.int64).reshape(-1, 2), canvases
    return functools.partial(_run, layout, film.as_array(), plan, size)


def _run(
    layout: Layout,
    film: np.ndarray,
    plan: tuple[np.ndarray, ...],
    size: int,
    out: np.ndarray,
    frames: tuple[Panels, Scene, Shot],
    texels: np.ndarray,
    mips: np.ndarray,
) -> None:
    panels, scene, shot = frames
    warn_of_missing(panels.photo)
    # Runs are copied in whole vectors, so what they are read from has 32 spare bytes.
    missing = np.frombuffer(bytes(MISSING) * (out.shape[2] + 11), np.uint8)
    pixels = np.empty(size + 32, np.uint8), row_buffer(out.shape[2])
    planes = aligned((blocks.GROUP_PLANES + (GROUP + 1) * blocks.PLANES, PIXELS), np.int16)
    layers = np.empty((MAX_LAYERS, blocks.LAYER_WORDS), np.int32), np.empty(MAX_LAYERS, np.int64)
    fixed = texels, mips, *plan, layout.runs, layout.run_colours, missing
    order = np.lexsort(scene.parts.T[::-1])  # Frames with the same parts are drawn together, while those are cached.
    _draw(out, order, *panels, *scene[1:], *shot, *fixed, *pixels, planes, np.resize(film, blocks.FRAME_WORDS), *layers)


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
def _set_layer(layer: np.ndarray, scale: np.ndarray, offset: np.ndarray, level: int, mip: np.ndarray) -> None:
    """Also sets a box in (u, v) outside which it is clear, and the v from which it is opaque, on the safe side."""
    across, down = formulas.aimed(scale[0], offset[0], level, 0), formulas.aimed(scale[1], offset[1], level, 1)
    for at, value in enumerate((*across, *down, np.int64(mip[1]), np.int64(mip[2]), mip[3] + 1)):
        layer[blocks.AIM + at] = _twice(value)
    layer[blocks.STRIDE] = mip[2] + 1 << 16 | 1  # What a row and a column add to an index.
    layer[blocks.START] = mip[0] - mip[2] - 1  # That of row -1.
    first, is_sprite, is_solid = -1 if level == MAGNIFIED else 0, mip[1] == NO_WRAP, mip[4] != NEVER
    ends = _where_is(first, across), _where_is(mip[2], across)
    left, right = (min(ends) - 2, max(ends) + 2) if is_sprite else (-_FAR, _FAR)
    bottom = _FAR if is_solid else _where_is(mip[3] + 1, down) + 2
    opaque = _where_is(mip[4] + 1, down) + 2 if is_solid else _FAR
    for at, value in enumerate((left, right, _where_is(first + 1, down) - 2, bottom, opaque)):
        layer[blocks.BOUNDS + at] = _twice(value)


@inlined
def _where_is(texel: int, aim: tuple[int, int]) -> int:
    """The u or v at which a column or a row begins."""
    return int(min(max(((texel << QUARTER_BITS) - aim[1]) * 65536 / (aim[0] + 1e-9), 2 - _FAR), _FAR - 2))


@inlined
def _set_inks(layer: np.ndarray, inks: np.ndarray, level: int) -> None:
    for channel in range(3):
        at = 8 * channel
        own = inks[0] >> at & 255, inks[1] >> at & 255, inks[2] >> at & 255, inks[3] >> at & 255
        paired = own[1] | own[3] << 8, own[2] << 8, own[0] | 15 << 8, 0, 0  # As `blocks.paint` pairs the weights.
        for term, value in enumerate(formulas.terms(*own, 255) if level == MAGNIFIED else paired):
            layer[blocks.INKS + 5 * channel + term] = _twice(value)


@inlined
def _block(group: int, index: int) -> int:
    return group + 2 * PIXELS * (blocks.GROUP_PLANES + blocks.PLANES * index)


@inlined
def _first(group: int, members: int) -> tuple[int, int, int]:
    """The address and the index of the first of a set of blocks, and the rest of the set."""
    index = trailing_zeros(members)
    return _block(group, index), index, members & -2 << index


@inlined
def _may_overflow(affine: np.ndarray, height: int, width: int) -> bool:
    """Whether places may wrap round, so that the corners of a block do not bound it."""
    reach = np.int64(0)
    for axis in range(2):
        per_x, per_y, shift = np.int64(affine[axis, 0]), np.int64(affine[axis, 1]), np.int64(affine[axis, 2])
        reach |= abs(per_x) * (width + SIDE) + abs(per_y) * (height + SIDE) + abs(shift)
    return bool(reach >> 31)


@inlined
def _locate(group: int, left: int, frame: int, affine: np.ndarray) -> None:
    is_upright = affine[0, 1] == 0 and affine[1, 0] == 0
    while left:
        block, index, left = _first(group, left)
        if is_upright:
            blocks.locate_upright((block, group, frame, index, address(affine)))
        else:
            blocks.locate((block, group, frame, index))


@inlined
def _paint_layer(group: int, needed: int, layer: int, texels: int) -> None:
    """Each stage has a loop of its own. In a single one, the processor would wait on each block's chain of results."""
    left, seen = needed, 0
    while left:
        block, _, left = _first(group, left)
        blocks.find_texels((block, layer))
    while needed:
        block, index, needed = _first(group, needed)
        seen |= (blocks.fetch((block, layer, texels)) != 0) << index
    while seen:
        block, _, seen = _first(group, seen)
        blocks.paint((block, layer))


@inlined
def _paint_magnified(group: int, needed: int, layer: int, texels: int) -> None:
    while needed:
        block, _, needed = _first(group, needed)
        for corner in range(4):
            blocks.fetch_corner((block, group, layer, texels, corner))
        blocks.paint_magnified((block, group, layer))


@inlined
def _paint_group(
    group: int, bare: int, unsure: int, frame: int, layers: Any, levels: Any, needs: Any, texels: int
) -> None:
    """Finds the blocks that each layer needs from front to back, and paints them from back to front."""
    for at in range(len(levels) - 1, -1, -1):
        needs[at] = bare & (unsure | ~blocks.missed((group, address(layers[at]))))
        bare &= unsure | blocks.uncovered((group, address(layers[at])))
    while bare:
        block, _, bare = _first(group, bare)
        blocks.paint_sky((block, frame))
    for at, level in enumerate(levels):
        if level == MAGNIFIED:
            _paint_magnified(group, needs[at], address(layers[at]), texels)
        else:
            _paint_layer(group, needs[at], address(layers[at]), texels)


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
    origins: Int32[np.ndarray, "groups 2 blocks"],  # The x and y at which each block begins in the frame.
    groups: Int64[np.ndarray, "groups 2"],  # The panel, and how many blocks there are.
    canvases: Int64[np.ndarray, "panels 2"],  # Where the frame's pixel (0, 0) would be, and the bytes of a row.
    runs: Int32[np.ndarray, "runs 4"],
    backdrop: UInt8[np.ndarray, " bytes"],
    missing: UInt8[np.ndarray, " row_bytes"],
    canvas: UInt8[np.ndarray, " canvas_bytes"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],
    planes: Int16[np.ndarray, "planes pixels"],  # A group's, each of its blocks', and those of one that stays black.
    frame: Int32[np.ndarray, " frame_words"],  # It begins with the film.
    layers: Int32[np.ndarray, "most layer_words"],
    needs: Int64[np.ndarray, " most"],
) -> None:
    group, row, is_padded = address(planes), row_in(scratch), frame[0] != frame[2] or frame[1] != frame[3]
    for slot in order:
        _set_frame(frame, cameras[slot], fades[slot], skies[slot])
        before = levels[slot, 0]
        for number in range(len(groups) if numbers[slot] >= 0 else 0):
            panel, count = groups[number, 0], groups[number, 1]
            own, affine = levels[slot, min(panel, levels.shape[1] - 1)], address(maps[slot, panel])
            for at, level in enumerate(own):
                if number == 0 or level != before[at]:
                    mip = mips[parts[slot, at], max(level, 0)]
                    _set_layer(layers[at], scales[slot, at], offsets[slot, at], level, mip)
                    if number == 0 or (level == MAGNIFIED) != (before[at] == MAGNIFIED):
                        _set_inks(layers[at], inks[slot, at], level)
            before = own

            blocks.survey((group, address(frame), affine, address(origins[number])))
            shown, cut = ~(-2 << count - 1), 0
            unsure = shown if _may_overflow(maps[slot, panel], out.shape[1], out.shape[2]) else 0
            if is_padded:
                shown &= unsure | blocks.partly_shown((group, address(frame), affine))
                cut = unsure | shown & ~blocks.wholly_shown((group, address(frame), affine))
            _locate(group, shown, address(frame), maps[slot, panel])
            _paint_group(group, shown, unsure, address(frame), layers, own, needs, address(texels))
            origin, stride = address(canvas) + canvases[panel, 0], canvases[panel, 1]
            for index in range(count):
                block = _block(group, index if shown >> index & 1 else GROUP)
                if cut >> index & 1:
                    blocks.pad((block, group, address(frame), index))
                left, top = origins[number, 0, index], origins[number, 1, index]
                blocks.write_out((block, origin + top * stride + 3 * left, stride))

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
                dim(target + done, target + done, gain)
            if right == out.shape[2]:
                cursor = emit_row(start, cursor, row, 3 * out.shape[2])
        finish_rows(start, cursor, row)
