"""The arithmetic of one sample, for both bodies. A `rod` or a `facet` is a row of a table, indexed by column."""

from visgym_jax.kernels.colours import pack
from visgym_jax.kernels.primitives.tables import ROD
from visgym_jax.runtime.elementwise import Values, maximum, minimum, rint, sqrt, to_float, to_int, where

_SHINE = 28.0  # The peak of the specular highlight from the second lamp, in levels of 255.
_U, _V, _U_SPACING, _V_SPACING, _DIAGONAL_SPACING = 0, 3, 6, 7, 8  # The columns of `Facet.ruling`.


def linear(row: Values, at: int, x: Values, y: Values) -> Values:
    """Evaluates `a x + b y + c`, whose coefficients begin at column `at`."""
    return row[at] * x + (row[at + 1] * y + row[at + 2])


def off_line(position: Values) -> Values:
    """The distance to the nearest integer, which is where the grid lines are."""
    return abs(position - rint(position))


def ruled_colour(ruling: Values, colour: Values, x: Values, y: Values, depth: Values, line_width: Values) -> Values:
    """A packed colour, darkened by the share of a pixel that the nearest line covers."""
    u, v = linear(ruling, _U, x, y) * depth, linear(ruling, _V, x, y) * depth
    distance = minimum(off_line(u) * ruling[_U_SPACING], off_line(v) * ruling[_V_SPACING])
    distance = minimum(distance, off_line(u - v) * ruling[_DIAGONAL_SPACING])
    least = maximum(256.0 - 256.0 * line_width, 0.0)
    bare = to_int(maximum(minimum(distance * 256.0 + (128.0 - 128.0 * line_width), 256.0), least))
    # `bare` is the uncovered share, out of 256. Red and blue lie 16 bits apart, so one multiplication scales both.
    return (colour & 0xFF00FF) * bare >> 8 & 0xFF00FF | (colour & 0xFF00) * bare >> 8 & 0xFF00


def ray(rod: Values, x: Values, y: Values) -> tuple[Values, Values, Values]:
    return linear(rod, ROD.ray, x, y), linear(rod, ROD.ray + 3, x, y), linear(rod, ROD.ray + 6, x, y)


def intersect_cylinder(rod: Values, x: Values, y: Values) -> tuple[Values, Values]:
    """The inverse depth at which a sample's ray enters (0 or less if it misses), and whether it is through a cap."""
    (dx, dy, dz), away = ray(rod, x, y), rod[ROD.away]
    at_end = dz * rod[ROD.end_scale]
    on_end = (at_end * away + dx) * (at_end * away + dx) + dy * dy < at_end * abs(at_end)

    # Solved for the inverse depth, the side's quadratic has a leading coefficient that is the same for every ray.
    discriminant = dx * dx - dy * dy * (away * away - to_float(1))
    at_side = (sqrt(maximum(discriminant, 0.0)) - dx * away) * rod[ROD.side_scale]
    height = at_side * rod[ROD.up] + dz
    on_side = (discriminant >= 0.0) & (height >= 0.0) & (height <= at_side * rod[ROD.length])
    return where(on_end, at_end, where(on_side, at_side, 0.0)), on_end


def intersect_capsule(rod: Values, x: Values, y: Values) -> Values:
    """The inverse depth at which a sample's ray enters, or 0 or less if it misses."""
    (dx, dy, dz), away, up, length = ray(rod, x, y), rod[ROD.away], rod[ROD.up], rod[ROD.length]
    flat, side, toward = dx * dx + dy * dy + 1e-12, dy * away, dx * away
    discriminant = flat - side * side
    entry = -toward - sqrt(maximum(discriminant, 0.0))
    height = up + entry / flat * dz
    on_side, above = (height >= 0.0) & (height <= length), up - minimum(maximum(height, 0.0), length)

    # Where it meets the infinite cylinder beyond an end, the ray may still meet the sphere that closes that end.
    whole, skew = flat + dz * dz, dz * away - dx * above
    inside = whole - side * side - skew * skew - dy * above * dy * above
    entry = where(on_side, entry, -toward - dz * above - sqrt(maximum(inside, 0.0)))
    return where((discriminant >= 0.0) & (on_side | (inside >= 0.0)), where(on_side, flat, whole) / entry, 0.0)


def rod_colour(rod: Values, x: Values, y: Values, inverse_depth: Values, on_end: Values, rounded: bool) -> Values:
    """The packed colour where a ray meets a rod: Lambertian light from two lamps, and a specular highlight.

    `on_end` says that the point is on a flat cap. `rounded` says that the rod may be a capsule.
    """
    # The normal is computed scaled by the inverse depth, so that this work need not wait for the division.
    (dx, dy, dz), depth = ray(rod, x, y), 1.0 / inverse_depth
    nx, ny = where(on_end, 0.0, rod[ROD.away] * inverse_depth + dx), where(on_end, 0.0, dy)
    nz = where(on_end, where(dz < 0.0, inverse_depth, -inverse_depth), 0.0)
    if rounded:
        height = rod[ROD.up] * inverse_depth + dz
        nz = where(on_end, nz, height - minimum(maximum(height, 0.0), rod[ROD.length] * inverse_depth))

    first = maximum(nx * rod[ROD.lamps] + ny * rod[ROD.lamps + 1] + nz * rod[ROD.lamps + 2], 0.0) * depth
    second = maximum(nx * rod[ROD.lamps + 3] + ny * rod[ROD.lamps + 4] + nz * rod[ROD.lamps + 5], 0.0) * depth
    light = maximum(rod[ROD.levels] + first * rod[ROD.levels + 1] + second * rod[ROD.levels + 2], 0.0)
    shine = second * second  # Four squarings give a specular exponent of 16.
    shine = shine * shine
    shine = shine * shine
    shine = shine * shine * _SHINE
    red, green, blue = rod[ROD.albedo], rod[ROD.albedo + 1], rod[ROD.albedo + 2]
    return pack(light * red + shine, light * green + shine, light * blue + shine)
