"""The sprite kernel's CPU body. It paints the pages in packed colours, visiting only the box of each sprite."""

import numpy as np
from jaxtyping import Int32, UInt8

from visgym_jax.kernels.colours import MISSING, packed, warn_of_missing
from visgym_jax.kernels.colours_numba import write_rgb
from visgym_jax.kernels.sprites.formulas import direction, edge, ground_colour, texel_map, textured
from visgym_jax.kernels.sprites.scene import MAX_RADIUS, SINES, TURN, Atlas, Ground, Page, Scene, Sprites
from visgym_jax.kernels.sprites.shading import blended, texels_at, widened
from visgym_jax.kernels.warp.blending import dim
from visgym_jax.kernels.warp.scene import BACKDROP, FRACTION_BITS, Layout, Panels
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import to_int, where
from visgym_jax.runtime.lanes import INTS, LANES, formula, ramp, read, write
from visgym_jax.runtime.memory import LINE, aligned
from visgym_jax.runtime.moves import address, copy_roughly, emit_row, finish_rows

for _function in (direction, edge, ground_colour, texel_map, textured):
    formula(_function)

_MISSING = packed(MISSING)


def draw(layout: Layout, page: Page, out: np.ndarray, scenes: tuple[Panels, Scene], *tables: np.ndarray) -> None:
    panels, (ground, sprites) = scenes
    warn_of_missing(panels.photo)
    # Rows are written in whole vectors, so each has slack after it. `emit_row` needs `LINE` bytes before its row.
    canvas = aligned((sprites.x.shape[1], page.height, (page.width // LANES + 2) * LANES), np.int32)
    row = np.empty(LINE + 3 * (out.shape[2] + 3 * LANES), np.uint8)
    _draw(out, *panels, ground, sprites, Atlas(*tables), page, layout.runs, layout.run_colours, canvas, row)


@inlined
def _lay_ground(canvas: np.ndarray, page: Page, grounds: np.ndarray, ground: Ground, slot: int) -> None:
    height, width = page.shown_height, page.shown_width
    texture = grounds[min(max(ground.texture[slot], 0), len(grounds) - 1)]
    first, line = (ground.x[slot] & 255) * width >> 8, (ground.y[slot] & 255) * height >> 8
    for y in range(height):
        colour, source = ground_colour(ground.top[slot], ground.bottom[slot], y, height), address(texture[line])
        at, x, target = first, 0, y * canvas.shape[1]
        while x < width:
            write(canvas, target + x, textured(colour, widened(source + at)))
            x, at = x + LANES, at + LANES
            while at >= width:
                at -= width
        line = line + 1 if line + 1 < height else 0
        write(canvas, target + width, 0)


@inlined
def _paint(
    canvas: np.ndarray, page: Page, atlas: Atlas, x: int, y: int, radius: int, shape: int, pose: int, colour: int
) -> None:
    """Paints one sprite, in strips of eight columns."""
    supports, most = atlas.supports[shape], radius * 128
    across, down = (1 << 22) // page.across, (1 << 22) // page.down
    left = max(edge(x, -min(radius * supports[direction(pose, 128)] + across, most), page.across), 0)
    top = max(edge(y, -min(radius * supports[direction(pose, 192)] + down, most), page.down), 0)
    right = min(edge(x, min(radius * supports[direction(pose, 0)] + across, most), page.across), page.shown_width)
    bottom = min(edge(y, min(radius * supports[direction(pose, 64)] + down, most), page.down), page.shown_height)

    level, sine, cosine = atlas.levels[radius], SINES[pose & TURN - 1], SINES[pose + TURN // 4 & TURN - 1]
    side, texels, accent = level[1], address(atlas.texels[shape]) + 4 * level[0], atlas.accents[shape]
    col_x, col_y, col, row_x, row_y, row = texel_map(page, x, y, pose, sine, cosine, side, (level[2], level[3]))
    while left < right:
        xs = to_int(ramp()) + left
        cols, rows = xs * col_x + (col + top * col_y), xs * row_x + (row + top * row_y)
        last = where(xs < right, (side - 1) * 0x10001, 0)  # Lanes beyond the box read a corner, which is clear.
        at, end = top * canvas.shape[1] + left, bottom * canvas.shape[1]
        while at < end:
            write(canvas, at, blended(read(canvas, at), texels_at(texels, side, cols, rows, last), colour, accent))
            cols, rows, at = cols + col_y, rows + row_y, at + canvas.shape[1]
        left += LANES


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    numbers: Int32[np.ndarray, " batch"],
    maps: Int32[np.ndarray, "batch panels 2 3"],
    gains: Int32[np.ndarray, "batch panels+1"],
    ground: Ground,
    sprites: Sprites,
    atlas: Atlas,
    page: Page,
    runs: Int32[np.ndarray, "runs 4"],
    backdrop: UInt8[np.ndarray, " bytes"],  # The colours of the backdrop's runs, end to end, and some slack.
    canvas: Int32[np.ndarray, "pages page_height padded_width"],
    scratch: UInt8[np.ndarray, " line_and_row_bytes"],
) -> None:
    width, row, count = out.shape[2], address(scratch) + LINE, sprites.x.shape[3]
    for slot in range(len(out)):
        for sheet in range(len(canvas) if numbers[slot] >= 0 else 0):
            _lay_ground(canvas[sheet], page, atlas.grounds, ground, slot)
            for layer in range(sprites.x.shape[2]):
                for n in range(count):
                    own = slot, sheet, layer, n
                    if sprites.radius[own] > 0:
                        x, y, radius = sprites.x[own], sprites.y[own], min(sprites.radius[own], MAX_RADIUS)
                        shape = min(max(sprites.shape[own], 0), len(atlas.texels) - 1)
                        _paint(canvas[sheet], page, atlas, x, y, radius, shape, sprites.pose[own], sprites.colour[own])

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
                dim(target + offset, gain)
            if stop == width:
                cursor = emit_row(start, cursor, row, 3 * width)
        finish_rows(start, cursor, row)
