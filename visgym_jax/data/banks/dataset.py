"""A set of files on the host: it lists them, and decodes each when it is first wanted."""

import abc
import collections
import functools
import itertools
import warnings
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

from visgym_jax.data.banks.bank import FIRST_FILE, Entry, Items
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.names import NameIndex, canonical, coco_name, origin_of
from visgym_jax.data.files.progress import tracked
from visgym_jax.runtime import entries
from visgym_jax.runtime.devices import Device, default_device, using
from visgym_jax.runtime.limits import num_cores
from visgym_jax.support.hashing import digest

DEFAULT_BYTES = 512 << 20
DEFAULT_MAX_SLOTS = 4096

_DECODED_AHEAD = 64
_NAMED_IN_WARNINGS = 50


class SkippedItemWarning(UserWarning):
    """An item of a data set is left out, because it cannot be read or does not suit the task."""


class Dataset(Items):
    """Names the items, and decodes each to arrays of the same shapes. An item's number is its place in `names`.

    Attributes:
        names: A name for each item, which is the same on any machine.
        origins: For each item, the name of its photo, clip or mesh, which copies share.
        admitted: The items that the options admit, in either split.
        pool: Those of them in the split. Files that cannot be read are in both, so that they are reported.
        originals: For each item that is left out as a copy, the one that stands for it.
        files: What the items are read from.
        skipped: Why each item found so far to be unusable is left out.
    """

    kind: ClassVar[str] = "photo"
    ahead: Any = None  # What the loader is decoding in the background.

    def __init__(
        self,
        source: str,
        names: Sequence[str],
        split: str | None,
        files: Files,
        *,
        candidates: Iterable[int] | None = None,
        origins: Sequence[str] | None = None,
    ) -> None:
        """`candidates` are the items that the options admit. `origins` name the items' files, if `names` do not."""
        self.source, self.names, self.split, self.files = source, names, split, files
        self.origins = self.file_names = origins or names
        self.skipped: dict[int, str] = {}
        self.originals: dict[int, int] = {}
        self.admitted = range(len(names)) if candidates is None else list(candidates)
        self._identify(files)
        self.pool = [number for number in self.admitted if split is None or self.splits[number] in (split, None)]
        if split and {self.splits[number] for number in self.admitted} - {None} == {"train", "test"} - {split}:
            self.pool = []
        self._report(files)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"ahead": None}

    def _identify(self, files: Files) -> None:
        """Gives duplicate files one origin, and records which items are redundant copies.

        The origin is the COCO name if there is one, and otherwise the shortest name, since a copy's is usually longer.
        """
        origins = list(map(origin_of, self.origins))
        groups = {path: number for number, group in enumerate(files.copies()) for path in group}
        alike = [(item, groups[path]) for item, path in enumerate(files.paths) if path in groups]
        alike.sort(key=lambda pair: (coco_name(name := origins[pair[0]]) is None, len(name), name))
        admitted, firsts, kept = set(self.admitted), dict[int, int](), dict[Hashable, int]()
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
    def places(self) -> Mapping[str, int]:
        return NameIndex(self.names)

    @functools.cached_property
    def _numbers(self) -> dict[int, int]:
        return {item: number for number, item in enumerate(self._ids)}

    @functools.cached_property
    def _ids(self) -> list[int]:
        """An id is a hash of the name. One that two names share goes to neither, so it never shows the wrong file."""
        ids, claims, waiting = [0] * len(self.names), collections.Counter[int](), list(range(len(self.names)))
        names = [canonical(name) for name in self.names]
        for again in itertools.count():
            for number in waiting:
                # Two spellings of one name differ at last by their numbers.
                name = names[number] if again < 2 else f"{number}/{names[number]}"
                ids[number] = FIRST_FILE | zlib.crc32(digest((name, again)).encode()) % FIRST_FILE
            claims.update(ids[number] for number in waiting)
            if not (waiting := [number for number in waiting if claims[ids[number]] > 1]):
                break
        return ids

    def item(self, number: int) -> int:
        """An item's id."""
        return self._ids[number]

    def entry(self, item: int) -> Entry | None:
        return Entry(self, self._numbers[item]) if item in self._numbers else None

    def find(self, name: str) -> int:
        if name not in self.places:
            raise ValueError(f"there is no {self.kind} {name!r} in {self.source}")
        return self.item(self.places[name])

    def name(self, number: int) -> str:
        return self.names[number]

    def origin(self, number: int) -> str:
        return self.origins[number]

    def split_of(self, number: int) -> str | None:
        return self.splits[number]

    @functools.cached_property
    def splits(self) -> list[str | None]:
        found = self.files.splits()
        return [found.get(path or "") for path in self.files.paths]

    def content(self, number: int) -> str:
        return self._digests.get(number) or self.files.digests([number])[0] or digest(self.origins[number])

    @functools.cached_property
    def copies(self) -> dict[int, int]:
        """`originals`, by id."""
        return {self.item(copy): self.item(original) for copy, original in self.originals.items()}

    @functools.cached_property
    def token(self) -> bytes:
        """A hash that tells this set from any other that a process may open."""
        return bytes.fromhex(digest((self.source, self.fingerprint, self.pool, self.form, self.options.portable)))

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(list(self.names))

    @property
    def left_out(self) -> dict[str, str]:
        return {**{self.names[number]: reason for number, reason in self.skipped.items()}, **self.files.passed_over}

    @functools.cached_property
    def _digests(self) -> dict[int, str | None]:
        return dict(zip(self.admitted, self.files.digests(self.admitted), strict=True))

    @functools.cached_property
    def content_fingerprint(self) -> str:
        """A hash of the annotations, and of the name and bytes of each item that the options admit, in either split."""
        items = sorted((canonical(self.names[item]), found or "") for item, found in self._digests.items())
        return digest((self.files.annotation_digests(), items))

    @property
    def default_window(self) -> int:
        """The most items that `make` loads at once, and the size of the windows that this package chooses."""
        return max(2, min(DEFAULT_MAX_SLOTS, DEFAULT_BYTES // self.item_bytes))

    @property
    def is_large(self) -> bool:
        return len(self.pool) > (self.options.window or self.default_window)

    def question(self, item: int) -> Hashable:
        """What tells items with the same file apart. Copies that differ in it share a split, but remain two items."""
        return None

    def why_missing(self, item: int) -> str:
        """Why an item has no file."""
        return f"its file is missing from {self.files.folder}"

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

    @property
    def atlas(self) -> Arrays:
        """Arrays that all items share."""
        return {}

    def review(self, resident: Arrays) -> None:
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
            raise ValueError(f"cannot read {self.name(item)!r} in {self.source}: {error}") from error

    def usable(self, items: Iterable[int], count: int) -> Iterator[tuple[int, Arrays]]:
        """Decodes the first `count` usable ones of `items`, with a progress bar, and warns of those that it skips."""
        unusable: dict[int, str] = {}
        yield from tracked(self.decoded(items, count, unusable, default_device()), "Loading data", count)
        self.skip(unusable)

    def decoded(
        self, items: Iterable[int], count: int, unusable: dict[int, str], device: Device
    ) -> Iterator[tuple[int, Arrays]]:
        """Decodes the first `count` usable ones of `items`, in parallel, and adds the others to `unusable`."""
        items, decode = (x for x in items if x not in self.skipped), functools.partial(self._decode_or_object, device)
        with ThreadPoolExecutor(min(16, num_cores())) as pool:
            while part := list(itertools.islice(items, min(count, _DECODED_AHEAD))):
                for item, result in zip(part, pool.map(decode, part), strict=True):
                    if isinstance(result, str):
                        unusable[item] = result
                    else:
                        count -= 1
                        yield item, result

    def skip(self, reasons: Mapping[int, str]) -> None:
        """Records items that were found to be unusable, and warns of each of them once."""
        found = [item for item in reasons if item not in self.skipped]
        self.skipped |= reasons
        for item in found[:_NAMED_IN_WARNINGS]:
            message = f"Skipped {self.names[item]!r} in {self.source}: {reasons[item]}."
            warnings.warn(message, SkippedItemWarning, stacklevel=1)
        if found[_NAMED_IN_WARNINGS:]:
            self._warn_of_many(found[_NAMED_IN_WARNINGS:])

    @entries.entry
    def _decode_or_object(self, device: Device, item: int) -> Arrays | str:
        try:
            with using(device):  # A decoder may draw, and a new thread does not inherit the caller's default device.
                arrays = self.decode(item)
                arrays = arrays | self.annotate(item, arrays)
        except Exception as error:  # Decoders raise all kinds on damaged files.
            return str(error).rstrip(".") or type(error).__name__
        return self.objection(arrays) or arrays
