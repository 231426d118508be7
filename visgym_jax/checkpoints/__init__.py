"""A training loop's whole state, through Orbax: any tree of arrays, and what its batch was made from."""

import contextlib
import dataclasses
import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import msgspec
import numpy as np
from etils import epath

from visgym_jax.checkpoints.steps import ABOUT, Steps, steps_in
from visgym_jax.checkpoints.trees import restored, storable
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.guests import guests_for
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.data.banks.loader import at_position, position
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.legacy import checkpoints as legacy
from visgym_jax.runtime.entries import entry
from visgym_jax.support.files import differences

VERSION = 3

_OS_ERROR = re.compile(r"os_error_code='(\d+)'")

T = TypeVar("T")
B = TypeVar("B", Batch, MixedBatch)


@entry
def save_checkpoint(
    folder: str | os.PathLike[str], step: int, batch: B, tree: Any, *, keep: int = 2, notes: Any = None
) -> None:
    """Saves `tree`, which should hold the batch's state, parameters and keys. `notes` is any JSON value.

    `folder` is a path, or a `gs://` URL. A leaf that would not come back as it is, is refused.

    Once this step is complete, the same batch's steps are deleted, except the last `keep`. Nothing else in the folder
    is deleted.
    """
    import orbax.checkpoint as ocp

    if step < 0 or keep < 1 or step % 1 or keep % 1:
        raise ValueError(f"step must be 0 or more and keep 1 or more, and both whole, not {step} and {keep}.")
    step, keep = int(step), int(keep)
    windows = [position(env.bank) for env in _envs(batch)]
    about = {"version": VERSION, "batch": _description(batch, _envs(batch)), "windows": windows}
    about["contents"] = [env.bank and env.bank.content_fingerprint for env in _envs(batch)]
    about["revisions"] = [env.sieve.revision for env in _envs(batch)]
    about["guests"] = [np.asarray(env.guests.bank.items).tolist() if env.guests else [] for env in _envs(batch)]
    about["notes"] = notes
    try:
        json.dumps(notes)
    except TypeError as error:
        raise ValueError(f"notes must be a JSON value: {error}.") from None
    arrays, about["leaves"] = storable(tree)
    steps, is_first = steps_in(folder), jax.process_index() == 0
    steps.require_writable()
    with steps.writing() if is_first else contextlib.nullcontext():
        if (saved := steps.complete()) and step <= saved[-1]:
            raise ValueError(f"{folder} already has step {saved[-1]}, so step {step} would not be the latest.")
        if is_first:
            steps.clear_unfinished()
            if steps[step].exists():
                raise ValueError(
                    f"{steps[step]} is not a checkpoint, and is in the way. Move it, or use another folder."
                )
        with _raising_os_errors(), ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            items = {"tree": ocp.args.StandardSave({"tree": arrays}), "about": ocp.args.JsonSave(about)}
            checkpointer.save(steps[step], args=ocp.args.Composite(**items))
        if is_first:
            _prune(steps, about["batch"], keep)


@entry
def restore_checkpoint(folder: str | os.PathLike[str], batch: B, like: T) -> tuple[int, B, T]:
    """The latest step, the batch with the window of data that it then had, and the tree, laid out as `like` is.

    Each leaf comes back with the dtype and shape that it was saved with, and an array of `like` with others is refused.
    If there is no checkpoint, it returns step 0 and what it was given.
    """
    if not (saved := (steps := steps_in(folder)).complete()):
        return 0, batch, like
    try:
        batch, migrations = _matched(batch, about := _about(steps[saved[-1]]))
        stored = like if about["version"] > 1 else legacy.as_first_stored(like)
        with _opened(steps[saved[-1]]) as (metadata, read):
            tree = legacy.at_full_difficulty(restored(stored, about.get("leaves"), metadata, read))
    except ValueError as error:
        raise ValueError(f"The checkpoint in {folder} does not fit: {error}") from None
    envs, found = _envs(batch), [list[State]() for _ in _envs(batch)]

    def take(places: list[int], states: State) -> State:
        if any(migrations):
            states = legacy.migrated([migrations[place] for place in places], states)
        for place in places:
            found[place].append(states)
        return states

    tree = _each_stack(envs, take, tree)
    for place, (env, stacks, guests) in enumerate(zip(envs, found, about["guests"], strict=True)):
        if guests != [] and stacks:
            envs[place] = dataclasses.replace(env, guests=guests_for(env.task, stacks, env.guests, guests))
    return saved[-1], _with_envs(batch, envs), tree


def latest_about(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """What the latest checkpoint says besides its tree, such as its `notes`. It is empty if there is no checkpoint."""
    saved = (steps := steps_in(folder)).complete()
    return _about(steps[saved[-1]]) if saved else {}


@entry
def latest_arrays(folder: str | os.PathLike[str]) -> Any:
    """The latest tree as dictionaries and lists of NumPy arrays, which needs neither its batch nor its data."""
    import orbax.checkpoint as ocp

    if not (saved := (steps := steps_in(folder)).complete()):
        raise ValueError(f"There is no checkpoint in {folder}.")
    with _opened(steps[saved[-1]]) as (metadata, read):
        return read(jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), metadata))


@contextlib.contextmanager
def _raising_os_errors() -> Iterator[None]:
    """TensorStore gives a failed write as a `ValueError` that fills a screen, and Orbax also logs its traceback."""

    def is_news(record: logging.LogRecord) -> bool:
        error = record.exc_info and record.exc_info[1]
        return not (isinstance(error, OSError) or _OS_ERROR.search(str(error)))

    (log := logging.getLogger("absl")).addFilter(is_news)
    try:
        yield
    except ValueError as error:
        if found := _OS_ERROR.search(str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
        raise
    finally:
        log.removeFilter(is_news)


@contextlib.contextmanager
def _opened(step: epath.Path) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Orbax's metadata of a step's tree, and a function that reads the tree, given `RestoreArgs` for its arrays."""
    import orbax.checkpoint as ocp

    handler = ocp.CompositeCheckpointHandler(tree=ocp.PyTreeCheckpointHandler(), about=ocp.JsonCheckpointHandler())
    with ocp.Checkpointer(handler) as checkpointer:

        def read(how: Any) -> Any:
            args = ocp.args.Composite(tree=ocp.args.PyTreeRestore(restore_args={"tree": how}))
            return checkpointer.restore(step, args).tree["tree"]

        yield checkpointer.metadata(step).item_metadata["tree"].tree["tree"], read


def _each_stack(envs: list[Env], change: Callable[[list[int], State], State], tree: Any) -> Any:
    """Changes each state, or stack of states, of one of `envs`. `change` also gets the places of those it fits."""

    def fits(env: Env, node: Any) -> bool:
        with contextlib.suppress(ValueError):
            env.layout.require(node.episodes if isinstance(node, BatchState) else node, axes=None)
            return True
        return False

    def is_one_for_each(node: Any) -> bool:  # Then two tasks whose states look alike are told apart by their order.
        return type(node) in (tuple, list) and len(node) == len(envs) and all(map(fits, envs, node))

    def changed(places: list[int], node: Any) -> Any:
        is_batch = isinstance(node, BatchState)
        return node._replace(episodes=change(places, node.episodes)) if is_batch else change(places, node)

    def visit(node: Any) -> Any:
        if is_one_for_each(node):
            return type(node)(changed([place], own) for place, own in enumerate(node))
        places = [place for place, env in enumerate(envs) if fits(env, node)]
        return changed(places, node) if isinstance(node, State) else node

    return jax.tree.map(visit, tree, is_leaf=lambda node: isinstance(node, State) or is_one_for_each(node))


def _about(step: epath.Path) -> dict[str, Any]:
    """Orbax writes NaN and infinities in the notes as Python's `json` does, which msgspec cannot read."""
    return msgspec.convert(json.loads((step / ABOUT).read_bytes()), dict[str, Any])


def _prune(steps: Steps, description: Any, keep: int) -> None:
    """Deletes all but the last `keep` steps, sparing any that another batch saved."""

    def is_alike(step: int) -> bool:
        with contextlib.suppress(ValueError):
            return not differences(legacy.batch_of(_about(steps[step])), description)
        return False

    for step in list(filter(is_alike, steps.complete()))[:-keep]:
        steps.delete(step)


def _envs(batch: B) -> list[Env]:
    return list(batch.envs) if isinstance(batch, MixedBatch) else [batch.env]


def _describe_task(env: Env) -> dict[str, Any]:
    items = env.bank and env.bank.data
    data = {**items.options.portable, "window": None, "list of items": items.fingerprint} if items else {}
    return {"task": env.id, **env.options, "kernels": None, **data}


def _description(batch: B, envs: list[Env]) -> Any:
    tasks = list(map(_describe_task, envs))
    sizes = batch.sizes if isinstance(batch, MixedBatch) else batch.num_envs
    described = {"tasks": tasks, "num_envs": np.asarray(sizes).tolist(), "auto_reset": batch.auto_reset}
    described |= {"group_size": int(batch.group_size)}
    return msgspec.json.decode(msgspec.json.encode(described))


def _matched(batch: B, about: dict[str, Any]) -> tuple[B, list[legacy.Migration | None]]:
    """The batch with the stored windows, and how each task's states are migrated. It brings `about` up to date."""
    if about.get("version") not in range(1, VERSION + 1):
        raise ValueError(f"it has version {about.get('version')}, and this release reads up to {VERSION}.")
    envs, migrations = _envs(batch), list[legacy.Migration | None]([None] * len(_envs(batch)))
    about["batch"] = legacy.batch_of(about)
    if len(about["batch"]["tasks"]) == len(envs):
        for name, default in (("revisions", 1), ("contents", None), ("guests", [])):
            about.setdefault(name, [default] * len(envs))
        for place, env in enumerate(envs):
            envs[place], migrations[place] = legacy.resumed(about, place, env)
    if changes := differences(about["batch"], _description(batch, envs)):
        raise ValueError("; ".join(changes) + ".")
    for place, (env, window, contents) in enumerate(zip(envs, about["windows"], about["contents"], strict=True)):
        if isinstance(env.bank, FileBank):
            if contents not in (None, env.bank.content_fingerprint):
                raise ValueError(f"a file in {env.bank.source} has other contents.")
            envs[place] = dataclasses.replace(env, bank=at_position(env.bank, window))
    return _with_envs(batch, envs), migrations


def _with_envs(batch: B, envs: list[Env]) -> B:
    return (
        dataclasses.replace(batch, envs=envs)
        if isinstance(batch, MixedBatch)
        else dataclasses.replace(batch, env=envs[0])
    )
