"""The arithmetic of one pixel, for both bodies. `x` and `y` are its ray's slopes, and a row is one of a table's.

The depth test is a maximum over int32 keys. A key has the bits of an inverse depth, with the surface's number, which is
face * `MOST_PARTS` + part, in place of the lowest. A key of at most `MASK` means that nothing was hit.
"""

from visgym_jax.kernels.solids.scene import MOST_PARTS
from visgym_jax.kernels.solids.tables import HIT, SURFACE
from visgym_jax.runtime.elementwise import Values, from_bits, maximum, minimum, sqrt, to_bits, to_int, where

MASK = 63

_SLACK = 1.001  # A box is this much larger for the test of a point on it, which rounding may have moved.
_SHINE = 70.0  # The share of white at the peak of the highlight, out of 256.


def linear(row: Values, at: int, x: Values, y: Values) -> Values:
    return row[at] * x + (row[at + 1] * y + row[at + 2])


def keyed(inverse_depth: Values, number: int) -> Values:
    return to_bits(inverse_depth) & ~MASK | number


def spread_at(row: Values, x: Values, y: Values) -> Values:
    at = HIT.spread
    return linear(row, at, x, y) * x + ((row[at + 3] * y + row[at + 4]) * y + row[at + 5])


def hit_box(key: Values, row: Values, number: int, x: Values, y: Values) -> Values:
    """The greater of `key` and this box's. A ray can enter only at the last of the nearer faces' planes."""
    u, v, w = linear(row, HIT.rays, x, y), linear(row, HIT.rays + 3, x, y), linear(row, HIT.rays + 6, x, y)
    own = keyed(u * row[HIT.scales] + row[HIT.offsets], number)
    own = minimum(own, keyed(v * row[HIT.scales + 1] + row[HIT.offsets + 1], number + MOST_PARTS))
    own = minimum(own, keyed(w * row[HIT.scales + 2] + row[HIT.offsets + 2], number + 2 * MOST_PARTS))
    at = from_bits(own)
    inside = (abs(row[HIT.eye] * at + u) < at * _SLACK) & (abs(row[HIT.eye + 1] * at + v) < at * _SLACK)
    return where(inside & (abs(row[HIT.eye + 2] * at + w) < at * _SLACK), maximum(key, own), key)


def hit_lathe(key: Values, row: Values, number: int, x: Values, y: Values) -> Values:
    middle, spread, ray = linear(row, HIT.middle, x, y), spread_at(row, x, y), linear(row, HIT.rays + 6, x, y)
    side, end = middle + row[HIT.sign] * sqrt(spread), ray * row[HIT.scales + 2]
    # Where the ray misses the quadric, `side` is NaN, and the comparison false.
    key = where(abs(row[HIT.eye + 2] * side + ray) < side, maximum(key, keyed(side, number)), key)
    on_end = ((end - middle) * (end - middle) - spread) * row[HIT.sign] < 0.0
    return where(on_end, maximum(key, keyed(end, number + 2 * MOST_PARTS)), key)


def hit_ball(key: Values, row: Values, number: int, x: Values, y: Values) -> Values:
    spread = spread_at(row, x, y)
    return where(spread > 0.0, maximum(key, keyed(linear(row, HIT.middle, x, y) + sqrt(spread), number)), key)


def shade(row: Values, key: Values, x: Values, y: Values) -> Values:
    """The packed colour of a surface, as glossy plastic under the triangle kernel's ambient light and lamp."""
    at, bend, slope = from_bits(key), SURFACE.curvature, SURFACE.slope
    nx = row[bend] * x + (row[bend + 1] * y + (row[slope] * at - row[bend + 2]))
    ny = row[bend + 1] * x + (row[bend + 3] * y + (row[slope + 1] * at - row[bend + 4]))
    nz = row[bend + 2] * x + (row[bend + 4] * y + (row[slope + 2] * at - row[bend + 5]))
    scale = 1.0 / sqrt(nx * nx + (ny * ny + (nz * nz + 1e-12)))
    to_lamp = maximum(nz * scale, 0.0)
    light = (to_lamp * -28.5 + 127.5) * to_lamp + 137.0  # 256 (0.25 + 0.59 cosine)^(1/2.2), to within one.

    # The highlight is where the normal lies half way between the lamp and the eye.
    off_x, off_y = nx * scale + x * 0.5, ny * scale + y * 0.5
    near = maximum(1.0 - 6.0 * (off_x * off_x + off_y * off_y), 0.0)
    near = near * near
    white = near * near * _SHINE
    own, white = to_int(light - light * white * (1 / 256)), to_int(white)

    height = row[SURFACE.eye] * at + linear(row, SURFACE.ray, x, y)
    is_striped = abs(abs(height) - row[SURFACE.gap] * at) < at
    colour = to_int(where(is_striped, row[SURFACE.colours + 1], row[SURFACE.colours]))
    # Red and blue lie 16 bits apart, so one multiplication scales both.
    outer, green = (colour & 0xFF00FF) * own + white * 0xFF00FF, (colour & 0xFF00) * own + white * 0xFF00
    return outer >> 8 & 0xFF00FF | green >> 8 & 0xFF00
