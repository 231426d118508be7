"""What a report is made from: the episodes of each player, on each task, under each protocol."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from visgym_jax.chat.protocol import Protocol
from visgym_jax.data.files.sources import on_disk
from visgym_jax.evaluation import paper
from visgym_jax.evaluation.instances import published
from visgym_jax.evaluation.records import Run, TaskFacts, episode_files, read_run, started_tasks
from visgym_jax.registry import describe, task_ids


class Group(NamedTuple):
    """The episodes of one player on one task, under one protocol."""

    player: str
    condition: str
    run: Run
    facts: TaskFacts
    protocol: Protocol
    files: list[Path]


class Unbegun(NamedTuple):
    """A group that its run has yet to begin."""

    player: str
    condition: str
    task: str
    episodes: int
    samples: int


def find_groups(folders: Sequence[Path]) -> tuple[list[Group], list[Unbegun]]:
    runs = {folder: read_run(folder) for folder in dict.fromkeys(folder.resolve() for folder in folders)}
    names = {folder: run.model or run.player for folder, run in runs.items()}
    groups, unbegun = [], list[Unbegun]()
    for folder, run in runs.items():
        place = folder.name if [other.name for other in runs].count(folder.name) == 1 else folder
        player = names[folder] + f" ({place})" * (list(names.values()).count(names[folder]) > 1)
        started = {facts.task: facts for facts in started_tasks(folder)}
        for facts, protocol in itertools.product(started.values(), run.protocols):
            if (condition := run.condition(protocol)) in facts.conditions:
                files = episode_files(folder, facts.task, condition)
                groups.append(Group(player, condition, run, facts, protocol, files))
        for task in [task for task in run.tasks if task not in started]:
            unbegun += (
                Unbegun(player, condition, task, run.episodes, run.samples) for condition in _conditions(run, task)
            )
    if not groups:
        raise ValueError("No episode has been played yet.")
    return groups, unbegun


def _conditions(run: Run, task: str) -> Iterator[str]:
    """The names of the conditions under which the run will play a task."""
    root = run.instances and on_disk(run.instances)
    if root and not (published(root, task) if root.is_dir() else task in paper.SUCCESS):
        return
    has_ascii = task not in task_ids() or describe(task).text.has_ascii
    yield from map(run.condition, run.playable_protocols(has_ascii))
