"""Generated scenes for pointing: twelve things, each with a phrase that singles it out."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int8, Int16, Int32

from visgym_jax.data.scenes.recipe import NUM_ITEMS, Computed
from visgym_jax.data.scenes.things import (
    COLOURS,
    DIAMETER,
    FOLDER,
    NAMES,
    PAINTS,
    SIDE,
    ThingsRecipe,
    any_ground,
    any_pose,
    below,
    decoded,
    distinct,
    shapes,
    spelled,
)
from visgym_jax.kernels.sprites.formulas import direction
from visgym_jax.kernels.sprites.scene import SINES, TURN, Scene, Sprites
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.entries import program
from visgym_jax.runtime.indexing import take

THINGS = 12
FIRST_REF_ID = 3_000_000_000

_KINDS, _COLOURS = 4, 3
_LARGE = 46  # Radii are 32 to 36, or 56 to 60.
_REACH = 60
_TILT = 14
_FARTHEST, _CLEAR = 117, 40  # In 128ths of a radius: from a centre to where a pair meets, and to what lies in front.
_SIZE, _COLOUR, _PARTNER, _PARTNERS_COLOUR = 1, 2, 4, 8  # The words that a phrase has, besides its noun.
_RELATIONS = ("next to the", "touching the", "beside the")
_WORDS = ("", "the", "small", "large", *_RELATIONS, *COLOURS, *NAMES)


class _Things(NamedTuple):
    """Things 2n and 2n + 1 may be a touching pair, of which the second is in front."""

    x: Int32[Array, " things"]
    y: Int32[Array, " things"]
    radius: Int32[Array, " things"]
    kind: Int32[Array, " things"]
    pose: Int32[Array, " things"]
    colour: Int32[Array, " things"]  # An index into `COLOURS`.
    words: Int32[Array, " things"]


@dataclasses.dataclass(frozen=True)
class PointingScenes(ThingsRecipe):
    """Things of up to four kinds, three colours and two sizes. Most are in touching pairs, and the rest stand apart.

    Any of them may be meant, so the picture says nothing of which is. A phrase names the thing's kind, and some of its
    size, its colour, and the kind and colour of what it touches. Without any one of these, it would fit another too.

    A plot from the atlas says where the things are, which are alike, and what each phrase needs. The number picks
    the plot, and fills in its kinds and colours.
    """

    any_of_the_kind: bool = False  # Whether a dot wins on every thing of the right kind.

    salt: ClassVar[int] = 2

    @property
    def prefix(self) -> str:
        return "pointing-v3"

    def name(self, number: int) -> str:
        """A `ref_id` is a whole number."""
        return str(FIRST_REF_ID + number)

    def number(self, name: str) -> int | None:
        number = int(name) - FIRST_REF_ID if len(name) == 10 and name.isascii() and name.isdigit() else -1
        return number if 0 <= number < NUM_ITEMS else None

    def tables(self) -> Mapping[str, np.ndarray]:
        solid = shapes()[..., 3] > 63
        return {
            "plots": _plots().astype(np.int32),
            "reaches": np.load(FOLDER / "reaches.npy").astype(np.int32),
            "solid": np.packbits(solid, axis=2, bitorder="little").view(np.int8),
            "areas": (solid.sum(axis=(1, 2)) * 1024 // (DIAMETER // 2) ** 2).astype(np.int32),
        }

    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        """The picture and its size, and for each thing a point on it, its share of the picture and its phrase."""

        def areas(number: Array) -> Array:
            things = self._things(atlas, number)
            return (take(atlas["areas"], things.kind) * things.radius**2 >> 10) / np.float32(np.prod(self.units))

        return {
            "pixels": self.paintings(functools.partial(self.scene, atlas), atlas, kernels),
            "size": Computed(lambda _: jnp.array(self.units[::-1], jnp.int32)),
            "aim": Computed(lambda number: jnp.stack(self._things(atlas, number)[:2], axis=1)),
            "areas": Computed(areas),
            "phrases": Computed(lambda number: self.phrase(atlas, number, jnp.arange(THINGS, dtype=jnp.int32))),
        }

    def scene(self, atlas: Mapping[str, Array], number: Int32[Array, ""]) -> Scene:
        things = self._things(atlas, number)
        fields = *things[:5], take(PAINTS, things.colour)
        return Scene(any_ground(self.draws(number, 1)), Sprites(*(x.reshape(-1, 2).T[None] for x in fields)))

    def wins(
        self, atlas: Mapping[str, Array], number: Array, meant: Int32[Array, ""], dot: Int32[Array, " 2"]
    ) -> Bool[Array, ""]:
        """Whether the pixel at (x, y) shows the thing `meant`."""
        things = self._things(atlas, number)
        is_on = _covers(atlas, things, dot[0] - things.x, dot[1] - things.y)
        front = jnp.where(is_on, np.arange(THINGS, dtype=np.int32), -1).max()
        return (front >= 0) & self._winners(things, meant)[front]

    def patches(self, atlas: Mapping[str, Array], number: Array, meant: Int32[Array, ""]) -> tuple[Array, ...]:
        """For each thing: its centre, whether it wins, and the pixels that it covers in a square round the centre."""
        things, offsets = self._things(atlas, number), np.arange(-_REACH, _REACH + 1, dtype=np.int32)
        covered = jax.vmap(lambda thing: _covers(atlas, thing, offsets, offsets[:, None]))(things)
        return things.x, things.y, self._winners(things, meant), covered

    def _winners(self, things: _Things, meant: Array) -> Bool[Array, " things"]:
        return things.kind == things.kind[meant] if self.any_of_the_kind else np.arange(THINGS, dtype=np.int32) == meant

    def phrase(self, atlas: Mapping[str, Array], number: Array, meant: Int32[Array, "*n"]) -> Int8[Array, "*n bytes"]:
        things = self._things(atlas, number)
        words, colour = things.words[meant], _WORDS.index(next(iter(COLOURS))) + things.colour
        noun = _WORDS.index(NAMES[0]) + things.kind
        relation = _WORDS.index(_RELATIONS[0]) + below(self.draws(number, 2).word(meant), len(_RELATIONS))
        chosen = [
            _WORDS.index("the"),
            jnp.where(words & _SIZE, _WORDS.index("small") + (things.radius[meant] > _LARGE), 0),
            jnp.where(words & _COLOUR, colour[meant], 0),
            noun[meant],
            jnp.where(words & _PARTNER, relation, 0),
            jnp.where(words & _PARTNERS_COLOUR, colour[meant ^ 1], 0),
            jnp.where(words & _PARTNER, noun[meant ^ 1], 0),
        ]
        return spelled(_WORDS, chosen)

    def _things(self, atlas: Mapping[str, Array], number: Int32[Array, ""]) -> _Things:
        draws, (height, width) = self.draws(number), self.units
        plot = atlas["plots"][below(draws.bits(), len(atlas["plots"]))]
        chosen = distinct(draws, [len(NAMES)] * _KINDS), distinct(draws, [len(COLOURS)] * _COLOURS)
        # Each list is packed into a word, which is quicker to index than an array.
        kinds, colours = (sum(each << 8 * n for n, each in enumerate(row)) for row in chosen)
        kinds, colours, flips = lax.optimization_barrier((kinds, colours, draws.bits()))
        pose, (x, y, radius, heading, kind, colour, words) = any_pose(draws.bits((THINGS,)), _TILT), plot
        kind, colour, is_paired, angle = kinds >> 8 * kind & 255, colours >> 8 * colour & 255, heading >= 0, 4 * heading
        x, angle = jnp.where(flips & 1, width - x, x), jnp.where(flips & 1, TURN // 2 - angle, angle)
        y, angle = jnp.where(flips & 2, height - y, y), jnp.where(flips & 2, -angle, angle)

        # Each of a pair backs away from where the two meet, until only its rim is left there.
        toward = direction(pose, angle + TURN // 2) + 2 >> 2 & 63
        reach, widest = (take(atlas["reaches"], kind, toward, column) for column in range(2))
        back, front = (jnp.clip(reach - 14, 16, _FARTHEST) * radius).reshape(-1, 2).T
        # They part further if the one in front would come near the middle of the other.
        least = widest[1::2] * radius[1::2] + _CLEAR * radius[::2]
        front = jnp.clip(least - back, front, _FARTHEST * radius[1::2])
        away = (
            jnp.where(np.arange(2) == 0, jnp.maximum(back, least - front)[:, None], front[:, None]).ravel() * is_paired
        )
        x, y = (at + (away * take(SINES, angle + ahead & TURN - 1) >> 19) for at, ahead in ((x, TURN // 4), (y, 0)))
        return lax.optimization_barrier(_Things(x, y, radius, kind, pose, colour, words))


@dataclasses.dataclass(frozen=True)
class PointingLabels:
    """On the host: tells of generated scenes what a `PointingDataset` tells of its photos."""

    bank: Any  # A `SceneBank`.

    def phrases(self, number: int) -> list[str]:
        return [decoded(phrase) for phrase in self.bank.resident("phrases", number)]

    def mask(self, number: int, sentence: int) -> Bool[np.ndarray, "height width"]:
        patches = _patches(self.bank.recipe, self.bank.atlas, np.int32(number), np.int32(sentence))
        mask = np.zeros(np.add(PointingScenes.units, 2 * _REACH), bool)
        for x, y, wins, covered in zip(*map(np.asarray, patches), strict=True):
            mask[y : y + len(covered), x : x + len(covered)][covered] = wins
        return mask[_REACH:-_REACH, _REACH:-_REACH]


_patches = program(PointingScenes.patches, static_argnums=0)


def _covers(atlas: Mapping[str, Array], things: _Things, right: Any, down: Any) -> Array:
    """Whether each thing covers the pixel that lies so far from its centre."""
    sine, cosine = (take(SINES, things.pose + ahead & TURN - 1) for ahead in (0, TURN // 4))
    right, down, zoom = 2 * right + 1, 2 * down + 1, (DIAMETER << 8) // things.radius  # In half pixels.
    along = jnp.where(things.pose & TURN, -1, 1) * (cosine * right + sine * down), cosine * down - sine * right
    col, row = (jnp.clip(((each >> 8) * zoom >> 14) + SIDE // 2, 0, SIDE - 1) for each in along)
    return take(atlas["solid"], things.kind, row, col >> 3) >> (col & 7) & 1 == 1


@functools.cache
def _plots() -> Int16[np.ndarray, "plots 7 things"]:
    """Each thing's x, y, radius, heading, kind, colour and words.

    A pair shares the (x, y) at which the two meet, and lies from there along headings in 64ths of a turn. A single
    thing has the heading -1.
    """
    with np.load(FOLDER / "plots.npz") as stored:
        return stored["arr_0"]
