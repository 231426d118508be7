"""Count the objects of one category in a photo. Dots are a scratch aid: only the last guess is judged."""

import dataclasses
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int16, Int32, PRNGKeyArray, UInt8
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.data.banks.bank import Entry
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.labelled.counting import CountingSource, Wanted
from visgym_jax.data.labelled.lvis import open_counting
from visgym_jax.data.scenes.bank import Generated
from visgym_jax.data.scenes.counting import CountingLabels, CountingScenes
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert, require_known
from visgym_jax.tasks.dots import MARK, Radius, marked_pixel
from visgym_jax.tasks.easing import Difficulty, easiest
from visgym_jax.tasks.photos import BankTask

NO_GUESS = -1
MAX_DOTS = 1000
"""The state has room for one dot per step, up to this many. Later dots are counted, for `undo`, but not stored."""

Count = Annotated[int, Meta(ge=0, le=10_000)]


class Tally(NamedTuple):
    photo: Int32[Array, ""]
    size: Int32[Array, " 2"]  # The photo's own (width, height).
    category: Int32[Array, ""]  # An index into the data's categories.
    answer: Int32[Array, ""]
    dots: Int16[Array, "capacity 2"]  # (x, y) in the photo's own pixels, oldest first, and then -1.
    num_dots: Int32[Array, ""]
    guess: Int32[Array, ""]


class _Guess(int):
    """An int that Gymnasium's vector environments collect in an object array.

    They would put a plain int in an integer array, which cannot hold the None of a slot that has no guess yet.
    """


@dataclasses.dataclass(frozen=True)
class _Stored:
    file_name: str
    category_name: str
    true_count: Count
    cat_id: int | None = None
    dots: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    guess: Count | None = None


@dataclasses.dataclass(frozen=True)
class Counting(BankTask[Tally]):
    min_count: Annotated[int, Meta(ge=1, le=10_000)] = 2
    max_count: Count = 10
    radius: Radius = 5

    Source: ClassVar[type] = CountingSource

    def __post_init__(self) -> None:
        if self.min_count > self.max_count:
            raise ValueError(f"min_count={self.min_count} is above max_count={self.max_count}")

    @property
    def moves(self) -> list[ActionSpec]:
        return [MARK, ActionSpec("undo", word_length=6), ActionSpec("guess", (Argument("n", 0, self.max_count),))]

    @property
    def capacity(self) -> int:
        return min(self.max_steps, MAX_DOTS)

    def dataset(self, source: CountingSource, view: Any, split: str | None) -> Dataset | None:
        return open_counting(source, Wanted((self.min_count, self.max_count), *view), split)

    def recipe(self, source: CountingSource, view: Any) -> CountingScenes:
        return CountingScenes.of(*CountingScenes.framed(*view), (self.min_count, self.max_count), source.categories)

    def labels(self, photo: Int[ArrayLike, ""]) -> Entry:
        """On the host: what knows the photo's categories and objects, and the photo's number there."""
        items, number = self.bank.entry(photo)
        return Entry(CountingLabels(self.bank) if isinstance(items, Generated) else items, number)

    def generate(self, key: PRNGKeyArray) -> Tally:
        draws = Draws.from_key(key)
        photo = self.bank.choose(draws)
        facts = [self.lookup(name, photo) for name in ("size", "category", "count")]
        if facts[1].ndim:
            question = draws.integers(len(facts[1]))
            facts[1:] = (self.bank.arrays[name][self.bank.slot(photo), question] for name in ("category", "count"))
        dots = jnp.full((self.capacity, 2), -1, jnp.int16)
        return Tally(photo, *facts, dots, jnp.int32(0), jnp.int32(NO_GUESS))  # type: ignore[call-arg]

    def ease(self, state: Tally, difficulty: Difficulty, key: PRNGKeyArray) -> Tally:
        """Favours questions with fewer objects to count."""
        return easiest(state, self.generate, lambda each: each.answer, difficulty, key)

    def apply(self, state: Tally, action: Action) -> tuple[Tally, int]:
        marking, undoing, guessing = (action.name == name for name in range(3))
        num_dots = jnp.maximum(state.num_dots + marking - undoing, 0)
        places = np.arange(len(state.dots))[:, None]
        dots = jnp.where(places == state.num_dots, marked_pixel(action, state.size).astype(jnp.int16), state.dots)
        guess = jnp.where(guessing, action.args[0].astype(jnp.int32), state.guess)
        return state._replace(dots=jnp.where(places < num_dots, dots, -1), num_dots=num_dots, guess=guess), 0

    def solved(self, state: Tally) -> Bool[Array, ""]:
        return state.guess == state.answer

    def caption(self, state: Tally) -> UInt8[Array, " bytes"]:
        return self.bank.atlas["vocabulary"][state.category].view(jnp.uint8)

    def load(self, init_state: dict[str, Any]) -> Tally:
        stored = convert(init_state, _Stored)
        items, _ = self.labels(photo := self.bank.data.find(stored.file_name))
        require_known("category", [stored.category_name], items.categories)
        if max(stored.true_count, stored.guess or 0) > self.max_count:
            raise ValueError(f"true_count and guess cannot be above max_count={self.max_count}")
        size = self.bank.resident("size", photo).tolist()
        if len(stored.dots) > self.capacity or not all(0 <= x < size[0] and 0 <= y < size[1] for x, y in stored.dots):
            raise ValueError(f"dots must be up to {self.capacity} points inside the photo of {size[0]} x {size[1]}")

        named = [place for place, name in enumerate(items.categories) if name == stored.category_name]
        category = max(named, key=lambda place: items.category_ids[place] == stored.cat_id)
        dots = [*stored.dots, *[(-1, -1)] * (self.capacity - len(stored.dots))]
        guess = NO_GUESS if stored.guess is None else stored.guess
        return Tally(*map(jnp.asarray, (photo, size, category, stored.true_count, dots, len(stored.dots), guess)))

    def dump(self, state: Tally) -> dict[str, Any]:
        items, number = self.labels(state.photo)
        question = {"file_name": self.item_name(state), "category_name": items.categories[state.category]}
        ids = {"cat_id": items.category_ids[state.category], "img_id": items.image_id(number)}
        played = {name: value for name, value in self.progress(state).items() if value not in (None, [])}
        return question | {"true_count": int(state.answer)} | ids | played

    def progress(self, state: Tally) -> dict[str, Any]:
        return {
            "dots": state.dots[: state.num_dots].tolist(),
            "guess": None if state.guess == NO_GUESS else int(state.guess),
        }

    def info(self, state: Tally) -> dict[str, Any]:
        guess = None if state.guess == NO_GUESS else _Guess(state.guess)
        return {
            "state": self.progress(state) | {"guess": guess},
            "true_count": int(state.answer),
            "current_guess": guess,
        }
