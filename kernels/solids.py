"""Scenes for the primitive kernel, and the tables, in the coordinates of a view's samples, that its bodies read.

A row of a table begins with four linear functions `a x + b y + c`, all at least 0 where the solid may show.
Products are written out, since a GPU rounds the operands of a matrix product.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Float32

EDGES = 12
# A facet: one over its depth; its colour; squares along its two sides, times the first, and pixels between lines.
NEARNESS, COLOUR, RULING = 12, 15, 18
RAY, EYE, ALBEDO, LIGHT = 12, 21, 25, 28  # A rod, in its own frame: the ray; the eye, the length and the kind of end.
ROD_WIDTH = 37

_OVERLAP = 1e-4  # Of a facet's side, so that no sample slips between two facets.
_NOWHERE = np.array([0, 0, -1] * 4, np.float32)


class Boxes(NamedTuple):
    """A plane is a box with one half size of 0."""

    centres: Float[ArrayLike, "boxes 3"]
    axes: Float[ArrayLike, "boxes 3 3"]  # Each box's own x, y and z, as rows.
    half_sizes: Float[ArrayLike, "boxes 3"]
    colours: Float[ArrayLike, "boxes 3"]  # From 0 to 255.


class Rods(NamedTuple):
    """Capsules, and cylinders. A sphere is a capsule that ends where it starts."""

    starts: Float[ArrayLike, "rods 3"]
    ends: Float[ArrayLike, "rods 3"]
    radii: Float[ArrayLike, " rods"]
    rounded: Float[ArrayLike, " rods"]  # 1 for a capsule, 0 for a cylinder.
    colours: Float[ArrayLike, "rods 3"]


class Light(NamedTuple):
    """A surface has its colour times `ambient` + the sum of `strengths` x max(0, normal . `directions`)."""

    ambient: Float[ArrayLike, ""]
    strengths: Float[ArrayLike, " 2"]
    directions: Float[ArrayLike, "2 3"]  # Unit vectors toward the two lamps.


class View(NamedTuple):
    eye: Float[ArrayLike, " 3"]
    projection: Float[ArrayLike, "3 3"]  # From a point less the eye to (x w, y w, w): pixels from the view's centre.
    light: Light
    boxes: Boxes
    rods: Rods | None = None
    pitch: Float[ArrayLike, ""] = 1.0  # The side of the squares into which boxes are ruled, from a corner.


def product(first: ArrayLike, second: ArrayLike) -> Array:
    """A matrix product at full precision on any device."""
    first, second = jnp.asarray(first), jnp.asarray(second)
    terms = [first[..., :, k, None] * second[..., None, k, :] for k in range(first.shape[-1])]
    return sum(terms[1:], terms[0])


def _dot(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1] + first[..., 2] * second[..., 2]


def _rays(to_samples: np.ndarray, view: View) -> Float32[Array, "3 3"]:
    """From (x, y, 1) of a sample to the direction of its ray, which takes a step of 1 in w."""
    rows = product(to_samples, view.projection)
    cofactors = jnp.cross(jnp.roll(rows, -1, 0), jnp.roll(rows, -2, 0))
    return cofactors.T / _dot(rows[0], cofactors[0])


def _finished(edges: list[Array], shown: Array, *fields: Array) -> Array:
    bounds = jnp.concatenate(edges, axis=-1)
    shown &= jnp.isfinite(bounds.sum(axis=-1))
    return jnp.concatenate([jnp.where(shown[..., None], bounds, _NOWHERE), *fields], axis=-1)


def facet_table(to_samples: np.ndarray, ruled: bool, view: View) -> Float32[Array, "facets _"]:
    """The three faces of each box that are turned toward the eye."""
    centres, axes, half, colours = map(jnp.asarray, view.boxes)
    eye, rays = _dot(axes, (-centres + view.eye)[:, None]), product(axes, _rays(to_samples, view))
    side = jnp.where(eye < 0, -1, 1).astype(jnp.float32)
    nearness = rays / (side * half - eye)[..., None]

    # On the face across each axis, `u` and `v` run from 0 to 1 along the next two. Here they are times `nearness`.
    sizes = [2 * jnp.roll(half, -turn, 1) for turn in (1, 2)]
    u, v = (
        (jnp.roll(eye + half, -turn, 1)[..., None] * nearness + jnp.roll(rays, -turn, 1)) / size[..., None]
        for turn, size in zip((1, 2), sizes, strict=True)
    )
    margin = _OVERLAP * nearness
    edges = [u + margin, nearness - u + margin, v + margin, nearness - v + margin]

    ambient, strengths, directions = map(jnp.asarray, view.light)
    lamps = [strengths[lamp] * jnp.maximum(side * _dot(axes, directions[lamp]), 0) for lamp in range(2)]
    fields = [nearness, colours[:, None] * jnp.maximum(ambient + lamps[0] + lamps[1], 0)[..., None]]
    if ruled:  # Each square has a diagonal, which runs the other way on the opposite face.
        along, across = sizes[0] / view.pitch, sizes[1] / view.pitch * side * np.array([-1, 1, 1], np.float32)
        middles = (centres - view.eye)[:, None] + (side * half)[..., None] * axes
        depth = _dot(middles, jnp.asarray(view.projection)[2])
        du, dv = ((x - nearness / 2) * (depth * count)[..., None] for x, count in ((u, along), (v, across)))
        spacings = [0.5 / jnp.sqrt(x[..., 0] ** 2 + x[..., 1] ** 2) for x in (du, dv, du - dv)]
        fields += [u * along[..., None], v * across[..., None], jnp.stack(spacings, axis=-1)]
    table = _finished(edges, abs(eye) > half, *fields)
    return table.reshape(-1, table.shape[-1])


def rod_table(to_samples: np.ndarray, ruled: bool, view: View) -> Float32[Array, "rods _"]:
    """Each rod in a frame where it has radius 1 and runs up the z axis from the origin, and the eye has y = 0."""
    if view.rods is None:  # A callback takes no empty array.
        return jnp.pad(_NOWHERE, (0, ROD_WIDTH - EDGES))[None]
    starts, ends, radii, rounded, colours = map(jnp.asarray, view.rods)

    def unit(vectors: Array, other: Array) -> Array:
        """The direction of `vectors`; where they have none, one that is square to `other`."""
        leaning = abs(other[:, :1]) > abs(other[:, 2:])
        spare = jnp.cross(other, jnp.where(leaning, np.array([0, 0, 1], np.float32), np.array([1, 0, 0], np.float32)))
        vectors = jnp.where(_dot(vectors, vectors)[:, None] > 1e-8, vectors, spare)
        return vectors / jnp.sqrt(_dot(vectors, vectors))[:, None]

    eye, run = (view.eye - starts) / radii[:, None], (ends - starts) / radii[:, None]
    z = unit(run, eye)
    y = unit(jnp.cross(z, eye), z)
    axes = jnp.stack([jnp.cross(y, z), y, z], axis=1)
    away, up, length = _dot(axes[:, 0], eye), _dot(z, eye), _dot(z, run)
    rays = product(axes, _rays(to_samples, view)) / radii[:, None, None]

    # Two planes through the eye touch the rod's sides, and two pass beyond its ends. From over an end, there are none.
    forward, sideways = -rays[:, 0], jnp.sqrt(jnp.maximum(away**2 - 1, 0))[:, None] * rays[:, 1]
    low, high = -rounded - up, length + rounded - up
    lowest, highest = low / (away + jnp.sign(low)), high / (away - jnp.sign(high))
    edges = [forward + sideways, forward - sideways]
    edges += [highest[:, None] * forward - rays[:, 2], rays[:, 2] - lowest[:, None] * forward]
    edges = [jnp.where(away[:, None] > 1.01, edge, np.array([0, 0, 1], np.float32)) for edge in edges]

    ambient, strengths, directions = map(jnp.asarray, view.light)
    levels = jnp.broadcast_to(jnp.append(ambient, strengths), (len(radii), 3))
    lamps = [_dot(axes, direction) for direction in directions]
    place = jnp.stack([away, up, length, rounded], axis=1)
    return _finished(edges, radii > 0, rays.reshape(-1, 9), place, colours, levels, *lamps)
