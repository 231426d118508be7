"""Four contact points for each pair of geoms, chosen as MJX chooses them.

For two boxes, the separating axis test gives the normal. The face of one box (the incident face) is then clipped to
the face of the other (the reference face), and four corners of what is left are kept.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float32

from visgym_jax.physics.jax_engine.algebra import Component, Vector, at_greatest, combine, dot, index, stored, where
from visgym_jax.physics.jax_engine.constants import Boxes, Constants
from visgym_jax.physics.jax_engine.frames import Frames

_LEAST_DEPTH = 1e-6
_PARALLEL = 1e-6  # Edges are parallel if the square of the sine between them is less.
_ALONG_A_FACE = 0.99  # A contact is edge to edge if its normal has a smaller cosine than this to the best face normal.
_SKIN = 0.001  # Corners touch the floor only if they are within this of the deepest.

# Each candidate axis is the cross product of two of the six axes of a pair, where the second box's count from 3.
# First come the normals -y, -z and x of each box, and then the nine products of an edge of each.
_FACE_AXES = [(box + a, box + b) for box in (0, 3) for a, b in ((0, 2), (1, 0), (1, 2))]
_AXES = np.array(_FACE_AXES + [(a, b) for b in (3, 4, 5) for a in (0, 1, 2)])

# Clipping gives two points for each edge of each face. Row k has the corner that point k starts from, and the corner
# that it moves toward. The first eight rows are for the incident face, and the rest are for the reference face.
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)
_ENDS = np.array([ends for edge in range(4) for ends in ((edge - 1, edge), (edge, edge - 1))] * 2)
_ON_INCIDENT = (np.arange(16) < 8)[:, None, None]


class Contacts(NamedTuple):
    normal: Vector  # [pairs, batch], from the first geom to the second.
    points: Vector  # [4, pairs, batch].
    depths: Float32[Array, "4 pairs batch"]  # 0 where there is no contact.


class _Box(NamedTuple):
    centre: Vector
    axes: tuple[Vector, ...]
    half_sizes: Vector


class _Face(NamedTuple):
    centre: Vector
    u: Vector
    v: Vector
    half_u: Component
    half_v: Component

    def corner(self, signs: Float32[np.ndarray, "corners 2"]) -> Vector:
        along_u, along_v = signs.T[..., None, None]
        return self.centre + self.u * (along_u * self.half_u) + self.v * (along_v * self.half_v)


def collide(model: Constants, frames: Frames) -> Contacts:
    pairs, boxes = model.pairs, np.s_[:-1] if model.has_cube else np.s_[:]
    contacts = _between_boxes(*_placed(frames, *index((pairs.first, pairs.second), boxes)))
    if not model.has_cube:
        return contacts
    on_floor = _on_floor(*_placed(frames, index(pairs.second, np.s_[-1:])))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-2), contacts, stored(on_floor))


def _placed(frames: Frames, *geoms: Boxes) -> list[_Box]:
    bodies = [frames.of(boxes.body) for boxes in geoms]
    poses = stored([(body.at(boxes.centre), body.axes) for body, boxes in zip(bodies, geoms, strict=True)])
    return [_Box(centre, axes, boxes.half_sizes) for (centre, axes), boxes in zip(poses, geoms, strict=True)]


def _on_floor(box: _Box) -> Contacts:
    zero = jnp.zeros_like(box.centre.z)
    corners = _face_toward(box, Vector(0, 0, -1)).corner(_CORNERS)
    lowest = box.centre.z - dot((abs(axis.z) for axis in box.axes), box.half_sizes)
    depths = jnp.where(corners.z < jnp.minimum(lowest + _SKIN, 0), -corners.z, 0)
    return Contacts(Vector(zero, zero, zero + 1), Vector(corners.x, corners.y, corners.z / 2), depths)


def _between_boxes(first: _Box, second: _Box) -> Contacts:
    axes, overlaps = stored(_overlaps(first, second))
    axis, overlap = at_greatest(-overlaps, (axes, overlaps))
    face_axis = at_greatest(*index((-overlaps, axes), np.s_[: len(_FACE_AXES)]))
    touching, on_edges = overlap > 0, abs(dot(axis, face_axis)) < _ALONG_A_FACE

    # The reference face belongs to whichever box is behind the other along the axis.
    first_is_behind = dot(axis, second.centre - first.centre) >= 0
    normal = where(first_is_behind, axis, axis * -1)
    faces = _face_toward(first, normal), _face_toward(second, normal * -1)
    reference, incident = where(first_is_behind, faces, faces[::-1])
    basis = reference.u, reference.v, reference.u.cross(reference.v)
    in_world = incident.centre - reference.centre, incident.u, incident.v
    centre, u, v = (Vector(*(dot(vector, unit) for unit in basis)) for vector in in_world)
    incident = incident._replace(centre=centre, u=u, v=v)
    normal, reference, incident, touching, on_edges = stored((normal, reference, incident, touching, on_edges))

    points = _four_of(stored(_clip(incident, reference.half_u, reference.half_v, touching)))
    # Where two edges cross, the deepest point stands for the crossing.
    deepest = jnp.arange(4)[:, None, None] == points.z.argmin(axis=0)
    depths = jnp.where(on_edges & ~deepest, 0, -points.z)
    return stored(Contacts(normal, reference.centre + reference.u * points.x + reference.v * points.y, depths))


def _overlaps(first: _Box, second: _Box) -> tuple[Vector, Float32[Array, "15 pairs batch"]]:
    """The candidate axes, and how far the boxes overlap along each."""
    edges = *first.axes, *second.axes
    a, b = (combine(edges, np.eye(6, dtype=np.float32)[:, factor, None, None]) for factor in _AXES.T)
    axes = a.cross(b)
    squared = dot(axes, axes)
    axes *= lax.rsqrt(jnp.maximum(squared, _PARALLEL))
    reach = dot((abs(dot(axes, edge)) for edge in edges), (*first.half_sizes, *second.half_sizes))
    overlaps = reach - abs(dot(axes, second.centre - first.centre))
    return axes, jnp.where(squared < _PARALLEL, jnp.inf, overlaps)


def _face_toward(box: _Box, direction: Vector) -> _Face:
    """The face that looks most nearly in a direction, with `u` and `v` such that its corners come in MJX's order."""
    x, y, z = (dot(axis, direction) for axis in box.axes)
    is_x, is_y = abs(x) > jnp.maximum(abs(y), abs(z)), abs(y) >= abs(z)
    along_x, along_y, along_z = zip(box.axes, box.half_sizes, strict=True)
    normal, half = where(is_x, along_x, where(is_y, along_y, along_z))
    forward = jnp.where(is_x, x, jnp.where(is_y, y, z)) > 0
    normal = where(forward, normal, normal * -1)
    u, half_u = where(is_x, along_z, where(is_y, where(forward, along_z, along_x), where(forward, along_x, along_y)))
    return _Face(box.centre + normal * half, u, normal.cross(u), half_u, sum(box.half_sizes) - half - half_u)


def _clip(incident: _Face, half_x: Component, half_y: Component, touching: Bool[Array, "pairs batch"]) -> Vector:
    """Clips the incident face to the reference face. Returns 16 points on the outline, in the reference face's frame.

    A point that is not needed, or is not below the reference face, has a z of 0.
    """
    normal, centre = incident.u.cross(incident.v), incident.centre
    inverse = 1 / jnp.where(abs(normal.z) < _PARALLEL, _PARALLEL, normal.z)
    halves = where(_ON_INCIDENT, (half_x, half_y), (incident.half_u, incident.half_v))

    def end(signs: Float32[np.ndarray, "16 2"]) -> tuple[Vector, tuple[Component, Component]]:
        """A corner of either face, in the incident face's plane, and its coordinates in the other face."""
        x, y = signs[:, :1, None] * half_x - centre.x, signs[:, 1:, None] * half_y - centre.y
        offset, own = Vector(x, y, -(normal.x * x + normal.y * y) * inverse), incident.corner(signs)
        projected = centre + offset, (dot(offset, incident.u), dot(offset, incident.v))
        return where(_ON_INCIDENT, (own, (own.x, own.y)), projected)

    def outside(starts: tuple[Component, Component], stops: tuple[Component, Component]) -> Component:
        """The share of an edge that lies before it enters the other face. It is over 1 if it never does."""
        shares = []
        for start, stop, half in zip(starts, stops, halves, strict=True):
            excess, approach = abs(start) - half, abs(start) - jnp.where(start < 0, -stop, stop)
            shares.append(jnp.where(excess > 0, jnp.where(approach >= excess, excess / approach, 2), 0))
        return jnp.maximum(*shares)

    (start, starts), (stop, stops) = (end(_CORNERS[corners]) for corners in _ENDS.T)
    share = outside(starts, stops)
    point = start + (stop - start) * share
    kept = touching & (share + outside(stops, starts) <= 1) & (point.z < -_LEAST_DEPTH)
    return where(kept, point, Vector(0.0, 0.0, 0.0))


def _four_of(points: Vector) -> Vector:
    """Reduces the contact manifold to four points below the reference face that span nearly the largest area.

    If there are fewer than four, some count twice or more. Which ones do is decided by rounding, here as in MJX.
    """

    def furthest(distances: Component) -> Vector:
        return at_greatest(jnp.where(points.z < 0, distances, -1), points)

    def area(a: Vector, b: Vector) -> Component:
        return abs((b - a).cross(points - a).z)

    a = furthest(np.float32(0))
    b = furthest((points.x - a.x) ** 2 + (points.y - a.y) ** 2)
    c = furthest(area(a, b))
    d = furthest(area(a, c) + area(b, c))
    return jax.tree.map(lambda *components: jnp.stack(components), a, b, c, d)
