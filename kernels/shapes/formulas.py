"""The arithmetic of one pixel, for both bodies."""

from visgym_jax.kernels.shapes.scene import ON_OUTLINE, Row
from visgym_jax.runtime.elementwise import Values, floor, maximum, minimum, sqrt, to_int, where


def coverage(shape: Row, x: Values, y: Values) -> Values:
    """The share of the pixel that the shape covers, if nothing clips it."""
    dx, dy = x - shape.x, y - shape.y
    along, across = dx * shape.cos + dy * shape.sin, dy * shape.cos - dx * shape.sin
    over_length, over_width = abs(along) - shape.half_length, abs(across) - shape.half_width
    beyond, beside = maximum(over_length, 0.0), maximum(over_width, 0.0)
    distance = sqrt(beyond * beyond + beside * beside) + minimum(maximum(over_length, over_width), 0.0) - shape.radius
    distance = maximum(distance - ON_OUTLINE, -distance - shape.thickness + ON_OUTLINE)

    period, from_middle = shape.dash + shape.gap, along + shape.half_length - shape.dash / 2
    from_middle = from_middle - floor(from_middle / period + 0.5) * period
    distance = where(shape.gap > 0, maximum(distance, abs(from_middle) - shape.dash / 2), distance)
    return minimum(maximum(0.5 - distance * shape.sharpness, 0.0), 1.0)


def blended(before: Values, colour: Values, cover: Values) -> Values:
    """One channel, as a whole number."""
    return to_int(before + (colour - before) * cover + 0.5)
