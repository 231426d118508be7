"""Decoded items on disk, one memory-mapped file each.

A file per item makes the cache lazy and resumable, and lets several processes fill it at once. It is disposable:
an entry that is missing, damaged or stale is made again.
"""

import contextlib
import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

VERSION = 1

Arrays = dict[str, np.ndarray]


def folder() -> Path:
    return Path(os.environ.get("VISGYM_JAX_CACHE") or platformdirs.user_cache_dir("visgym-jax")) / f"v{VERSION}"


def digest(value: object) -> str:
    """A stable hash of strings, numbers, and tuples or lists of them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def file_stamp(path: Path) -> tuple[int, int, int]:
    """What changes when a file does. Unlike the other two, the status time cannot be carried over by a copy."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fetch(key: object, stamp: object, make: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key` if they were stored with this `stamp`, or else those from `make`, now stored."""
    name, wanted = digest(key), digest(stamp).encode()
    path = folder() / name[:2] / f"{name}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
        record = np.load(path, mmap_mode="r")
        if "stamp" in (record.dtype.names or ()) and record["stamp"][0] == wanted:
            return {field: record[field][0] for field in record.dtype.names if field != "stamp"}

    arrays = make()
    fields = {"stamp": np.array(wanted), **arrays}
    layout = [(field, x.dtype, x.shape) for field, x in fields.items()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with Path(scratch, path.name).open("wb") as file:  # One record, written field by field to spare a copy.
                np.lib.format.write_array_header_1_0(
                    file, np.lib.format.header_data_from_array_1_0(np.empty(1, layout))
                )
                file.writelines(np.ascontiguousarray(x).data for x in fields.values())
            os.replace(Path(scratch, path.name), path)
    except OSError as error:
        warnings.warn(
            f"Cannot write the cache in {folder()} ({error.strerror}), so data is decoded on every run. "
            "Set VISGYM_JAX_CACHE to a folder that can be written.",
            stacklevel=1,
        )
    return arrays
