"""Where a glTF's triangles are: its default scene at rest, with its morph weights and skins applied."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from visgym_jax.data.meshes.gltf.files import Asset
from visgym_jax.data.meshes.gltf.schema import FAN, STRIP, TRIANGLES, Document, Node, Primitive, Visibility
from visgym_jax.data.meshes.surfaces import facing, unit

MAX_TRIANGLES, MAX_NODES, MAX_PRIMITIVES = 2_000_000, 10_000, 50_000

_MAX_MOVED = 16 * MAX_TRIANGLES  # Triangles, each counted once for every morph target or joint that moves it.
_LEAST_COST = 100  # Moving a primitive takes at least as long as moving this many triangles.

Matrix = Float[np.ndarray, "4 4"]


class Placed(NamedTuple):
    """A primitive, where one node puts it."""

    primitive: Primitive
    node: int
    morphs: list[tuple[float, dict[str, int]]]  # The targets that have a weight.

    @property
    def has_faces(self) -> bool:
        return self.primitive.mode in (TRIANGLES, STRIP, FAN)


class Layout:
    def __init__(self, asset: Asset) -> None:
        self._asset, document = asset, asset.document
        children = [child for node in document.nodes for child in node.children]
        if len(document.nodes) > MAX_NODES or len(set(children)) < len(children):
            raise ValueError(f"its nodes must form a tree of at most {MAX_NODES:,}")
        roots = sorted(set(range(len(document.nodes))) - set(children))
        self._world = dict(_descend(document, roots, hidden_too=True))
        if len(self._world) < len(document.nodes):
            raise ValueError("its nodes must form a tree, and some are their own ancestors")
        self._joints: dict[int, np.ndarray] = {}
        shown = dict(_descend(document, document.scenes[document.scene].nodes if document.scenes else roots))
        self.placed = list(itertools.islice(_primitives(document, sorted(shown)), MAX_PRIMITIVES + 1))
        self._require_modest()

    def _require_modest(self) -> None:
        if len(self.placed) > MAX_PRIMITIVES:
            raise ValueError(f"its scene is over the limit of {MAX_PRIMITIVES:,} primitives")
        total = moved = 0
        for each in filter(lambda each: each.has_faces, self.placed):
            count = self._num_vertices(each.primitive) // (3 if each.primitive.mode == TRIANGLES else 1)
            movers = len(each.morphs) + 4 * sum(name.startswith("JOINTS_") for name in each.primitive.attributes)
            total, moved = total + count, moved + max(count, _LEAST_COST) * movers
        if total > MAX_TRIANGLES:
            raise ValueError(f"its {total:,} triangles are over the limit of {MAX_TRIANGLES:,}")
        if moved > _MAX_MOVED:
            raise ValueError(f"its morph targets and joints are over the limit of {_MAX_MOVED:,} triangles moved")

    def _num_vertices(self, primitive: Primitive) -> int:
        counted = primitive.attributes["POSITION"] if primitive.indices is None else primitive.indices
        return self._asset.document.accessors[counted].count

    def _faces(self, placed: Placed) -> Int[np.ndarray, "faces 3"]:
        """The vertices of each triangle, in the order that the file gives them."""
        primitive, count = placed.primitive, self._num_vertices(placed.primitive)
        first = np.arange(max(count - 2, 0))
        if primitive.mode == STRIP:
            faces = np.stack([first, first + 1 + first % 2, first + 2 - first % 2], axis=1)
        elif primitive.mode == FAN:
            faces = np.stack([first + 1, first + 2, 0 * first], axis=1)
        else:
            faces = np.arange(count - count % 3).reshape(-1, 3)
        return faces if primitive.indices is None else self._asset.array(primitive.indices)[faces, 0]

    def attribute(self, placed: Placed, name: str, faces: np.ndarray) -> Float[np.ndarray, "faces 3 width"]:
        values = self._asset.reals(placed.primitive.attributes[name], faces, is_share=name == "COLOR_0")
        for weight, target in placed.morphs:
            if name in target:
                values = values + weight * self._asset.reals(target[name], faces)
        return values

    def corners(self, placed: Placed) -> tuple[Int[np.ndarray, "faces 3"], np.ndarray, np.ndarray]:
        """Each triangle's vertices, anticlockwise from its front, and their positions and normals in the scene."""
        faces = self._faces(placed)
        points, matrices = self.attribute(placed, "POSITION", faces), self._skinning(placed, faces)
        if matrices is None:
            matrices = self._world[placed.node][None, None, :3]
        linear = matrices[..., :3]
        points = np.einsum("...ij,...j->...i", linear, points) + matrices[..., 3]
        cofactors = np.cross(np.roll(linear, -1, axis=-2), np.roll(linear, -2, axis=-2))
        is_mirrored = (cofactors[..., 0, :] * linear[..., 0, :]).sum(axis=-1, keepdims=True) < 0
        if "NORMAL" in placed.primitive.attributes:
            normals = np.einsum("...ij,...j->...i", cofactors, self.attribute(placed, "NORMAL", faces))
        else:  # Flat shading.
            normals = facing(points)[:, None].repeat(3, axis=1)
        normals = unit(np.where(is_mirrored, -normals, normals))
        turned = is_mirrored[:, :1]  # A mirror also reverses the order of the corners.
        points, normals = (np.where(turned, each[:, ::-1], each) for each in (points, normals))
        return np.where(turned[..., 0], faces[:, ::-1], faces), points, normals

    def _skinning(self, placed: Placed, faces: np.ndarray) -> Float[np.ndarray, "faces 3 3 4"] | None:
        """The matrix of each corner of a skinned mesh. Its joints place it, and its own node does not."""
        number, attributes = self._asset.document.nodes[placed.node].skin, placed.primitive.attributes
        if number is None or "JOINTS_0" not in attributes:
            return None
        if number not in self._joints:
            skin = self._asset.document.skins[number]
            joints = np.array([self._world[joint] for joint in skin.joints])
            if skin.inverse_bind_matrices is not None:
                joints = joints @ self._asset.reals(skin.inverse_bind_matrices, slice(len(joints))).reshape(-1, 4, 4).mT
            self._joints[number] = joints[:, :3]
        vertices, corners = np.unique(faces, return_inverse=True)
        matrices, total = np.zeros((len(vertices), 3, 4)), np.zeros((len(vertices), 1, 1))
        for name in (name for name in attributes if name.startswith("JOINTS_")):
            weights = self._asset.reals(attributes[name.replace("JOINTS", "WEIGHTS")], vertices, is_share=True)
            joints = np.where(weights > 0, self._asset.array(attributes[name])[vertices], 0)
            for joint, weight in zip(joints.T, weights.T[..., None, None], strict=True):
                matrices, total = matrices + weight * self._joints[number][joint], total + weight
        return np.where(total > 0, matrices / np.maximum(total, 1e-9), self._joints[number][0])[corners]


def _descend(document: Document, roots: list[int], hidden_too: bool = False) -> Iterator[tuple[int, Matrix]]:
    """The nodes at and below `roots`, each once, with their transforms from there."""
    waiting, seen = [(root, np.eye(4)) for root in roots], set()
    while waiting:
        number, above = waiting.pop()
        node = document.nodes[number]
        is_visible = (node.extension("KHR_node_visibility", Visibility) or Visibility()).visible
        if number not in seen and (is_visible or hidden_too):
            seen.add(number)
            yield number, (matrix := above @ _local(node))
            waiting += [(child, matrix) for child in node.children]


def _local(node: Node) -> Matrix:
    if node.matrix is not None:
        return np.reshape(node.matrix, (4, 4)).T
    *axis, real = unit(np.array(node.rotation, float))
    across, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * real * across + 2 * across @ across) * node.scale
    matrix[:3, 3] = node.translation
    return matrix


def _primitives(document: Document, nodes: list[int]) -> Iterator[Placed]:
    for number in nodes:
        if (node := document.nodes[number]).mesh is not None:
            mesh = document.meshes[node.mesh]
            for primitive in mesh.primitives:
                morphs = zip(node.weights or mesh.weights, primitive.targets, strict=False)
                if "POSITION" in primitive.attributes:
                    yield Placed(primitive, number, [(weight, target) for weight, target in morphs if weight])
