"""The bank of generated items. It holds only the recipe's atlas, so nothing is ever loaded or evicted."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int32

from visgym_jax.data.banks.bank import NO_ITEM, Bank, Entry, Items
from visgym_jax.data.files.sources import GENERATED, Source, chunk_of
from visgym_jax.data.scenes.recipe import NUM_ITEMS, Recipe
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import program
from visgym_jax.support.hashing import TEST_ONE_IN, EmptySplitError, digest

_TEST = 1  # The remainder, modulo `TEST_ONE_IN`, of a test item's number. A set of two items thus has both splits.


@dataclasses.dataclass(frozen=True)
class Generated(Items):
    """The items that a recipe makes. An item's id is its number."""

    recipe: Recipe
    options: Source = dataclasses.field(hash=False)
    split: str | None
    purpose: str
    # Opens the items that earlier releases generated for the same task, which stored episodes may name.
    open_earlier: Callable[[], Items] = dataclasses.field(compare=False)

    source = GENERATED

    @property
    def numbers(self) -> range:
        """Those that the options admit, in either split."""
        every = range(self.options.num_generated or NUM_ITEMS)
        return chunk_of(every, getattr(self.options, "data_chunk", None), GENERATED)

    @property
    def ranks(self) -> range:
        """The places of the admitted items among all the items of the split."""

        def before(number: int) -> int:
            tests = len(range(_TEST, number, TEST_ONE_IN))
            return {None: number, "test": tests, "train": number - tests}[self.split]

        return range(before(self.numbers.start), before(self.numbers.stop))

    def number_at(self, rank: Any) -> Any:
        if self.split == "train":
            return rank + (rank + TEST_ONE_IN - 1 - _TEST) // (TEST_ONE_IN - 1)
        return rank * TEST_ONE_IN + _TEST if self.split else rank

    @functools.cached_property
    def earlier(self) -> Items:
        return self.open_earlier()

    def find(self, name: str) -> int:
        return self.earlier.find(name) if (number := self.recipe.number(name)) is None else number

    def entry(self, item: int) -> Entry | None:
        if item < NO_ITEM:
            return self.earlier.entry(item)
        return Entry(self, item) if 0 <= item < NUM_ITEMS else None

    def name(self, number: int) -> str:
        return self.recipe.name(number)

    def origin(self, number: int) -> str:
        return self.name(number)

    def content(self, number: int) -> str:
        return digest(self.name(number))

    def split_of(self, number: int) -> str:
        return "test" if number % TEST_ONE_IN == _TEST else "train"

    @property
    def fingerprint(self) -> str:
        return digest((self.recipe.prefix, self.numbers.start, self.numbers.stop))

    @property
    def content_fingerprint(self) -> str:
        return self.fingerprint


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class SceneBank(Bank):
    atlas: dict[str, Array]
    generated: Generated = dataclasses.field(metadata={"static": True})
    kernels: Kernels = dataclasses.field(metadata={"static": True})

    @classmethod
    def open(cls, generated: Generated, kernels: Kernels) -> "SceneBank":
        if not generated.ranks:
            raise EmptySplitError(
                f"The {generated.split} split of the generated items is empty: one in {TEST_ONE_IN} is a test item, "
                f"and there are {len(generated.numbers)} in all. Add more, or pass split=None."
            )
        return cls(jax.device_put(dict(generated.recipe.atlas())), generated, kernels)

    @property
    def recipe(self) -> Any:
        return self.generated.recipe

    @property
    def data(self) -> Generated:
        return self.generated

    @property
    def arrays(self) -> Mapping[str, Any]:  # type: ignore[override]
        return self.recipe.arrays(self.atlas, self.kernels)

    def slot(self, item: Int[Array, "*batch"]) -> Int32[Array, "*batch"]:
        return jnp.where(self.holds(item), item, -1).astype(jnp.int32)

    def choose(self, draws: Draws) -> Int32[Array, ""]:
        ranks = self.generated.ranks
        return self.generated.number_at(ranks.start + draws.integers(len(ranks)))

    def holds(self, items: Int[Any, "*batch"]) -> Bool[Any, "*batch"]:
        return (items >= 0) & (items < NUM_ITEMS)

    def resident(self, name: str, item: Int[ArrayLike, ""]) -> np.ndarray:
        items, number = self.entry(item)
        if items is not self.generated:
            return items.require(number)[name]
        return np.asarray(_row(self, name, np.int32(number)))


@functools.partial(program, static_argnums=1)
def _row(bank: SceneBank, name: str, number: Int32[Array, ""]) -> Array:
    return jnp.asarray(bank.arrays[name][number])
