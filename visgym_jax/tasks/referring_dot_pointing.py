"""Put a dot on the object that a phrase singles out."""

import dataclasses
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int, Int32, PRNGKeyArray, UInt8
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec
from visgym_jax.data.banks.bank import Entry
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.labelled.pointing import MAX_EDGES, PointingSource
from visgym_jax.data.labelled.refcoco import open_pointing
from visgym_jax.data.scenes.bank import Generated, SceneBank
from visgym_jax.data.scenes.pointing import PointingLabels, PointingScenes
from visgym_jax.runtime.dispatch import by_platform
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.dots import MARK, Radius, marked_pixel
from visgym_jax.tasks.easing import Difficulty, easiest
from visgym_jax.tasks.photos import BankTask


class Pointer(NamedTuple):
    photo: Int32[Array, ""]  # The bank's item: a referred object with its photo.
    sentence: Int32[Array, ""]  # Which of its phrases is given.
    size: Int32[Array, " 2"]  # The photo's own (width, height). Points are (x, y) in those pixels.
    aim: Int32[Array, " 2"]  # A point on the object.
    dot: Int32[Array, " 2"]  # -1 before the first mark.
    hit: Bool[Array, ""]


@dataclasses.dataclass(frozen=True)
class _Stored:
    ref_id: int
    sentence_idx: Annotated[int, Meta(ge=0)]
    dot: tuple[int, int] | None = None


@dataclasses.dataclass(frozen=True)
class ReferringDotPointing(BankTask[Pointer]):
    radius: Radius = 5

    Source: ClassVar[type] = PointingSource
    steps_read_bank = True

    @property
    def moves(self) -> list[ActionSpec]:
        return [MARK]

    def dataset(self, source: PointingSource, view: Any, split: str | None) -> Dataset | None:
        frame, framing = view
        return open_pointing(source, frame, framing, split)

    def recipe(self, source: PointingSource, view: Any) -> PointingScenes:
        return PointingScenes(*PointingScenes.framed(*view), source.accept_any_same_category)

    def generate(self, key: PRNGKeyArray) -> Pointer:
        draws = Draws.from_key(key)
        item = self.bank.choose(draws)
        size, aims = self.lookup("size", item), self.lookup("aim", item)
        sentence = draws.integers(len(aims)) if aims.ndim == 2 else jnp.int32(0)
        aim = aims[sentence] if aims.ndim == 2 else aims
        return Pointer(item, sentence, size, aim, jnp.full(2, -1, jnp.int32), jnp.bool_(False))

    def ease(self, state: Pointer, difficulty: Difficulty, key: PRNGKeyArray) -> Pointer:
        """Favours larger objects."""
        areas = self.bank.arrays["areas"]
        return easiest(state, self.generate, lambda x: -areas[self.bank.slot(x.photo), x.sentence], difficulty, key)

    def apply(self, state: Pointer, action: Action) -> tuple[Pointer, int]:
        dot, bank = marked_pixel(action, state.size), self.bank
        if isinstance(bank, SceneBank):
            return state._replace(dot=dot, hit=bank.recipe.wins(bank.atlas, state.photo, state.sentence, dot)), 0
        return state._replace(dot=dot, hit=self._is_on_mask(state, dot)), 0

    def _is_on_mask(self, state: Pointer, dot: Int32[Array, " 2"]) -> Bool[Array, ""]:
        """A binary search counts the mask's edges up to and including the pixel. An odd count means inside."""
        slot = self.bank.slot(state.photo)
        layer = state.sentence % self.bank.arrays["layers"][slot].clip(1) if "layers" in self.bank.arrays else 0
        place = (layer * state.size[1] + dot[1]) * state.size[0] + dot[0]
        strides = 1 << np.arange(MAX_EDGES.bit_length(), dtype=np.int32)[::-1]

        def halve(passed: Array, stride: Any) -> tuple[Array, None]:
            return passed + stride * (self.bank.arrays["edges"][slot, passed + stride - 1] <= place), None

        # On a GPU the unrolled search is one kernel launch. On a CPU it stays a loop, because each unrolled round would
        # recompute the whole action.
        searches = (lambda start, flat=flat: lax.scan(halve, start, strides, unroll=flat)[0] for flat in (False, True))
        return by_platform(*searches, 0 * place, kernels=self.kernels) % 2 == 1

    def solved(self, state: Pointer) -> Bool[Array, ""]:
        return state.hit

    def caption(self, state: Pointer) -> UInt8[Array, " bytes"]:
        return self.bank.arrays["phrases"][self.bank.slot(state.photo), state.sentence].view(jnp.uint8)

    def labels(self, item: Int[ArrayLike, ""]) -> Entry:
        """On the host: what knows the item's phrases and masks, and the item's number there."""
        items, number = self.bank.entry(item)
        return Entry(PointingLabels(self.bank) if isinstance(items, Generated) else items, number)

    def load(self, init_state: dict[str, Any]) -> Pointer:
        stored = convert(init_state, _Stored)
        items, number = self.labels(item := self.bank.data.find(str(stored.ref_id)))
        size, aims = self.bank.resident("size", item), self.bank.resident("aim", item).reshape(-1, 2)
        (width, height), (x, y) = size.tolist(), stored.dot or (-1, -1)
        if stored.dot and not (0 <= x < width and 0 <= y < height):
            raise ValueError(f"dot {[x, y]} is outside the photo of {width} x {height}")
        sentence = stored.sentence_idx if stored.sentence_idx < len(items.phrases(number)) else 0
        hit = bool(stored.dot) and items.mask(number, sentence)[y, x]
        return Pointer(*map(jnp.asarray, (item, sentence, size, aims[sentence % len(aims)], (x, y), hit)))

    def dump(self, state: Pointer) -> dict[str, Any]:
        played = self.progress(state) if state.dot[0] >= 0 else {}
        return {"ref_id": int(self.item_name(state)), "sentence_idx": int(state.sentence), **played}

    def progress(self, state: Pointer) -> dict[str, Any]:
        return {"dot": state.dot.tolist() if state.dot[0] >= 0 else None}
