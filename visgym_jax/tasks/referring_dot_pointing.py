"""Put a dot on the object that a phrase singles out."""

import dataclasses
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int32, PRNGKeyArray, UInt8
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.labelled.pointing import MAX_EDGES, PointingSource
from visgym_jax.data.labelled.refcoco import open_pointing
from visgym_jax.runtime.dispatch import by_platform
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.dots import MARK, Radius, marked_pixel
from visgym_jax.tasks.easing import Difficulty, easiest
from visgym_jax.tasks.photos import BankTask
from visgym_jax.validation import convert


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

    def generate(self, key: PRNGKeyArray) -> Pointer:
        draws = Draws.from_key(key)
        item, aims = self.bank.choose(draws), self.bank.arrays["aim"]
        sentence = draws.integers(aims.shape[1]) if aims.ndim == 3 else jnp.int32(0)
        size, aim = self.lookup("size", item), aims.reshape(len(aims), -1, 2)[self.bank.slot(item), sentence]
        return Pointer(item, sentence, size, aim, jnp.full(2, -1, jnp.int32), jnp.bool_(False))

    def ease(self, state: Pointer, difficulty: Difficulty, key: PRNGKeyArray) -> Pointer:
        """Favours larger objects."""
        areas = self.bank.arrays["areas"]
        return easiest(state, self.generate, lambda x: -areas[self.bank.slot(x.photo), x.sentence], difficulty, key)

    def apply(self, state: Pointer, action: Action) -> tuple[Pointer, int]:
        """Places the dot, and tests it against the run-length encoded mask.

        A binary search counts the mask's edges up to and including the pixel. If the count is odd, the pixel is inside.
        """
        dot, slot = marked_pixel(action, state.size), self.bank.slot(state.photo)
        layer = state.sentence % self.bank.arrays["layers"][slot].clip(1) if "layers" in self.bank.arrays else 0
        place = (layer * state.size[1] + dot[1]) * state.size[0] + dot[0]
        strides = 1 << np.arange(MAX_EDGES.bit_length(), dtype=np.int32)[::-1]

        def halve(passed: Array, stride: Any) -> tuple[Array, None]:
            return passed + stride * (self.bank.arrays["edges"][slot, passed + stride - 1] <= place), None

        # On a GPU the unrolled search is one kernel launch. On a CPU it stays a loop, because each unrolled round would
        # recompute the whole action.
        searches = (lambda start, flat=flat: lax.scan(halve, start, strides, unroll=flat)[0] for flat in (False, True))
        passed = by_platform(*searches, 0 * place, kernels=self.kernels)
        return state._replace(dot=dot, hit=passed % 2 == 1), 0

    def solved(self, state: Pointer) -> Bool[Array, ""]:
        return state.hit

    def caption(self, state: Pointer) -> UInt8[Array, " bytes"]:
        return self.bank.arrays["phrases"][self.bank.slot(state.photo), state.sentence].view(jnp.uint8)

    def load(self, init_state: dict[str, Any]) -> Pointer:
        stored = convert(init_state, _Stored)
        items, number = self.bank.entry(item := self.bank.data.find(str(stored.ref_id)))
        arrays = items.require(number)
        (width, height), (x, y) = arrays["size"].tolist(), stored.dot or (-1, -1)
        if stored.dot and not (0 <= x < width and 0 <= y < height):
            raise ValueError(f"dot {[x, y]} is outside the photo of {width} x {height}")
        sentence = stored.sentence_idx if stored.sentence_idx < len(items.phrases(number)) else 0
        row, aims = sentence % arrays.get("layers", 1) * height + y, arrays["aim"].reshape(-1, 2)
        hit = bool(stored.dot) and (arrays["edges"] <= row * width + x).sum() % 2 == 1
        return Pointer(*map(jnp.asarray, (item, sentence, arrays["size"], aims[sentence % len(aims)], (x, y), hit)))

    def dump(self, state: Pointer) -> dict[str, Any]:
        played = self.progress(state) if state.dot[0] >= 0 else {}
        return {"ref_id": int(self.item_name(state)), "sentence_idx": int(state.sentence), **played}

    def progress(self, state: Pointer) -> dict[str, Any]:
        return {"dot": state.dot.tolist() if state.dot[0] >= 0 else None}
