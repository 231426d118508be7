"""What decides a set of demonstrations. It is stored with them, and must be the same on resuming."""

from typing import Any, Literal

from msgspec import Struct

from visgym_jax.chat.protocol import Protocol

VERSION = 1


class Recipe(Struct, kw_only=True):
    version: int = VERSION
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


class Data(Struct, kw_only=True):
    """What a task's shards are made from."""

    version: int = VERSION
    contents: str  # A hash of the names and bytes of its photos, clips or meshes.


class Summary(Struct, kw_only=True):
    """Written once the set is finished."""

    version: int = VERSION
    recipe: Recipe
    tasks: dict[str, dict[str, Any]]  # What was written and dropped.


class Receipt(Struct, kw_only=True):
    """Written once a shard is whole."""

    version: int = VERSION
    instances: str  # A hash of the instances that the shard was given.
    written: int
    failed: int
