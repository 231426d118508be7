"""File names as different systems spell them: in Unicode form NFC or NFD, and in UTF-8 or not."""

import functools
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_COCO = re.compile(r"(?:(?:.*/)?COCO_[a-z]+20\d\d_|(?:.*/)?(?:train|val|test|unlabeled)2017/)?(\d{12}\.\w+)")


def escaped(name: str) -> str:
    r"""The name as JSON and Parquet can hold it. A byte that is not UTF-8 is written out, as in `caf\xe9.jpg`."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def canonical(name: str) -> str:
    """The escaped NFC form, which is the same for every spelling of a name."""
    return unicodedata.normalize("NFC", escaped(name))


def canonical_order(names: Sequence[str]) -> list[int]:
    """The places of the names, sorted. The item that a seed picks must not depend on the disk's Unicode form."""
    return sorted(range(len(names)), key=lambda place: canonical(names[place]))


def coco_name(name: str) -> str | None:
    """What COCO 2017 and LVIS call a COCO photo, which has a prefix in COCO 2014 and RefCOCO+."""
    return match[1] if (match := _COCO.fullmatch(name)) else None


def origin_of(name: str) -> str:
    """The name that a photo, clip or mesh has in every data set and on every system."""
    return coco_name(name) or canonical(name)


class NameIndex(Mapping[str, int]):
    """The place of each name in a list. A name that is not there as it is spelt is looked up in its other forms."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: place for place, name in enumerate(names)}

    @functools.cached_property
    def _canonical(self) -> dict[str, int]:
        return {canonical(name): place for name, place in self._exact.items()}

    def __getitem__(self, name: str) -> int:
        return self._exact[name] if name in self._exact else self._canonical[canonical(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._exact)

    def __len__(self) -> int:
        return len(self._exact)


class Finder:
    """Finds the files that another file names, whichever Unicode form the disk has. It lists each folder once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[str, dict[str, str]] = {}

    def find(self, name: str) -> str | None:
        """The relative path as the disk spells it, or None if there is no such file."""
        found = ""
        for part in name.split("/"):
            if part not in ("", ".", ".."):
                listing = self._listing(found)
                if (spelt := listing.get(part) or listing.get(canonical(part))) is None:
                    return name if os.path.exists(f"{self._root}/{name}") else None  # The disk may ignore case.
                part = spelt
            found += f"{part}/"
        return found[:-1]

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            try:
                names = os.listdir(self._root / folder)
            except OSError:
                names = []
            self._listings[folder] = {canonical(name): name for name in names} | {name: name for name in names}
        return self._listings[folder]
