"""Makes a surface ready for the triangle kernel: within a budget of faces, each with its own patch of texels.

A surface with too many faces is simplified by collapsing edges. Its patches are then painted from the nearest points of
the original, normals included, so it keeps its textures and much of its relief.
"""

import threading

import numpy as np
from jaxtyping import Float, Int

from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.meshes.surfaces import Surface, areas, blend, facing, unit
from visgym_jax.kernels.triangles import FACE_MULTIPLE, lay_out, pack_glows, pack_texels
from visgym_jax.support.validation import import_extra

VERSION = 2

_TEXELS_PER_PIXEL, _MAX_TEXELS = 6, 1 << 21  # The texel budget: per pixel of a panel, and in all.
# On an untextured face, the most that the normal, or the square root of the colour, may change between texels.
_SMOOTH_STEP = 0.025
# The weight of the normal in the nearest-point search. A point that faces the opposite way counts as twice this far
# off, so the two sides of a thin wall are not confused.
_FACING_WEIGHT = 0.04
_SIMPLIFIER = threading.Lock()  # fast_simplification keeps its mesh in global variables.

Corners = Float[np.ndarray, "faces 3 3"]


def capacities(max_faces: int, panel: tuple[int, int]) -> tuple[int, int]:
    """The numbers of faces and of texels to which a baked mesh's arrays are padded."""
    texels = min(_TEXELS_PER_PIXEL * panel[0] * panel[1], _MAX_TEXELS) + max_faces
    least = 3 * max_faces // 2 + 1  # Room for one glowing texel on each face.
    return max_faces + -max_faces % FACE_MULTIPLE, max(texels, least)


def bake(surface: Surface, max_faces: int, panel: tuple[int, int]) -> Arrays:
    """Returns the arrays of the kernel's `Meshes`, except the portrait. `texels` is not yet padded to its capacity."""
    num_faces, num_texels = capacities(max_faces, panel)
    is_whole = len(surface.corners) <= max_faces
    corners = surface.corners if is_whole else _simplified(surface.corners, max_faces)

    # A patch is spanned by a face's two shorter sides, so the corner between them comes first.
    opposite = np.linalg.norm(np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1), axis=2)
    order = (opposite.argmax(axis=1)[:, None] + np.arange(3)) % 3

    def spans(values: np.ndarray) -> Float[np.ndarray, "faces 2"]:
        ordered = np.take_along_axis(values, order[..., None], axis=1)
        return np.linalg.norm(ordered[:, 1:] - ordered[:, :1], axis=2)

    enough = np.full((len(corners), 2), np.inf)
    if is_whole:
        plain = ~np.array([material.is_mapped for material in surface.materials])[surface.material]
        change = np.maximum(spans(unit(surface.normals)), 2 * spans(np.sqrt(surface.colours.clip(0, 1))))
        enough[plain] = change[plain] / _SMOOTH_STEP
    glowing = np.array([material.glows for material in surface.materials])[surface.material]
    room = 1 + (glowing if is_whole else glowing.any()) / 2  # A texel that glows has a third word.
    density, lengths = 0.8 * max(panel), spans(corners)  # Texels along a length of 1: about 1.5 for each pixel.

    def sizes_at(density: float) -> Int[np.ndarray, "faces 2"]:
        return np.ceil(np.minimum(lengths * density, enough)).clip(1).astype(int)

    while ((sizes := sizes_at(density)).prod(axis=1) * room).sum() > num_texels:
        density *= 0.95

    counts = sizes.prod(axis=1)
    firsts, face = counts.cumsum() - counts, np.repeat(np.arange(len(corners)), counts)
    cell = np.stack(np.divmod(np.arange(len(face)) - firsts[face], sizes[face, 0])[::-1], axis=1)
    used = (cell / sizes[face]).sum(axis=1) <= 1.001
    face, shares = face[used], (cell[used] + 0.5) / sizes[face[used]]
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    weights = np.empty((len(face), 3))
    np.put_along_axis(weights, order[face], np.column_stack([1 - shares.sum(axis=1), shares]), axis=1)

    origin = face
    if not is_whole:
        origin, weights = _nearest(surface, blend(corners[face], weights), unit(facing(corners))[face])
    look = surface.look(origin, weights, 1 / density)
    two_sided = np.array([material.two_sided for material in surface.materials])[surface.material[origin]]
    if not is_whole:  # A simplified face may stand for the back of the original.
        look.normals[two_sided & ((facing(surface.corners[origin]) * facing(corners)[face]).sum(axis=1) < 0)] *= -1
    words = np.zeros((len(used), 3), np.int32)
    words[used] = np.column_stack([pack_texels(look.colours, look.finishes, look.normals), pack_glows(look.glows)])
    firsts, texels = lay_out(words, counts)
    patches = np.stack([firsts, *sizes.T, np.bincount(face, two_sided) > np.bincount(face) / 2]).astype(np.float32)

    ordered = np.take_along_axis(corners, order[..., None], axis=1).reshape(-1, 9).astype(np.float32)
    spare = np.tile(ordered[0, :3], (num_faces - len(ordered), 3))
    return {
        "corners": np.ascontiguousarray(np.vstack([ordered, spare]).T),
        "patches": np.pad(patches, ((0, 0), (0, len(spare)))),
        "texels": texels,
    }


def _simplified(corners: Corners, max_faces: int) -> Corners:
    """Decimates by edge collapse. If loose or tangled parts keep it over budget, welds on ever coarser grids."""
    simplify, grid = import_extra("fast_simplification", "meshes").simplify, 1e-5
    while len(corners) > max_faces:
        points = corners.reshape(-1, 3).astype(float)
        cells = (np.round(points / grid).astype(np.int64) << np.array([0, 20, 40])).sum(axis=1)
        _, welded, counts = np.unique(cells, return_inverse=True, return_counts=True)
        points = np.stack([np.bincount(welded, axis) for axis in points.T], axis=1) / counts[:, None]
        faces = welded.reshape(-1, 3)
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        faces = np.unique(np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, 1), axis=0)
        if len(faces) > max_faces:
            with _SIMPLIFIER:
                points, faces = simplify(points, faces, target_count=max_faces)
        corners, grid = points[faces], max(1.5 * grid, 0.002)
    if not (kept := areas(corners) > 0).any():
        raise ValueError(f"nothing is left of it at {max_faces} faces")
    return corners[kept]


def _nearest(
    surface: Surface, points: Float[np.ndarray, "points 3"], normals: Float[np.ndarray, "points 3"]
) -> tuple[Int[np.ndarray, " points"], Float[np.ndarray, "points 3"]]:
    """For each point, the face and barycentric weights of a nearby surface point that has a similar normal."""
    from scipy.spatial import KDTree

    shares, count = areas(surface.corners).cumsum(dtype=float), max(2 * len(points), 20_000)
    face = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
    weights = np.random.RandomState(0).dirichlet((1, 1, 1), count)
    samples = np.hstack([blend(surface.corners[face], weights), _FACING_WEIGHT * unit(facing(surface.corners[face]))])
    tree = KDTree(samples, balanced_tree=False, compact_nodes=False)
    _, found = tree.query(np.hstack([points, _FACING_WEIGHT * normals]), eps=0.1)
    return face[found], weights[found]
