"""A folder of numbered checkpoints, on a disk or in a bucket: which steps are complete, and which may be deleted."""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from etils import epath

from visgym_jax.support.files import local_path, url_parts
from visgym_jax.support.folders import claimed

ABOUT = "about/metadata"

_COMMIT = "commit_success.txt"
_WRITTEN = {"about", "tree", "_CHECKPOINT_METADATA", _COMMIT}  # In a step's folder.
_UNFINISHED = ".orbax-checkpoint-tmp"  # Orbax's suffix for a folder that it is still writing.
_NUMBER = re.compile("0|[1-9][0-9]*")


class Steps:
    """On a disk, Orbax completes a step by renaming its folder."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = epath.Path(root)

    def __getitem__(self, step: int) -> epath.Path:
        return self.root / str(step)

    def complete(self) -> list[int]:
        """Our own steps, in order. Orbax's manager would take any numbered folder for one."""
        return sorted(
            int(path.name) for path in self._folders() if _NUMBER.fullmatch(path.name) and self._is_whole(path)
        )

    def require_writable(self) -> None:
        if re.search(
            r"\[[^/]+\]", str(self.root)
        ):  # Orbax takes the path for a pattern, and then misses its own files.
            raise ValueError(f"Orbax cannot save under a name with square brackets: {self.root}. Use another folder.")

    def writing(self) -> contextlib.AbstractContextManager[None]:
        return claimed(Path(self.root))

    def delete(self, step: int) -> None:
        """Spares a step that the user has added to. A half-deleted step never looks complete."""
        if not os.path.islink(self[step]) and _is_ours(self[step]):
            self._withdraw(self[step])
            self.clear_unfinished()

    def clear_unfinished(self) -> None:
        for path in self._folders():
            if self._is_unfinished(path) and _is_ours(path):
                try:
                    path.rmtree()
                except OSError as error:  # A failed save's writes may still be arriving. The next call clears them.
                    if error.errno != errno.ENOTEMPTY:
                        raise

    def _folders(self) -> Iterator[epath.Path]:
        paths = self.root.iterdir() if self.root.is_dir() else ()
        return (path for path in paths if _NUMBER.match(path.name) and path.is_dir())

    def _is_whole(self, path: epath.Path) -> bool:
        return (path / ABOUT).exists()

    def _is_unfinished(self, path: epath.Path) -> bool:
        return _UNFINISHED in path.name

    def _withdraw(self, path: epath.Path) -> None:
        os.rename(path, tempfile.mkdtemp(_UNFINISHED, f"{path.name}-", self.root))


class BucketSteps(Steps):
    """A bucket has no locks and cannot rename. Orbax writes a step in place, and completes it with one more file."""

    def writing(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def _is_whole(self, path: epath.Path) -> bool:
        return (path / ABOUT).exists() and (path / _COMMIT).exists()

    def _is_unfinished(self, path: epath.Path) -> bool:
        return bool(_NUMBER.fullmatch(path.name)) and not (path / _COMMIT).exists()

    def _withdraw(self, path: epath.Path) -> None:
        (path / _COMMIT).unlink()


def steps_in(folder: str | os.PathLike[str]) -> Steps:
    scheme, rest = url_parts(folder)
    if scheme in ("", "file"):
        return Steps(local_path(folder).resolve())
    if (stray := Steps(Path(folder).absolute())).complete():
        raise ValueError(f"The checkpoints of {folder} are in the local folder {stray.root}. Move them, or give that.")
    if scheme != "gs":
        raise ValueError(f"Orbax cannot keep checkpoints at {folder}. Give a local folder, or a gs:// URL.")
    return BucketSteps(f"gs://{rest}")


def _is_ours(folder: epath.Path) -> bool:
    return all(path.name.partition(_UNFINISHED)[0] in _WRITTEN for path in folder.iterdir())
