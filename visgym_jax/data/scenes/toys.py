"""Generated toys: animals, vehicles and things of the house, made of boxes and quadrics.

A number picks a shape from the atlas, and stretches, mirrors, paints and poses it. The pose is uniform over all
rotations, so an upright toy is no hint of the goal.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32

from visgym_jax.data.scenes.recipe import Computed, Recipe
from visgym_jax.data.scenes.toy_designs import DESIGNS, Dice
from visgym_jax.data.scenes.toy_parts import INK, PLAIN, Solid
from visgym_jax.kernels.colours import packed
from visgym_jax.kernels.solids import BALL, Kinds
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws, mix

KINDS = Kinds(boxes=3, lathes=5, balls=3)

_VARIANTS, _PALETTES, _SALT = 48, 4096, 0x70795
_STRETCH = 0.15  # The most by which a toy is longer or shorter than its shape, along each axis.

_CREAM, _INK, _GREY = (255, 240, 205), (60, 56, 70), (148, 148, 148)  # Grey is that of a mesh with no material.
_PAINTS = (  # A colour, and that of its stripes. The last two are the same in every toy.
    ((235, 45, 45), _CREAM),
    ((255, 140, 30), _INK),
    ((255, 218, 40), _INK),
    ((160, 220, 50), _INK),
    ((35, 155, 70), _CREAM),
    ((35, 205, 190), _INK),
    ((95, 180, 255), _INK),
    ((45, 80, 225), _CREAM),
    ((150, 70, 220), _CREAM),
    ((255, 120, 185), _INK),
    ((160, 100, 55), _CREAM),
    (_INK, _CREAM),
    (_CREAM, _INK),
)


@dataclasses.dataclass(frozen=True)
class Toys(Recipe):
    coloured: bool = True  # A toy has the same name and shape without its colours, as a mesh has without its textures.

    @property
    def prefix(self) -> str:
        return "toy-v3"

    def atlas(self) -> Mapping[str, np.ndarray]:
        free = len(_PAINTS) - 2
        order = mix(np.arange(1, 1 + _PALETTES * free, dtype=np.uint32)).reshape(_PALETTES, free).argsort()
        palettes = np.hstack([order[:, :INK], np.tile([free, free + 1], (_PALETTES, 1))])
        paints = np.array([[packed(colour if self.coloured else _GREY) for colour in pair] for pair in _PAINTS])
        shapes, roles = _shapes()
        return {"shapes": shapes, "roles": roles, "palettes": paints[palettes].astype(np.float32)}

    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        return {"parts": Computed(functools.partial(_toy, atlas))}


@functools.cache
def _shapes() -> tuple[Float32[np.ndarray, "shapes 6 3 parts"], Int32[np.ndarray, "shapes parts"]]:
    """The first six fields of each shape's `Part`s, and the place in a palette of each part's paint."""
    toys = [_slotted(design(Dice(seed))) for seed, design in enumerate(DESIGNS * _VARIANTS)]
    columns = np.array([[solid.columns for solid in toy] for toy in toys], np.float32)
    roles = np.array([[solid.paint for solid in toy] for toy in toys], np.int32)
    return columns.swapaxes(1, 2).reshape(len(toys), 6, 3, -1), roles


def _slotted(solids: list[Solid]) -> list[Solid]:
    """The solids in the order of `KINDS`. Balls may take lathes' places, and a speck inside the toy fills any other."""
    boxes, lathes, balls = ([solid for solid in solids if solid.kind == kind] for kind in range(3))
    speck = Solid(2, (*solids[0].columns[:3], *(np.eye(3) / 100).flat, *BALL, *PLAIN), INK)
    groups = boxes, lathes + balls[KINDS.balls :], balls[: KINDS.balls]
    assert all(len(group) <= count for group, count in zip(groups, KINDS, strict=True))
    return [x for group, count in zip(groups, KINDS, strict=True) for x in group + [speck] * (count - len(group))]


def _toy(atlas: Mapping[str, Array], number: Int32[Array, ""]) -> Float32[Array, "columns parts"]:
    words = lax.optimization_barrier(Draws(number.astype(jnp.uint32), jnp.uint32(_SALT)).fork(0).bits((9,)))
    shape, palette = words[0] % len(atlas["shapes"]), words[1] % _PALETTES
    shares = (words[2:] >> 8).astype(jnp.float32) / (1 << 24)
    mirror = jnp.where(shares[3] < 0.5, 1.0, -1.0)
    scales = (1 - _STRETCH + 2 * _STRETCH * shares[:3]) * mirror
    matrix = lax.optimization_barrier(_uniform_rotation(*shares[4:]) * scales)
    fields, roles = atlas["shapes"][shape], atlas["roles"][shape]
    vectors = sum(matrix[:, axis, None] * fields[:4, None, axis] for axis in range(3))
    rest = fields[4:].reshape(6, -1), atlas["palettes"][palette, roles].T
    return jnp.vstack([jnp.reshape(vectors, (12, -1)), *rest])


def _uniform_rotation(share: Array, first: Array, second: Array) -> Float32[Array, "3 3"]:
    """Shoemake's method: three uniform numbers give a uniform unit quaternion."""
    (w, x), (y, z) = (
        (jnp.sqrt(weight) * jnp.cos(2 * np.pi * turn), jnp.sqrt(weight) * jnp.sin(2 * np.pi * turn))
        for weight, turn in ((share, first), (1 - share, second))
    )
    w, x, y, z = lax.optimization_barrier(jnp.stack([w, x, y, z]))
    rows = [
        [-y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, -x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, -x * x - y * y],
    ]
    return 2 * jnp.array(rows) + np.eye(3, dtype=np.float32)
