"""Writes shards of demonstrations, on several processes. The result does not depend on how many, nor on kills.

This process chooses the instances. A round hands out as many as are still wanted, and the next makes up for those
whose plans failed.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.tools import with_tools
from visgym_jax.chat.wording import require_wording
from visgym_jax.core.settings import REVISION, SCENES_SINCE
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.demos.formats import WRITERS
from visgym_jax.demos.held_out import HeldOut
from visgym_jax.demos.playing import demonstrate, solver_keywords
from visgym_jax.demos.recipe import RECORDS_VERSION, VERSION, Data, Receipt, Recipe, Rules, Summary
from visgym_jax.demos.records import Record, records
from visgym_jax.demos.replaying import RunSelection, env_of, replay
from visgym_jax.demos.selection import Selection
from visgym_jax.demos.thoughts import require_thoughts
from visgym_jax.evaluation.records import slug
from visgym_jax.host.workers import CONTEXT, begin, pack_tasks
from visgym_jax.legacy.revisions import as_it_was
from visgym_jax.registry import describe, make, options_for
from visgym_jax.runtime.devices import pin_process_to_cpu
from visgym_jax.support.files import clear_unfinished, read_json, require_equal, require_same, write_json
from visgym_jax.support.folders import Outputs, claimed
from visgym_jax.support.hashing import digest
from visgym_jax.support.validation import require_known

_HOPELESS = 200  # Failures, with no success, after which a task is given up.

_SHARDS = Outputs(
    ".progress/recipe.json", ("tasks", "episodes"), ("data/**/*", "images/train-*/*", "dataset_info.json")
)
_SUMMARY = Outputs("summary.json", ("recipe", "tasks"))


def export(recipe: Recipe, folder: Path, workers: int, advance: Callable[[int], object]) -> dict[str, dict[str, Any]]:
    """Each task's counts, as `summary.json` has them. `advance` gets the number written since its last call."""
    _check(recipe)
    recipe = msgspec.structs.replace(recipe, version=recipe.needed_version)
    _chat.cache_clear()  # The data may have changed since the last export.
    held_out = HeldOut(recipe.exclude)
    with claimed(folder, _SUMMARY):
        # The export is finished, and the user has deleted its progress records.
        if _SUMMARY.are_in(folder) and not _SHARDS.are_in(folder):
            stored = read_json(folder / _SUMMARY.record, Summary, RECORDS_VERSION)
            require_equal(folder / _SUMMARY.record, stored.recipe, _as_stored(recipe, stored.recipe))
            return stored.tasks
        _SHARDS.require_free(folder)
        if _SHARDS.are_in(folder):
            recipe = _as_stored(recipe, begun := read_json(folder / _SHARDS.record, Recipe, VERSION, oldest=1))
            require_equal(folder / _SHARDS.record, begun, recipe)
            if change := _since_changed(recipe, folder):
                if _is_whole(folder):
                    return read_json(folder / _SUMMARY.record, Summary, RECORDS_VERSION).tasks
                raise ValueError(
                    f"{folder} was begun {change}, so it cannot be completed. Its shards are good as they are. Finish "
                    "it with that release, or use another folder."
                )
        counts = _write_tasks(recipe, folder, held_out, workers, advance)
        clear_unfinished(folder / "data")
        write_json(folder / _SUMMARY.record, Summary(recipe=recipe, tasks=counts))
    return counts


def _as_stored(recipe: Recipe, stored: Recipe) -> Recipe:
    return msgspec.structs.replace(recipe, revision=min(stored.revision, recipe.revision), version=stored.version)


def _since_changed(recipe: Recipe, folder: Path) -> str | None:
    """What, if anything, the set's shards were made with that this release no longer has."""
    if recipe.version < recipe.needed_version:
        return "by an earlier release, which wrote other rows for --history and --reasoning"
    for task_id in recipe.tasks if recipe.revision < SCENES_SINCE else ():
        if any((folder / ".progress").glob(f"*-{slug(task_id)}.json")):
            bank = _chat(msgspec.json.encode(recipe), task_id).env.bank
            stored = folder / ".progress" / f"data-{slug(task_id)}.json"
            contents = read_json(stored, Data, RECORDS_VERSION).contents if stored.exists() else None
            if bank and bank.source == GENERATED and contents != bank.content_fingerprint:
                return f"on the generated data of an earlier release, which this one has replaced for {task_id}"
    return None


def _is_whole(folder: Path) -> bool:
    shards = [
        x.stem for x in (folder / ".progress").glob("train-*.json") if read_json(x, Receipt, RECORDS_VERSION).written
    ]
    return _SUMMARY.are_in(folder) and all(any((folder / "data").glob(f"{name}.*")) for name in shards)


def _write_tasks(
    recipe: Recipe, folder: Path, held_out: HeldOut, workers: int, advance: Callable[[int], object]
) -> dict[str, dict[str, Any]]:
    counts = {}
    many = workers > 1 and recipe.episodes > recipe.shard_size
    with (
        ProcessPoolExecutor(workers, CONTEXT, _begin, (pack_tasks(recipe.tasks),))
        if many
        else ThreadPoolExecutor(1) as pool
    ):
        for task_id in recipe.tasks:
            env = _chat(msgspec.json.encode(recipe), task_id).env
            require_same(folder / _SHARDS.record, recipe, recipe.version)
            if env.bank:
                data = Data(contents=env.bank.content_fingerprint)
                require_same(folder / ".progress" / f"data-{slug(task_id)}.json", data, RECORDS_VERSION)
            rules = Rules(task_version=env.version)
            require_same(folder / ".progress" / f"rules-{slug(task_id)}.json", rules, RECORDS_VERSION)
            selection = (
                RunSelection(env, recipe, held_out) if recipe.from_run else Selection(env, recipe.seed, held_out)
            )
            own = _Task(recipe, folder, selection, pool, 2 * workers).write(advance)
            counts[task_id] = {
                **own,
                **selection.dropped,
                "source": env.bank and env.bank.source,
                "task_version": env.version,
            }
    return counts


def _check(recipe: Recipe) -> None:
    envs = [describe(task_id, **options) for task_id, options in options_for(recipe.tasks, recipe.options).items()]
    require_known("strategy", filter(None, [recipe.strategy]), [x for env in envs for x in env.solver.strategies])
    require_known("solver option", recipe.solver_options, [x for env in envs for x in solver_keywords(recipe, env)])
    protocol, thinks = recipe.protocol, recipe.protocol.reasoning and not recipe.think
    if recipe.tools and (recipe.format != "parquet" or recipe.from_run):
        raise ValueError(
            "--tools writes the solver's calls as Parquet, so it goes with neither sharegpt nor --from-run."
        )
    if thinks and protocol.view == "none":
        raise ValueError("With --view none there is nothing to reason from. Leave out --reasoning, or give --think.")
    for env in envs:
        require_wording(with_tools(protocol) if recipe.tools else protocol, env)
        if protocol.view == "ascii":
            env.text.require_ascii()
        if thinks and (recipe.relabel or not recipe.from_run):
            require_thoughts(env)


class _Task:
    def __init__(self, recipe: Recipe, folder: Path, selection: Selection, pool: Executor, ahead: int) -> None:
        self._recipe, self._folder, self._selection, self._pool, self._ahead = recipe, folder, selection, pool, ahead
        self._numbers = itertools.count()

    def write(self, advance: Callable[[int], object]) -> dict[str, int]:
        written = failed = 0
        while written < self._recipe.episodes:
            tried = written + failed
            for receipt in self._round(self._recipe.episodes - written):
                written, failed = written + receipt.written, failed + receipt.failed
                advance(receipt.written)
                if not written and failed >= _HOPELESS:
                    return {"written": 0, "failed": failed}
            if written + failed == tried:  # No instance is left.
                break
        return {"written": written, "failed": failed}

    def _round(self, count: int) -> Iterator[Receipt]:
        chosen, running = itertools.islice(self._selection.chosen, count), collections.deque[Future[Receipt]]()
        while shard := list(itertools.islice(chosen, self._recipe.shard_size)):
            name = f"train-{next(self._numbers):05}-{slug(self._selection.env.id)}"
            job = self._recipe, self._selection.env.id, self._folder, name, [each for each, _ in shard]
            running.append(self._pool.submit(_write_shard, *job, digest((shard, self._fingerprint))))
            if len(running) >= self._ahead:
                yield running.popleft().result()
        yield from (future.result() for future in running)

    @functools.cached_property
    def _fingerprint(self) -> str | None:
        bank = self._selection.env.bank
        return bank.data.fingerprint if bank else None


def _begin(tasks: bytes) -> None:
    pin_process_to_cpu()
    begin(tasks)


@functools.lru_cache(maxsize=1)
def _chat(stored: bytes, task_id: str) -> TextBatch:
    recipe = msgspec.json.decode(stored, type=Recipe)
    if recipe.from_run:
        return TextBatch(env_of(recipe, task_id), **recipe.protocol.knobs)
    # Earlier revisions drew from both splits, and passed over the test split's seeds.
    split = "train" if recipe.revision == REVISION else None
    options = {"split": split} | options_for(recipe.tasks, recipe.options)[task_id]
    protocol = with_tools(recipe.protocol) if recipe.tools else recipe.protocol
    return TextBatch(as_it_was(make(task_id, **options), recipe.revision), **protocol.knobs)


def _write_shard(recipe: Recipe, task_id: str, folder: Path, name: str, chosen: list[Any], instances: str) -> Receipt:
    path, sizes = folder / ".progress" / f"{name}.json", []
    if path.exists():
        if (receipt := read_json(path, Receipt, RECORDS_VERSION)).instances != instances:
            raise ValueError(f"{name} was made from other data, or with another evaluation set. Use another folder.")
        if not receipt.written or any((folder / "data").glob(f"{name}.*")):
            return receipt

    def counted() -> Iterator[list[Record]]:
        play: Any = replay if recipe.from_run else demonstrate
        for part in filter(None, play(recipe, _chat(msgspec.json.encode(recipe), task_id), chosen)):
            sizes.append(len(part))
            yield [record for demonstration in part for record in records(recipe, demonstration)]

    parts = counted()
    if first := next(parts, None):
        WRITERS[recipe.format](folder, name, itertools.chain([first], parts), recipe)
    write_json(path, receipt := Receipt(instances=instances, written=sum(sizes), failed=len(chosen) - sum(sizes)))
    return receipt
