"""The episodes that `--exclude` keeps out of demonstrations."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from visgym_jax.data.files.names import origin_of
from visgym_jax.data.files.sources import on_disk
from visgym_jax.evaluation import records
from visgym_jax.evaluation.instances import Instance, ReplacedDataError, instances, open_task
from visgym_jax.host.instances import content, origin, start
from visgym_jax.support.hashing import EmptySplitError

Start = tuple[str, dict[str, Any], str | None, str | None]
"""A task without its level, an `init_state`, and where they are known, its file's name and the hash of its bytes."""

_SOURCE_KEYS = ("file_name", "image_name", "object_path", "user_image_path", "video_id")


class HeldOut:
    """The episodes of evaluation runs, played or not, and of published sets."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.init_states: dict[str, list[dict[str, Any]]] = collections.defaultdict(list)  # By task, without its level.
        self.sources: set[str] = set()  # The `source_key` of each file's name, and the hash of its bytes.
        for folder in map(on_disk, folders):
            is_run = (folder / "run.json").exists()
            if not (found := list(_evaluated(folder) if is_run else _published(folder))) and not is_run:
                raise ValueError(
                    f"{folder} holds neither an evaluation's episodes nor a published set's initial states."
                )
            for task, init_state, source, hashed in found:
                self.init_states[task].append(init_state)
                names = [source] if source else [init_state.get(key) for key in _SOURCE_KEYS]
                self.sources.update(source_key(name) for name in names if isinstance(name, str))
                self.sources.update(filter(None, [hashed]))


def source_key(name: str) -> str:
    """A photo, clip or mesh is known by its name, less folder and suffix."""
    return PurePosixPath(origin_of(name.replace("\\", "/"))).stem


def _evaluated(folder: Path) -> Iterator[Start]:
    run, started = records.read_run(folder), {x.task: x for x in records.started_tasks(folder) if x.episodes}
    for task_id in run.tasks:
        facts, begun = started.get(task_id), set()
        for condition in facts.conditions if facts else ():
            for episode in map(records.read_episode, records.episode_files(folder, task_id, condition)):
                if episode.init_state:
                    begun.add(episode.name)
                    yield task_id.split("/")[0], episode.init_state, episode.item, episode.item_content
        if not facts or len(begun) < facts.episodes:
            try:
                yield from _planned(run, task_id, facts)
            except ReplacedDataError:  # No demonstration is made of those items.
                continue
            except ValueError as error:
                if isinstance(error, EmptySplitError) and not facts:  # The evaluation leaves this task out.
                    continue
                raise ValueError(
                    f"Cannot tell which episodes of {task_id} the evaluation in {folder} has yet to play. Finish it "
                    f"first, or run this from the folder and with the variables that it had. {error}"
                ) from None


def _planned(run: records.Run, task_id: str, facts: records.TaskFacts | None) -> Iterator[Start]:
    task = task_id.split("/")[0]
    if run.instances is not None:
        yield from ((task, each.init_state() or {}, None, None) for each in instances(run, task_id))
        return
    env = open_task(run, task_id, facts)
    for instance in instances(run, task_id, env):
        own, state = start(env, instance.seed)
        yield task, own.to_init_state(state), origin(own, state), content(own, state)


def _published(folder: Path) -> Iterator[Start]:
    for path in sorted(folder.rglob("initial_state.json")):
        if isinstance(init_state := Instance("", 0, path).init_state(), dict):
            yield path.parents[1].name.split("__")[0], init_state, None, None
