"""A bank of files: some or all of a data set's items, each in one row of its arrays."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int32, UInt32

from visgym_jax.data.banks.bank import NO_ITEM, Bank
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.slots import SlotTable
from visgym_jax.data.files.cache import Arrays
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.memory import aligned


class Course(NamedTuple):
    """Where a window stands in its pass over the data set."""

    served: Bool[Any, " items"]  # By number, the items that have been loaded in this pass.
    seed: UInt32[Any, " 2"]  # It orders the items for the next refresh. It is zero before the first.


@dataclasses.dataclass(frozen=True)
class _Host:
    """The static part of a bank. Data sets compare as equal, so that no program is compiled again for another one."""

    dataset: Dataset = dataclasses.field(compare=False)
    is_stand_in: bool = False


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FileBank(Bank):
    arrays: dict[str, Array]
    atlas: dict[str, Array]
    items: Int32[Array, " slots"]  # The id in each slot.
    table: SlotTable  # The inverse of that. A copy of a photo has its original's slot.
    # Ids: the first `num_choices` are drawn by new episodes. In a window, those drawn earlier follow, newest first.
    choices: Int32[Array, " slots"]
    num_choices: Int32[Array, ""]
    course: Course | None  # None unless this is a window.
    token: UInt32[Array, " 4"]
    host: _Host = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(
        cls, dataset: Dataset, rows: Iterable[tuple[int, Arrays]], capacity: int, course: Course | None = None
    ) -> "FileBank":
        """A bank of these numbered rows, all of which new episodes draw from."""
        numbers, arrays = stacked(rows, capacity)
        if not numbers:
            raise dataset.nothing_usable()
        items = padded([dataset.item(number) for number in numbers], capacity)
        tables = items, table_of(dataset, items), items, np.int32(len(numbers)), course
        leaves: Any = jax.device_put((arrays, dataset.atlas, *tables, np.frombuffer(dataset.token, np.uint32)))
        return cls(*leaves, host=_Host(dataset))  # type: ignore[misc]

    @functools.cached_property
    def data(self) -> Dataset:
        dataset = self.host.dataset
        if not isinstance(self.token, jax.core.Tracer) and np.asarray(self.token).tobytes() != dataset.token:
            raise ValueError(
                "This bank has come out of a jitted function that was compiled for another data set. Use the "
                "environment or batch that you passed in, which the function cannot have changed."
            )
        return dataset

    @property
    def is_stand_in(self) -> bool:
        """Whether it has just one item of a large set, for want of a program that needs them all."""
        return self.host.is_stand_in

    def as_stand_in(self, is_stand_in: bool) -> "FileBank":
        return dataclasses.replace(self, host=_Host(self.host.dataset, is_stand_in))

    @entry
    def slot(self, item: Int[Array, "*batch"]) -> Int32[Array, "*batch"]:
        return jax.tree.map(jnp.asarray, self.table).find(jnp.asarray(item, jnp.int32))

    def choose(self, draws: Draws) -> Int32[Array, ""]:
        return self.choices[draws.integers(self.num_choices)]

    @property
    def has_choices(self) -> Bool[Array, ""]:
        return self.num_choices > 0

    def holds(self, items: Int[np.ndarray, "*batch"]) -> Bool[np.ndarray, "*batch"]:
        return self.host_table.find(items) >= 0

    def resident(self, name: str, item: Int[ArrayLike, ""]) -> np.ndarray:
        if (slot := self._host_slots.get(np.asarray(item).item(), -1)) < 0:
            return self.data.require(self.entry(item).number)[name]
        array = self.arrays[name]
        is_near = isinstance(array, np.ndarray) or all(device.platform == "cpu" for device in array.devices())
        return np.asarray(array)[slot] if is_near else np.asarray(array[slot])

    @functools.cached_property
    def _host_slots(self) -> dict[int, int]:
        return dict(zip(self.host_table.items.tolist(), self.host_table.slots.tolist(), strict=True))

    @functools.cached_property
    def host_table(self) -> SlotTable:
        return jax.tree.map(np.asarray, self.table)


def stacked(rows: Iterable[tuple[int, Mapping[str, np.ndarray]]], capacity: int) -> tuple[list[int], Arrays]:
    """The rows' numbers, and their arrays in stacks of `capacity`. The rows beyond take no memory until written."""
    numbers: list[int] = []
    stacks: Arrays = {}
    for number, arrays in rows:
        stacks = stacks or {name: aligned((capacity, *x.shape), x.dtype) for name, x in arrays.items()}
        for name, stack in stacks.items():
            stack[len(numbers)] = arrays[name]
        numbers.append(number)
    return numbers, stacks


def padded(items: Iterable[int], size: int) -> Int32[np.ndarray, " size"]:
    given = np.array([*items][:size], np.int32)
    return np.concatenate([given, np.full(size - len(given), NO_ITEM, np.int32)])


def table_of(dataset: Dataset, items: Int32[np.ndarray, " slots"]) -> SlotTable:
    """Each conversation has a bank of one item, whose size must not grow with the data set. So it knows no copies."""
    slots = {item: slot for slot, item in enumerate(items.tolist()) if item != NO_ITEM}
    copies = dataset.copies if len(items) > 1 else {}
    shared = {copy: slots[original] for copy, original in copies.items() if original in slots}
    return SlotTable.of(shared | slots, len(items) + len(copies))
