"""Decoded items on disk, one memory-mapped file each.

A file per item makes the cache lazy and resumable, and lets several processes fill it at once. It is disposable:
an entry that is missing, damaged or stale is made again.
"""

import contextlib
import json
import math
import mmap
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from visgym_jax.hashing import digest

VERSION = 2
_ALIGNMENT = 8

Arrays = dict[str, np.ndarray]

_reported: dict[Path, str] = {}
"""Per folder, the first entry that could not be written. Python's own record of warnings resets with any filter."""


def folder() -> Path:
    return Path(os.environ.get("VISGYM_JAX_CACHE") or platformdirs.user_cache_dir("visgym-jax")) / f"v{VERSION}"


def file_stamp(path: Path) -> tuple[int, int, int]:
    """What changes when a file does. Unlike the other two, the status time cannot be carried over by a copy."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fetch(key: object, stamp: object, make: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key` if they were stored with this `stamp`, or else those from `make`, now stored."""
    name, wanted = digest(key), digest(stamp)
    path = folder() / name[:2] / name
    with contextlib.suppress(OSError, ValueError, TypeError):
        if (stored := _read(path, wanted)) is not None:
            return stored

    arrays = make()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            _write(Path(scratch, name), wanted, arrays)
            os.replace(Path(scratch, name), path)
    except OSError as error:
        if _reported.setdefault(folder(), name) is name:
            warnings.warn(
                f"Cannot write the cache in {folder()} ({error.strerror}), so data is decoded on every run. "
                "Set VISGYM_JAX_CACHE to a folder that can be written.",
                stacklevel=1,
            )
    return arrays


def _write(path: Path, stamp: str, arrays: Arrays) -> None:
    """A line of JSON, and then each array's bytes, aligned. NumPy's own header is not safe to read from threads."""
    with path.open("wb") as file:
        file.write(json.dumps([stamp, [(name, x.dtype.str, x.shape) for name, x in arrays.items()]]).encode() + b"\n")
        for x in arrays.values():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(np.ascontiguousarray(x).data)


def _read(path: Path, stamp: str) -> Arrays | None:
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    found, fields = json.loads(memory.readline())
    arrays, offset = {}, memory.tell()
    for name, dtype, shape in fields:
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays if found == stamp else None
