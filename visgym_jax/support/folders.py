"""Output folders: one writer at a time, and no file replaced that another program or command wrote."""

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec

from visgym_jax.support.files import decode_json

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Outputs(NamedTuple):
    """The files that one kind of command writes. It writes `record` first, which marks the others as its own."""

    record: str  # A JSON file.
    fields: Sequence[str]  # Keys that tell our record from another file of the same name.
    patterns: Sequence[str] = ()  # The other files, as globs.

    def are_in(self, folder: Path) -> bool:
        try:
            return {"version", *self.fields} <= decode_json(folder / self.record, dict[str, msgspec.Raw]).keys()
        except (OSError, ValueError, RecursionError):
            return False

    def require_free(self, folder: Path) -> None:
        if self.are_in(folder):
            return
        for pattern in (self.record, *self.patterns):
            if found := next((path for path in folder.glob(pattern) if not path.is_dir()), None):
                raise in_the_way(found)


def in_the_way(path: Path) -> ValueError:
    return ValueError(
        f"{path} is in the way: this command did not write it, or its record is gone or damaged. "
        "Move it, or give --out another folder."
    )


@contextlib.contextmanager
def claimed(folder: Path, *outputs: Outputs, lock: str = ".visgym-jax.lock") -> Iterator[None]:
    """Makes the folder, and holds it for this writer. If the disk fills, the error names the folder."""
    try:
        with _held(folder, lock):
            for each in outputs:
                each.require_free(folder)
            yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        advice = "What was saved so far is intact. Make room, and run it again"
        raise OSError(error.errno, f"Cannot write to {folder}: {os.strerror(error.errno)}. {advice}.") from error


@contextlib.contextmanager
def _held(folder: Path, lock: str) -> Iterator[None]:
    """The lock ends with the process, however that ends."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / lock, blocking=False).acquire()
    except filelock.Timeout:
        raise ValueError(f"Another run is writing to {folder}. Wait for it to end, or use another folder.") from None
    with held:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                # Unlink it while it is still held. That is safe because filelock rejects a lock on an unlinked file.
                (folder / lock).unlink()
                if is_new:
                    folder.rmdir()  # Only if nothing was written.
