"""A cuckoo hash table from an item's id to its slot. A look-up reads two entries, so it needs no loop on the device."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int32, UInt32

from visgym_jax.data.banks.bank import NO_ITEM
from visgym_jax.runtime.draws import mix

_MOST_MOVES = 64


class SlotTable(NamedTuple):
    items: Int32[Any, " entries"]
    slots: Int32[Any, " entries"]
    salt: UInt32[Any, " 1"]

    @classmethod
    def of(cls, slots: Mapping[int, int], most: int) -> "SlotTable":
        """A table of NumPy arrays. Its size depends only on `most`, the most items that it could be asked to hold."""
        items, size = np.array([*slots, NO_ITEM], np.int32), 4 << most.bit_length()
        for salt in np.arange(1 << 10, dtype=np.uint32)[:, None]:
            if (tenants := _settled(np.transpose(_places(items[:-1], salt, size)).tolist(), size)) is not None:
                return cls(items[tenants], np.array([*slots.values(), -1], np.int32)[tenants], salt.copy())
        raise AssertionError("At this load, nearly every salt gives a table.")

    def find(self, item: Any) -> Any:
        """The slots of these items, or -1. The table and the items are both NumPy's, or both JAX's."""
        first, second = _places(item.reshape(-1), self.salt, len(self.items))
        # Both places may be one entry, so the results are combined by `|`.
        found = [(self.items[at] == item.reshape(-1)) * (self.slots[at] + 1) for at in (first, second)]
        return (found[0] | found[1]).reshape(item.shape) - 1


def _places(items: Any, salt: Any, size: int) -> tuple[Any, Any]:
    word = mix(items.astype(np.uint32) + mix(salt))
    return word & np.uint32(size - 1), mix(word) & np.uint32(size - 1)


def _settled(places: list[list[int]], size: int) -> list[int] | None:
    """For each entry, the index of the item in it, or -1. Each item that arrives pushes another to its other place."""
    tenants = [-1] * size
    for index, (place, _) in enumerate(places):
        for moves in itertools.count():
            index, tenants[place] = tenants[place], index
            if index < 0:
                break
            if moves == _MOST_MOVES:
                return None
            place = sum(places[index]) - place
    return tenants
