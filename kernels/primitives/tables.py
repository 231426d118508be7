"""Geometry setup: turns a view into the tables that the bodies read, in the coordinates of its samples.

Many fields are linear functions `a x + b y + c` of a sample's position, and take three columns. A field is a list of
its columns, and a vector is a list of three arrays with an entry for each solid. So all of the work is elementwise, and
on a GPU it fuses into few launches. On CPU each separate array has a cost, so with `terms_together` a linear function
is a list of one array, which has a, b and c along its first axis.
"""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32

from visgym_jax.kernels.columns import starts
from visgym_jax.kernels.primitives.scene import Boxes, Style, View

Vector = list[Any]


class Facet(NamedTuple):
    """Of a box's two faces that are perpendicular to one of its axes, the one nearer the eye. A box has three."""

    edges: Any  # Four linear edge functions, all at least 0 where the facet shows.
    inverse_depth: Any  # A linear function.
    colour: Any
    # The grid lines, or nothing if there are none. First come two linear functions: the grid coordinates u and v, in
    # squares, times the inverse depth. Then come the spacings in pixels of the u lines, the v lines and the diagonals.
    ruling: Any


class Rod(NamedTuple):
    """A cylinder or a capsule, in a local frame where it has radius 1 and runs up the z axis from the origin.

    The frame is rotated about that axis so that the eye is at (`away`, 0, `up`).
    """

    edges: Any  # Four linear functions, all at least 0 where the rod may show.
    ray: Any  # The direction of a sample's ray: a linear function for each local axis.
    away: Any  # The eye's distance from the axis.
    up: Any  # The eye's height along the axis.
    length: Any
    rounded: Any  # 1 for a capsule, and 0 for a cylinder.
    side_scale: Any  # 1 / (away^2 - 1), or 0 if the side cannot be seen.
    end_scale: Any  # A ray's z times this is the inverse depth of the end cap that faces the eye; 0 if none does.
    albedo: Any
    levels: Any  # The strengths of the ambient light and of the two lamps.
    lamps: Any  # The directions toward the two lamps, in the local frame.


_ROD_WIDTHS = Rod(
    edges=12, ray=9, away=1, up=1, length=1, rounded=1, side_scale=1, end_scale=1, albedo=3, levels=3, lamps=6
)
FACET = starts(Facet(edges=12, inverse_depth=3, colour=3, ruling=9))
ROD, ROD_WIDTH = starts(_ROD_WIDTHS), sum(_ROD_WIDTHS)

# How far a facet reaches past its edges, as a share of the view's size, so that no crack opens between two.
_OVERLAP = 2e-6


def solids(style: Style, view: View, *, terms_together: bool = False) -> tuple[Facet, Rod | None]:
    """A facet's columns have the shape (boxes, 3), and a rod's (rods,), unless they are the same for all.

    A solid with an edge that is not finite does not show.
    """
    stride, projection = style.stride, [_split(row) for row in jnp.asarray(view.projection)]
    # From pixels about the view's centre to samples from its corner.
    left, top = (stride * size / 2 - (stride - 1) / 2 for size in (style.view_width, style.height))
    rows = [
        _combined([stride, shift], [row, projection[2]]) for shift, row in zip((left, top), projection, strict=False)
    ]
    rows.append(projection[2])
    cofactors = [_cross(rows[(k + 1) % 3], rows[(k + 2) % 3]) for k in range(3)]
    # The direction of the ray of sample (x, y) is x rays[0] + y rays[1] + rays[2]. It takes a step of 1 in depth.
    rays = [_scaled(cofactor, 1 / _dot(rows[0], cofactors[0])) for cofactor in cofactors]
    if terms_together:
        rays = [[jnp.stack(terms)[:, None, None] for terms in zip(*rays, strict=True)]]
    return _facets(rays, _OVERLAP * 2 * max(left, top), style.line_width > 0, view), _rods(rays, view)


def tables(style: Style, views: View) -> tuple[Float32[Array, "views facets columns"], Float32[Array, "views rods _"]]:
    """The fields of `solids` as two tables with a row for each solid, which is how the Numba body reads them."""

    def table(fields: Facet | Rod) -> Array:
        rows = fields.edges[0].shape[1:]
        blocks = [jnp.broadcast_to(x, (3 if jnp.ndim(x) == 3 else 1, *rows)) for field in fields for x in field]
        return jnp.hstack([block.reshape(len(block), -1).T for block in blocks], dtype=jnp.float32)

    def one(view: View) -> tuple[Array, Array]:
        facets, rods = solids(style, view, terms_together=True)
        hidden = jnp.full((1, ROD_WIDTH), jnp.nan, jnp.float32)  # No operand may be empty.
        return table(facets), table(rods) if rods else hidden

    return jax.vmap(one)(views)


def _split(vectors: Any) -> Vector:
    return [vectors[..., axis] for axis in range(3)]


def _dot(first: Vector, second: Vector) -> Any:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _cross(first: Vector, second: Vector) -> Vector:
    return [first[k - 2] * second[k - 1] - first[k - 1] * second[k - 2] for k in range(3)]


def _scaled(vector: Vector, factor: Any) -> Vector:
    return [value * factor for value in vector]


def _combined(weights: list[Any], vectors: list[Vector]) -> Vector:
    """The sum of the vectors, each times its weight."""
    terms = [_scaled(vector, weight) for weight, vector in zip(weights, vectors, strict=True)]
    return [sum(values[1:], values[0]) for values in zip(*terms, strict=True)]


def _chosen(condition: Any, if_true: Vector, if_false: Vector) -> Vector:
    return [jnp.where(condition, *pair) for pair in zip(if_true, if_false, strict=True)]


def _terms(function: Vector) -> Vector:
    """The a, b and c of a linear function, in either of its two forms."""
    return function if len(function) == 3 else list(function[0])


def _plus_constant(function: Vector, amount: Any) -> Vector:
    """A linear function, plus a constant."""
    if len(function) == 3:
        return [*function[:2], function[2] + amount]
    return [function[0] + jnp.where(np.arange(3)[:, None, None] == 2, amount, 0)]


def _bounds(edges: list[Vector], shown: Any) -> Vector:
    """The columns of the edge functions, with a NaN in the first where the solid is not `shown`."""
    first, *others = (column for edge in edges for column in edge)
    return [jnp.where(shown, first, jnp.nan), *others]


def _facets(rays: list[Vector], overlap: float, ruled: bool, view: View) -> Facet:
    centres, axes, half_sizes, colours = map(jnp.asarray, cast(Boxes, view.boxes))

    # Arrays have an entry for each box and each of its three facets. In each list, the first item is for the axis
    # normal to the facet, and the other two are for the axes along its sides.
    orders = [(np.arange(3) + turn) % 3 for turn in range(3)]
    own, half = [[axes[:, order, k] for k in range(3)] for order in orders], [half_sizes[:, order] for order in orders]
    slopes = [[_dot(axis, ray) for ray in rays] for axis in own]
    viewer, centre = _split(jnp.asarray(view.eye)), _split(centres[:, None])
    offset = _combined([1, -1], [viewer, centre])
    eye = [_dot(axis, offset) for axis in own]
    side = jnp.where(eye[0] < 0, -1, 1).astype(jnp.float32)
    # `gap` is the eye's distance from the facet's plane. Computed in this order, it is bit for bit the same for
    # coplanar facets on an integer grid. Their depths then tie exactly, and both bodies draw the first: there is no
    # z-fighting.
    gap = side * _dot(own[0], viewer) - (side * _dot(own[0], centre) + half[0])
    inverse_depth = _scaled(slopes[0], -side / gap)

    # `u` and `v` run from 0 to 1 along the sides. Here they are times the inverse depth.
    u, v = (_combined([(eye[k] + half[k]) / (2 * half[k]), 0.5 / half[k]], [inverse_depth, slopes[k]]) for k in (1, 2))
    edges = [u, _combined([1, -1], [inverse_depth, u]), v, _combined([1, -1], [inverse_depth, v])]
    reaches = [overlap * (abs(a) + abs(b)) for a, b, _ in map(_terms, edges)]
    edges = [_plus_constant(edge, reach) for edge, reach in zip(edges, reaches, strict=True)]

    ambient, strengths, directions = map(jnp.asarray, view.light)
    lamps = [strengths[lamp] * jnp.maximum(side * _dot(own[0], _split(directions[lamp])), 0) for lamp in range(2)]
    colour = _scaled(_split(colours[:, None]), jnp.maximum(ambient + lamps[0] + lamps[1], 0))

    ruling = []
    if ruled:  # Each square has a diagonal, which runs the other way on the opposite face.
        along = 2 * half[1] / view.pitch
        across = 2 * half[2] / view.pitch * side * np.array([-1, 1, 1], np.float32)
        depth = _dot(_combined([-1, side * half[0]], [offset, own[0]]), _split(jnp.asarray(view.projection)[2]))
        du, dv = (_combined([depth * n, -depth * n / 2], [x, inverse_depth]) for x, n in ((u, along), (v, across)))
        spacings = [0.5 / jnp.sqrt(a**2 + b**2) for a, b, _ in map(_terms, (du, dv, _combined([1, -1], [du, dv])))]
        ruling = [*_scaled(u, along), *_scaled(v, across), *spacings]
    return Facet(_bounds(edges, gap > 0), inverse_depth, colour, ruling)


def _unit(vector: Vector, other: Vector) -> Vector:
    """Normalises `vector`. If it is nearly zero, returns some unit vector perpendicular to `other`."""
    spare = _chosen(abs(other[0]) > abs(other[2]), [other[1], -other[0], 0], [0, other[2], -other[1]])
    vector = _chosen(_dot(vector, vector) > 1e-8, vector, spare)
    return _scaled(vector, 1 / jnp.sqrt(_dot(vector, vector)))


def _rods(rays: list[Vector], view: View) -> Rod | None:
    kinds = [(rods, rounded) for rounded, rods in enumerate([view.cylinders, view.capsules]) if rods is not None]
    if not kinds:
        return None
    bases, tips, radii, colours = map(jnp.concatenate, zip(*(rods for rods, _ in kinds), strict=True))
    radii = jnp.where(radii > 0, radii, jnp.nan)  # No ray meets such a rod.
    rounded = np.concatenate([np.full(np.shape(rods.radii), flag, np.float32) for rods, flag in kinds])

    eye, run = (_scaled(_split(point - bases), 1 / radii) for point in (jnp.asarray(view.eye), tips))
    z = _unit(run, eye)
    y = _unit(_cross(z, eye), z)
    axes = [_cross(y, z), y, z]
    away, up, length = _dot(axes[0], eye), _dot(z, eye), _dot(z, run)
    dx, dy, dz = ([_dot(axis, ray) / radii for ray in rays] for axis in axes)

    # Four planes through the eye bound the rod on screen: two are tangent to its side, and two pass beyond its ends. If
    # the eye is within about a radius of the axis there are no such planes, and every sample is a candidate.
    outside, low, high = away**2 - 1, -rounded - up, length + rounded - up
    spread = jnp.sqrt(jnp.maximum(outside, 0))
    lowest, highest = low / (away + jnp.sign(low)), high / (away - jnp.sign(high))
    edges = [_combined([-1, spread], [dx, dy]), _combined([-1, -spread], [dx, dy])]
    edges += [_combined([-highest, -1], [dx, dz]), _combined([lowest, 1], [dx, dz])]
    edges = [_chosen(away > 1.01, edge, _plus_constant([0] * len(edge), 1)) for edge in edges]

    above = up - jnp.clip(up, 0, length)
    ambient, strengths, directions = map(jnp.asarray, view.light)
    return Rod(
        edges=_bounds(edges, radii > 0),
        ray=[*dx, *dy, *dz],
        away=[away],
        up=[up],
        length=[length],
        rounded=[rounded],
        side_scale=[jnp.where(outside > 0, 1 / outside, 0)],
        end_scale=[jnp.where(above != 0, -1 / above, 0)],
        albedo=_split(colours),
        levels=[ambient, *strengths],
        lamps=[_dot(axis, _split(direction)) for direction in directions for axis in axes],
    )
