"""What the two sources of items, files and generated scenes, have in common.

A state holds its item's id, an int32 that does not depend on what else is in the set. Generated items have the ids
from 0 to 2^30, files those above, and the generated items of earlier releases those below -1.
"""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int32

from visgym_jax.data.files.names import escaped
from visgym_jax.data.files.sources import Source
from visgym_jax.runtime.draws import Draws

NO_ITEM = -1
FIRST_FILE = 1 << 30


class Entry(NamedTuple):
    """Where an item is on the host: the set that has it, and its number there."""

    items: Any
    number: int


class Items(abc.ABC):
    """The host's side of a bank. Its methods take an item's number within the set, unless they say "id".

    Attributes:
        source: Where the items come from.
        options: The task's options that choose the data.
        purpose: The kind and size of the pictures, in words. Banks that agree in it can take each other's place.
    """

    source: str
    options: Source
    purpose: str

    @abc.abstractmethod
    def find(self, name: str) -> int:
        """The id of the item with this name. Raises a `ValueError` if there is none."""

    @abc.abstractmethod
    def entry(self, item: int) -> Entry | None:
        """Where the item with this id is, or None if it belongs to other data."""

    @abc.abstractmethod
    def name(self, number: int) -> str:
        """A name that is the same on any machine."""

    @abc.abstractmethod
    def origin(self, number: int) -> str:
        """The name of the photo, clip or mesh that the item comes from."""

    @abc.abstractmethod
    def content(self, number: int) -> str:
        """A hash of that photo, clip or mesh, which is the same under any name and in any folder."""

    @abc.abstractmethod
    def split_of(self, number: int) -> str | None:
        """None for a file that cannot be read."""

    @property
    @abc.abstractmethod
    def fingerprint(self) -> str:
        """A hash of the items' names. It does not depend on where their folder is."""

    @property
    @abc.abstractmethod
    def content_fingerprint(self) -> str: ...

    @property
    def left_out(self) -> dict[str, str]:
        return {}


class Bank(abc.ABC):
    """The data that instances are made from, as an immutable pytree. Its items are photos, clips or meshes.

    Attributes:
        arrays: The items' arrays, by slot. Photos have `pixels`, uint8[slots, height, width, 3], and `size`, the width
            and height of each original. Those of generated items are computed when they are indexed.
        atlas: Arrays that all items share.
    """

    arrays: Mapping[str, Any]
    atlas: Mapping[str, Array]

    @abc.abstractmethod
    def slot(self, item: Int[Array, "*batch"]) -> Int32[Array, "*batch"]:
        """The index of an item in `arrays`, or -1 if it is not resident."""

    @abc.abstractmethod
    def choose(self, draws: Draws) -> Int32[Array, ""]:
        """The id of a random resident item of the split."""

    @property
    def has_choices(self) -> Bool[ArrayLike, ""]:
        """Whether the split has any item."""
        return True

    @abc.abstractmethod
    def holds(self, items: Int[np.ndarray, "*batch"]) -> Bool[np.ndarray, "*batch"]:
        """On the host: which of these items are resident."""

    @abc.abstractmethod
    def resident(self, name: str, item: Int[ArrayLike, ""]) -> np.ndarray:
        """On the host: one of an item's arrays."""

    @property
    @abc.abstractmethod
    def data(self) -> Items:
        """On the host: what names and reads the items."""

    @property
    def source(self) -> str:
        """Where the data comes from, for results to name."""
        return escaped(self.data.source)

    @property
    def skipped(self) -> dict[str, str]:
        """The items found so far to be unusable, by name, and why."""
        return {escaped(name): escaped(reason) for name, reason in self.data.left_out.items()}

    @property
    def content_fingerprint(self) -> str:
        """A hash of the whole set's names and bytes. Moving, copying or touching its files does not change it."""
        return self.data.content_fingerprint

    def entry(self, item: Int[ArrayLike, ""]) -> Entry:
        """On the host: where the item with this id is."""
        if (found := self.data.entry(int(np.asarray(item)))) is None:
            raise ValueError(
                f"This state's photo, clip or mesh is not in {self.source}. Use an environment on its own data."
            )
        return found
