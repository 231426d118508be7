"""The blind player's strategies for each preset, and what they win. `make blind-floors` measures and stores them."""

import functools
import gzip
from collections.abc import Collection, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import jax
import msgspec

from visgym_jax.chat.protocol import Protocol
from visgym_jax.chat.wording import tells_outcomes
from visgym_jax.core.env import Env
from visgym_jax.core.windows import windowed
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.evaluation.blind import search
from visgym_jax.evaluation.blind.effort import effort_for
from visgym_jax.evaluation.blind.playing import fresh, wins
from visgym_jax.evaluation.blind.strategy import Strategy
from visgym_jax.registry import make, preset_options
from visgym_jax.runtime.devices import on_host

FILE = "floors.json.gz"

# Options that do not affect what a blind player wins.
_NO_MATTER = ("kernels", "resolution", "split", "window", "num_generated")


class Floor(msgspec.Struct):
    strategy: Strategy
    won: int  # On the test split.
    episodes: int

    @property
    def share(self) -> float:
        return self.won / self.episodes


class Floors(NamedTuple):
    """It is indexed by whether the player gets feedback."""

    without_feedback: Floor
    with_feedback: Floor


@functools.cache
def stored_floors() -> dict[str, Floors]:
    stored = gzip.decompress(resources.files(__package__).joinpath(FILE).read_bytes())
    return msgspec.json.decode(stored, type=dict[str, Floors])


def gives_feedback(protocol: Protocol, task_id: str) -> bool:
    """Whether a player is told what came of its actions. The turn that opens a request never tells."""
    return protocol.feedback and protocol.history != 1 and tells_outcomes(protocol, task_id)


def is_preset(task_id: str, options: Mapping[str, Any], source: str | None) -> bool:
    """Whether a task with these options and data is the one on which its stored floor was measured."""
    given, usual = (msgspec.json.decode(msgspec.json.encode(dict(x))) for x in (options, preset_options(task_id)))
    is_alike = source == GENERATED or (source is None and given.get("split") == "test")  # See `_practice`.
    return is_alike and all(given.get(x) == usual[x] for x in usual if x not in _NO_MATTER)


@on_host
def blind_strategies(env: Env, options: Mapping[str, Any], feedback: Collection[bool]) -> dict[bool, Strategy]:
    """For each setting of `feedback`: a preset's stored strategy, or else one that is searched for now.

    `options` are those that made `env`.
    """
    own = env.options | (env.bank.data.options.portable if env.bank else {})
    if env.id in stored_floors() and is_preset(env.id, own, env.bank.source if env.bank else None):
        return {each: stored_floors()[env.id][each].strategy for each in feedback}
    practice = _practice(env, options)
    without = search.without_feedback(practice, effort := effort_for(practice))
    return {each: search.with_feedback(practice, effort, without) if each else without for each in feedback}


def measure(task_id: str, known: Sequence[str] = (), **sizes: int) -> Floors:
    """`known` is a list of moves to start from, and `sizes` replace those of the task's `Effort`."""
    test = make(task_id, split="test")
    practice, effort = _practice(test, {}), effort_for(test)._replace(**sizes)
    without = search.without_feedback(practice, effort, known)
    told, count = search.with_feedback(practice, effort, without), 2 * effort.final_instances
    states = fresh(test, jax.random.key(1), count)
    low = Floor(without, wins(test, without, states), count)
    high = low if told is without else Floor(told, wins(test, told, states), count)
    return Floors(low, high if high.won > low.won else low)


def _practice(env: Env, options: Mapping[str, Any]) -> Env:
    """Where a player of `env` is searched for.

    With data it is the training split, so that no answer is learnt by heart. Without, it is the split that is scored,
    on other seeds. A task with few instances has other ones in each split, so that the player that is best on one
    split can win less on the other than a player written by hand.
    """
    return windowed(make(env.id, **{**options, "split": "train"})) if env.bank else env
