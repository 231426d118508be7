"""What a data set's files hold, whatever they are called: which are copies, their splits, and a fingerprint.

Whatever is read from a file is remembered in the cache until the file changes, so a set is read only once.
"""

import collections
import contextlib
import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from visgym_jax.data.files import cache
from visgym_jax.data.files.progress import tracked
from visgym_jax.data.files.splits import split_by_look
from visgym_jax.runtime.limits import num_cores
from visgym_jax.support.hashing import digest, split_of

_ENDING_BYTES = 1024
_FILES_PER_JOB = 32


@dataclasses.dataclass(frozen=True)
class Files:
    """The files behind the items of a catalog."""

    folder: Path
    paths: Sequence[str | None]  # Each item's path relative to the folder, or None if its file is missing.
    annotations: Sequence[Path] = ()  # The annotation files, on which all items depend.
    # The folder's other files, each with the reason why it is not an item.
    passed_over: Mapping[str, str] = dataclasses.field(default_factory=dict)
    parts: Callable[[Path], Sequence[Path]] | None = None  # Lists a file and the others that it is read from.
    pixels: Callable[[Path], str] | None = None  # Hashes a file's decoded content, ignoring its metadata.
    look: Callable[[Path], str] | None = None  # Gives the `look_of` a file.

    def path(self, item: int) -> Path:
        if (path := self.paths[item]) is None:
            raise ValueError(f"its file is missing from {self.folder}")
        return self.folder / path

    def digests(self, items: Iterable[int]) -> list[str | None]:
        """A hash of the bytes that each item is read from, or None if they cannot be read."""
        paths = [self.paths[item] for item in items]
        found = self._digests({path for path in paths if path is not None})
        return [None if path is None else found[path] for path in paths]

    def annotation_digests(self) -> list[str | None]:
        return [_remembered(_bytes_digest, file.parent, [file.name])[file.name] for file in self.annotations]

    def copies(self) -> list[list[str]]:
        """The groups of paths that are duplicates of each other.

        Only likely duplicates are read in full: files that end in the same bytes, since metadata comes first in a file,
        and files whose names differ only in the suffix.
        """
        if len(paths := {path for path in self.paths if path is not None}) < 2:
            return []
        hints = _remembered(_ending_digest, self.folder, paths), {path: path.rpartition(".")[0] for path in paths}
        suspects = {path for hint in hints for group in _groups(hint) for path in group}
        return _groups(_remembered(self.pixels, self.folder, suspects) if self.pixels else self._digests(suspects))

    def splits(self) -> dict[str, str]:
        """The split of each file that can be read: by its look, or if it is no picture, by its bytes."""
        paths = dict.fromkeys(path for path in self.paths if path is not None)
        if self.look is None:
            return {path: split_of(found) for path, found in self._digests(set(paths)).items() if found}
        return split_by_look({path: look for path, look in _remembered(self.look, self.folder, paths).items() if look})

    def _digests(self, paths: set[str]) -> dict[str, str | None]:
        if self.parts is None:
            return _remembered(_bytes_digest, self.folder, paths)
        parts = {
            path: [os.path.relpath(part, self.folder) for part in self.parts(self.folder / path)] for path in paths
        }
        found = _remembered(_bytes_digest, self.folder, {part for each in parts.values() for part in each})
        return {path: found[each[0]] and digest([found[part] for part in each]) for path, each in parts.items()}


def _groups(digests: Mapping[str, str | None]) -> list[list[str]]:
    alike = collections.defaultdict(list)
    for path, found in digests.items():
        alike[found].append(path)
    return [sorted(paths) for found, paths in alike.items() if found is not None and len(paths) > 1]


def _bytes_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _ending_digest(path: Path) -> str:
    with path.open("rb") as file:
        if not (size := file.seek(0, os.SEEK_END)):
            raise ValueError("the file is empty")
        file.seek(max(size - _ENDING_BYTES, 0))
        return hashlib.sha256(file.read()).hexdigest()[:16]


def _remembered(read: Callable[[Path], str], folder: Path, paths: Iterable[str]) -> dict[str, str | None]:
    """Memoises `read` on disk, in one cache entry for the whole folder. A file on which it fails gives None."""
    if not (results := dict.fromkeys(paths)):
        return {}
    key = read.__module__, read.__name__, str(folder)
    stored = cache.load(key, None)
    known, unread = json.loads(stored["table"].tobytes()) if stored else {}, []
    for path in results:
        try:
            stamp = list(cache.file_stamp(f"{folder}/{path}"))
        except OSError:
            continue
        if (row := known.get(path)) and row[0] == stamp:
            results[path] = row[1]
        else:
            unread.append((path, stamp))
    if not unread:
        return results

    jobs = [unread[start : start + _FILES_PER_JOB] for start in range(0, len(unread), _FILES_PER_JOB)]
    pool = ThreadPoolExecutor(min(16, 2 * num_cores()))
    try:
        for rows in tracked(pool.map(functools.partial(_read_all, read, folder), jobs), "Reading files", len(jobs)):
            known |= rows
            results |= {path: found for path, (_, found) in rows.items()}
    finally:  # An interrupted pass keeps what it has read.
        pool.shutdown(cancel_futures=True)
        cache.store(key, None, {"table": np.frombuffer(json.dumps(known).encode(), np.uint8)})
    return results


def _read_all(
    read: Callable[[Path], str], folder: Path, job: list[tuple[str, list[int]]]
) -> dict[str, tuple[list[int], str]]:
    rows = {}
    for path, stamp in job:
        # Decoders raise all kinds of errors. The file is reported when it is loaded.
        with contextlib.suppress(Exception):
            rows[path] = stamp, read(folder / path)
    return rows
