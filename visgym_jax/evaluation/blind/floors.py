"""The blind player's list for each preset, and what it wins. `make blind-floors` measures them into `floors.json`."""

import functools
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import msgspec

from visgym_jax.core.env import Env
from visgym_jax.core.windows import windowed
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.evaluation.blind.search import effort_for, search, wins
from visgym_jax.registry import make, preset_options
from visgym_jax.runtime.devices import on_host

# Options that do not affect what a fixed list of actions wins.
_NO_MATTER = ("kernels", "resolution", "split", "window", "num_generated")


class Floor(msgspec.Struct):
    actions: list[str]  # Found on the training split.
    won: int  # On the test split.
    episodes: int


@functools.cache
def stored_floors() -> dict[str, Floor]:
    return msgspec.json.decode(resources.files(__package__).joinpath("floors.json").read_bytes(), type=dict[str, Floor])


def is_preset(task_id: str, options: Mapping[str, Any], source: str | None) -> bool:
    """Whether a task with these options and data is the one on which its stored floor was measured."""
    given, usual = (msgspec.json.decode(msgspec.json.encode(dict(x))) for x in (options, preset_options(task_id)))
    return source in (None, GENERATED) and all(given.get(x) == usual[x] for x in usual if x not in _NO_MATTER)


@on_host
def blind_actions(env: Env, options: Mapping[str, Any]) -> list[str]:
    """The stored list for a preset, and else one that is searched for now. `options` are those that made `env`."""
    own = env.options | (env.bank.data.options.portable if env.bank else {})
    if env.id in stored_floors() and is_preset(env.id, own, env.bank.source if env.bank else None):
        return stored_floors()[env.id].actions
    training = windowed(make(env.id, **{**options, "split": "train"}))
    return search(training, effort_for(training))


def measure(task_id: str, advance: Callable[[], object] = lambda: None) -> Floor:
    training, test = (make(task_id, split=split) for split in ("train", "test"))
    actions, count = search(training, effort_for(training), advance), 2 * effort_for(test).final_instances
    return Floor(actions, wins(test, actions, count), count)
