"""The host's side of a bank: all the items of a data set by global id, each decoded when first wanted."""

import abc
import copy
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from jaxtyping import Int8

from visgym_jax.captions import caption_table
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.names import NameIndex, canonical, coco_name, origin_of
from visgym_jax.data.files.progress import tracked
from visgym_jax.data.files.sources import Source
from visgym_jax.hashing import TEST_ONE_IN, digest, split_of
from visgym_jax.runtime.devices import Device, default_device, using
from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.limits import num_cores

DEFAULT_BYTES = 512 << 20
DEFAULT_MAX_SLOTS = 4096
FIRST_RELEASE_ITEMS = 128  # The first release's default for `num_generated`.

_DECODED_AHEAD = 64
_NAMED_IN_WARNINGS = 50


class SkippedItemWarning(UserWarning):
    """An item of a data set is left out, because it cannot be read or does not suit the task."""


class Catalog(abc.ABC):
    """Names the items, and decodes each to arrays of the same shapes.

    Attributes:
        source: Where the items come from.
        names: A name for each id, which is the same on any machine.
        origins: For each id, the name of its photo, clip or mesh, which copies share. It alone decides the split.
        pool: The ids in the split.
        originals: For each item that is left out as a copy, the one that stands for it.
        files: What real items are read from.
        options: The task's options that choose the data.
        skipped: Why each item found so far to be unusable is left out.
    """

    options: Source

    def __init__(
        self,
        source: str,
        names: Sequence[str],
        split: str | None,
        *,
        candidates: Iterable[int] | None = None,
        origins: Sequence[str] | None = None,
        files: Files | None = None,
    ) -> None:
        """`candidates` are the ids that the options admit. `origins` name the items' files, if `names` do not."""
        self.source, self.names, self.split, self.files = source, names, split, files
        self.origins = self._given_origins = origins or names
        self.skipped: dict[int, str] = {}
        self.originals: dict[int, int] = {}
        self._admitted = admitted = range(len(names)) if candidates is None else list(candidates)
        if files is not None:
            self._identify(files)
        self.pool = [item for item in admitted if split is None or split == split_of(self.origins[item])]
        if not self.pool:
            raise ValueError(
                f"The {split} split of {source} is empty: about one item in {TEST_ONE_IN} is a test item, and there "
                f"are {len(admitted)} in all. Add more, or leave `split` out."
            )
        if files is not None:
            self._report(files)

    def _identify(self, files: Files) -> None:
        """Gives duplicate files one origin, and records which items are redundant copies.

        The origin is the COCO name if there is one, and otherwise the shortest name, since a copy's is usually longer.
        """
        origins = list(map(origin_of, self.origins))
        groups = {path: number for number, group in enumerate(files.copies()) for path in group}
        alike = [(item, groups[path]) for item, path in enumerate(files.paths) if path in groups]
        alike.sort(key=lambda pair: (coco_name(name := origins[pair[0]]) is None, len(name), name))
        admitted, firsts, kept = set(self._admitted), dict[int, int](), dict[Hashable, int]()
        for item, group in alike:
            origins[item] = origins[firsts.setdefault(group, item)]
            if item in admitted and (original := kept.setdefault((group, self.question(item)), item)) != item:
                self.originals[item] = original
        self.origins = origins

    def _report(self, files: Files) -> None:
        self.leave_out({item: f"it is a copy of {self.names[first]!r}" for item, first in self.originals.items()})
        self.leave_out({item: self.why_missing(item) for item in self.pool if files.paths[item] is None})
        if files.passed_over:
            count, (name, reason) = len(files.passed_over), next(iter(files.passed_over.items()))
            message = f"Passed over {count:,} of the files and folders in {self.source}, such as {name!r}: {reason}."
            warnings.warn(f"{message} See `env.bank.skipped`.", SkippedItemWarning, stacklevel=1)

    @functools.cached_property
    def ids(self) -> Mapping[str, int]:
        return NameIndex(self.names)

    def content(self, item: int) -> str:
        """A hash of the item's file, whatever its name. For an item with no file, it is a hash of the origin."""
        if self.files is None:
            return digest(self.origins[item])
        return self._digests.get(item) or self.files.digests([item])[0] or digest(self.origins[item])

    @functools.cached_property
    def _digests(self) -> dict[int, str | None]:
        return dict(zip(self._admitted, self.files.digests(self._admitted), strict=True)) if self.files else {}

    @functools.cached_property
    def content_fingerprint(self) -> str:
        """A hash of the annotations, and of the name and bytes of each item that the options admit, in either split."""
        if self.files is None:
            return digest([self.names[item] for item in self._admitted])
        items = sorted((canonical(self.names[item]), found or "") for item, found in self._digests.items())
        return digest((self.files.annotation_digests(), items))

    @property
    def default_window(self) -> int:
        """The default limit on the number of resident items. A larger set is loaded lazily."""
        return max(2, min(DEFAULT_MAX_SLOTS, DEFAULT_BYTES // self.item_bytes))

    @property
    def first_items(self) -> list[int] | None:
        """The items that a batch begins with, if the set is not meant to be loaded whole. Otherwise None."""
        return None

    @property
    def is_large(self) -> bool:
        return bool(self.first_items) or len(self.pool) > (self.options.window or self.default_window)

    def as_first_released(self) -> Self:
        """The set as the first release listed it: split by the names as they are spelt, and with its copies."""
        old = self._copy_for_first_release()
        present = [item for item in self._admitted if self.files is None or self.files.paths[item] is not None]
        old.origins, old.originals, old.skipped = self._given_origins, {}, {}
        old.pool = [item for item in present if self.split in (None, split_of(old.origins[item]))]
        return old

    def _copy_for_first_release(self) -> Self:
        old = copy.copy(self)
        for cached in ("ids", "content_fingerprint", "first_items"):
            vars(old).pop(cached, None)
        old.options = dataclasses.replace(self.options, num_generated=self.options.num_generated or FIRST_RELEASE_ITEMS)
        return old

    def cached(self, item: int, key: object, stamp: object, make: Callable[[], Arrays]) -> Arrays:
        """`cache.fetch`, for one of this set's items."""
        return cache.fetch(key, stamp, make)

    def question(self, item: int) -> Hashable:
        """What tells items with the same file apart. Copies that differ in it share a split, but remain two items."""
        return None

    def why_missing(self, item: int) -> str:
        """Why an item has no file."""
        return f"its file is missing from {self.files and self.files.folder}"

    def was_misread(self, item: int) -> bool:
        """Whether an earlier release may have decoded this file to other pixels.

        It is asked only about a stored window that has no `decoding` entry.
        """
        return False

    def leave_out(self, reasons: Mapping[int, str]) -> None:
        """Skips items that are known to be unusable without reading them, with one warning for them all."""
        if lost := sorted(reasons.keys() & set(self.pool)):
            self.skipped |= {item: reasons[item] for item in lost}
            self.pool = [item for item in self.pool if item not in self.skipped]
            if not self.pool:
                raise self.nothing_usable()
            self._warn_of_many(lost)

    def nothing_usable(self) -> ValueError:
        item, reason = next(iter(self.skipped.items()))
        return ValueError(f"Nothing in {self.source} can be used. For example, {self.names[item]!r}: {reason}.")

    def _warn_of_many(self, items: list[int]) -> None:
        first = f"{self.names[items[0]]!r}: {self.skipped[items[0]]}"
        message = f"Skipped {len(items):,} of the items in {self.source}, such as {first}. See `env.bank.skipped`."
        warnings.warn(message, SkippedItemWarning, stacklevel=1)

    @property
    @abc.abstractmethod
    def form(self) -> object:
        """Everything besides the source that decides what `decode` and `objection` return, as plain values."""

    @property
    @abc.abstractmethod
    def item_bytes(self) -> int:
        """About the size of a decoded item."""

    @abc.abstractmethod
    def decode(self, item: int) -> Arrays:
        """Reads an item. It is called from several threads."""

    def annotate(self, item: int, arrays: Arrays) -> Arrays:
        """Extra arrays for an item that has been decoded. They are cheap to compute, and are not cached."""
        return {}

    @functools.cached_property
    def vocabulary(self) -> Int8[np.ndarray, "rows bytes"]:
        """Captions that many items share."""
        return caption_table([])

    def review(self, resident: Arrays) -> None:  # noqa: B027
        """A hook that may warn about the data. It gets the scalar fields of the first items loaded, stacked."""

    def objection(self, arrays: Arrays) -> str | None:
        """Why new instances should not be made from a readable item, if there is a reason."""
        return None

    def require(self, item: int, read: Callable[[int], Arrays] | None = None) -> Arrays:
        """Reads an item that was asked for by name, whether or not it suits the task."""
        try:
            arrays = (read or self.decode)(item)
            return arrays | self.annotate(item, arrays)
        except Exception as error:  # Decoders raise all kinds on damaged files.
            raise ValueError(f"cannot read {self.names[item]!r} in {self.source}: {error}") from error

    def usable(self, items: Iterable[int], count: int) -> Iterator[tuple[int, Arrays]]:
        """Decodes the first `count` usable ones of `items`, in parallel. Warns once about what it skips."""
        found = self._decode_until((item for item in items if item not in self.skipped), count)
        return tracked(found, "Loading data", count)

    def _decode_until(self, items: Iterator[int], count: int) -> Iterator[tuple[int, Arrays]]:
        skips, unnamed = 0, []
        decode = functools.partial(self._decode_or_object, default_device())
        with ThreadPoolExecutor(min(16, num_cores())) as pool:
            while part := list(itertools.islice(items, min(count, _DECODED_AHEAD))):
                for item, result in zip(part, pool.map(decode, part), strict=True):
                    if isinstance(result, str):
                        self.skipped[item] = result
                        skips += 1
                        if skips > _NAMED_IN_WARNINGS:
                            unnamed.append(item)
                        else:
                            message = f"Skipped {self.names[item]!r} in {self.source}: {result}."
                            warnings.warn(message, SkippedItemWarning, stacklevel=1)
                    else:
                        count -= 1
                        yield item, result
        if unnamed:
            self._warn_of_many(unnamed)

    @entry
    def _decode_or_object(self, device: Device, item: int) -> Arrays | str:
        try:
            with using(device):  # A decoder may draw, and a new thread does not inherit the caller's default device.
                arrays = self.decode(item)
                arrays = arrays | self.annotate(item, arrays)
        except Exception as error:  # Decoders raise all kinds on damaged files.
            return str(error).rstrip(".") or type(error).__name__
        return self.objection(arrays) or arrays
