"""The sprite kernel's CPU body. It paints the pages in packed colours, visiting only the box of each sprite."""

from typing import Any

import numpy as np
from jaxtyping import Int32, UInt8

from visgym_jax.kernels.colours import MISSING, packed, warn_of_missing
from visgym_jax.kernels.colours_numba import write_rgb
from visgym_jax.kernels.sprites.formulas import direction, edge, ground_colour, texel_map, textured
from visgym_jax.kernels.sprites.scene import MAX_RADIUS, SINES, TURN, Atlas, Page, Scene
from visgym_jax.kernels.sprites.shading import blended, texels_at, widened
from visgym_jax.kernels.warp.blending import dim
from visgym_jax.kernels.warp.scene import BACKDROP, FRACTION_BITS, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import to_int, where
from visgym_jax.runtime.lanes import LANES, formula, ramp, read, write
from visgym_jax.runtime.memory import aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows, row_buffer, row_in

for _function in (direction, edge, ground_colour, texel_map, textured):
    formula(_function)

_MISSING = packed(MISSING)


def draw(layout: Layout, page: Page, out: np.ndarray, scenes: tuple[Panels, Scene], *tables: Any) -> None:
    panels, scene = scenes
    warn_of_missing(panels.photo)
    row = row_buffer(out.shape[2])
    _draw(out, *panels, scene, Atlas(*tables), page, layout.runs, layout.run_colours, _canvas(page, scene), row)


def colours_at(page: Page, out: np.ndarray, probes: tuple[Scene, np.ndarray, np.ndarray], *tables: Any) -> None:
    _colours_at(out, *probes, Atlas(*tables), page, _canvas(page, probes[0]))


def _canvas(page: Page, scene: Scene) -> Int32[np.ndarray, "pages page_height padded_width"]:
    """Rows are written in whole vectors, so each has slack after it. What no scene covers stays black."""
    return aligned((scene.sprites.x.shape[1], page.height, (page.width // LANES + 2) * LANES), np.int32)


@inlined
def _paint_page(
    canvas: np.ndarray, page: Page, atlas: Atlas, scene: Any, slot: int, sheet: int, first: int, stop: int
) -> None:
    """Paints the rows from `first` up to `stop`."""
    ground, sprites, height, width = scene.ground, scene.sprites, page.shown_height, page.shown_width
    texture, stop = atlas.grounds[min(max(ground.texture[slot], 0), len(atlas.grounds) - 1)], min(stop, height)
    start, line = (ground.x[slot] & 255) * width >> 8, (((ground.y[slot] & 255) * height >> 8) + first) % height
    for y in range(first, stop):
        colour, source = ground_colour(ground.top[slot], ground.bottom[slot], y, height), address(texture[line])
        at, x, target = start, 0, y * canvas.shape[1]
        while x < width:
            write(canvas, target + x, textured(colour, widened(source + at)))
            x, at = x + LANES, at + LANES
            while at >= width:
                at -= width
        line = line + 1 if line + 1 < height else 0
        write(canvas, target + width, 0)

    for layer in range(sprites.x.shape[2]):
        for n in range(sprites.x.shape[3]):
            if sprites.radius[slot, sheet, layer, n] > 0:
                _paint(canvas, page, atlas, sprites, (slot, sheet, layer, n), first, stop)


@inlined
def _paint(
    canvas: np.ndarray, page: Page, atlas: Atlas, sprites: Any, own: tuple[int, ...], first: int, stop: int
) -> None:
    """Paints one sprite, in strips of eight columns."""
    x, y, pose, colour = sprites.x[own], sprites.y[own], sprites.pose[own], sprites.colour[own]
    radius, shape = min(sprites.radius[own], MAX_RADIUS), min(max(sprites.shape[own], 0), len(atlas.texels) - 1)
    supports, most = atlas.supports[shape], radius * 128
    across, down = (1 << 22) // page.across, (1 << 22) // page.down
    left = max(edge(x, -min(radius * supports[direction(pose, 128)] + across, most), page.across), 0)
    top = max(edge(y, -min(radius * supports[direction(pose, 192)] + down, most), page.down), first)
    right = min(edge(x, min(radius * supports[direction(pose, 0)] + across, most), page.across), page.shown_width)
    bottom = min(edge(y, min(radius * supports[direction(pose, 64)] + down, most), page.down), stop)

    level, sine, cosine = atlas.levels[radius], SINES[pose & TURN - 1], SINES[pose + TURN // 4 & TURN - 1]
    side, texels, accent = level[1], address(atlas.texels[shape]) + 4 * level[0], atlas.accents[shape]
    col_x, col_y, col, row_x, row_y, row = texel_map(page, x, y, pose, sine, cosine, side, (level[2], level[3]))
    while left < right and top < bottom:
        xs = to_int(ramp()) + left
        cols, rows = xs * col_x + (col + top * col_y), xs * row_x + (row + top * row_y)
        last = where(xs < right, (side - 1) * 0x10001, 0)  # Lanes beyond the box read a corner, which is clear.
        at, end = top * canvas.shape[1] + left, bottom * canvas.shape[1]
        while at < end:
            write(canvas, at, blended(read(canvas, at), texels_at(texels, side, cols, rows, last), colour, accent))
            cols, rows, at = cols + col_y, rows + row_y, at + canvas.shape[1]
        left += LANES


@compiled
def _colours_at(
    out: Int32[np.ndarray, "batch n"],
    scene: Scene,
    ys: Int32[np.ndarray, "batch n"],
    xs: Int32[np.ndarray, "batch n"],
    atlas: Atlas,
    page: Page,
    canvas: Int32[np.ndarray, "pages page_height padded_width"],
) -> None:
    for slot in range(len(out)):
        for n in range(out.shape[1]):
            sheet, y = divmod(np.int64(ys[slot, n]), page.height)
            if n == 0 or ys[slot, n] != ys[slot, n - 1]:
                _paint_page(canvas[sheet], page, atlas, scene, slot, sheet, y, y + 1)
            out[slot, n] = canvas[sheet, y, xs[slot, n]]


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    numbers: Int32[np.ndarray, " batch"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    gains: Int32[np.ndarray, "batch panels+1"],
    scene: Scene,
    atlas: Atlas,
    page: Page,
    runs: Int32[np.ndarray, "runs 4"],
    backdrop: UInt8[np.ndarray, " bytes"],  # The colours of the backdrop's runs, end to end, and some slack.
    canvas: Int32[np.ndarray, "pages page_height padded_width"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],
) -> None:
    width, row = out.shape[2], row_in(scratch)
    for slot in range(len(out)):
        for sheet in range(len(canvas) if numbers[slot] >= 0 else 0):
            _paint_page(canvas[sheet], page, atlas, scene, slot, sheet, 0, page.height)

        start = cursor = address(out[slot])
        colours = address(backdrop)
        for run in range(len(runs)):
            y, first, stop, panel = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            target, size, gain = row + 3 * first, 3 * (stop - first), gains[slot, panel]
            if panel == BACKDROP:
                copy_roughly(target, colours, size)
                colours += size
            else:
                shift = maps[slot, np.uint32(panel)]
                at = (y + (shift[1, 2] >> FRACTION_BITS)) * canvas.shape[2] + first + (shift[0, 2] >> FRACTION_BITS)
                to, end = target, target + size
                while to < end:
                    write_rgb(to, read(canvas, at) if numbers[slot] >= 0 else to_int(_MISSING))
                    to, at = to + 3 * LANES, at + LANES
            for offset in range(0, size if gain < 256 else 0, 32):
                dim(target + offset, target + offset, gain)
            if stop == width:
                cursor = emit_row(start, cursor, row, 3 * width)
        finish_rows(start, cursor, row)
