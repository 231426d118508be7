"""The options that choose data, as far as all kinds of data share them."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta

GENERATED = "generated"

Location = Annotated[str, Meta(min_length=1)] | None
Chunk = tuple[int, int] | None
"""The slice `[a:b]` of the sorted pool, for sharding."""


@dataclasses.dataclass(frozen=True)
class Source:
    num_generated: Annotated[int, Meta(ge=1, le=1_000_000)] = 128  # Used where no real data is named.
    window: Annotated[int, Meta(ge=2)] | None = None  # How many items are resident.


def locate(given: str | None, variable: str) -> Path | None:
    """The path in an option, or else in the reference's environment variable for it."""
    given = given or os.environ.get(variable)
    return Path(given).expanduser().resolve() if given else None


def chunk_of(pool: list[int], chunk: Chunk, source: object) -> list[int]:
    if chunk is not None and not pool[slice(*chunk)]:
        raise ValueError(f"data_chunk={chunk} holds none of the {len(pool):,} items of {source}.")
    return pool if chunk is None else pool[slice(*chunk)]
