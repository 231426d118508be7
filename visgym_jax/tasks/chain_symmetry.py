"""Tests a chain of cubes for rotational symmetry. The test is exact, even for a chain that intersects itself.

The chain is rotated, and then translated so that its bounding box has the same lowest corner as before. It is the same
shape if each of its cubes then lies in one of the original's straight runs. A cube's three coordinates are packed into
one integer and compared all at once (SIMD within a register).
"""

import functools
import itertools
import math
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8

# A coordinate has nine bits, for the longest chain's 384 steps, and a guard bit above them. Subtracting a packed point
# from one whose guards are set clears the guard of each coordinate that is smaller than the one subtracted.
_FIELD = 10
_GUARDS = (1 << 9) | (1 << 19) | (1 << 29)


def _turns() -> Int[np.ndarray, "13 3 3"]:
    """The cube group's nine 180-degree rotations, and one of each inverse pair of 120-degree rotations.

    Any other rotational symmetry implies one of these.
    """
    signs, orders = itertools.product((1, -1), repeat=3), itertools.permutations(np.eye(3, dtype=np.int32))
    proper = [m for m in (np.array(o) * s for o, s in itertools.product(orders, signs)) if np.linalg.det(m) > 0]
    return np.array([m for m in proper if m.trace() == -1 or (m.trace() == 0 and m[0, 1])], np.int32)


_TURNS = _turns()


@functools.partial(jax.jit, static_argnames="most_steps")  # So that it is traced once.
def has_symmetry(lengths: Int8[Array, " runs"], directions: Int8[Array, " bends"], most_steps: int) -> Bool[Array, ""]:
    """Whether a rotation other than the identity maps the chain onto itself.

    The arrays are those of `Chain`, without their unused entries. `most_steps` bounds the sum of the lengths. Only the
    cubes lie along an array axis. Runs and rotations are unrolled, so that a GPU needs very few kernel launches.
    """
    sizes, ways = [x.astype(jnp.int32) for x in lengths], [jnp.int32(0), *(x.astype(jnp.int32) for x in directions)]
    steps = [[jnp.where(way >> 1 == axis, 1 - 2 * (way & 1), 0) for axis in range(3)] for way in ways]
    joints = [[jnp.int32(0)] * 3]
    for size, step in zip(sizes, steps, strict=True):
        joints.append([x + size * along for x, along in zip(joints[-1], step, strict=True)])
    low, high = (
        _packed([functools.reduce(pick, values) for values in zip(*joints, strict=True)])
        for pick in (jnp.minimum, jnp.maximum)
    )

    # The packed position of each cube, relative to the bounding box's lowest corner. The last cube is repeated to pad
    # the array to a multiple of eight, which fills a CPU's SIMD vectors and is three times as fast.
    cubes, steps_left = -low, np.arange(8 * math.ceil((most_steps + 1) / 8), dtype=np.int32)
    for size, step in zip(sizes, steps, strict=True):
        cubes, steps_left = cubes + _packed(step) * jnp.clip(steps_left, 0, size), steps_left - size
    from_low, from_high = _unpacked(cubes), _unpacked(high - low - cubes)
    runs = [
        (_GUARDS - jnp.minimum(*ends), _GUARDS + jnp.maximum(*ends))
        for ends in itertools.pairwise([_packed(joint) - low for joint in joints])
    ]

    outside = jnp.int32(0)  # A bit for each turn that takes the cube out of the chain.
    for bit, turn in enumerate(_TURNS):
        turned = _packed([(from_low if row.sum() > 0 else from_high)[abs(row).argmax()] for row in turn])
        in_runs = [((turned + first) & (last - turned) & _GUARDS) == _GUARDS for first, last in runs]
        outside |= jnp.where(functools.reduce(operator.or_, in_runs), 0, 1 << bit)
    return jnp.bitwise_or.reduce(outside) != (1 << len(_TURNS)) - 1


def _packed(point: Sequence[Array]) -> Array:
    return point[0] + (point[1] << _FIELD) + (point[2] << 2 * _FIELD)


def _unpacked(points: Array) -> list[Array]:
    return [(points >> _FIELD * axis) & ((1 << _FIELD) - 1) for axis in range(3)]
