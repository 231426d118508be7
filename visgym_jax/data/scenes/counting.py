"""Generated scenes for counting: a jumble of things that partly hide each other."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int16, Int32

from visgym_jax.data.banks.bank import Bank
from visgym_jax.data.scenes.recipe import Computed
from visgym_jax.data.scenes.things import (
    FOLDER,
    NAMES,
    PAINTS,
    ThingsRecipe,
    any_ground,
    any_pose,
    below,
    distinct,
    skipping,
)
from visgym_jax.kernels.sprites.scene import MAX_PER_LAYER, Scene, Sprites
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import take
from visgym_jax.support.captions import caption_table
from visgym_jax.support.hashing import digest
from visgym_jax.support.validation import require_known

MAX_COUNT = 48
KINDS = 3

# The numbers of spots in the crowds of `crowds.npz`. Each is prime, so any stride visits every spot.
_CAPACITIES = np.array([7, 11, 17, 23, 31, 41, 47, 53, 61, 71, 79, 89, 113, 149], np.int32)
_PAINTS = PAINTS[1:]  # Nothing is red, since the dots are.
_TILT = 20


@dataclasses.dataclass(frozen=True)
class CountingScenes(ThingsRecipe):
    """Three kinds of thing, and a few strays of other kinds.

    The three have different counts where the range allows, and are arranged alike. Any of them may be asked about, so
    the picture says nothing of which is, and learning a scene by heart gives no answer.

    The things take random spots of a crowd: an arrangement of discs from the atlas, in which no disc has more than
    40% of its area covered, nor anything within 45% of its radius.
    """

    counts: tuple[int, int]  # The least and the most.
    asked: tuple[int, ...]  # The kinds that may be asked about.

    salt: ClassVar[int] = 1

    @classmethod
    def of(
        cls, size: tuple[int, int], shown: tuple[int, int], counts: tuple[int, int], categories: list[str] | None
    ) -> "CountingScenes":
        if counts[1] > MAX_COUNT:
            raise ValueError(f"Generated scenes hold up to {MAX_COUNT} of a kind; lower max_count, or use real data.")
        if categories == []:
            raise ValueError("`categories` is empty; leave it out to use them all.")
        require_known("category", categories or [], NAMES)
        return cls(size, shown, counts, tuple(n for n, name in enumerate(NAMES) if name in (categories or NAMES)))

    @property
    def prefix(self) -> str:
        chosen = f"-{digest(self.asked)[:8]}" * (len(self.asked) < len(NAMES))
        return "things-v3-{}-to-{}".format(*self.counts) + chosen

    def tables(self) -> Mapping[str, np.ndarray]:
        layers = max(3, -(-self._capacities[-1] // MAX_PER_LAYER))
        crowds = _crowds()[: len(self._capacities), :, :, : layers * MAX_PER_LAYER]
        return {
            "crowds": crowds.reshape(-1, 4, layers, MAX_PER_LAYER).astype(np.int32),
            "vocabulary": caption_table(NAMES),
        }

    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        """As a bank of photos to count in, and `things`: the x, y and kind of each, among rows of the kind -1."""
        questions = min(KINDS, len(self.asked))

        def things(number: Array) -> Array:
            sprites = self.scene(atlas, number).sprites
            return jnp.stack([sprites.x, sprites.y, jnp.where(sprites.radius > 0, sprites.shape, -1)]).reshape(3, -1).T

        return {
            "pixels": self.paintings(functools.partial(self.scene, atlas), atlas, kernels),
            "size": Computed(lambda _: jnp.array(self.units[::-1], jnp.int32)),
            "category": Computed(lambda number: jnp.stack(self._kinds(number)[:questions])),
            "count": Computed(lambda number: jnp.stack(self._counts(number)[:questions])),
            "things": Computed(things),
        }

    def scene(self, atlas: Mapping[str, Array], number: Int32[Array, ""]) -> Scene:
        draws = self.draws(number)
        kinds, ends = self._kinds(number), list(itertools.accumulate(self._counts(number)))
        total = jnp.minimum(ends[-1] + below(draws.bits(), self.counts[1] // 6 + 1), self._capacities[-1])
        family = (total > self._capacities).sum(dtype=jnp.int32)
        capacity, variants = take(self._capacities, family), len(atlas["crowds"]) // len(self._capacities)
        crowd = family * variants + below(draws.bits(), variants)
        stride, start = 1 + below(draws.bits(), capacity - 1), below(draws.bits(), capacity)
        usual = distinct(draws, [len(_PAINTS)] * KINDS)
        ground, flips, looks = any_ground(draws), draws.bits(), self.draws(number, 3).words
        # Without the barrier, all of the above would be computed again for each spot.
        own = kinds, ends, total, capacity, (1 << 23) // capacity + 1, stride, start, usual, flips, looks
        own, (x, y, radius, ticket) = lax.optimization_barrier((own, atlas["crowds"][crowd]))
        kinds, ends, total, capacity, reciprocal, stride, start, usual, flips, looks = own

        rank = ticket * stride + start
        rank -= (rank * reciprocal >> 23) * capacity
        word = Draws(*looks).word(ticket)
        shape, paint = skipping(below(word >> 5, len(NAMES) - KINDS), kinds), below(word >> 16, len(_PAINTS))
        is_usual = word >> 17 & 1 == 0
        for kind in reversed(range(KINDS)):
            shape = jnp.where(rank < ends[kind], kinds[kind], shape)
            paint = jnp.where(is_usual & (shape == kinds[kind]), usual[kind], paint)
        height, width = self.units
        sprites = Sprites(
            jnp.where(flips & 1, width - x, x),
            jnp.where(flips & 2, height - y, y),
            jnp.where(rank < total, radius, 0),
            shape,
            any_pose(word, _TILT),
            take(_PAINTS, paint),
        )
        return Scene(ground, Sprites(*(field[None] for field in sprites)))

    @property
    def _capacities(self) -> Int32[np.ndarray, " families"]:
        least, most = self.counts
        total = KINDS * most - (sum(range(KINDS)) if most - least + 1 >= KINDS else 0)
        return _CAPACITIES[: np.searchsorted(_CAPACITIES, total) + 1]

    def _kinds(self, number: Array) -> list[Array]:
        order = np.array([*self.asked, *(n for n in range(len(NAMES)) if n not in self.asked)], np.int32)
        among = [len(self.asked) if n < len(self.asked) else len(NAMES) for n in range(KINDS)]
        return [take(order, place) for place in distinct(self.draws(number, 1), among)]

    def _counts(self, number: Array) -> list[Array]:
        least, span, draws = self.counts[0], self.counts[1] - self.counts[0] + 1, self.draws(number, 2)
        above = distinct(draws, [span] * KINDS) if span >= KINDS else below(draws.bits((KINDS,)), span)
        return [least + each for each in above]


@dataclasses.dataclass(frozen=True)
class CountingLabels:
    """On the host: tells of generated scenes what a `CountingDataset` tells of its photos."""

    bank: Bank

    categories: ClassVar[tuple[str, ...]] = NAMES
    category_ids: ClassVar[range] = range(len(NAMES))

    def spoken(self, category: int) -> str:
        return NAMES[category]

    def image_id(self, number: int) -> int:
        return number

    def centres(self, number: int, category: int) -> Int32[np.ndarray, "things 2"]:
        """From the top of the picture to its bottom."""
        things = self.bank.resident("things", number)
        centres = things[things[:, 2] == category, :2]
        return centres[np.lexsort(centres.T)]


@functools.cache
def _crowds() -> Int16[np.ndarray, "capacities variants 4 places"]:
    """Each spot's x, y, radius (0 if the place is unused) and ticket, which is a number below the capacity."""
    with np.load(FOLDER / "crowds.npz") as stored:
        return stored["arr_0"]
