"""Small linear algebra, written out one component at a time so that XLA can fuse it.

A component is an array whose last axis is the batch. Any axes before it count bodies, joints, pairs or contacts.
"""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32

Tree = TypeVar("Tree")
Component = Any
"""A JAX array, a NumPy constant or a number."""

_LARGEST_BLOCK = 9  # The time that XLA takes to compile an elimination grows much faster than its size.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Vector:
    x: Component
    y: Component
    z: Component

    def __iter__(self) -> Iterator[Component]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(*map(operator.add, self, other))

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(*map(operator.sub, self, other))

    def __mul__(self, factor: Component) -> "Vector":
        return Vector(*(component * factor for component in self))

    def cross(self, other: "Vector") -> "Vector":
        x, y, z = other
        return Vector(self.y * z - self.z * y, self.z * x - self.x * z, self.x * y - self.y * x)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Quaternion:
    w: Component
    vector: Vector

    def __iter__(self) -> Iterator[Component]:
        return iter((self.w, *self.vector))

    def __mul__(self, other: "Quaternion") -> "Quaternion":
        vector = other.vector * self.w + self.vector * other.w + self.vector.cross(other.vector)
        return Quaternion(self.w * other.w - dot(self.vector, other.vector), vector)

    @staticmethod
    def unit(w: Component, x: Component, y: Component, z: Component) -> "Quaternion":
        scale = lax.rsqrt(w * w + x * x + y * y + z * z)
        return Quaternion(w * scale, Vector(x, y, z) * scale)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Spatial:
    """A twist (velocity at the pivot, angular velocity) or a wrench (force, torque about the pivot), in world axes."""

    linear: Vector
    angular: Vector

    def __iter__(self) -> Iterator[Component]:
        return iter((*self.linear, *self.angular))

    def at(self, point: Vector) -> Vector:
        """A twist's velocity at a point that is given from the pivot."""
        return self.linear + self.angular.cross(point)


def add(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def dot(first: Iterable[Component], second: Iterable[Component]) -> Component:
    return add(a * b for a, b in zip(first, second, strict=True))


def combine(vectors: Iterable[Vector], weights: Iterable[Component]) -> Vector:
    return add(vector * weight for vector, weight in zip(vectors, weights, strict=True))


def where(condition: Component, chosen: Tree, otherwise: Tree) -> Tree:
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)


def index(tree: Tree, key: Any) -> Tree:
    return jax.tree.map(lambda component: component[key], tree)


def weighted_sums(weights: Float32[np.ndarray, "terms sums 1"], terms: Tree) -> Tree:
    """A product with a constant matrix, written as a sum. A GPU would round a `dot`'s operands, and not fuse it."""
    return jax.tree.map(lambda component: (weights * component[:, None]).sum(axis=0), terms)


def sums(terms: Tree) -> Tree:
    """Sums every component along its first axis in one pass, so that what they share is read only once."""
    leaves, structure = jax.tree.flatten(terms)
    operands, zeros = list(jnp.broadcast_arrays(*leaves)), [np.float32(0)] * len(leaves)
    totals = lax.reduce(operands, zeros, lambda a, b: list(map(operator.add, a, b)), (0,))
    return jax.tree.unflatten(structure, totals)


def at_greatest(scores: Float32[Array, "candidates ..."], candidates: Tree) -> Tree:
    """The candidate with the greatest score, or the first of several. It is one pass, where `argmax` needs a gather."""

    def better(a: list[Array], b: list[Array]) -> list[Array]:
        return where((a[0] > b[0]) | ((a[0] == b[0]) & (a[1] < b[1])), list(a), list(b))

    leaves, structure = jax.tree.flatten(candidates)
    operands = jnp.broadcast_arrays(scores, lax.broadcasted_iota(jnp.int32, scores.shape, 0), *leaves)
    worst = [np.float32(-np.inf), np.int32(len(scores)), *(np.zeros((), leaf.dtype) for leaf in leaves)]
    return jax.tree.unflatten(structure, lax.reduce(list(operands), worst, better, (0,))[2:])


def stored(tree: Tree) -> Tree:
    """Forces XLA to store these arrays, which ends a fusion. Otherwise it recomputes a shared result in each reader."""
    return lax.optimization_barrier(tree)


def diagonal(values: Float32[Any, "n #batch"]) -> Float32[Any, "n n #batch"]:
    return values * np.eye(len(values), dtype=np.float32)[..., None]


def solve(matrix: Float32[Array, "n n batch"], vector: Float32[Array, "n batch"]) -> Float32[Array, "n batch"]:
    """Solves a symmetric positive definite system. A large one is halved by taking its Schur complement."""
    if len(matrix) <= _LARGEST_BLOCK:
        return jnp.stack(stored(_cholesky_solve(matrix, list(vector))))
    half = len(matrix) // 2
    right = jnp.concatenate([matrix[:, half:], vector[:, None]], axis=1)
    upper = stored(_cholesky_solve(matrix[:half, :half], list(right[:half])))
    complement = stored(right[half:] - dot(matrix[:half, half:, None], upper))
    rest = solve(complement[:, :-1], complement[:, -1])
    first = stored([row[-1] - (row[:-1] * rest).sum(axis=0) for row in upper])
    return jnp.concatenate([jnp.stack(first), rest])


def _cholesky_solve(matrix: Float32[Array, "n n batch"], right: Sequence[Component]) -> list[Component]:
    """Reads the lower triangle. A component of `right` may hold several right-hand sides along its first axis."""

    def remainder(total: Component, first: Iterable[Component], second: Iterable[Component]) -> Component:
        return functools.reduce(operator.sub, map(operator.mul, first, second), total)

    lower: list[list[Component]] = []
    forward: list[Component] = []
    for row, total in enumerate(right):
        entries: list[Component] = []
        for column, above in enumerate(lower):
            entries.append(remainder(matrix[row, column], entries, above) / above[-1])
        lower.append([*entries, jnp.sqrt(remainder(matrix[row, row], entries, entries))])
        forward.append(remainder(total, entries, forward) / lower[row][row])

    solution: list[Component] = []
    for row in reversed(range(len(lower))):
        below = [entries[row] for entries in lower[row + 1 :]]
        solution.insert(0, remainder(forward[row], below, solution) / lower[row][row])
    return solution
