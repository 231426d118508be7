"""Moves a window over a data set. The rows for each refresh are decoded in the background, after the one before.

New episodes draw from only half of a window's slots. The other half holds what running episodes still use. If all slots
were drawn from, a large batch would always be using all of them, and the window could never move.
"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Int32, PRNGKeyArray

from visgym_jax.data.banks.bank import NO_ITEM, Bank
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.opening import load, loaded, shuffled
from visgym_jax.data.banks.rows import Course, FileBank, padded, stacked, table_of
from visgym_jax.data.files.cache import Arrays
from visgym_jax.runtime.devices import Device, default_device
from visgym_jax.runtime.entries import entry, program

REFRESH_EVERY = 256
"""The steps of each slot between the refreshes that this package makes for its user."""


class _Delivery(NamedTuple):
    numbers: list[int]
    rows: Arrays
    unusable: dict[int, str]


def is_due(steps: int, since: int = 1) -> bool:
    """Whether a refresh has come due in the last `since` of these steps."""
    return steps > 0 and steps // REFRESH_EVERY > (steps - since) // REFRESH_EVERY


def is_window(bank: Bank | None) -> TypeGuard[FileBank]:
    return isinstance(bank, FileBank) and bank.course is not None


@entry
def moved(bank: FileBank, key: PRNGKeyArray, keep: Int[np.ndarray, " kept"], *, anew: bool = False) -> FileBank:
    """The window with items that this pass has not yet served, and still with `keep`. `anew` begins another pass.

    `key` orders the items of the refresh after this one, which can thus be decoded ahead. The first also uses its own.
    """
    dataset, half = bank.data, len(bank.items) // 2
    own, following = np.asarray(jax.random.bits(jax.random.clone(key), (2, 2), jnp.uint32)) | np.uint32(1)
    served, seed = jax.tree.map(np.array, bank.course)
    course = Course(served & (not anew), own if anew or not seed.any() else seed)
    numbers, rows, unusable = _ordered(dataset, course, half).result()
    dataset.skip(unusable)

    arrivals, items = np.array([*map(dataset.item, numbers)], np.int32), np.array(bank.items)
    previous, table = np.asarray(bank.choices)[np.asarray(bank.choices) != NO_ITEM], bank.host_table
    # Empty slots are filled first, and then the oldest items are evicted.
    ages = np.where(items == NO_ITEM, len(items) + 1, len(items))
    ages[table.find(previous)] = np.arange(len(previous))
    free = np.setdiff1d(np.arange(len(items)), table.find(np.concatenate([keep, arrivals])))
    free = free[np.argsort(-ages[free], kind="stable")]

    is_new = table.find(arrivals) < 0
    fits = ~is_new | (np.cumsum(is_new) <= len(free))
    places = np.full(half, len(items), np.int32)  # A row with this place is dropped.
    places[np.flatnonzero(is_new & fits)] = taken = free[: is_new.sum()]
    items[taken] = arrivals[is_new & fits]

    accepted, served = np.array(numbers, int)[fits], course.served.copy()
    if (again := accepted[served[accepted]]).size:  # The pass is over, and the items loaded again begin the next.
        served[:], accepted = False, again
    served[accepted] = True
    _ordered(dataset, course := Course(served, following), half)

    chosen = [*arrivals[fits], *previous[np.isin(previous, items) & ~np.isin(previous, arrivals[fits])]]
    tables = items, table_of(dataset, items), padded(chosen, len(items)), np.int32(min(len(chosen), half)), course
    return _rearranged(bank, _written(bank.arrays, places, rows) if numbers else bank.arrays, *tables)


def position(bank: Bank | None) -> dict[str, Any] | None:
    """Where a window stands, in plain values. None for any other bank."""
    if not isinstance(bank, FileBank) or bank.course is None:
        return None
    tables = {name: np.asarray(getattr(bank, name)).tolist() for name in ("items", "choices", "num_choices")}
    return tables | {"served": np.flatnonzero(bank.course.served).tolist(), "seed": bank.course.seed.tolist()}


@entry
def at_position(bank: FileBank, stored: dict[str, Any] | None) -> Bank:
    """The bank as it was when it gave this `position`."""
    dataset, size = bank.data, len(stored["items"] if stored else bank.data.pool)
    if dataset.options.window and size != len(bank.items):
        raise ValueError(f"the data's window was {size} items, and is now {len(bank.items)}.")
    if stored is None:
        return load(dataset, None) if bank.course else loaded(bank)
    items, choices = (np.array(stored[name], np.int32) for name in ("items", "choices"))
    filled = np.flatnonzero(items != NO_ITEM)
    numbers = [bank.entry(item).number for item in items[filled]]
    # A slot's number decides which item is evicted first, so the empty ones must be the last, as they always are.
    _, arrays = stacked(((number, dataset.require(number)) for number in numbers), size)
    items = padded(items[filled], size)
    course = Course(np.isin(np.arange(len(dataset.names)), stored["served"]), np.array(stored["seed"], np.uint32))
    tables = items, table_of(dataset, items), choices, np.int32(stored["num_choices"]), course
    return _rearranged(bank.as_stand_in(False), _beside(bank, arrays), *tables)


def _ordered(dataset: Dataset, course: Course, count: int) -> Any:
    """The future delivery of the next `count` usable items. One that was ordered last time is not decoded again."""
    order = course.served.tobytes(), course.seed.tobytes(), count
    if (ahead := dataset.ahead) is None or ahead[0] != order:
        pool = ThreadPoolExecutor(1)
        ahead = dataset.ahead = order, pool.submit(_delivery, dataset, course, count, default_device())
        pool.shutdown(wait=False)
    return ahead[1]


def _delivery(dataset: Dataset, course: Course, count: int, device: Device) -> _Delivery:
    numbers, unusable = np.array(shuffled(dataset.pool, course.seed)), dict[int, str]()
    numbers = numbers[np.argsort(course.served[numbers], kind="stable")]
    return _Delivery(*stacked(dataset.decoded(numbers.tolist(), count, unusable, device), count), unusable)


@program
def _written(arrays: dict[str, Array], places: Int32[Array, " rows"], rows: Arrays) -> dict[str, Array]:
    return {name: array.at[places].set(rows[name], mode="drop") for name, array in arrays.items()}


def _rearranged(bank: FileBank, arrays: dict[str, Array], *tables: Any) -> FileBank:
    names = "items", "table", "choices", "num_choices", "course"
    return dataclasses.replace(bank, arrays=arrays, **dict(zip(names, _beside(bank, tables), strict=True)))


def _beside(bank: FileBank, tree: Any) -> Any:
    """The tree on the devices that the bank is on."""
    return jax.device_put(tree, bank.token.sharding if getattr(bank.token, "committed", False) else None)
