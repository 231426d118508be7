"""The device's side of a bank: a fixed number of slots that hold some, or all, of a catalog's items."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int8, Int32, PRNGKeyArray, UInt32

from visgym_jax.data.banks.catalog import Catalog
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.names import escaped
from visgym_jax.hashing import digest
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.limits import Memory, host_memory, memory_of
from visgym_jax.runtime.memory import aligned

_RENEWED = 16  # Each refresh of a generated set replaces one in this many of the items that new episodes draw from.
# How far a stored summary of an item may differ, in colour levels or pixels. A scalar, such as a count, must match
# exactly.
_SKETCH_TOLERANCE = 1
_MOST_LABELS = 16
# The version of decoding. Windows stored without it predate colour profiles, deep TIFFs and display rotations.
_DECODING = 2
_TABLES = ("slots", "choices", "num_choices", "served")

# A bank finds its catalog here by its `token` leaf. As static pytree data, a catalog would force a recompile for each
# folder.
_CATALOGS: dict[bytes, Catalog] = {}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class WindowedBank:
    """The items that are resident on the device: all of a catalog's pool, or a moving window over it.

    In a window, new episodes draw from only half of the slots. The other half holds what running episodes still use. If
    all slots were drawn from, a large batch would always be using all of them, and the window could never move.
    """

    arrays: dict[str, Array]  # The resident items' arrays, stacked by slot.
    slots: Int32[Array, " items"]  # Each item's slot, or -1. A copy shares its original's. Empty in a bank of one item.
    # Item ids: the first `num_choices` are drawn by new episodes, then come those drawn earlier, and then -1 as
    # padding. Its length is the size of the window, and stays so when `including` adds slots.
    choices: Int32[Array, " window"]
    num_choices: Int32[Array, ""]
    served: Bool[Array, " items"]  # The items that have been loaded in this epoch, or pass over the pool.
    token: UInt32[Array, " 4"]  # A hash of the catalog's description.
    vocabulary: Int8[Array, "rows bytes"]  # The catalog's table of shared captions.

    @classmethod
    @entry
    def open(cls, catalog: Catalog, window: int | None = None) -> Self:
        """Loads the whole pool if it fits in the window, and else a first selection, which is always the same."""
        window, order = window or catalog.options.window, catalog.pool
        count = capacity = len(order)
        what = f"The whole set of {count:,} items"
        room = min(memory.size for memory in _memories()) * 0.7 // catalog.item_bytes
        size = int(max(2, min(catalog.default_window, room)))
        remedy = f"Pass window={size} to make, and call batch.refresh between rollouts."
        if catalog.first_items:
            count, capacity = len(catalog.first_items), 2 * len(catalog.first_items)
        elif window and window < len(order):
            order, count, capacity = _shuffled(order, jax.random.key(0)), window // 2, window
        if window or catalog.first_items:
            what, remedy = f"A window of {capacity:,} items", "Lower the option window."
        _require_room(capacity * catalog.item_bytes, what, remedy)
        bank = cls._filled(_token_of(catalog), catalog.usable(order, count), capacity)
        catalog.review({name: np.asarray(x)[: int(bank.num_choices)] for name, x in bank.arrays.items() if x.ndim == 1})
        return bank

    @classmethod
    def of_one(cls, catalog: Catalog) -> Self:
        return cls._single(_token_of(catalog), catalog.usable(catalog.pool, 1))

    @classmethod
    def _filled(cls, token: np.ndarray, items: Iterable[tuple[int, Arrays]], capacity: int) -> Self:
        catalog = _CATALOGS[token.tobytes()]
        stacks: Arrays = {}
        slots, choices = np.full(len(catalog.names), -1, np.int32), np.full(capacity, -1, np.int32)
        for slot, (item, arrays) in enumerate(items):
            stacks = stacks or {name: aligned((capacity, *x.shape), x.dtype) for name, x in arrays.items()}
            _put(stacks, slot, arrays)
            slots[item], choices[slot] = slot, item
        if not stacks:
            raise catalog.nothing_usable()
        served = slots >= 0
        _share_with_copies(slots, catalog)
        return cls._on_device(stacks, slots, choices, np.int32((choices >= 0).sum()), served, token=token)

    @classmethod
    def _single(cls, token: np.ndarray, items: Iterable[tuple[int, Arrays]]) -> Self:
        """A bank of the first of `items`. Each conversation has one, so its size must not grow with the data set."""
        for item, arrays in list(items):
            stacks = {name: aligned((1, *x.shape), x.dtype) for name, x in arrays.items()}
            _put(stacks, 0, arrays)
            tables = np.zeros(0, np.int32), np.array([item], np.int32), np.int32(1), np.zeros(0, bool)
            return cls._on_device(stacks, *tables, token=token)
        raise _CATALOGS[token.tobytes()].nothing_usable()

    @classmethod
    def _on_device(cls, *leaves: Any, token: Any) -> Self:
        return cls(*jax.device_put((*leaves, token, _CATALOGS[np.asarray(token).tobytes()].vocabulary)))

    def loaded(self) -> Self:
        return self

    def as_window(self) -> Self:
        return self

    @property
    def at_hand(self) -> Self:
        return self

    def mapped(self, move: Callable[[Any], Any]) -> Self:
        return move(self)

    def include(self, item: int) -> None:
        """Does nothing. Only a `LazyBank` can take on items in place, and JAX has replaced it by this bank."""

    def including(self, items: list[int], keep: Int[np.ndarray, " kept"] | None = None) -> Self:
        """This bank with these items too, which new episodes do not draw. It grows if it has too few spare slots.

        Empty slots are spare. Given `keep`, so are those of the items that are neither in it nor drawn by new episodes.
        """
        slots, choices, capacity = self._table("slots"), self._table("choices"), self._capacity
        if not (missing := [item for item in items if slots[item] < 0]):
            return self
        spare = np.setdiff1d(np.arange(capacity), slots)
        if keep is not None:
            needed = np.concatenate([np.array(items), keep, choices[: int(self.num_choices)]])
            spare = np.append(spare, np.setdiff1d(slots[slots >= 0], slots[needed]))[: len(missing)]
            slots[np.isin(slots, spare)] = -1
            remaining = choices[(choices >= 0) & (slots[choices] >= 0)]
            choices = np.pad(remaining, (0, len(choices) - len(remaining)), constant_values=-1)
        extra = 0 if len(missing) <= len(spare) else 1 << (len(missing) - len(spare)).bit_length()
        what, remedy = (
            "A bank with the items of all loaded states",
            "Pass window=N to make, and use env.holding(states).",
        )
        _require_room((capacity + extra) * self.catalog.item_bytes, what, remedy)
        stacks = self._copied_arrays(capacity + extra)
        for item, slot in zip(missing, np.append(spare, capacity + np.arange(extra)), strict=False):
            _put(stacks, int(slot), self.catalog.require(item))
            slots[item] = slot
        return self._on_device(stacks, slots, choices, self.num_choices, self._table("served"), token=self.token)

    @property
    def _capacity(self) -> int:
        return len(next(iter(self.arrays.values())))

    def _copied_arrays(self, capacity: int) -> Arrays:
        stacks = {name: aligned((capacity, *x.shape[1:]), x.dtype) for name, x in self.arrays.items()}
        used = self._table("slots").max() + 1  # The empty slots beyond take no memory until they are written.
        for name, stack in stacks.items():
            stack[:used] = np.asarray(self.arrays[name])[:used]
        return stacks

    def _table(self, name: str) -> np.ndarray:
        """A copy of one of the tables, at its full length."""
        if len(self.slots) or name not in ("slots", "served"):
            return np.array(getattr(self, name))
        is_resident = np.arange(len(self.catalog.names)) == int(self.choices[0])
        return is_resident if name == "served" else is_resident.astype(np.int32) - 1

    def __getstate__(self) -> dict[str, Any]:
        """Pickles the catalog too, since another process could not look it up by the token."""
        return vars(self) | {"catalog": self.catalog}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _CATALOGS.setdefault(np.asarray(self.token).tobytes(), self.catalog)

    @functools.cached_property
    def catalog(self) -> Catalog:
        if (token := np.asarray(self.token).tobytes()) not in _CATALOGS:
            raise ValueError(
                "This bank was made from data, or with options, that no `make` in this process has opened."
            )
        return _CATALOGS[token]

    @property
    def source(self) -> str:
        return escaped(self.catalog.source)

    @property
    def fingerprint(self) -> str:
        return digest(list(self.catalog.names))

    @property
    def content_fingerprint(self) -> str:
        return self.catalog.content_fingerprint

    def content(self, item: int) -> str:
        return self.catalog.content(item)

    @property
    def options(self) -> dict[str, Any]:
        return self.catalog.options.portable

    def origin(self, item: int) -> str:
        return self.catalog.origins[item]

    @property
    def skipped(self) -> dict[str, str]:
        catalog = self.catalog
        reasons = {catalog.names[item]: reason for item, reason in catalog.skipped.items()}
        reasons |= catalog.files.passed_over if catalog.files else {}
        return {escaped(name): escaped(reason) for name, reason in reasons.items()}

    @property
    def is_partial(self) -> bool:
        return len(self.catalog.pool) > len(self.choices)

    @property
    def is_made_as_needed(self) -> bool:
        return self.catalog.first_items is not None

    @property
    def pictures(self) -> dict[str, tuple[int, ...]]:
        return {name: x.shape[1:] for name, x in self.arrays.items() if x.dtype == np.uint8}

    def slot(self, item: Int[Array, "*batch"]) -> Int32[Array, "*batch"]:
        """The index of an item in `arrays`, or -1 if it is not resident."""
        if not len(self.slots):
            return jnp.where(item == self.choices[0], 0, -1).astype(jnp.int32)
        return self.slots.at[item].get(mode="fill", fill_value=-1, wrap_negative_indices=False)

    def holds(self, items: Int[np.ndarray, "..."]) -> bool:
        """Whether all of these items are resident, ignoring ids that are out of range. Under a trace it is True."""
        if isinstance(self.token, jax.core.Tracer):
            return True
        if not len(self.slots):
            return bool((items == np.asarray(self.choices)[0]).all())
        return bool((np.asarray(self.slots)[items[(items >= 0) & (items < len(self.slots))]] >= 0).all())

    def resident(self, name: str, item: Int[ArrayLike, ""]) -> np.ndarray:
        """On the host: one of a resident item's arrays."""
        if not self.holds(item := np.asarray(item)):
            raise ValueError(f"Item {item} has left the bank's window; use env.holding(state).")
        return np.asarray(self.arrays[name])[np.asarray(self.slots)[item] if len(self.slots) else 0]

    def holding(self, items: Int[np.ndarray, " items"], read: Callable[[int], Arrays] | None = None) -> Self:
        """A bank of just these items, as `read` gives them: by default, as the catalog does."""
        loaded = ((item, self.catalog.require(item, read)) for item in items.tolist())
        token = np.asarray(self.token)
        return self._single(token, loaded) if len(items) == 1 else self._filled(token, loaded, len(items))

    def for_one_episode(self, seed: UInt32[np.ndarray, " 2"]) -> Self:
        if not (self.is_partial or self.catalog.is_large):
            return self
        pool, rng = self.catalog.pool, np.random.RandomState(seed)

        def tries() -> Iterator[int]:
            yield pool[rng.randint(len(pool))]
            # Shuffling a large pool is slow, so it is done only if the first item is unusable.
            yield from np.random.RandomState(seed).permutation(pool).tolist()

        return self._single(np.asarray(self.token), self.catalog.usable(tries(), 1))

    def window(self) -> dict[str, Any]:
        tables = {name: self._table(name).tolist() for name in _TABLES}
        sketches = {name: x.tolist() for name, x in self._sketches.items()}
        return tables | {"capacity": self._capacity, "decoding": _DECODING, "sketches": sketches}

    def at_window(self, window: dict[str, Any]) -> Self:
        size, limit = len(window["choices"]), self.catalog.options.window
        if limit is not None and limit != size and max(size, len(self.choices)) >= limit:
            raise ValueError(f"the data's window was {size} items, and is now {len(self.choices)}.")
        tables = {name: np.array(window[name], getattr(self, name).dtype) for name in _TABLES}
        bank = dataclasses.replace(self, **jax.device_put(tables))
        capacity = window.get("capacity", size)
        if not np.array_equal(slots := tables["slots"], self.slots) or capacity != self._capacity:
            stacks = {name: aligned((capacity, *x.shape[1:]), x.dtype) for name, x in self.arrays.items()}
            for item in np.flatnonzero(slots >= 0).tolist():
                _put(stacks, slots[item], self.catalog.require(item))
            bank = dataclasses.replace(bank, arrays=jax.device_put(stacks))
        for name, sketch in bank._sketches.items():
            allowed = _SKETCH_TOLERANCE if sketch.ndim > 1 else 0
            changed = np.nonzero(abs(sketch - window["sketches"].get(name, sketch)) > allowed)[0]
            for item in np.flatnonzero(slots >= 0)[changed].tolist():
                if "decoding" in window or not self.catalog.was_misread(item):
                    raise ValueError(f"{self.catalog.names[item]!r} in {self.source} has other contents (its {name}).")
        return bank

    @functools.cached_property
    def _sketches(self) -> dict[str, np.ndarray]:
        """Summaries of the resident items, by which a restore detects changed data: labels and mean colours, by id.

        A hash would refuse a checkpoint on any machine, or after any upgrade, that rounds one pixel differently.
        """
        slots, sketches = self._table("slots"), {}
        for name, array in self.arrays.items():
            if array.dtype == np.uint8:
                sketches[name] = np.asarray(array)[:, ::4, ::4].mean(axis=(1, 2)).round().astype(int)
            elif array.dtype == np.int32 and array.size <= _MOST_LABELS * len(array):
                sketches[name] = np.asarray(array, int)
        return {name: sketch[slots[slots >= 0]] for name, sketch in sketches.items()}

    def refresh(self, key: PRNGKeyArray, keep: Int[np.ndarray, " items"]) -> Self:
        """Moves the window: loads items not yet served in this epoch, in random order, without evicting `keep`."""
        if not self.is_partial:
            return self
        catalog, capacity, size = self.catalog, self._capacity, len(self.choices)
        half = len(catalog.first_items or ()) or max(1, size // 2)
        # Generating items is slower than reading them, so a generated set replaces fewer.
        wanted = -(-half // _RENEWED) if catalog.first_items else half
        slots, served, previous = map(self._table, ("slots", "served", "choices"))
        previous = previous[previous >= 0]
        copies, originals = _copies(catalog)
        shared = slots[copies] == slots[originals]
        keep = np.concatenate([keep, originals[shared & np.isin(copies, keep)]])
        slots[copies[shared]] = -1
        tenants = np.full(capacity, -1)
        tenants[slots[slots >= 0]] = np.flatnonzero(slots >= 0)
        free = np.flatnonzero(~np.isin(tenants, keep))
        # Empty slots are filled first, and then the oldest items are evicted.
        ages = np.where(tenants < 0, capacity + 1, capacity)
        ages[slots[previous]] = np.arange(len(previous))
        free = free[np.argsort(-ages[free], kind="stable")]

        order = np.array(_shuffled(catalog.pool, key))
        order = order[~np.isin(order, keep)]
        order = order[np.argsort(served[order], kind="stable")]
        arrivals: list[int] = []
        stacks = self._copied_arrays(capacity)
        for item, arrays in catalog.usable(order.tolist(), min(len(free), wanted)):
            _put(stacks, free[len(arrivals)], arrays)
            arrivals.append(item)
        new = np.array(arrivals, int)
        if served[new].any():  # The epoch is over, and the items that were loaded again begin the next.
            served = np.isin(np.arange(len(served)), new[served[new]])
        else:
            served[new] = True

        places = free[: len(new)]
        slots[tenants[places][tenants[places] >= 0]] = -1
        slots[new] = places
        chosen = np.concatenate([new, previous[(slots[previous] >= 0) & ~np.isin(previous, new)]])[:size]
        choices = np.pad(chosen, (0, size - len(chosen)), constant_values=-1).astype(np.int32)
        _share_with_copies(slots, catalog)
        count = np.int32(min(len(chosen), half))
        return self._on_device(stacks, slots, choices, count, served, token=self.token)


def _token_of(catalog: Catalog) -> UInt32[np.ndarray, " 4"]:
    description = type(catalog).__name__, catalog.source, catalog.names, catalog.pool, catalog.form
    token = bytes.fromhex(digest((*description, catalog.options.portable)))
    _CATALOGS[token] = catalog
    return np.frombuffer(token, np.uint32)


def _put(stacks: Arrays, slot: int, arrays: Arrays) -> None:
    for name, x in arrays.items():
        stacks[name][slot] = x


def _memories() -> tuple[Memory, Memory]:
    """The host's memory and the device's. A bank needs both: it is filled on the host, and then copied."""
    return host_memory(), memory_of(default_device())


def _require_room(size: int, what: str, remedy: str) -> None:
    for memory in _memories():
        memory.require(size, what, remedy)


def _copies(catalog: Catalog) -> Int[np.ndarray, "2 copies"]:
    """The items that are left out as copies, and the original of each."""
    return np.array(list(catalog.originals.items()), int).reshape(-1, 2).T


def _share_with_copies(slots: Int32[np.ndarray, " items"], catalog: Catalog) -> None:
    """Points each duplicate at its original's slot, so that stored states which name the duplicate still work."""
    copies, originals = _copies(catalog)
    slots[copies] = np.where(slots[copies] < 0, slots[originals], slots[copies])


def _shuffled(items: list[int], key: PRNGKeyArray) -> list[int]:
    return np.random.RandomState(np.asarray(jax.random.key_data(key))).permutation(items).tolist()
