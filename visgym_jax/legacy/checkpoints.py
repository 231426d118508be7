"""Migrates checkpoints of earlier releases. In versions 1 and 2, an item's id is its place among the data's."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int32

from visgym_jax.core.batch import BatchState
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.settings import REVISION
from visgym_jax.data.banks.bank import NO_ITEM
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.clips.something import Something, display_turn, opened
from visgym_jax.data.images import has_own_tones
from visgym_jax.data.meshes import MeshDataset
from visgym_jax.data.scenes.bank import Generated
from visgym_jax.legacy.earlier import DEFAULT_SIZES
from visgym_jax.legacy.revisions import as_it_was, split_has_moved
from visgym_jax.support.hashing import digest


class _FirstBatchState(NamedTuple):
    """It lacks the difficulty of each slot."""

    episodes: Any
    slots: Any
    seeds: Any
    counts: Any


def batch_of(about: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's description of its batch, with the setting that was added since."""
    return {"group_size": 1} | about.get("batch", {})


def as_first_stored(tree: Any) -> Any:
    return _each(BatchState, lambda state: _FirstBatchState(*state[:4]), tree)


def at_full_difficulty(tree: Any) -> Any:
    # Arithmetic on `slots` inherits their device and sharding.
    return _each(_FirstBatchState, lambda old: BatchState._make((*old, (0 * old.slots + 1).astype("f4"), None)), tree)


def _each(kind: type, change: Any, tree: Any) -> Any:
    return jax.tree.map(lambda x: change(x) if isinstance(x, kind) else x, tree, is_leaf=lambda x: isinstance(x, kind))


@dataclasses.dataclass(frozen=True)
class Migration:
    """Turns what one task's part of a checkpoint says of its data into what the present version would say."""

    env: Env
    ids: Int32[np.ndarray, " items"]  # The present id for each stored one.

    def states(self, states: State) -> State:
        old = self.env.rules.item(states.task)
        places = np.asarray(old)
        new = np.where((places >= 0) & (places < len(self.ids)), self.ids.take(places, mode="clip"), NO_ITEM)
        new = jax.device_put(new, old.sharding if old.committed else None) if isinstance(old, jax.Array) else new
        return jax.tree.map(lambda leaf: new if leaf is old else leaf, states)


def migrated(migrations: list[Migration | None], states: State) -> State:
    """`migrations` are those of the batch's tasks that these states fit."""
    ids = [migration.ids for migration in migrations if migration]
    if not migrations or any(not np.array_equal(ids[0], other) for other in ids[1:]):
        problem = "several of the batch's tasks, and get the first's data" if ids else "none of the batch's tasks"
        warnings.warn(
            f"Some stored {type(states.task).__name__} states fit {problem}. If they show a photo, clip or mesh, it "
            "may now be another. Convert them with to_init_state, in the release that stored them.",
            stacklevel=1,
        )
    return migrations[0].states(states) if migrations and migrations[0] else states


def resumed(about: dict[str, Any], place: int, env: Env) -> tuple[Env, Migration | None]:
    """The environment with which the task in this place goes on. Its entries in `about` are brought up to date."""
    if (revision := about["revisions"][place]) >= REVISION:
        return env, None
    described, own = about["batch"]["tasks"][place], as_it_was(env, revision)
    migration = _migrate(about, place, own) if about["version"] < 3 else None
    if described.get("split") is None and env.settings.split == "train":
        # The default was both splits. The episodes under way end on their own items, and new ones are for training.
        described["split"], about["windows"][place] = "train", None
        about["guests"][place] = None if env.bank else []
        return env, migration
    if env.settings.split == "train" and split_has_moved(env):
        warnings.warn(
            f"This checkpoint goes on with the split of {env.id} that it began with. It has trained on some of what is "
            "now the test split, so a score on that is not held out. Begin a new run for one that is.",
            stacklevel=1,
        )
    return own if about["revisions"][place] == revision else as_it_was(env, about["revisions"][place]), migration


def _migrate(about: dict[str, Any], place: int, env: Env) -> Migration | None:
    """None if the task has no data, or other data."""
    window, described, revision = about["windows"][place], about["batch"]["tasks"][place], about["revisions"][place]
    about["windows"][place] = None
    if env.bank is None or window is None:
        return None
    data: Any = env.bank.data
    items: Any = data.earlier if isinstance(data, Generated) else data
    numbers = items.listed(revision) if isinstance(data, Generated) else range(len(data.names))
    if described["list of items"] != digest(list(map(items.name, numbers))):
        return None
    ids, slots = np.array(list(map(items.item, numbers)), np.int32), np.array(window["slots"])
    about["guests"][place] = ids[slots >= 0].tolist()
    if isinstance(data, Generated):
        if revision == 1 and data.options.num_generated is None and described["num_generated"] == DEFAULT_SIZES[1]:
            described["num_generated"] = None
        described["list of items"], about["contents"][place] = data.fingerprint, None
        about["revisions"][place] = 2  # New episodes come from the present data, whose filter looks at sight.
    else:
        if about["contents"][place] is None:
            _require_sketches(data, window)
        about["windows"][place] = _position(data, window, ids)
    return Migration(env, ids)


def _position(dataset: Dataset, window: dict[str, Any], ids: Int32[np.ndarray, " items"]) -> dict[str, Any] | None:
    if (size := len(window["choices"])) >= len(dataset.pool):
        return None
    items = [NO_ITEM] * size
    for number, slot in enumerate(window["slots"]):
        if 0 <= slot < size and number not in dataset.originals:
            items[slot] = int(ids[number])
    choices = [int(ids[number]) if number >= 0 else NO_ITEM for number in window["choices"]]
    course = {"served": np.flatnonzero(window["served"]).tolist(), "seed": [0, 0]}
    return {"items": items, "choices": choices, "num_choices": window["num_choices"], **course}


def _require_sketches(dataset: Dataset, window: dict[str, Any]) -> None:
    """A checkpoint with no hash of its files has the labels and the mean colours of those that were resident."""
    for row, number in enumerate(np.flatnonzero(np.array(window["slots"]) >= 0).tolist()):
        for name, array in dataset.require(number).items():
            if name in window["sketches"]:
                sketch = array[::4, ::4].mean(axis=(0, 1)).round() if array.dtype == np.uint8 else array
                differs = (abs(sketch - np.array(window["sketches"][name][row])) > min(array.ndim, 1)).any()
                if differs and ("decoding" in window or not _was_misread(dataset, number)):
                    raise ValueError(f"{dataset.name(number)!r} in {dataset.source} has other contents (its {name}).")


def _was_misread(dataset: Dataset, number: int) -> bool:
    """The first release ignored colour profiles, deep TIFFs and a clip's display rotation."""
    if isinstance(dataset, Something):
        with opened(dataset.files.path(number)) as clip:
            return display_turn(next(clip.decode(video=0))) is not None
    return not isinstance(dataset, MeshDataset) and has_own_tones(dataset.files.path(number))
