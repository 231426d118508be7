"""The triangle kernel's JAX body.

Each face is tested only in the tiles of pixels that its bounding box touches. Those tests scatter keys into a depth
buffer, which keeps the greatest: a key is the inverse depth, with the face's number in its lowest bits. The winner at
each pixel is then shaded once.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32, UInt32

from visgym_jax.kernels.colours import MISSING, packed
from visgym_jax.kernels.pixels import Frames, Picture, Pixels, colour_at
from visgym_jax.kernels.triangles import formulas
from visgym_jax.kernels.triangles.scene import BACKGROUND, GLOWING, Meshes, Pose, focal_lengths
from visgym_jax.runtime.indexing import Index, as_gathered, columns, coordinates, divided, take, window

_TILE = 4  # Pixels along a side.
# A test rasterises one face in one tile. The scenes share each round of the loop, which has room for about what a usual
# mesh needs: for each scene, a test for each face and one and a half for each tile. More take more rounds.
_MOST_FACES = 2048  # The most faces that a round makes room for. A larger mesh takes more rounds, not more memory.


class _Faces(NamedTuple):
    """One scene's projected faces."""

    planes: list[Float32[Array, " faces"]]  # As `intersect_face` takes them.
    patches: Float32[Array, "faces 3"]  # As `texel_at` takes them, with the flag of the side that is seen.
    boxes: Int32[Array, " faces"]  # Bounding boxes in tiles, with ten bits for each of left, top and width.
    ends: Int32[Array, " faces"]  # The cumulative sum of the faces' numbers of tests.
    depths: Float32[Array, " 2"]  # The least inverse depth, and the greatest.


def draw(frame_width: int, scenes: Pose, *shared: Array) -> Frames:
    meshes = Meshes(*shared)
    _, height, width, _ = meshes.portrait.shape
    across, down, count = -(-width // _TILE), -(-height // _TILE), meshes.corners.shape[2]
    share, batch = min(count, _MOST_FACES) + 3 * across * down // 2, len(scenes.mesh)
    faces = lax.optimization_barrier(jax.vmap(functools.partial(_project, meshes))(scenes))
    planes = lax.optimization_barrier(jnp.stack(faces.planes, axis=-1))

    def add_round(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        keys, done = carry
        wanted = jnp.minimum(faces.ends[:, -1] - done, (2**31 - 1) // batch)  # So that their sum has 32 bits.
        ends, places = jnp.cumsum(wanted), jnp.arange(batch * share, dtype=jnp.int32)
        scene = _bucket(ends[None], 0, places)
        tests = jnp.where(places < ends[-1], places + take(done - (ends - wanted), scene), -1)
        scene, tests = lax.optimization_barrier((scene, tests))
        keys = _rasterise(across, scene, tests, keys, faces, planes)
        return keys, done + jnp.clip(batch * share - (ends - wanted), 0, wanted)

    start = jnp.zeros((batch, down * across, _TILE * _TILE), jnp.uint32), jnp.zeros(batch, jnp.int32)
    keys, _ = lax.while_loop(lambda carry: (carry[1] < faces.ends[:, -1]).any(), add_round, start)
    panels = lax.optimization_barrier(_shade(meshes, scenes, planes, faces.patches, keys))

    def compose(pixels: Pixels) -> Array:
        mesh, y, x, rotated_x = pixels.own(scenes.mesh), pixels.y, pixels.x, pixels.x - (frame_width - width)
        still = colour_at(meshes.portrait, jnp.maximum(mesh, 0), pixels.fixed(y * width + x.clip(0, width - 1)))
        rotated = jnp.where(pixels.fixed(rotated_x < 0), BACKGROUND, pixels.own(panels, y, rotated_x.clip(0)))
        colour = jnp.where(pixels.fixed(x < width), still, rotated)
        return jnp.where(mesh < 0, packed(MISSING), colour)

    return Picture((len(panels), height, frame_width), compose).frames()


def _project(meshes: Meshes, scene: Pose) -> _Faces:
    (_, height, width, _), mesh = meshes.portrait.shape, jnp.maximum(scene.mesh, 0)
    focal, corners = focal_lengths(width), meshes.corners[mesh]
    points = [formulas.rotated(scene.rotation, *corners[3 * corner : 3 * corner + 3]) for corner in range(3)]
    low = [functools.reduce(jnp.minimum, axis).min() for axis in zip(*points, strict=True)]
    high = [functools.reduce(jnp.maximum, axis).max() for axis in zip(*points, strict=True)]
    eye = formulas.framing_eye(low, high, focal, height, width)

    a, b, c = (formulas.projected(point, eye, focal, height, width) for point in points)
    shown, *slopes = formulas.gradients(a, b, c, meshes.patches[mesh, 3])
    left, top, right, bottom = formulas.bounding_box(a, b, c, height, width)
    shown &= (left <= right) & (top <= bottom)
    left, top, right, bottom = (lax.div(side.astype(jnp.int32), np.int32(_TILE)) for side in (left, top, right, bottom))
    counts = jnp.where(shown, (right - left + 1) * (bottom - top + 1), 0)
    planes, (first, cols, rows, _) = [a[0], a[1], *slopes, a[2], b[2], c[2]], meshes.patches[mesh]
    return _Faces(
        planes=planes,
        patches=jnp.stack([first + formulas.side_flag(planes), cols, rows], axis=-1),
        boxes=left | top << 10 | (right - left + 1) << 20,
        ends=jnp.cumsum(counts),
        depths=1 / (eye[2] - jnp.stack([low[2], high[2]])),
    )


def _number_bits(faces: int) -> int:
    """How many low bits of a key name the face. They hold `faces` - its index: the first wins a tie, and 0 is none."""
    return faces.bit_length()


def _bucket(ends: Int32[Array, "rows buckets"], row: Index, numbers: Int32[Array, " tests"]) -> Int32[Array, " tests"]:
    """A binary search for the first bucket of a row that ends after each number, or else its last."""
    found, count = jnp.zeros_like(numbers), ends.shape[1]
    for power in reversed(range(count.bit_length())):
        further = jnp.minimum(found + (1 << power), count - 1)
        found = jnp.where(take(ends, row, jnp.maximum(further - 1, 0)) <= numbers, further, found)
    return found


def _rasterise(
    across: int,
    scene: Int32[Array, " tests"],
    tests: Int32[Array, " tests"],
    keys: UInt32[Array, "batch tiles pixels"],
    faces: _Faces,
    planes: Array,
) -> Array:
    """Runs these tests of these scenes into the depth buffer `keys`. Test -1 gets a tile out of range, and drops."""
    count, face = faces.ends.shape[1], _bucket(faces.ends, scene, tests)
    box, first = (
        take(faces.boxes, scene, face),
        jnp.where(face > 0, take(faces.ends, scene, jnp.maximum(face - 1, 0)), 0),
    )
    row, col = divided(tests - first, jnp.maximum(box >> 20, 1))
    tile = jnp.where(tests >= 0, (row + (box >> 10 & 1023)) * across + col + (box & 1023), keys.shape[1])
    face, tile = lax.optimization_barrier((face, tile))

    (row, col), (y, x) = divided(tile[:, None], across), divided(jnp.arange(_TILE * _TILE, dtype=jnp.int32), _TILE)
    x, y = (_TILE * col + x).astype(jnp.float32), (_TILE * row + y).astype(jnp.float32)
    # Gathered for each pixel, a face's plane stays in registers. Gathered for each test, it would be stored.
    plane = columns(
        planes.reshape(1, -1, planes.shape[2]), jnp.broadcast_to((scene * count + face)[:, None], x.shape)[None]
    )
    covers, inverse_depth, _, _ = formulas.intersect_face([column.reshape(x.shape) for column in plane], x, y)
    bits, (farthest, nearest) = _number_bits(count), (take(faces.depths, scene, end)[:, None] for end in range(2))
    levels = (1 << 32 - bits) - 1
    scale = levels / jnp.maximum(nearest - farthest, 1e-3 * nearest)
    level = jnp.minimum(jnp.maximum((inverse_depth - farthest) * scale, 0).astype(jnp.uint32), levels)
    found = jnp.where(covers, level << bits | (count - face[:, None]).astype(jnp.uint32), 0)
    return keys.at[scene, tile].max(found, mode="drop", wrap_negative_indices=False)


def _shade(
    meshes: Meshes, scenes: Pose, planes: Array, patches: Array, keys: Array
) -> Int32[Array, "batch height width"]:
    """Deferred shading: decodes each pixel's face from its key, finds the texel there, and lights it."""
    (_, height, width, _), count = meshes.portrait.shape, planes.shape[1]
    shape, across = (len(keys), height, width), -(-width // _TILE)
    keys = keys.reshape(len(keys), -1, across, _TILE, _TILE).swapaxes(2, 3).reshape(len(keys), -1, across * _TILE)
    keys = keys[:, :height, :width]
    face = jnp.minimum(count - (keys & (1 << _number_bits(count)) - 1).astype(jnp.int32), count - 1)
    mesh = jnp.broadcast_to(jnp.maximum(scenes.mesh, 0)[:, None, None], shape)

    _, y, x = as_gathered(coordinates(shape, jnp.float32))
    plane, patch = columns(planes, face), columns(patches, face)
    texel = formulas.texel_at(patch, *formulas.intersect_face(plane, x, y)[1:]).astype(jnp.int32)
    texel = lax.optimization_barrier(jnp.where(as_gathered(keys) > 0, texel, -1).reshape(shape))

    texels = meshes.texels.reshape(len(meshes.texels), -1)
    first = formulas.first_word(jnp.maximum(texel, 0))
    low, high, third = as_gathered([window(texels, mesh, first + word, 1)[0] for word in range(3)])
    texel = as_gathered(texel)
    words = low, formulas.as_seen(high, texel), jnp.where(texel >= GLOWING, third, 0)
    rotation = {
        at: as_gathered(jnp.broadcast_to(scenes.rotation[:, *at, None, None], shape)) for at in np.ndindex(3, 3)
    }
    focal = focal_lengths(width)
    colours = formulas.shade(*words, rotation, (x - (width - 1) / 2) / focal[0], ((height - 1) / 2 - y) / focal[1])
    return jnp.where(texel < 0, BACKGROUND, colours).reshape(shape)
