"""The arithmetic of one part in one view, for both bodies: its bounds, and the rows that its pixels read.

The ray of a pixel leaves the eye along r = (across, up, -1), and is at the eye + r / w where the inverse depth is w. In
a part's own coordinates, that point times w is `eye * w + ray`, and `ray` is linear in the pixel. So a plane's w is
linear in the pixel, and a quadric has w = middle +- sqrt(spread), of which `middle` is linear and `spread` quadratic.

A vector is a tuple of three values, and so is a linear function of the pixel.
"""

from typing import Any, NamedTuple

from visgym_jax.kernels.columns import starts
from visgym_jax.kernels.solids.scene import Part
from visgym_jax.kernels.triangles.formulas import rotated
from visgym_jax.runtime.elementwise import Values, maximum, minimum, sqrt, where

FACES = 3
"""A part's surfaces: the three of a box that may face the eye, or a round part's side, a spare and its end."""

# With the eye on a quadric's surface, extended past the part's ends, `middle` has no bound. So the quadric is shrunk by
# up to twice this, in squared radii, which leaves the eye outside it.
_CLEARANCE = 0.004
_NEAR = 1e6  # The inverse depth of a face that bounds no ray, because the eye is between it and its opposite.


class Hit(NamedTuple):
    rays: Any  # Three linear functions.
    eye: Any
    scales: Any  # The inverse depth of the nearer face on each axis is ray * scale + offset.
    offsets: Any
    middle: Any
    spread: Any  # The factors of xx, xy, x, yy, y and 1.
    sign: Any  # Of the root at which a ray enters.


class Surface(NamedTuple):
    curvature: Any  # The upper half of a symmetric matrix. The normal is along curvature @ r + slope * w.
    slope: Any
    ray: Any  # These two give the height above the stripes' middle, in half widths of a stripe.
    eye: Any
    gap: Any
    colours: Any


HIT_WIDTHS, SURFACE_WIDTHS = Hit(9, 3, 3, 3, 3, 6, 1), Surface(6, 3, 3, 1, 1, 2)
HIT, SURFACE = starts(HIT_WIDTHS), starts(SURFACE_WIDTHS)


def dot(first: Values, second: Values) -> Values:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def cross(a: Values, b: Values) -> Values:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def scaled(vector: Values, factor: Values) -> Values:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


def along_ray(vector: Values) -> Values:
    """The vector's product with r."""
    return vector[0], vector[1], -vector[2]


def turned(part: Part, rotation: Values) -> Part:
    centre, x, y, z, profile, stripes, colours = part
    return Part(
        rotated(rotation, centre[0], centre[1], centre[2]),
        rotated(rotation, x[0], x[1], x[2]),
        rotated(rotation, y[0], y[1], y[2]),
        rotated(rotation, z[0], z[1], z[2]),
        profile,
        stripes,
        colours,
    )


def ring_reach(profile: Values, z: Values, along: Values, around: Values) -> Values:
    return z * along + around * sqrt(maximum(profile[0] + (profile[1] + profile[2] * z) * z, 0.0))


def reach(profile: Values, along: Values, around: Values) -> Values:
    """A part reaches furthest at one of its ends or, if it bulges, where its side is square to the direction."""
    bulge = maximum(-profile[2], 1e-3)
    waist = profile[1] / (bulge + bulge)
    ratio = (profile[0] + bulge * waist * waist) / (bulge * (along * along + bulge * around * around))
    peak = minimum(maximum(waist + along * sqrt(ratio), -1.0), 1.0)
    ends = maximum(ring_reach(profile, -1.0, along, around), ring_reach(profile, 1.0, along, around))
    return maximum(ends, ring_reach(profile, peak, along, around))


def extent(part: Part, axis: int, is_box: Values) -> tuple[Values, Values]:
    """The least and the greatest coordinate of the part's points, exactly."""
    at, x, y, z = part.centre[axis], part.x[axis], part.y[axis], part.z[axis]
    around = where(is_box, abs(x) + abs(y), sqrt(x * x + y * y))
    return at - reach(part.profile, -z, around), at + reach(part.profile, z, around)


def nearer_face(eye: Values, dual: Values) -> tuple[Values, Values, Values]:
    """The scale, the offset and the normal of the face that is toward the eye on one axis."""
    side, is_seen = where(eye < 0.0, -1.0, 1.0), abs(eye) > 1.0001
    return where(is_seen, 1.0 / (side - eye), 0.0), where(is_seen, 0.0, _NEAR), scaled(dual, side)


def rows(part: Part, camera: Values, is_box: Values) -> tuple[Values, Values]:
    """The columns of the part's `Hit`, and those of each of its `Surface`s."""
    volume = 1.0 / dot(part.x, cross(part.y, part.z))
    u, v = scaled(cross(part.y, part.z), volume), scaled(cross(part.z, part.x), volume)
    w = scaled(cross(part.x, part.y), volume)
    away = camera[0] - part.centre[0], camera[1] - part.centre[1], camera[2] - part.centre[2]
    eye = dot(u, away), dot(v, away), dot(w, away)
    first, second, third = nearer_face(eye[0], u), nearer_face(eye[1], v), nearer_face(eye[2], w)
    faces = first[0], second[0], third[0], first[1], second[1], third[1]

    a, b, c = part.profile
    x, y, z = (u[0], v[0], w[0]), (u[1], v[1], w[1]), (u[2], v[2], w[2])
    bent_x, bent_y, bent_z = (u[0], v[0], -c * w[0]), (u[1], v[1], -c * w[1]), (u[2], v[2], -c * w[2])
    of_x, of_rest = (dot(bent_x, x), dot(bent_x, y), dot(bent_x, z)), (dot(bent_y, y), dot(bent_y, z), dot(bent_z, z))
    gradient = eye[0], eye[1], b * -0.5 - c * eye[2]
    slope = dot(gradient, x), dot(gradient, y), dot(gradient, z)
    outside = eye[0] * eye[0] + eye[1] * eye[1] - (a + (b + c * eye[2]) * eye[2])
    scale = 1.0 / where(abs(outside) < _CLEARANCE, _CLEARANCE, outside)
    m = scaled(along_ray(slope), -scale)
    spread = (
        m[0] * m[0] - of_x[0] * scale,
        2.0 * (m[0] * m[1] - of_x[1] * scale),
        2.0 * (m[0] * m[2] + of_x[2] * scale),
        m[1] * m[1] - of_rest[0] * scale,
        2.0 * (m[1] * m[2] + of_rest[1] * scale),
        m[2] * m[2] - of_rest[2] * scale,
    )
    hit = along_ray(u) + along_ray(v) + along_ray(w) + eye + faces + m + spread + (where(scale < 0.0, -1.0, 1.0),)

    level, gap, width = part.stripes
    heights = (eye[2] - level) / width, gap / width
    paint = scaled(along_ray(w), 1.0 / width) + heights + part.colours
    curved, flat = where(is_box, 0.0, 1.0), scaled(u, 0.0) + scaled(u, 0.0)
    side = (
        where(is_box, first[2][0], slope[0]),
        where(is_box, first[2][1], slope[1]),
        where(is_box, first[2][2], slope[2]),
    )
    bends = scaled(of_x, curved) + scaled(of_rest, curved)
    return hit, (bends + side + paint, flat + second[2] + paint, flat + third[2] + paint)
