"""The triangle kernel's CPU body. It sets up eight faces at a time, and lights each pixel once, after the last face."""

import numpy as np
from jaxtyping import Float32, Int32, UInt8

from visgym_jax.kernels.colours import MISSING, warn_of_missing
from visgym_jax.kernels.colours_numba import write_rgb
from visgym_jax.kernels.triangles.formulas import (
    as_seen,
    bounding_box,
    cosines,
    first_word,
    framing_eye,
    gamma_encoded,
    gradients,
    intersect_face,
    lighting,
    projected,
    rotated,
    side_flag,
    texel_at,
    tinted,
)
from visgym_jax.kernels.triangles.scene import BACKGROUND, GLOWING, Meshes, Pose, focal_lengths
from visgym_jax.runtime.compiling import compiled, inlined
from visgym_jax.runtime.elementwise import Values, maximum, minimum, to_float, to_int, where
from visgym_jax.runtime.lanes import LANES, bits_of, formula, gather, ramp, read, write
from visgym_jax.runtime.memory import aligned
from visgym_jax.runtime.moves import address, copy, emit_row, finish_rows, row_buffer, row_in

for _function in (bounding_box, gradients, intersect_face, projected, framing_eye, texel_at, rotated):
    formula(_function)
for _stage in (side_flag, first_word, as_seen, cosines, gamma_encoded, lighting, tinted):
    formula(_stage)

# The rows of `faces`, which has a lane for each of eight faces. The first nine are what `intersect_face` takes, and the
# bounding box and `side_flag` follow.
_LEFT, _RIGHT, _TOP, _BOTTOM, _SIDE, _FACE_FIELDS = range(9, 15)
# The rows of `words`. For each vector of pixels that shows the mesh: its first column, and its texels' two words. The
# last row has the finished colour of every pixel.
_COLUMN, _LOW, _HIGH, _COLOUR = range(4)


def draw(out: UInt8[np.ndarray, "batch height _ 3"], scenes: Pose, *meshes: np.ndarray) -> None:
    warn_of_missing(scenes.mesh)
    _, height, width, _ = Meshes(*meshes).portrait.shape
    # Nothing below checks bounds. `_fill` works in whole vectors from any column, so it touches up to seven entries
    # past the panel's width. Each row is therefore rounded up to whole vectors, and has one more.
    panel = (height, width + -width % LANES + LANES)
    buffers = aligned(panel, np.float32), aligned(panel, np.float32), aligned((_FACE_FIELDS, LANES), np.float32)
    stages = aligned((4, panel[1]), np.int32), aligned((3, panel[1]), np.float32)
    order = scenes.mesh.argsort()  # Frames of one mesh are drawn together, while its texels are in the cache.
    missing = np.tile(np.array(MISSING, np.uint8), out.shape[2])
    _draw(out, order, *scenes, *meshes, focal_lengths(width), *buffers, *stages, missing, row_buffer(out.shape[2]))


@inlined
def _corner(corners: Float32[np.ndarray, "9 faces"], rotation: np.ndarray, corner: int, face: int) -> Values:
    at, step = 3 * corner * corners.shape[1] + face, corners.shape[1]
    return rotated(rotation, read(corners, at), read(corners, at + step), read(corners, at + 2 * step))


@inlined
def _least(values: Values, scratch: np.ndarray) -> Values:
    """The minimum over the lanes, in every lane."""
    write(scratch, 0, values)
    for lane in range(LANES):
        values = minimum(values, scratch[0, lane])
    return values


@inlined
def _bounds(corners: np.ndarray, rotation: np.ndarray, scratch: np.ndarray) -> tuple[Values, Values]:
    """The low and high corners of the rotated mesh's bounding box. The low z is a placeholder, which nothing reads."""
    left, bottom, back = right, top, front = _corner(corners, rotation, 0, 0)
    for corner in range(3):
        for face in range(0, corners.shape[1], LANES):
            x, y, z = _corner(corners, rotation, corner, face)
            left, bottom = minimum(left, x), minimum(bottom, y)
            right, top, front = maximum(right, x), maximum(top, y), maximum(front, z)
    low = _least(left, scratch), _least(bottom, scratch), back
    return low, (-_least(-right, scratch), -_least(-top, scratch), -_least(-front, scratch))


@inlined
def _fill(
    nearest: np.ndarray, chosen: np.ndarray, faces: np.ndarray, lane: int, patches: np.ndarray, face: int
) -> None:
    """Rasterises one of the eight `faces`: its inverse depths into `nearest`, and its texels' indices into `chosen`."""
    own = faces[:, lane]
    plane = own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7], own[8]
    patch = patches[0, face] + own[_SIDE], patches[1, face], patches[2, face]
    top, pitch = int(own[_TOP]), nearest.shape[1]
    for col in range(int(own[_LEFT]), int(own[_RIGHT]) + 1, LANES):  # Most faces are narrower than one vector.
        x, y = ramp() + col, to_float(top)
        for at in range(top * pitch + col, int(own[_BOTTOM]) * pitch + col + 1, pitch):
            (covers, inverse_depth, second, third), before = intersect_face(plane, x, y), read(nearest, at)
            wins = covers & (inverse_depth > before)
            write(nearest, at, where(wins, inverse_depth, before))
            write(chosen, at, where(wins, texel_at(patch, inverse_depth, second, third), read(chosen, at)))
            y = y + 1.0


@inlined
def _rasterise(
    nearest: Float32[np.ndarray, "height _"],
    chosen: Float32[np.ndarray, "height _"],
    faces: Float32[np.ndarray, "14 8"],
    corners: np.ndarray,
    patches: np.ndarray,
    rotation: np.ndarray,
    focal: tuple[float, float],
    width: int,
) -> None:
    height = len(nearest)
    for at in range(0, nearest.size, LANES):
        write(nearest, at, 0.0)
    low, high = _bounds(corners, rotation, faces)
    eye = framing_eye(low, high, focal, height, width)
    for first in range(0, corners.shape[1], LANES):
        a = projected(_corner(corners, rotation, 0, first), eye, focal, height, width)
        b = projected(_corner(corners, rotation, 1, first), eye, focal, height, width)
        c = projected(_corner(corners, rotation, 2, first), eye, focal, height, width)
        shown, bx, by, cx, cy = gradients(a, b, c, read(patches[3], first))
        left, top, right, bottom = bounding_box(a, b, c, height, width)
        drawn = bits_of(shown & (left <= right) & (top <= bottom))
        plane = a[0], a[1], bx, by, cx, cy, a[2], b[2], c[2]
        fields = (*plane, left, right, top, bottom, side_flag(plane))
        for field in range(len(fields)):
            write(faces, field * LANES, fields[field])
        for lane in range(LANES):
            if drawn >> lane & 1:
                _fill(nearest, chosen, faces, lane, patches, first + lane)


@inlined
def _texel(chosen: Float32[np.ndarray, " _"], col: int) -> Values:
    """Indices with their flags. A lane that shows no face holds any float, which might not convert."""
    return to_int(minimum(maximum(read(chosen, col), 0.0), 2 * GLOWING - 1))


@inlined
def _light_row(
    target: int,
    nearest: Float32[np.ndarray, " _"],
    chosen: Float32[np.ndarray, " _"],
    texels: np.ndarray,
    rotation: np.ndarray,
    up: float,
    focal: float,
    width: int,
    words: Int32[np.ndarray, "4 _"],
    reals: Float32[np.ndarray, "3 _"],
) -> None:
    """Shades one row of the panel, and writes it to `target`.

    Each stage has a loop of its own. In a single loop the processor would stall on one long dependency chain of square
    roots.
    """
    end = 0
    for col in range(0, width, LANES):
        words[_COLUMN, end] = col
        end += LANES * (bits_of(read(nearest, col) > 0.0) != 0)
        write(words[_COLOUR], col, BACKGROUND)
    glowing, last = 0, texels.size - 1
    for at in range(0, end, LANES):
        # `gather` checks no bounds, and lanes that show no face hold stale indices. So each index is clamped.
        texel = _texel(chosen, words[_COLUMN, at])
        word = minimum(first_word(texel), last - 1)
        write(words[_LOW], at, gather(texels, word))
        write(words[_HIGH], at, as_seen(gather(texels, word + 1), texel))
        glowing |= bits_of(texel >= GLOWING)
    for at in range(0, end, LANES):
        across = (ramp() + (words[_COLUMN, at] - (width - 1) / 2)) * (1 / focal)
        found = cosines(read(words[_HIGH], at), rotation, across, to_float(up))
        for stage in range(3):
            write(reals[stage], at, found[stage])
    for at in range(0, end, LANES):
        angles = read(reals[0], at), read(reals[1], at), read(reals[2], at)
        gain, gloss = lighting(read(words[_LOW], at), read(words[_HIGH], at), angles[0], angles[1], angles[2])
        write(reals[0], at, gain)
        write(reals[1], at, gloss)
    for at in range(0, end, LANES):
        low, gain, gloss, col = read(words[_LOW], at), read(reals[0], at), read(reals[1], at), words[_COLUMN, at]
        if glowing:
            texel = _texel(chosen, col)
            glow = where(texel >= GLOWING, gather(texels, minimum(first_word(texel) + 2, last)), to_int(0))
            colours = tinted(low, glow, gain, gloss)
        else:
            colours = tinted(low, to_int(0), gain, gloss)
        write(words[_COLOUR], col, where(read(nearest, col) > 0.0, colours, to_int(BACKGROUND)))
    for col in range(0, width, LANES):
        write_rgb(target + 3 * col, read(words[_COLOUR], col))


@compiled
def _draw(
    out: np.ndarray,
    order: np.ndarray,
    meshes: Int32[np.ndarray, " batch"],
    rotations: Float32[np.ndarray, "batch 3 3"],
    corners: np.ndarray,
    patches: np.ndarray,
    texels: np.ndarray,
    portraits: np.ndarray,
    focal: tuple[float, float],
    nearest: np.ndarray,
    chosen: np.ndarray,
    faces: np.ndarray,
    words: np.ndarray,
    reals: np.ndarray,
    missing: np.ndarray,
    scratch: np.ndarray,
) -> None:
    (_, height, width, _), size = portraits.shape, 3 * out.shape[2]
    line = row_in(scratch)
    for slot in order:
        start = cursor = address(out[slot])
        mesh, rotation = meshes[slot], rotations[slot]
        if mesh >= 0:
            _rasterise(nearest, chosen, faces, corners[mesh], patches[mesh], rotation, focal, width)
        for row in range(height):
            if mesh < 0:
                copy(line, address(missing), size)
            else:
                write_rgb(line + 3 * width, to_int(BACKGROUND))  # An odd column lies between the panels.
                copy(line, address(portraits[mesh, row]), 3 * width)
                target, up = line + size - 3 * width, ((height - 1) / 2 - row) / focal[1]
                _light_row(target, nearest[row], chosen[row], texels[mesh], rotation, up, focal[0], width, words, reals)
            cursor = emit_row(start, cursor, line, size)
        finish_rows(start, cursor, line)
