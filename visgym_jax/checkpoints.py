"""A training loop's whole state, through Orbax: any tree of arrays, and what its batch was made from."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import msgspec
import numpy as np

from visgym_jax.core.batch import Batch, BatchState, windowed
from visgym_jax.core.env import Env
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.files import differences
from visgym_jax.first_release import REVISION, as_it_was, is_as_it_was
from visgym_jax.folders import claimed
from visgym_jax.runtime.entries import entry

VERSION = 2
"""Version 1 lacks the difficulty of each slot."""

_ABOUT = "about/metadata"
_WRITTEN = {"about", "tree", "_CHECKPOINT_METADATA", "commit_success.txt"}  # In a step's folder.
_UNFINISHED = ".orbax-checkpoint-tmp"  # Orbax's suffix for a folder that it is still writing.

T = TypeVar("T")
B = TypeVar("B", Batch, MixedBatch)


class _BatchStateVersion1(NamedTuple):
    episodes: Any
    slots: Any
    seeds: Any
    counts: Any


@entry
def save_checkpoint(
    folder: str | os.PathLike[str], step: int, batch: B, tree: Any, *, keep: int = 2, notes: Any = None
) -> None:
    """Saves `tree`, which should hold the batch's state, parameters and keys. `notes` is any JSON value.

    Once this step is complete, the same batch's steps are deleted, except the last `keep`. Nothing else in the folder
    is deleted.
    """
    import orbax.checkpoint as ocp

    if step < 0 or keep < 1 or step % 1 or keep % 1:
        raise ValueError(f"step must be 0 or more and keep 1 or more, and both whole, not {step} and {keep}.")
    step, keep = int(step), int(keep)
    windows = [env.bank and env.bank.window() for env in _envs(batch)]
    about = {"version": VERSION, "batch": _description(batch), "windows": windows, "contents": _contents(batch)}
    about["revisions"] = [1 if is_as_it_was(env) else REVISION for env in _envs(batch)]
    about["notes"] = notes
    root, is_first = Path(folder).expanduser().resolve(), jax.process_index() == 0
    with claimed(root) if is_first else contextlib.nullcontext():
        if (steps := _steps(root)) and step <= steps[-1]:
            raise ValueError(f"{folder} already has step {steps[-1]}, so step {step} would not be the latest.")
        if (root / str(step)).exists():
            raise ValueError(
                f"{root / str(step)} is not a checkpoint, and is in the way. Move it, or use another folder."
            )
        with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            items = {"tree": ocp.args.StandardSave({"tree": tree}), "about": ocp.args.JsonSave(about)}
            checkpointer.save(root / str(step), args=ocp.args.Composite(**items))
        if is_first:
            _prune(root, about["batch"], keep)


@entry
def restore_checkpoint(folder: str | os.PathLike[str], batch: B, like: T) -> tuple[int, B, T]:
    """The latest step, the batch with the window of data that it then had, and the tree, laid out as `like` is.

    If there is no checkpoint, it returns step 0 and what it was given.
    """
    import orbax.checkpoint as ocp

    root = Path(folder).expanduser().resolve()
    if not (steps := _steps(root)):
        return 0, batch, like
    latest = root / str(steps[-1])
    try:
        batch = _matched(batch, about := _about(latest))
        stored = like if about["version"] > 1 else _each(BatchState, lambda x: _BatchStateVersion1(*x[:4]), like)
        with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            tree = checkpointer.restore(
                latest, args=ocp.args.Composite(tree=ocp.args.StandardRestore({"tree": stored}))
            )
    except ValueError as error:
        raise ValueError(f"The checkpoint in {folder} does not fit: {error}") from None
    restored = _each(_BatchStateVersion1, _at_full_difficulty, jax.tree.map(_placed_like, tree.tree["tree"], stored))
    return steps[-1], batch, restored


def latest_notes(folder: Path) -> Any:
    """The `notes` of the latest checkpoint, or None if there is no checkpoint or it has none."""
    return _about(folder / str(steps[-1])).get("notes") if (steps := _steps(folder)) else None


@entry
def latest_arrays(folder: Path) -> Any:
    """The latest tree as dictionaries and lists of NumPy arrays, which needs neither its batch nor its data."""
    import orbax.checkpoint as ocp

    if not (steps := _steps(folder)):
        raise ValueError(f"There is no checkpoint in {folder}.")
    path = folder.resolve() / str(steps[-1])
    handler = ocp.CompositeCheckpointHandler(tree=ocp.PyTreeCheckpointHandler(), about=ocp.JsonCheckpointHandler())
    with ocp.Checkpointer(handler) as checkpointer:
        leaves = checkpointer.metadata(path).item_metadata["tree"].tree
        kinds = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), leaves)
        return checkpointer.restore(path, ocp.args.Composite(tree=ocp.args.PyTreeRestore(restore_args=kinds))).tree[
            "tree"
        ]


def _each(kind: type, change: Callable[[Any], Any], tree: Any) -> Any:
    """The tree with each of its nodes of this kind changed."""
    return jax.tree.map(lambda x: change(x) if isinstance(x, kind) else x, tree, is_leaf=lambda x: isinstance(x, kind))


def _at_full_difficulty(old: _BatchStateVersion1) -> BatchState:
    # Arithmetic on `slots` inherits their device and sharding.
    return BatchState(*old, (0 * old.slots + 1).astype(np.float32))


def _steps(root: Path) -> list[int]:
    """The steps that this module saved, in order. Orbax's own manager would take any numbered folder for one."""
    names = (path.parents[1].name for path in root.glob(f"*/{_ABOUT}"))
    return sorted(int(name) for name in names if re.fullmatch("0|[1-9][0-9]*", name))


def _about(step: Path) -> dict[str, Any]:
    """Orbax writes NaN and infinities in the notes as Python's `json` does, which msgspec cannot read."""
    return msgspec.convert(json.loads((step / _ABOUT).read_bytes()), dict[str, Any])


def _prune(root: Path, description: Any, keep: int) -> None:
    """Deletes all but the last `keep` steps, sparing any that another batch saved or that the user has added to."""

    def is_alike(step: Path) -> bool:
        with contextlib.suppress(ValueError):
            return not differences(_about(step).get("batch"), description)
        return False

    for step in list(filter(is_alike, (root / str(number) for number in _steps(root))))[:-keep]:
        if not step.is_symlink() and {path.name for path in step.iterdir()} <= _WRITTEN:
            # Renaming comes first, so that a half-deleted step never looks complete.
            step.rename(tempfile.mkdtemp(_UNFINISHED, f"{step.name}-", root))
    for path in root.glob(f"[0-9]*{_UNFINISHED}*"):
        if all(part.name.partition(_UNFINISHED)[0] in _WRITTEN for part in path.iterdir()):
            shutil.rmtree(path)


def _placed_like(restored: Any, like: Any) -> Any:
    """Uncommits an array if `like` is uncommitted. Orbax commits all, and they then cannot mix with sharded arrays."""
    if isinstance(like, jax.Array) and not like.committed:
        return jax.device_put(jax.device_get(restored)) if not _is_key(like) else _loose_key(restored)
    return restored


def _is_key(array: jax.Array) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _loose_key(key: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(jax.device_get(jax.random.key_data(key)), impl=jax.random.key_impl(key))


def _envs(batch: B) -> list[Env]:
    return list(batch.envs) if isinstance(batch, MixedBatch) else [batch.env]


def _describe_task(env: Env) -> dict[str, Any]:
    data = {**env.bank.options, "window": None, "list of items": env.bank.fingerprint} if env.bank else {}
    return {"task": env.id, **env.options, "kernels": None, **data}


def _description(batch: B) -> Any:
    tasks = list(map(_describe_task, _envs(batch)))
    sizes = batch.sizes if isinstance(batch, MixedBatch) else batch.num_envs
    described = {"tasks": tasks, "num_envs": np.asarray(sizes).tolist(), "auto_reset": batch.auto_reset}
    return msgspec.json.decode(msgspec.json.encode(described))


def _contents(batch: B) -> list[str | None]:
    return [env.bank.content_fingerprint if env.bank else None for env in _envs(batch)]


def _matched(batch: B, about: dict[str, Any]) -> B:
    if about.get("version") not in (1, VERSION):
        raise ValueError(f"it has version {about.get('version')}, and this release reads up to {VERSION}.")
    if len(about["batch"]["tasks"]) == len(_envs(batch)):
        recorded = zip(_envs(batch), about.get("revisions") or itertools.repeat(1), strict=False)
        batch = _with_envs(batch, [windowed(as_it_was(env)) if revision == 1 else env for env, revision in recorded])
    if changes := differences(about["batch"], _description(batch)):
        raise ValueError("; ".join(changes) + ".")
    envs = [
        env.with_bank(env.bank.at_window(window)) if env.bank else env
        for env, window in zip(_envs(batch), about["windows"], strict=True)
    ]
    for env, old, new in zip(envs, about.get("contents", _contents(batch)), _contents(batch), strict=True):
        if env.bank and old != new:
            raise ValueError(f"a file in {env.bank.source} has other contents.")
    return _with_envs(batch, envs)


def _with_envs(batch: B, envs: list[Env]) -> B:
    return (
        dataclasses.replace(batch, envs=envs)
        if isinstance(batch, MixedBatch)
        else dataclasses.replace(batch, env=envs[0])
    )
