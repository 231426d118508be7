"""The triangle kernel: a turned mesh, depth-buffered and lit, beside a portrait of it that was drawn once.

Each face has its own patch of texels, which hold colour, finish and normal. So any mix of materials, textures and
normals is drawn by one look-up a pixel. The camera looks along -z, and stands as near as the turned mesh allows. The
bodies agree to within two levels of 255, except where a pixel's centre lies on the edge of a face or of a texel.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Float32, Int32, UInt8

from visgym_jax.kernels.dispatch import Kernels, dispatch
from visgym_jax.kernels.elementwise import Values, floor, maximum, minimum, pack, sqrt, to_float, unpack, where
from visgym_jax.kernels.warp import MISSING

MESH = ("corners", "patches", "texels")
"""The arrays of a mesh, whose number of faces is a multiple of `FACE_MULTIPLE`. Unused faces have no area.

- `corners`, float32[9, faces]: x, y and z of each of the three, anticlockwise from the front.
- `patches`, float32[4, faces]: a face's first texel; its texels from the first corner toward the second, and rows of
  them toward the third; and 1 if its back is drawn too.
- `texels`, int32[texels, 2], from `pack_texels`.
"""

FACE_MULTIPLE = 16
BACKGROUND = 0xFFFFFF
OVERLAP = 1e-4  # Of a face's size, so that no pixel slips between two faces.

_TAN_ACROSS, _TAN_DOWN = math.tan(math.radians(30)), math.tan(math.radians(22.5))  # Half a square panel.


def pack_texels(
    colours: Float[np.ndarray, "texels 3"],
    finishes: Float[np.ndarray, "texels 2"],
    normals: Float[np.ndarray, "texels 3"],
) -> Int32[np.ndarray, "texels 2"]:
    """From linear colours, pairs of metalness and roughness, all from 0 to 1, and unit normals."""
    octets = np.hstack([np.sqrt(colours.clip(0, 1)) * 255, finishes.clip(0, 1) * 255, normals.clip(-1, 1) * 127 + 128])
    return octets.round().astype(np.uint8, order="C").view("<i4")


def focal_lengths(width: int) -> tuple[np.float32, np.float32]:
    return np.float32(width / 2 / _TAN_ACROSS), np.float32(width / 2 / _TAN_DOWN)


def turned(rotation: Values, x: Values, y: Values, z: Values) -> tuple[Values, Values, Values]:
    return (
        x * rotation[0, 0] + y * rotation[0, 1] + z * rotation[0, 2],
        x * rotation[1, 0] + y * rotation[1, 1] + z * rotation[1, 2],
        x * rotation[2, 0] + y * rotation[2, 1] + z * rotation[2, 2],
    )


def stand_back(low: Values, high: Values, focal: Values, height: int, width: int) -> tuple[Values, Values, Values]:
    """The eye from which the front of the box between two corners just fills the panel."""
    reach = maximum((high[0] - low[0]) * focal[0] / width, (high[1] - low[1]) * focal[1] / height)
    return (high[0] + low[0]) / 2, (high[1] + low[1]) / 2, high[2] + maximum(reach, 1e-3)


def projected(point: Values, eye: Values, focal: Values, height: int, width: int) -> tuple[Values, Values, Values]:
    """Column and row, with pixels' centres at whole numbers, and one over the depth."""
    nearness = 1.0 / (eye[2] - point[2])
    col = (point[0] - eye[0]) * nearness * focal[0] + (width - 1) / 2
    return col, (eye[1] - point[1]) * nearness * focal[1] + (height - 1) / 2, nearness


def gradients(a: Values, b: Values, c: Values, two_sided: Values) -> tuple[Values, Values, Values, Values, Values]:
    """Whether a projected face is drawn, and how its second and third corners' weights grow with column and row."""
    area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
    shown = where(two_sided > 0.0, abs(area), -area) > 1e-5
    scale = 1.0 / where(shown, area, 1.0)
    return shown, (c[1] - a[1]) * scale, (a[0] - c[0]) * scale, (a[1] - b[1]) * scale, (b[0] - a[0]) * scale


def meet_face(face: Values, x: Values, y: Values) -> tuple[Values, Values, Values, Values]:
    """Whether a face covers a pixel, one over its depth, and the second and third corners' parts of that.

    `face` holds its first corner's column and row, its four gradients, and its corners' nearness.
    """
    dx, dy = x - face[0], y - face[1]
    second, third = dx * face[2] + dy * face[3], dx * face[4] + dy * face[5]
    first = 1.0 - second - third
    covers = minimum(first, minimum(second, third)) >= -OVERLAP
    second, third = second * face[7], third * face[8]
    return covers, first * face[6] + second + third, second, third


def texel_at(patch: Values, nearness: Values, second: Values, third: Values) -> Values:
    depth = 1.0 / nearness
    col = minimum(floor(maximum(second * depth, 0.0) * patch[1]), patch[1] - to_float(1))
    row = minimum(floor(maximum(third * depth, 0.0) * patch[2]), patch[2] - to_float(1))
    return row * patch[1] + col + patch[0]


def encoded(light: Values) -> Values:
    """255 light^(1/2.2), to within three quarters of a level."""
    light = minimum(light, 1.0)
    root = sqrt(light)
    return root * 249.97 + sqrt(root) * 21.2 - light * 16.58


def lit(low: Values, high: Values, rotation: Values, across: Values, up: Values) -> Values:
    """The packed colour of a texel seen along (across, up, -1), under ambient light and a lamp at the camera."""
    x, y, z = to_float(high >> 8 & 255) - 128.0, to_float(high >> 16 & 255) - 128.0, to_float(high >> 24 & 255) - 128.0
    x, y, z = turned(rotation, x, y, z)
    unit, lean = 1.0 / sqrt(x * x + y * y + z * z + 1e-6), 1.0 / sqrt(across * across + up * up + 1.0)
    to_eye, to_lamp = (z - x * across - y * up) * (unit * lean), z * unit
    between = maximum(to_eye + to_lamp, 0.0)
    between = minimum(between * between / (2.0 + 2.0 * lean), 1.0)  # The squared cosine to the halfway direction.
    to_eye, to_lamp = abs(to_eye), maximum(to_lamp, 0.001)

    metal, rough = to_float(low >> 24 & 255) * (1 / 255), maximum(to_float(high & 255) * (1 / 255), 0.04)
    fourth, shade = rough * rough * rough * rough, (rough + 1.0) * (rough + 1.0) * 0.125
    spread = between * fourth + (1.0 - between)
    shadowing = (to_eye * (1.0 - shade) + shade) * (to_lamp * (1.0 - shade) + shade)
    highlight = fourth * to_lamp / (spread * spread * shadowing * (2 * math.pi))
    gain = (0.25 + 0.59 * (1.0 - metal) * to_lamp + metal * highlight) * (1 / 255**2)
    gloss = 0.04 * (1.0 - metal) * highlight
    red, green, blue = to_float(low & 255), to_float(low >> 8 & 255), to_float(low >> 16 & 255)
    return pack(
        encoded(red * red * gain + gloss), encoded(green * green * gain + gloss), encoded(blue * blue * gain + gloss)
    )


def portrait(mesh: Mapping[str, np.ndarray], size: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
    """On the host: a panel of (height, width) with the mesh unturned."""
    from visgym_jax.kernels.triangles_numba import draw_meshes

    out, blank = np.empty((1, size[0], 2 * size[1], 3), np.uint8), np.zeros((1, *size, 3), np.uint8)
    arrays = [np.zeros(1, np.int32), np.eye(3, dtype=np.float32)[None], *(mesh[name][None] for name in MESH), blank]
    for array in arrays:  # Numba would compile again for arrays that can be written.
        array.setflags(write=False)
    draw_meshes(out, *arrays)
    return out[0, :, size[1] :]


def draw_mesh(
    meshes: Mapping[str, Any], mesh: Int32[Array, ""], rotation: Float32[Array, "3 3"], width: int, *, kernels: Kernels
) -> UInt8[Array, "height width 3"]:
    """One of a stack of meshes: its `portrait` at the left, and itself turned at the right. Mesh -1 gives `MISSING`."""
    from visgym_jax.kernels.triangles_numba import draw_meshes

    shared = [meshes[name] for name in (*MESH, "portrait")]
    result = jax.ShapeDtypeStruct((shared[-1].shape[1], width, 3), jnp.uint8)
    scene = (jnp.where(mesh < len(shared[0]), mesh, -1).astype(jnp.int32), rotation.astype(jnp.float32))
    jax_body = functools.partial(_draw, width)
    return dispatch(draw_meshes, jax_body, result, scene, shared=shared, kernels=kernels, cost=20 * result.size)


def _draw(
    frame_width: int, mesh: Array, rotation: Array, corners: Array, patches: Array, texels: Array, portraits: Array
) -> Array:
    _, height, width, _ = portraits.shape
    focal, (y, x) = focal_lengths(width), jnp.indices((height, width), jnp.float32, sparse=True)
    points = turned(rotation, *corners[mesh].reshape(3, 3, -1).swapaxes(0, 1))
    eye = stand_back([axis.min() for axis in points], [axis.max() for axis in points], focal, height, width)
    a, b, c = zip(*projected(points, eye, focal, height, width), strict=True)
    shown, *slopes = gradients(a, b, c, patches[mesh, 3])
    faces = jnp.stack([a[0], a[1], *slopes, *(jnp.where(shown, corner[2], 0) for corner in (a, b, c))])

    def add_face(seen: tuple[Array, Array], entry: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        covers, nearness, *_ = meet_face(entry[0], x, y)
        wins = covers & (nearness > seen[0])
        return (jnp.where(wins, nearness, seen[0]), jnp.where(wins, entry[1], seen[1])), None

    # Unrolled, many faces fuse into one pass over the panel, and nothing is kept for each face at each pixel.
    seen = jnp.zeros((height, width), jnp.float32), jnp.zeros((height, width), jnp.int32)
    numbers = jnp.arange(faces.shape[1], dtype=jnp.int32)
    (nearest, face), _ = lax.scan(add_face, seen, (faces.T, numbers), unroll=FACE_MULTIPLE)
    texel = texel_at(patches[mesh][:3, face], *meet_face(faces[:, face], x, y)[1:]).astype(jnp.int32)
    across, up = (x - (width - 1) / 2) / focal[0], ((height - 1) / 2 - y) / focal[1]
    colours = jnp.where(
        nearest > 0, lit(texels[mesh, texel, 0], texels[mesh, texel, 1], rotation, across, up), BACKGROUND
    )
    gap = jnp.full((height, frame_width - 2 * width, 3), 255, jnp.uint8)
    return jnp.where(mesh >= 0, jnp.hstack([portraits[mesh], gap, unpack(colours)]), np.array(MISSING, np.uint8))
