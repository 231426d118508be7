"""The bank that an environment has on the host. It loads items when a program first needs them."""

from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from visgym_jax.data.banks.catalog import Catalog
from visgym_jax.data.banks.window import WindowedBank

_KNOWN_WITHOUT_LOADING = frozenset(
    ("catalog", "source", "fingerprint", "content_fingerprint", "content", "options", "origin", "skipped", "holding")
)


class LazyBank:
    """A lazy proxy for the `WindowedBank` that `loaded` returns. It is replaced by that on entering a jitted function.

    `make` loads a small set at once. Of a large set it loads only one item, into `at_hand`. That is enough for the
    interfaces that play one episode at a time, since they give each episode a bank of its own.
    """

    def __init__(self, at_hand: WindowedBank, *, is_loaded: bool = True) -> None:
        self.at_hand = at_hand
        self._loaded = at_hand if is_loaded else None
        self._wanted: set[int] = set()

    @classmethod
    def open(cls, catalog: Catalog) -> Self:
        if catalog.is_large and catalog.options.window is None:
            return cls(WindowedBank.of_one(catalog), is_loaded=False)
        return cls(WindowedBank.open(catalog))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "at_hand":  # `copy` and `pickle` look up attributes before `at_hand` is set.
            raise AttributeError(name)
        return getattr(self.at_hand if name in _KNOWN_WITHOUT_LOADING else self.loaded(), name)

    def loaded(self) -> WindowedBank:
        if self._loaded is None or self._wanted:
            with jax.ensure_compile_time_eval():  # The first use may be inside a user's jit.
                bank, wanted = self._loaded or WindowedBank.open(self.catalog), sorted(self._wanted)
                self._loaded = bank.including(wanted)
                self._wanted.difference_update(wanted)
        return self._loaded

    def include(self, item: int) -> None:
        if self.catalog.options.window is None:
            self._wanted.add(item)

    def including(self, items: list[int], keep: Int[np.ndarray, " kept"] | None = None) -> Self:
        return type(self)(self.loaded().including(items, keep))

    def holds(self, items: Int[np.ndarray, "..."]) -> bool:
        return self._loaded is not None and self._loaded.holds(items)

    def mapped(self, move: Callable[[Any], Any]) -> Self:
        if self._loaded is self.at_hand or not self.catalog.is_large or self.catalog.options.window:
            return type(self)(move(self.loaded()))
        return type(self)(move(self.at_hand), is_loaded=False)

    def as_window(self) -> Self:
        if self._loaded is not None or self.catalog.first_items:
            return self
        return type(self)(WindowedBank.open(self.catalog, self.catalog.default_window))

    def refresh(self, key: PRNGKeyArray, keep: Int[np.ndarray, " items"]) -> Self:
        return type(self)(self.loaded().refresh(key, keep))

    def at_window(self, window: dict[str, Any]) -> Self:
        return type(self)((self._loaded or self.at_hand).at_window(window))


jax.tree_util.register_pytree_node(
    LazyBank, lambda bank: ((bank.loaded(),), None), lambda _, children: next(iter(children))
)
