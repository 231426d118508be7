"""The arithmetic of one face and of one pixel, for both bodies. `scene` describes a texel's words."""

import math

from visgym_jax.kernels.colours import pack
from visgym_jax.kernels.triangles.scene import FROM_BEHIND, GLOWING
from visgym_jax.runtime.elementwise import Values, floor, maximum, minimum, sqrt, to_float, to_int, where

_OVERLAP = 1e-4  # How far below 0 a barycentric coordinate may be, so that no crack opens between two faces.
_SLACK = 0.05  # Pixels added round a face's bounding box, to take in that overlap.


def rotated(rotation: Values, x: Values, y: Values, z: Values) -> tuple[Values, Values, Values]:
    return (
        x * rotation[0, 0] + y * rotation[0, 1] + z * rotation[0, 2],
        x * rotation[1, 0] + y * rotation[1, 1] + z * rotation[1, 2],
        x * rotation[2, 0] + y * rotation[2, 1] + z * rotation[2, 2],
    )


def framing_eye(low: Values, high: Values, focal: Values, height: int, width: int) -> tuple[Values, Values, Values]:
    """The camera position from which the front of the bounding box from `low` to `high` just fills the panel."""
    reach = maximum((high[0] - low[0]) * focal[0] / width, (high[1] - low[1]) * focal[1] / height)
    return (high[0] + low[0]) / 2, (high[1] + low[1]) / 2, high[2] + maximum(reach, 1e-3)


def projected(point: Values, eye: Values, focal: Values, height: int, width: int) -> tuple[Values, Values, Values]:
    """Column and row, with pixels' centres at whole numbers, and the inverse depth."""
    inverse_depth = 1.0 / (eye[2] - point[2])
    col = (point[0] - eye[0]) * inverse_depth * focal[0] + (width - 1) / 2
    return col, (eye[1] - point[1]) * inverse_depth * focal[1] + (height - 1) / 2, inverse_depth


def gradients(a: Values, b: Values, c: Values, two_sided: Values) -> tuple[Values, Values, Values, Values, Values]:
    """Whether a projected face survives culling, and the screen gradients of its barycentric coordinates.

    The gradients are along x and along y for the second corner, and then the same for the third.
    """
    area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
    shown = where(two_sided > 0.0, abs(area), -area) > 1e-5
    scale = 1.0 / where(shown, area, 1.0)
    return shown, (c[1] - a[1]) * scale, (a[0] - c[0]) * scale, (a[1] - b[1]) * scale, (b[0] - a[0]) * scale


def bounding_box(a: Values, b: Values, c: Values, height: int, width: int) -> tuple[Values, Values, Values, Values]:
    """The first column and row of the panel that a projected face may cover, and the last."""
    return (
        maximum(-floor(_SLACK - minimum(a[0], minimum(b[0], c[0]))), 0.0),
        maximum(-floor(_SLACK - minimum(a[1], minimum(b[1], c[1]))), 0.0),
        minimum(floor(_SLACK + maximum(a[0], maximum(b[0], c[0]))), width - 1),
        minimum(floor(_SLACK + maximum(a[1], maximum(b[1], c[1]))), height - 1),
    )


def intersect_face(face: Values, x: Values, y: Values) -> tuple[Values, Values, Values, Values]:
    """Whether a face covers a pixel, the inverse depth there, and the second and third corners' terms of it.

    Those terms, divided by the inverse depth, are the perspective-correct barycentric coordinates. `face` holds the
    first corner's column and row, the four `gradients`, and the three corners' inverse depths.
    """
    col, row, bx, by, cx, cy, a_inverse_depth, b_inverse_depth, c_inverse_depth = face
    dx, dy = x - col, y - row
    second, third = dx * bx + dy * by, dx * cx + dy * cy
    first = 1.0 - second - third
    covers = minimum(first, minimum(second, third)) >= -_OVERLAP
    second, third = second * b_inverse_depth, third * c_inverse_depth
    return covers, first * a_inverse_depth + second + third, second, third


def texel_at(patch: Values, inverse_depth: Values, second: Values, third: Values) -> Values:
    """The index, as a float, of the texel at a pixel, from the results of `intersect_face`. There is no filtering."""
    first_texel, cols, rows = patch
    depth = 1.0 / inverse_depth
    col = minimum(floor(maximum(second * depth, 0.0) * cols), cols - to_float(1))
    row = minimum(floor(maximum(third * depth, 0.0) * rows), rows - to_float(1))
    return row * cols + col + first_texel


def side_flag(face: Values) -> Values:
    """`FROM_BEHIND` as a float if the face, as `intersect_face` takes it, shows its back. Otherwise 0."""
    return where(face[2] * face[5] > face[3] * face[4], to_float(FROM_BEHIND), to_float(0))


def first_word(texel: Values) -> Values:
    """Where a texel starts among the mesh's words, from its index with flags."""
    index = texel & FROM_BEHIND - 1
    return index + index + where(texel >= GLOWING, index, to_int(0))


def as_seen(high: Values, texel: Values) -> Values:
    """The high word, with its normal reversed if the texel is seen from behind: each of those bytes b is 256 - b."""
    return where(texel & FROM_BEHIND > 0, (high & 255) - (high & -256) + 0x01010000, high)


def gamma_encoded(light: Values) -> Values:
    """Gamma encoding: approximates 255 light^(1/2.2) to within three quarters of a level."""
    light = minimum(light, 1.0)
    root = sqrt(light)
    return root * 249.97 + sqrt(root) * 21.2 - light * 16.58


def shade(low: Values, high: Values, glow: Values, rotation: Values, across: Values, up: Values) -> Values:
    """The packed colour of a texel seen along (across, up, -1), under ambient light and a lamp at the camera."""
    return tinted(low, glow, *lighting(low, high, *cosines(high, rotation, across, up)))


def cosines(high: Values, rotation: Values, across: Values, up: Values) -> tuple[Values, Values, Values]:
    """The cosines |n.v|, n.l and (n.h)^2.

    Here n is the texel's normal, v and l point to the eye and to the lamp, and h is the half vector between those two.
    """
    x, y, z = to_float(high >> 8 & 255) - 128.0, to_float(high >> 16 & 255) - 128.0, to_float(high >> 24 & 255) - 128.0
    x, y, z = rotated(rotation, x, y, z)
    normal_scale, ray_scale = 1.0 / sqrt(x * x + y * y + z * z + 1e-6), 1.0 / sqrt(across * across + up * up + 1.0)
    to_eye, to_lamp = (z - x * across - y * up) * (normal_scale * ray_scale), z * normal_scale
    to_half_squared = maximum(to_eye + to_lamp, 0.0)
    to_half_squared = minimum(to_half_squared * to_half_squared / (2.0 + 2.0 * ray_scale), 1.0)
    return abs(to_eye), maximum(to_lamp, 0.001), to_half_squared


def lighting(
    low: Values, high: Values, to_eye: Values, to_lamp: Values, to_half_squared: Values
) -> tuple[Values, Values]:
    """Cook-Torrance shading, with the GGX distribution and Schlick's approximation of the shadowing term.

    Returns a factor for the texel's base colour, and the white specular light to add to that.
    """
    metal, rough = to_float(low >> 24 & 255) * (1 / 255), maximum(to_float(high & 255) * (1 / 255), 0.04)
    alpha_squared, k = rough * rough * rough * rough, (rough + 1.0) * (rough + 1.0) * 0.125
    spread = to_half_squared * alpha_squared + (1.0 - to_half_squared)
    shadowing = (to_eye * (1.0 - k) + k) * (to_lamp * (1.0 - k) + k)
    highlight = alpha_squared * to_lamp / (spread * spread * shadowing * (2 * math.pi))
    gain = (0.25 + 0.59 * (1.0 - metal) * to_lamp + metal * highlight) * (1 / 255**2)
    return gain, 0.04 * (1.0 - metal) * highlight


def tinted(low: Values, glow: Values, gain: Values, gloss: Values) -> Values:
    """Applies the results of `lighting` to the texel's base colour, adds its glow, and encodes and packs the sum."""
    red, green, blue = to_float(low & 255), to_float(low >> 8 & 255), to_float(low >> 16 & 255)
    own = to_float(glow & 255), to_float(glow >> 8 & 255), to_float(glow >> 16 & 255)
    return pack(
        gamma_encoded(red * red * gain + (own[0] * own[0] * (1 / 255**2) + gloss)),
        gamma_encoded(green * green * gain + (own[1] * own[1] * (1 / 255**2) + gloss)),
        gamma_encoded(blue * blue * gain + (own[2] * own[2] * (1 / 255**2) + gloss)),
    )
