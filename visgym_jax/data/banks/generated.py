"""What the generated data sets share: each item is made from its number, when it is first needed."""

import functools
from collections.abc import Callable
from typing import ClassVar, Self

from visgym_jax.data.banks.catalog import DEFAULT_BYTES, FIRST_RELEASE_ITEMS, Catalog
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import GENERATED, chunk_of

DEFAULT_ITEMS = 50_000
_FEWEST_FIRST, _FIRST_BYTES = 256, 128 << 20


class Generated(Catalog):
    """A procedurally generated data set. After its own items come the retired ones, which new runs never sample.

    The retired items are those that files of version 1 name. They are there so that such files still open.
    """

    most_first_items: ClassVar[int]
    """How many items of this kind one core makes in about five seconds."""

    def name(self, number: int) -> str:
        raise NotImplementedError

    def retired_name(self, number: int) -> str | None:
        """The name that version 1 gave this item, or None if the set has not changed since."""
        return None

    def admitted(self, count: int) -> list[int]:
        """The numbers below `count` that the options keep: by default, those in `data_chunk` if the set has one."""
        return chunk_of(list(range(count)), getattr(self.options, "data_chunk", None), GENERATED)

    def list_items(self, split: str | None, *, retired_only: bool = False) -> None:
        given = self.options.num_generated
        retired = [name for number in range(given or FIRST_RELEASE_ITEMS) if (name := self.retired_name(number))]
        own = [] if retired_only and retired else list(map(self.name, range(given or DEFAULT_ITEMS)))
        self._first_retired = len(own)
        Catalog.__init__(self, GENERATED, own + retired, split, candidates=self.admitted(len(own or retired)))

    def as_first_released(self) -> Self:
        old = self._copy_for_first_release()
        old.list_items(self.split, retired_only=True)
        return old

    def is_retired(self, item: int) -> bool:
        return item >= self._first_retired

    def number(self, item: int) -> int:
        """The seed from which the item is generated."""
        return item - self._first_retired if self.is_retired(item) else item

    @property
    def has_retired_pool(self) -> bool:
        return not self._first_retired

    @functools.cached_property
    def first_items(self) -> list[int] | None:
        if self.options.num_generated is not None or self.options.window is not None:
            return None
        count = min(max(_FIRST_BYTES // self.item_bytes, _FEWEST_FIRST), self.most_first_items)
        count = min(count, max(1, DEFAULT_BYTES // self.item_bytes))
        return self.pool[:count] if len(self.pool) > count else None

    def cached(self, item: int, key: object, stamp: object, make: Callable[[], Arrays]) -> Arrays:
        """Of the default set, caches only the first items. The others seldom recur, and would fill the disk."""
        is_kept = self.options.num_generated is not None or (self.first_items and item <= self.first_items[-1])
        return cache.fetch(key, stamp, make) if is_kept else make()
