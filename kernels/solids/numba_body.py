"""The solid kernel's CPU body. It tests each part within its bounds alone, and then lights each pixel once."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, UInt8

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.colours_numba import write_rgb
from visgym_jax.kernels.solids import tables
from visgym_jax.kernels.solids.formulas import MASK, hit_ball, hit_box, hit_lathe, keyed, linear, shade, spread_at
from visgym_jax.kernels.solids.scene import MOST_PARTS, PART, Kinds, Model, Part, Style
from visgym_jax.kernels.solids.tables import FACES, HIT_WIDTHS, SURFACE_WIDTHS, extent, rows, turned
from visgym_jax.kernels.triangles.formulas import framing_eye, projected, rotated
from visgym_jax.kernels.triangles.scene import BACKGROUND, focal_lengths
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import maximum, minimum, to_float, to_int, where
from visgym_jax.runtime.lanes import LANES, bits_of, formula, ramp, read, write
from visgym_jax.runtime.memory import aligned
from visgym_jax.runtime.moves import address, copy, emit_row, finish_rows, row_buffer, row_in

for _function in (
    *(
        framing_eye,
        projected,
        rotated,
        linear,
        keyed,
        spread_at,
        hit_ball,
        hit_box,
        hit_lathe,
        shade,
        extent,
        rows,
        turned,
    ),
    *(tables.dot, tables.cross, tables.scaled, tables.along_ray, tables.ring_reach, tables.reach, tables.nearer_face),
):
    formula(_function)


class _Scratch(NamedTuple):
    across: Float32[np.ndarray, " pitch"]  # Nothing checks bounds, so rows are whole vectors.
    up: Float32[np.ndarray, " height"]
    rotations: Float32[np.ndarray, "2 3 3"]
    bounds: Float32[np.ndarray, "6 MOST_PARTS"]  # Each part's box in space, and later its rectangle in the panel.
    hits: Float32[np.ndarray, "columns MOST_PARTS"]
    surfaces: Float32[np.ndarray, "2 columns surfaces"]
    keys: Int32[np.ndarray, "2 height pitch"]
    missing: UInt8[np.ndarray, " bytes"]
    line: UInt8[np.ndarray, " _"]


def draw(style: Style, out: UInt8[np.ndarray, "batch height width 3"], models: Model) -> None:
    warn_of_missing(models.item)
    half = style.width // 2
    pitch = half + -half % LANES
    scratch = _Scratch(
        *style.slopes(np.arange(pitch, dtype=np.float32), np.arange(style.height, dtype=np.float32)),
        np.array([np.eye(3)] * 2, np.float32),
        np.empty((6, MOST_PARTS), np.float32),
        np.empty((sum(HIT_WIDTHS), MOST_PARTS), np.float32),
        np.empty((2, sum(SURFACE_WIDTHS), FACES * MOST_PARTS), np.float32),
        aligned((2, style.height, pitch), np.int32),
        np.tile(np.array(MISSING, np.uint8), style.width),
        row_buffer(style.width),
    )
    _draw(out, *models, style.kinds, focal_lengths(half), *scratch)


@inlined
def _vector(table: Float32[np.ndarray, "columns MOST_PARTS"], column: int, first: int) -> Any:
    at = column * MOST_PARTS + first
    return read(table, at), read(table, at + MOST_PARTS), read(table, at + 2 * MOST_PARTS)


@inlined
def _parts(table: Float32[np.ndarray, "columns MOST_PARTS"], first: int, rotation: np.ndarray, kinds: Kinds) -> Any:
    """Eight parts, rotated, and which of them are boxes."""
    part = Part(
        _vector(table, PART.centre, first),
        _vector(table, PART.x, first),
        _vector(table, PART.y, first),
        _vector(table, PART.z, first),
        _vector(table, PART.profile, first),
        _vector(table, PART.stripes, first),
        (read(table, PART.colours * MOST_PARTS + first), read(table, (PART.colours + 1) * MOST_PARTS + first)),
    )
    return turned(part, rotation), ramp() + first < kinds.boxes


@inlined
def _tabulate(table: np.ndarray, view: int, kinds: Kinds, focal: Any, width: int, scratch: _Scratch) -> None:
    """Fits the camera to one view, and fills the bounds, the hits and the surfaces."""
    count, height, bounds = kinds.boxes + kinds.lathes + kinds.balls, len(scratch.up), scratch.bounds
    for first in range(0, count, LANES):
        part, is_box = _parts(table, first, scratch.rotations[view], kinds)
        for axis in range(3):
            low, high = extent(part, axis, is_box)
            write(bounds, axis * MOST_PARTS + first, low)
            write(bounds, (axis + 3) * MOST_PARTS + first, high)
    low, high = (bounds[0, 0], bounds[1, 0], bounds[2, 0]), (bounds[3, 0], bounds[4, 0], bounds[5, 0])
    for at in range(1, count):
        low = min(low[0], bounds[0, at]), min(low[1], bounds[1, at]), min(low[2], bounds[2, at])
        high = max(high[0], bounds[3, at]), max(high[1], bounds[4, at]), max(high[2], bounds[5, at])
    camera = framing_eye(low, high, focal, height, width)

    for first in range(0, count, LANES):
        part, is_box = _parts(table, first, scratch.rotations[view], kinds)
        hit, surfaces = rows(part, camera, is_box)
        for column in range(len(hit)):
            write(scratch.hits, column * MOST_PARTS + first, hit[column])
        for face in range(FACES):
            for column in range(len(surfaces[0])):
                write(scratch.surfaces[view, column], face * MOST_PARTS + first, surfaces[face][column])
        near, far = _vector(bounds, 3, first), _vector(bounds, 0, first)
        for side in range(2):  # The top left corner, and then the bottom right.
            x, y = (near[0], far[1]) if side else (far[0], near[1])
            a = projected((x, y, near[2]), camera, focal, height, width)
            b = projected((x, y, far[2]), camera, focal, height, width)
            write(bounds, side * MOST_PARTS + first, maximum(a[0], b[0]) if side else minimum(a[0], b[0]))
            write(bounds, (side + 2) * MOST_PARTS + first, maximum(a[1], b[1]) if side else minimum(a[1], b[1]))


@inlined
def _within(low: float, high: float, count: int) -> tuple[int, int]:
    """The range of the indices below `count` that lie from `low` to `high`, roughly. It is safe for NaN too."""
    return int(low) if 0 < low < count else 0, int(high) + 1 if 0 <= high < count else count


@inlined
def _rasterise(keys: Int32[np.ndarray, "height pitch"], kinds: Kinds, scratch: _Scratch) -> None:
    (height, pitch), bounds = keys.shape, scratch.bounds
    for part in range(kinds.boxes + kinds.lathes + kinds.balls):
        left, right = _within(bounds[0, part], bounds[1, part], pitch)
        top, bottom = _within(bounds[2, part], bounds[3, part], height)
        own = scratch.hits[:, part]
        for col in range(left & -LANES, right, LANES):
            x = read(scratch.across, col)
            for row in range(top, bottom):
                key, y = read(keys, row * pitch + col), to_float(scratch.up[row])
                if part < kinds.boxes:
                    key = hit_box(key, own, part, x, y)
                elif part < kinds.boxes + kinds.lathes:
                    key = hit_lathe(key, own, part, x, y)
                else:
                    key = hit_ball(key, own, part, x, y)
                write(keys, row * pitch + col, key)


@inlined
def _light_row(
    target: int, keys: Int32[np.ndarray, " pitch"], surfaces: np.ndarray, across: np.ndarray, up: float
) -> None:
    """Writes one row of a panel to `target`, and clears its keys. A vector is shaded once for each surface in it."""
    for col in range(0, len(keys), LANES):
        key, colours = read(keys, col), to_int(BACKGROUND)
        left, lane = bits_of(key > MASK), 0
        while left:
            while not left >> lane & 1:
                lane += 1
            number = keys[col + lane] & MASK
            is_own = (key > MASK) & (key & MASK >= number) & (key & MASK <= number)
            colours = where(is_own, shade(surfaces[:, number], key, read(across, col), to_float(up)), colours)
            left &= ~bits_of(is_own)
        write(keys, col, 0)
        write_rgb(target + 3 * col, colours)


@compiled
def _draw(
    out: UInt8[np.ndarray, "batch height width 3"],
    items: Int32[np.ndarray, " batch"],
    parts: Float32[np.ndarray, "batch columns MOST_PARTS"],
    rotations: Float32[np.ndarray, "batch 3 3"],
    kinds: Kinds,
    focal: tuple[float, float],
    *arrays: Any,
) -> None:
    scratch = _Scratch(*arrays)
    (_, height, width, _), line = out.shape, row_in(scratch.line)
    for slot in range(len(out)):
        start = cursor = address(out[slot])
        views = 2 * (items[slot] >= 0)
        copy(address(scratch.rotations[1]), address(rotations[slot]), 36)
        for view in range(views):
            _tabulate(parts[slot], view, kinds, focal, width // 2, scratch)
            _rasterise(scratch.keys[view], kinds, scratch)
        for row in range(height):
            if not views:
                copy(line, address(scratch.missing), 3 * width)
            for view in range(views):
                if view:
                    write_rgb(line + 3 * (width // 2), to_int(BACKGROUND))  # An odd column lies between the panels.
                target = line + 3 * view * (width - width // 2)
                _light_row(target, scratch.keys[view, row], scratch.surfaces[view], scratch.across, scratch.up[row])
            cursor = emit_row(start, cursor, line, 3 * width)
        finish_rows(start, cursor, line)
