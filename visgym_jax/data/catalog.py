"""The host's side of a bank: all the items of a data set by global id, each decoded when first wanted."""

import abc
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import track

from visgym_jax.data.cache import Arrays, digest

SPLIT_VERSION = 1
TEST_ONE_IN = 5
_DECODED_AHEAD = 64


class SkippedItemWarning(UserWarning):
    """An item of a data set is left out, because it cannot be read or does not suit the task."""


class Catalog(abc.ABC):
    """Names the items, and decodes each to arrays of the same shapes.

    Attributes:
        source: Where the items come from.
        names: A name for each id, which is the same on any machine.
        pool: The ids in the split. An item's split follows from its name alone, so adding items moves none.
        skipped: Why each item found so far to be unusable is left out.
    """

    def __init__(self, source: str, names: Sequence[str], split: str | None) -> None:
        self.source, self.names, self.split = source, names, split
        self.skipped: dict[int, str] = {}
        self.pool = [item for item, name in enumerate(names) if split in (None, _split_of(name))]
        if not self.pool:
            raise ValueError(
                f"The {split} split of {source} is empty: about one item in {TEST_ONE_IN} is a test item, and there "
                f"are {len(names)} in all. Add more, or leave `split` out."
            )

    @property
    @abc.abstractmethod
    def form(self) -> object:
        """Everything besides the source that decides what `decode` and `objection` return, as plain values."""

    @property
    @abc.abstractmethod
    def item_bytes(self) -> int:
        """About the size of a decoded item."""

    @abc.abstractmethod
    def decode(self, item: int) -> Arrays:
        """Reads an item. It is called from several threads."""

    def objection(self, arrays: Arrays) -> str | None:
        """Why new instances should not be made from a readable item, if there is a reason."""
        return None

    def require(self, item: int) -> Arrays:
        """Reads an item that was asked for by name, whether or not it suits the task."""
        try:
            return self.decode(item)
        except Exception as error:  # Decoders raise all kinds on damaged files.
            raise ValueError(f"cannot read {self.names[item]!r} in {self.source}: {error}") from error

    def usable(self, items: Sequence[int], count: int) -> Iterator[tuple[int, Arrays]]:
        """Decodes the first `count` usable ones of `items`, in parallel. Warns once about each one that it skips."""
        found = self._decode_until([item for item in items if item not in self.skipped], count)
        if count < _DECODED_AHEAD:
            return found
        console = Console(stderr=True)
        total = min(count, len(items))
        return iter(
            track(found, "Loading data", total, console=console, transient=True, disable=not console.is_terminal)
        )

    def _decode_until(self, items: list[int], count: int) -> Iterator[tuple[int, Arrays]]:
        position = 0
        with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
            while count and (part := items[position : position + min(count, _DECODED_AHEAD)]):
                position += len(part)
                for item, result in zip(part, pool.map(self._decode_or_object, part), strict=True):
                    if isinstance(result, str):
                        self.skipped[item] = result
                        message = f"Skipped {self.names[item]!r} in {self.source}: {result}."
                        warnings.warn(message, SkippedItemWarning, stacklevel=1)
                    else:
                        count -= 1
                        yield item, result

    def _decode_or_object(self, item: int) -> Arrays | str:
        try:
            arrays = self.decode(item)
        except Exception as error:  # Decoders raise all kinds on damaged files.
            return str(error).rstrip(".") or type(error).__name__
        return self.objection(arrays) or arrays


def _split_of(name: str) -> str:
    return "train" if int(digest((SPLIT_VERSION, name)), 16) % TEST_ONE_IN else "test"
