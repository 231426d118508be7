"""Where data comes from: the options that all kinds of data share, and the files in a folder."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from visgym_jax.data.files.names import Finder, canonical
from visgym_jax.support.files import local_path

GENERATED = "generated"

Pool = TypeVar("Pool", list[int], range)

Location = Annotated[str, Meta(min_length=1)] | None
Chunk = tuple[int, int] | None
"""The slice `[a:b]` of the sorted pool, for sharding."""


@dataclasses.dataclass(frozen=True)
class Source:
    num_generated: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None  # Limits the generated items.
    window: Annotated[int, Meta(ge=2)] | None = None  # How many files are resident.

    @property
    def portable(self) -> dict[str, Any]:
        """The options without the paths, which differ from machine to machine."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.type != Location}


def locate(given: str | None, variable: str) -> Path | None:
    """The path in an option, or else in the reference's environment variable for it."""
    return on_disk(given) if (given := given or os.environ.get(variable)) else None


def on_disk(given: str) -> Path:
    """A path as the disk spells it. It may be given in another Unicode form, or `escaped`."""
    path = local_path(given).absolute()
    found = None if os.path.exists(path) else Finder(Path(path.anchor)).find("/".join(path.parts[1:]))
    return (Path(path.anchor, found) if found else path).resolve()


def require_folder(folder: Path, kind: str) -> None:
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise ValueError(f"The {kind} folder {str(folder)!r} {problem}.")


def find_files(folder: Path, suffixes: tuple[str, ...], kind: str, plural: str) -> tuple[list[str], dict[str, str]]:
    """The sorted relative paths of the files of this kind under `folder`, and why anything else there is left out.

    Hidden files that systems leave behind, such as `.DS_Store` and `._photo.jpg`, are in neither.
    """
    require_folder(folder, kind)
    names, passed_over, visited = [], {}, dict[str, str]()
    other_kind = f"its name does not end in one of {', '.join(suffixes)}"

    def relative(path: str) -> str:
        return Path(path).relative_to(folder).as_posix()

    def unreadable(error: OSError) -> None:
        passed_over[f"{relative(error.filename)}/"] = f"the folder cannot be read ({error.strerror})"

    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        inside = f"{relative(parent)}/".removeprefix("./")
        if (first := visited.setdefault(os.path.realpath(parent), inside)) != inside:
            passed_over[inside] = f"it is the same folder as {first or './'!r}"
            folders.clear()
            continue
        passed_over |= {f"{inside}{name}/": "the folder is hidden" for name in folders if name.startswith(".")}
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            is_wanted = name.lower().endswith(suffixes)
            if name.startswith("."):
                if is_wanted and not name.startswith("._"):
                    passed_over[inside + name] = "it is hidden"
            elif is_wanted:
                names.append(inside + name)
            else:
                passed_over[inside + name] = other_kind
    if not names:
        example = " It has {!r}, but {}.".format(*min(passed_over.items())) if passed_over else ""
        raise ValueError(f"The {kind} folder {str(folder)!r} holds no {plural} ({', '.join(suffixes)}).{example}")
    return sorted(names), dict(sorted(passed_over.items()))


def find_name(ids: Mapping[str, int], name: str, folder: Path, kind: str) -> int:
    """The number of the file with this path, or with this bare file name if only one has it."""
    if Path(name).is_absolute():  # Symlinks inside the folder are part of a name, so only those above it are resolved.
        roots = [parent for parent in Path(name).parents if parent.resolve() == folder]
        name = Path(name).relative_to(roots[-1]).as_posix() if roots else name
    if name in ids:
        return ids[name]
    bare = canonical(name)
    matches = [other for other in ids if canonical(other.rpartition("/")[2]) == bare]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be {matches[0]!r} or {matches[1]!r}; give the relative path")
    if not matches:
        raise ValueError(f"there is no {kind} {name!r} in {folder}")
    return ids[matches[0]]


def chunk_of(pool: Pool, chunk: Chunk, source: object) -> Pool:
    if chunk is not None and not pool[slice(*chunk)]:
        raise ValueError(f"data_chunk={chunk} holds none of the {len(pool):,} items of {source}.")
    return pool if chunk is None else pool[slice(*chunk)]
