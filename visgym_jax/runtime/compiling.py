"""The decorators that compile functions with Numba, and their cache on disk."""

import contextlib
import functools
import hashlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# `_nrt: False` turns off Numba's runtime. Arrays then have no reference counts, which threads would contend over. But
# compiled code cannot allocate arrays either, so callers pass scratch memory in.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Callable[..., Any]) -> Any:
    """Compiles a serial function that releases the GIL, cached on disk where some cache folder can be written."""
    dispatcher = numba.njit(**OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # Numba has found no such folder.
        dispatcher._cache = _PackageCache(function)
    return dispatcher


inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
"""Decorates a helper of compiled functions. It gets no Python wrapper, so calling it from Python crashes."""


class _PackageCache(FunctionCache):
    """A cache whose entries are dropped when any source file of this package changes.

    Numba's own looks only at the file of the function itself. But a compiled function also holds the helpers, formulas,
    intrinsics and constant tables that it took from other files.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _digest_of_sources()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # If the disk is full, the next process just compiles again.
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):
    """A file that is damaged counts as missing. Machine code is stored with a checksum, since bad code would be run."""

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # A damaged pickle raises all kinds.
            return {}

    def save(self, key: Any, data: Any) -> None:
        super().save(key, zlib.compress(self._dump((key, data)), 1))

    def load(self, key: Any) -> Any:
        try:
            found, data = pickle.loads(zlib.decompress(super().load(key)))
        except Exception:
            return None
        # After an index file is lost, Numba may reuse a data file's name for another key.
        return data if found == key else None


@functools.cache
def _digest_of_sources() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    # In a checkout some of the package's folders are links, which `**` does not enter by itself.
    for path in sorted([*package.glob("*.py"), *package.glob("*/**/*.py")]):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
