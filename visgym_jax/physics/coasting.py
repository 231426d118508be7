"""Cancels a term of the weld that the reference's MuJoCo does not have.

Since MuJoCo 3.7, a weld takes the hand's acceleration at constant joint speeds off the acceleration that it asks for.
Over an episode, that moves the hand by up to 18 mm. The C engine and Warp have the term and no switch for it, so each
of their substeps moves and turns the target so as to undo it. MJX's JAX implementation does not have it.

The arithmetic is on single numbers, so that Numba compiles it, and XLA fuses it into one kernel.
"""

from typing import Any

import numpy as np

from visgym_jax.physics.model import HAND, LINKS, WELD_STIFFNESS

Path = tuple[Any, Any, Any]
"""One coordinate of the hand, and its first and second derivative."""

_AXES, _OFFSETS = np.array([link.axis for link in LINKS]), np.array([link.offset for link in LINKS], np.float32)


def aimed(target: Any, turn: Any, sines: Any, cosines: Any, rates: Any) -> tuple[Any, ...]:
    """The three numbers of a `Drive`'s target and the four of its turn, for one substep.

    `sines` and `cosines` are those of half the joints' angles. The turn is left for the engine to normalise.
    """
    x, y, z = place_path(sines, cosines, rates)
    place = target[0] + x[2] / WELD_STIFFNESS, target[1] + y[2] / WELD_STIFFNESS, target[2] + z[2] / WELD_STIFFNESS
    # The weld's error is the hand's inverse times the turn, so this takes that error's own acceleration off it.
    w, x, y, z = turn_path(sines, cosines, rates)
    a, b, c, d = product((w[0], x[0], y[0], z[0]), product((w[2], -x[2], -y[2], -z[2]), turn))
    scale = -1 / WELD_STIFFNESS
    return (
        place[0],
        place[1],
        place[2],
        turn[0] + scale * a,
        turn[1] + scale * b,
        turn[2] + scale * c,
        turn[3] + scale * d,
    )


def place_path(sines: Any, cosines: Any, rates: Any) -> tuple[Path, Path, Path]:
    """The hand's place from the torso. It is taken from each link's frame to that of the link before."""
    x, y, z = (HAND, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for link in range(len(_AXES) - 1, -1, -1):
        sin, cos = 2 * sines[link] * cosines[link], 1 - 2 * sines[link] * sines[link]
        if _AXES[link] == 0:
            y, z = turned(y, z, sin, cos, rates[link])
        elif _AXES[link] == 1:
            z, x = turned(z, x, sin, cos, rates[link])
        else:
            x, y = turned(x, y, sin, cos, rates[link])
        x, z = (x[0] + _OFFSETS[link, 0], x[1], x[2]), (z[0] + _OFFSETS[link, 2], z[1], z[2])  # No offset has a y.
    return x, y, z


def turn_path(sines: Any, cosines: Any, rates: Any) -> tuple[Path, Path, Path, Path]:
    """The hand's unit quaternion, with the sign that MuJoCo gives it. Each joint turns two pairs of its numbers."""
    w, x, y, z = (1.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for link in range(len(_AXES)):
        sin, cos, rate = sines[link], cosines[link], rates[link] / 2
        if _AXES[link] == 0:
            (w, x), (z, y) = turned(w, x, sin, cos, rate), turned(z, y, sin, cos, rate)
        elif _AXES[link] == 1:
            (w, y), (x, z) = turned(w, y, sin, cos, rate), turned(x, z, sin, cos, rate)
        else:
            (w, z), (y, x) = turned(w, z, sin, cos, rate), turned(y, x, sin, cos, rate)
    return w, x, y, z


def product(p: Any, q: Any) -> tuple[Any, Any, Any, Any]:
    """Of two quaternions."""
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


def turned(a: Path, b: Path, sin: Any, cos: Any, rate: Any) -> tuple[Path, Path]:
    """A path in a plane, turned by an angle that grows at `rate`."""
    a, b = (
        (a[0], a[1] - rate * b[0], a[2] - rate * (2 * b[1] + rate * a[0])),
        (b[0], b[1] + rate * a[0], b[2] + rate * (2 * a[1] - rate * b[0])),
    )
    return (
        (cos * a[0] - sin * b[0], cos * a[1] - sin * b[1], cos * a[2] - sin * b[2]),
        (sin * a[0] + cos * b[0], sin * a[1] + cos * b[1], sin * a[2] + cos * b[2]),
    )
