"""What decides a set of demonstrations. It is stored with them, and must be the same on resuming."""

from typing import Any, Literal

from msgspec import Struct

from visgym_jax.chat.protocol import Protocol

VERSION = 2
"""That of the sets which the first version cannot hold. The others are written as they always were."""

RECORDS_VERSION = 1
"""That of `Data`, `Rules`, `Summary` and `Receipt`."""


class Recipe(Struct, kw_only=True):
    version: int = 1
    tasks: list[str]
    options: dict[str, Any] = {}
    episodes: int  # For each task.
    seed: int = 0
    strategy: str | None = None  # For the tasks that have it.
    num_steps: tuple[int, int] | None = None  # Each demonstration is padded to a length drawn from this range.
    solver_options: dict[str, Any] = {}
    think: str | None = None  # `module:function`, which gets a turn and its action, and returns the reasoning.
    protocol: Protocol
    format: Literal["parquet", "sharegpt"] = "parquet"
    shard_size: int = 500
    exclude: list[str] = []  # Folders.
    revision: int = 1  # That of the data, the split and the filter. A stored recipe without it has the first.
    tools: bool = False
    from_run: str | None = None  # An evaluation's folder, whose episodes are taken in place of the solver's.
    relabel: bool = False

    @property
    def is_text_only(self) -> bool:
        return self.protocol.view != "picture" and self.revision > 1  # All shards of a set have one schema.

    @property
    def teaches_last_reply(self) -> bool:
        """Whether a row has earlier replies that must not be learnt from it: other rows teach them, or none should."""
        return self.relabel or (self.protocol.history or 1) > 1

    @property
    def needed_version(self) -> int:
        has_thoughts = self.protocol.reasoning and not self.think
        has_prompts = self.teaches_last_reply and self.format == "parquet"
        return VERSION if has_thoughts or has_prompts or self.tools or self.from_run else 1


class Data(Struct, kw_only=True):
    """What a task's shards are made from."""

    version: int = RECORDS_VERSION
    contents: str  # A hash of the names and bytes of its photos, clips or meshes.


class Rules(Struct, kw_only=True):
    """What a task's shards are played under."""

    version: int = RECORDS_VERSION
    task_version: int


class Summary(Struct, kw_only=True):
    """Written once the set is finished."""

    version: int = RECORDS_VERSION
    recipe: Recipe
    tasks: dict[str, dict[str, Any]]  # What was written and dropped.


class Receipt(Struct, kw_only=True):
    """Written once a shard is whole."""

    version: int = RECORDS_VERSION
    instances: str  # A hash of the instances that the shard was given.
    written: int
    failed: int
