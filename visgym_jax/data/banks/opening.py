"""Makes the bank that a caller needs of a data set: the whole set, a window on it, or the items of some episodes."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeGuard

import jax
import numpy as np
from jaxtyping import UInt32

from visgym_jax.data.banks.bank import Bank
from visgym_jax.data.banks.dataset import Dataset, SkippedItemWarning
from visgym_jax.data.banks.rows import Course, FileBank
from visgym_jax.data.files.cache import Arrays
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.limits import host_memory, memory_of

_MOST_ITEMS_TRIED = 64


def open_bank(dataset: Dataset) -> FileBank:
    """A small set whole, or a window if the options ask for one.

    Of any other set it loads one item, as a stand-in. That is enough for the interfaces that play one episode at a
    time, since they give each episode a bank of its own.
    """
    if not dataset.pool:  # It needs a row, for its shapes.
        bank = FileBank.of(dataset, dataset.usable(dataset.admitted, 1), 1)
        return dataclasses.replace(bank, num_choices=jax.device_put(np.int32(0)))
    if dataset.is_large and dataset.options.window is None:
        return FileBank.of(dataset, dataset.usable(dataset.pool, 1), 1).as_stand_in(True)
    return load(dataset, dataset.options.window)


@entry
def load(dataset: Dataset, window: int | None) -> FileBank:
    """The whole pool if it fits in the window, and else a first selection, which is always the same."""
    count, memories = len(dataset.pool), (host_memory(), memory_of(default_device()))
    size = int(max(2, min(dataset.default_window, min(x.size for x in memories) * 0.7 // dataset.item_bytes)))
    what, remedy = f"The whole set of {count:,} items", f"Pass window={size} to make, and call batch.refresh"
    remedy, capacity = f"{remedy} between rollouts.", min(window or count, count)
    if window:
        what, remedy = f"A window of {capacity:,} items", "Lower the option window."
    for memory in memories:  # A bank is filled on the host, and then copied to the device.
        memory.require(capacity * dataset.item_bytes, what, remedy)

    if capacity == count:
        bank = FileBank.of(dataset, dataset.usable(dataset.pool, count), count)
    else:
        rows = list(dataset.usable(shuffled(dataset.pool, np.zeros(2, np.uint32)), capacity // 2))
        served = np.isin(np.arange(len(dataset.names)), [number for number, _ in rows])
        bank = FileBank.of(dataset, rows, capacity, Course(served, np.zeros(2, np.uint32)))
    dataset.review({name: np.asarray(x)[: int(bank.num_choices)] for name, x in bank.arrays.items() if x.ndim == 1})
    return bank


def is_stand_in(bank: Bank | None) -> TypeGuard[FileBank]:
    return isinstance(bank, FileBank) and bank.is_stand_in


def loaded(bank: Bank, *, as_window: bool = False) -> Bank:
    """The bank for which a stand-in stands: the whole set or, for a caller that will refresh it, a window."""
    if not is_stand_in(bank):
        return bank
    with jax.ensure_compile_time_eval():  # The first use may be inside a user's jit.
        return load(bank.data, bank.data.default_window if as_window else None)


def holding(bank: Bank, items: Sequence[int], read: Callable[[Any, int, int], Arrays] | None = None) -> Bank | None:
    """A bank of just these items, less those that `bank` generates or cannot read. None if that leaves none.

    `read(dataset, number, item)` reads an item, if not in its data set's usual way.
    """
    found = [(*at, item) for item in items if (at := bank.data.entry(item)) and isinstance(at.items, Dataset)]
    if not found:
        return None
    dataset = found[0][0]
    ids = {number: item for _, number, item in found}
    reader = (lambda number: read(dataset, number, ids[number])) if read else None
    rows = []
    for number in ids:
        try:
            rows.append((number, dataset.require(number, reader)))
        except ValueError as error:  # The episodes of the other items go on.
            warnings.warn(f"An episode's item is absent: {error}", SkippedItemWarning, stacklevel=1)
    return FileBank.of(dataset, rows, len(rows)) if rows else None


def for_one_episode(bank: Bank, seed: UInt32[np.ndarray, " 2"]) -> Iterator[Bank]:
    """A bank from which a reset draws uniformly over the whole pool. For a large pool, it holds just one item.

    Banks of other items then follow, for a caller that finds no instance in the first.
    """
    if not (isinstance(bank, FileBank) and bank.data.is_large):
        yield bank
        return
    pool = bank.data.pool

    def tries() -> Iterator[int]:
        yield pool[np.random.RandomState(seed).randint(len(pool))]
        yield from shuffled(pool, seed)  # That is slow for a large pool, so it is done only if the first is unusable.

    numbers = tries()
    for _ in range(min(len(pool), _MOST_ITEMS_TRIED)):
        yield FileBank.of(bank.data, bank.data.usable(numbers, 1), 1)


def shuffled(numbers: Sequence[int], seed: UInt32[np.ndarray, " 2"]) -> list[int]:
    """By `RandomState`, whose streams NumPy has frozen."""
    return np.random.RandomState(seed).permutation(numbers).tolist()
