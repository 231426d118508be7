"""Generated meshes: a body with four or five limbs, each part of its own shape and hue.

A symmetry would have to leave each part where it is, since no two have one colour. The limbs point along at least two
of the body's axes, so only the identity does.
"""

import colorsys
import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from visgym_jax.data.meshes.surfaces import Material, Surface, unit

VERSION = 1

_ARC = np.linspace(-np.pi / 2, np.pi / 2, 7)

# Surfaces of revolution: each has profile lines of (radius, height), and a number of steps round the axis. Normals are
# smooth within a line.
_SHAPES: dict[str, tuple[list[Any], int]] = {
    "ball": ([np.stack([np.cos(_ARC), np.sin(_ARC)], axis=1)], 12),
    "drum": ([[(0, -1), (1, -1)], [(1, -1), (1, 1)], [(1, 1), (0, 1)]], 12),
    "block": ([[(0, -1), (1.3, -1)], [(1.3, -1), (1.3, 1)], [(1.3, 1), (0, 1)]], 4),
    "cone": ([[(0, -1), (1.2, -1)], [(1.2, -1), (0, 1)]], 12),
    "pyramid": ([[(0, -1), (1.5, -1)], [(1.5, -1), (0, 1)]], 4),
    "funnel": ([[(0.3, -1), (0.5, 0), (1.4, 1)], [(1.4, 1), (0, 1)]], 12),
    "pin": ([[(0.4, -1), (0.4, 0.2)], [(0.4, 0.2), (1.2, 0.4), (1.2, 0.7), (0, 1)]], 10),
}
_BODIES = ("ball", "drum", "block")


def make_toy(seed: int) -> Surface:
    rng = np.random.RandomState(seed)
    count = rng.randint(4, 6)
    hues = (rng.rand() + rng.permutation(count + 1) / (count + 1)) % 1
    colours = [np.array(colorsys.hsv_to_rgb(hue, rng.uniform(0.55, 0.9), rng.uniform(0.8, 1))) ** 2.2 for hue in hues]
    body = rng.uniform([0.5, 0.45, 0.5], [1, 0.8, 0.9])
    parts = [_part(rng.choice(_BODIES), np.diag(body)[rng.permutation(3)], np.zeros(3), colours[0])]

    sides = np.vstack([np.eye(3), -np.eye(3)])[rng.permutation(6)[:count]]
    for side, shape, colour in zip(sides, rng.permutation(list(_SHAPES)), colours[1:], strict=False):
        direction = unit(side + rng.uniform(-0.3, 0.3, 3))
        across = unit(np.cross(direction, rng.standard_normal(3)))
        width, length = rng.uniform(0.22, 0.4), rng.uniform(0.3, 0.6)
        axes = np.stack([across * width, np.cross(direction, across) * width, direction * length])
        reach = 1 / np.linalg.norm(direction / body)  # The distance to the surface of the body's inscribed ellipsoid.
        parts.append(_part(shape, axes, direction * (0.85 * reach + 0.85 * length), colour))
    return Surface.joined(parts)


def make_turned_toy(seed: int) -> Surface:
    """A toy in a pose that is uniform over all rotations."""
    first, second = np.random.RandomState([seed, 12]).standard_normal((2, 3))
    x, y = unit(first), unit(np.cross(first, second))
    toy, turn = make_toy(seed), np.stack([x, y, np.cross(x, y)]).astype(np.float32)
    return Surface.joined([dataclasses.replace(toy, corners=toy.corners @ turn, normals=toy.normals @ turn)])


def _part(shape: str, axes: Float[np.ndarray, "3 3"], centre: np.ndarray, colour: np.ndarray) -> Surface:
    """A shape swept round the last of the `axes`, which are rows."""
    lines, steps = _SHAPES[shape]
    axes = axes * [[np.sign(np.linalg.det(axes))], [1], [1]]
    edges = (np.arange(steps)[:, None] + [0.5, 1.5]) * 2 * np.pi / steps
    facing = edges if steps > 4 else np.broadcast_to(edges.mean(axis=1, keepdims=True), edges.shape)

    def swept(radii: np.ndarray, heights: np.ndarray, angles: np.ndarray) -> Float[np.ndarray, "points 3"]:
        x, y = radii[:, None, None] * np.cos(angles), radii[:, None, None] * np.sin(angles)
        return np.stack([x, y, heights[:, None, None] + 0 * x], axis=-1).reshape(-1, 3)

    points: list[np.ndarray] = []
    normals, faces, ring = [], [], 2 * steps
    for line in map(np.array, lines):
        outward, upward = np.gradient(line, axis=0).T
        quads = sum(map(len, points)) + 2 * np.arange((len(line) - 1) * steps)
        faces.append((quads[:, None] + [0, 1, ring + 1, 0, ring + 1, ring]).reshape(-1, 3))
        points.append(swept(line[:, 0], line[:, 1], edges))
        normals.append(swept(upward, -outward, facing))
    turned = unit(np.vstack(normals) @ np.linalg.inv(axes).T)
    return Surface.of(np.vstack(faces), np.vstack(points) @ axes + centre, turned, colour, Material((0, 0.6)))
