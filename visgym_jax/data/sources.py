"""Where data comes from: the options that all kinds of data share, and the files in a folder."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from msgspec import Meta

GENERATED = "generated"

Location = Annotated[str, Meta(min_length=1)] | None
Chunk = tuple[int, int] | None
"""The slice `[a:b]` of the sorted pool, for sharding."""


@dataclasses.dataclass(frozen=True)
class Source:
    num_generated: Annotated[int, Meta(ge=1, le=1_000_000)] = 128  # Used where no real data is named.
    window: Annotated[int, Meta(ge=2)] | None = None  # How many items are resident.

    @property
    def portable(self) -> dict[str, Any]:
        """The options but for the paths, which differ from machine to machine."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.type != Location}


def locate(given: str | None, variable: str) -> Path | None:
    """The path in an option, or else in the reference's environment variable for it."""
    given = given or os.environ.get(variable)
    return Path(given).expanduser().resolve() if given else None


def find_files(folder: Path, suffixes: tuple[str, ...], kind: str, plural: str) -> list[str]:
    """The sorted relative paths of the files under `folder`, leaving out hidden files and folders."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise ValueError(f"The {kind} folder {str(folder)!r} {problem}.")
    names, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = Path(parent).relative_to(folder)
        names += [(inside / name).as_posix() for name in files if name.lower().endswith(suffixes) and name[0] != "."]
    if not names:
        raise ValueError(f"The {kind} folder {str(folder)!r} holds no {plural} ({', '.join(suffixes)}).")
    return sorted(names)


def find_name(ids: Mapping[str, int], name: str, folder: Path | None, kind: str, plural: str) -> int:
    """The id of the file with this path, or with this bare file name if only one has it."""
    if Path(name).is_absolute():  # Links inside the folder are part of a name, so only those above it are followed.
        roots = [parent for parent in Path(name).parents if parent.resolve() == folder]
        name = Path(name).relative_to(roots[-1]).as_posix() if roots else name
    if name in ids:
        return ids[name]
    matches = [other for other in ids if PurePosixPath(other).name == name]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be {matches[0]!r} or {matches[1]!r}; give the relative path")
    if not matches:
        raise ValueError(f"there is no {kind} {name!r} in {folder or f'the generated {plural}; pass sample_dir'}")
    return ids[matches[0]]


def chunk_of(pool: list[int], chunk: Chunk, source: object) -> list[int]:
    if chunk is not None and not pool[slice(*chunk)]:
        raise ValueError(f"data_chunk={chunk} holds none of the {len(pool):,} items of {source}.")
    return pool if chunk is None else pool[slice(*chunk)]
