"""Atomic writes and checked JSON reads. A file is whole or absent, even if the process is killed or the disk fills."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_UNFINISHED = ".unfinished-"
_URL = re.compile(r"([a-z][a-z0-9+.:-]+):/+(.*)", re.IGNORECASE | re.DOTALL)  # pathlib leaves one slash of the two.


def url_parts(given: str | os.PathLike[str]) -> tuple[str, str]:
    """The scheme of a URL, and what follows its slashes. A path has the scheme ""."""
    found = _URL.fullmatch(os.fspath(given))
    return (found[1].lower(), found[2]) if found else ("", os.fspath(given))


def local_path(given: str | os.PathLike[str]) -> Path:
    """A user's path, in which `~` is the home folder. It may be a `file://` URL. Any other URL is refused."""
    scheme, rest = url_parts(given)
    if not scheme:
        return Path(os.path.expanduser(rest))
    url = urllib.parse.urlsplit(os.fspath(given), allow_fragments=False)
    if scheme != "file" or url.netloc not in ("", "localhost") or url.query:
        raise ValueError(f"{given} is a URL, and this needs a path on this machine. Mount it, or use a local copy.")
    return Path(urllib.request.url2pathname(url.path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, whose file takes the place of `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_UNFINISHED) as folder:
        scratch = Path(folder, "file")
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)


def clear_unfinished(folder: Path) -> None:
    """Removes what a killed process left of `replacing`."""
    for scratch in folder.glob(f"{_UNFINISHED}*"):
        shutil.rmtree(scratch)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


class _Versioned(msgspec.Struct):
    version: int


def decode_json(path: Path, schema: type[T]) -> T:
    """Reads JSON in UTF-8, UTF-16 or UTF-32, as editors and shells save it. An integer may be given as 5.0 or "5"."""
    data = path.read_bytes()
    return msgspec.json.decode(data.decode(json.detect_encoding(data)), type=schema, strict=False)


def read_json(path: Path, schema: type[T], version: int, oldest: int | None = None) -> T:
    """Reads one of our own versioned files. It must have `version` or, if `oldest` is given, any from that up to it."""
    try:
        if not (oldest or version) <= (found := decode_json(path, _Versioned).version) <= version:
            raise ValueError(f"it has version {found}, and this release reads {version}")
        return decode_json(path, schema)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None


def require_same(path: Path, settings: Any, version: int) -> None:
    """Writes `settings`, a Struct, if the file is new. Otherwise, raises if they differ from the stored ones."""
    if not path.exists():
        return write_json(path, settings)
    require_equal(path, read_json(path, type(settings), version), settings)


def require_equal(path: Path, stored: Any, settings: Any) -> None:
    old, new = (msgspec.json.decode(msgspec.json.encode(x)) for x in (stored, settings))
    if changes := differences(old, new):
        raise ValueError(f"{path} was written with other settings: {'; '.join(changes)}. Use those, or another folder.")


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """Where two trees of plain values differ, in words."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [line for key in old | new for line in differences(old.get(key), new.get(key), key)]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and old and isinstance(old[0], dict):
        return list(dict.fromkeys(line for pair in zip(old, new, strict=True) for line in differences(*pair, name)))
    return [] if old == new else [f"{name} was {old!r}, and is now {new!r}"]
