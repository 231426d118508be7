"""Decoded items on disk, one memory-mapped file each.

A file per item makes the cache lazy and resumable, and lets several processes fill it at once. It is disposable:
an entry that is missing, damaged or stale is made again. Each ends in a checksum, since a power cut can leave a file
of the right length with blocks of zeros.
"""

import contextlib
import json
import math
import mmap
import os
import stat
import uuid
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from visgym_jax.support.files import local_path
from visgym_jax.support.hashing import digest

VERSION = 3
"""Raise it when the layout of an entry changes, or the way in which users' files are decoded."""

_ALIGNMENT = 8
_CHECKSUM_BYTES = 4

Arrays = dict[str, np.ndarray]

_reported: dict[Path, OSError] = {}
"""Per folder, the first failure to write. Python's own record of warnings resets with any filter."""


def folder() -> Path:
    given = os.environ.get("VISGYM_JAX_CACHE") or platformdirs.user_cache_dir("visgym-jax")
    return local_path(given) / f"v{VERSION}"


def file_stamp(path: Path | str) -> tuple[int, int, int]:
    """The size, mtime and ctime, which change when a file does. Unlike the first two, a copy cannot keep the ctime."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # Reading a pipe would never end.
        raise OSError("it is not a regular file")
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fetch(key: object, stamp: object, make: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key` if they were stored with this `stamp`, or else those from `make`, now stored."""
    if (arrays := load(key, stamp)) is None:
        store(key, stamp, arrays := make())
    return arrays


def _path(key: object) -> Path:
    name = digest(key)
    return folder() / name[:2] / name


def load(key: object, stamp: object) -> Arrays | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return _read(_path(key), digest(stamp))
    return None


def store(key: object, stamp: object, arrays: Arrays) -> None:
    path = _path(key)
    scratch = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(scratch, digest(stamp), arrays)
        os.replace(scratch, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            scratch.unlink()
        if _reported.setdefault(folder(), error) is error:
            warnings.warn(
                f"Cannot write the cache in {folder()} ({error.strerror}), so data is decoded on every run. "
                "Set VISGYM_JAX_CACHE to a folder that can be written.",
                stacklevel=1,
            )


def _write(path: Path, stamp: str, arrays: Arrays) -> None:
    """Writes a line of JSON, each array's aligned bytes, and a CRC. Reading NumPy's own header is not thread-safe."""
    header = json.dumps([stamp, [(name, x.dtype.str, x.shape) for name, x in arrays.items()]]).encode() + b"\n"
    with path.open("wb") as file:
        file.write(header)
        checksum = zlib.crc32(header)
        for x in arrays.values():
            for part in (bytes(-file.tell() % _ALIGNMENT), np.ascontiguousarray(x).data):
                file.write(part)
                checksum = zlib.crc32(part, checksum)
        file.write(checksum.to_bytes(_CHECKSUM_BYTES))


def _read(path: Path, stamp: str) -> Arrays | None:
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if zlib.crc32(memoryview(memory)[:-_CHECKSUM_BYTES]) != int.from_bytes(memory[-_CHECKSUM_BYTES:]):
        return None
    found, fields = json.loads(memory.readline())
    arrays, offset = {}, memory.tell()
    for name, dtype, shape in fields:
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays if found == stamp else None
