"""Plays every episode of a run that is not yet on disk. Each is one file, written atomically, so a kill is harmless."""

import asyncio
import collections
import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.protocol import Protocol
from visgym_jax.chat.turns import Message
from visgym_jax.chat.wording import require_wording
from visgym_jax.evaluation.instances import (
    EmptySplitError,
    Instance,
    ReplacedDataError,
    facts_of,
    instances,
    open_task,
    task_options,
)
from visgym_jax.evaluation.players import Player, player_for
from visgym_jax.evaluation.recording import play, play_together, progress_path
from visgym_jax.evaluation.records import (
    VERSION,
    Episode,
    Run,
    TaskFacts,
    episode_files,
    outputs,
    read_episode,
    read_run,
    slug,
    started_tasks,
)
from visgym_jax.evaluation.server import NoReplyError, OutageError, Server, TooLargeError
from visgym_jax.registry import describe
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.files import require_same, write_json
from visgym_jax.support.folders import claimed

_OUTAGES_IN_A_ROW = 10  # The run gives up after this many consecutive outages, plus one for each concurrent episode.
_MOST_WARNINGS = 5


class Evaluation:
    """A resumable run. The constructor checks the settings, and writes nothing. `player` is a trained policy."""

    def __init__(self, run: Run, folder: Path, player: Player | None = None) -> None:
        if run.tools and any(protocol.reader == "strict" for protocol in run.protocols):
            raise ValueError("The strict reader cannot read tool calls: add --reader tolerant.")
        if outputs(run).are_in(folder) and _binds(folder, run):  # A resumed run keeps its way of choosing seeds.
            run = structs.replace(run, seeds=read_run(folder).seeds)
        self.run, self.folder, self._player = run, folder, player
        self.counts = collections.Counter[str]()  # Of "won", "lost" and "error", and of "outgrew" among the lost.
        self.last_error: str | None = None
        self.last_refusal: str | None = None
        self._told: set[str] = set()
        self.left_out: list[str] = []
        self.short: dict[str, int] = {}  # The tasks found to have too few distinct instances, and how many.
        self._work: dict[str, tuple[list[Protocol], int]] = {}
        for task_id in run.tasks:
            env = describe(task_id, **task_options(run, task_id))
            if not env.rules.Source:  # Data is opened only when its turn comes.
                open_task(run, task_id)
            protocols = run.playable_protocols(env.text.has_ascii)
            for protocol in protocols:
                require_wording(protocol, env)
            if not (count := len(instances(run, task_id)) if run.instances else run.episodes * run.samples):
                self.left_out.append(f"{run.instances} has no episodes of {task_id}")
            elif len(protocols) < len(run.protocols):
                self.left_out.append(f"{task_id} has no ASCII view")
            if protocols and count:
                self._work[task_id] = protocols, count
        if not self._work:
            raise ValueError(f"There is nothing to play: {self.left_out[0]}.")
        self.total = sum(len(protocols) * count for protocols, count in self._work.values())

    @property
    def scored(self) -> int:
        return self.counts["won"] + self.counts["lost"]

    async def play(self, server: Server | None, concurrency: int, advance: Callable[[int], object]) -> None:
        """`advance` gets the number of episodes done since its last call. It gives up if the server stays down."""
        jobs, outages = self._jobs(server, advance), 0

        async def work() -> None:
            nonlocal outages
            while outages < _OUTAGES_IN_A_ROW + concurrency and (job := next(jobs, None)):
                episode, failure = await play(*job, is_costly=server is not None)
                is_down = isinstance(failure, NoReplyError if not episode.exchanges else OutageError)
                if isinstance(failure, TooLargeError) and self.scored:  # Another task's first request may be smaller.
                    is_down = False
                outages = outages + 1 if is_down else 0
                self._count(episode)
                self._tell(episode)
                advance(1)

        with claimed(self.folder, outputs(self.run)):
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(concurrency, self.total)):
                        workers.create_task(work())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    def play_in_batches(self, player: Callable[[list[list[Message]]], Sequence[str]], size: int) -> None:
        """`player` runs under the caller's own settings of JAX, and all else on the CPU."""
        listed = self._jobs(None, lambda count: None)
        with claimed(self.folder, outputs(self.run)):
            for pool, jobs in itertools.groupby(
                iter(on_host(lambda: next(listed, None)), None), key=lambda job: job[0]
            ):
                while part := [(instance, path) for _, _, instance, path in itertools.islice(jobs, size)]:
                    play_together(pool.chat, player, part)

    def _count(self, episode: Episode) -> None:
        self.last_error, self.last_refusal = episode.error or self.last_error, episode.refusal or self.last_refusal
        self.counts["error" if episode.error else "won" if episode.reward else "lost"] += 1
        self.counts["outgrew"] += bool(episode.outgrew)

    def _tell(self, episode: Episode) -> None:
        """Says at once why an episode was cut short, unless that has been said."""
        cause = episode.error or episode.refusal
        if cause and (kind := re.sub(r"\w*\d\w*", "", cause)) not in self._told and len(self._told) < _MOST_WARNINGS:
            self._told.add(kind)
            fate = "is not scored" if episode.error else "outgrew the server's limits, and is lost"
            warnings.warn(f"{episode.name} of {episode.task} {fate}. {cause}", stacklevel=1)

    def _jobs(
        self, server: Server | None, advance: Callable[[int], object]
    ) -> Iterator[tuple[Pool, Player, Instance, Path]]:
        run = self.run
        if (self.folder / "run.json").exists() and not _binds(self.folder, run):
            _forget(self.folder)
        require_same(self.folder / "run.json", run, VERSION)
        started = {facts.task: facts for facts in started_tasks(self.folder) if facts.episodes}
        for task_id, (protocols, expected) in self._work.items():
            try:
                env = open_task(run, task_id, started.get(task_id))
            except ReplacedDataError:
                facts = started[task_id]
                paths = [path for each in facts.conditions for path in episode_files(self.folder, task_id, each)]
                if len(paths) < facts.episodes * len(facts.conditions) or any(read_episode(x).error for x in paths):
                    raise
                for path in paths:
                    self._count(read_episode(path))
                self.total -= len(protocols) * expected - len(paths)
                advance(len(protocols) * expected)
                continue
            except EmptySplitError:
                self.short[task_id], self.total = 0, self.total - len(protocols) * expected
                if task_id in started:
                    raise
                empty = TaskFacts(task=task_id, options={}, source=None, data=None, episodes=0, conditions=[])
                write_json(self.folder / slug(task_id) / "task.json", empty)
                advance(len(protocols) * expected)
                continue
            chosen, conditions = instances(run, task_id, env), list(map(run.condition, protocols))
            if lacking := len(protocols) * (expected - len(chosen)):
                self.short[task_id], self.total = len(chosen) // run.samples, self.total - lacking
                advance(lacking)
            if task_id not in started:
                write_json(self.folder / slug(task_id) / "task.json", facts_of(env, len(chosen), conditions))
            player = self._player or player_for(run, env, server)
            for protocol, condition in zip(protocols, conditions, strict=True):
                pool = Pool(TextBatch(env, **protocol.knobs))
                for instance in chosen:
                    path = self.folder / slug(task_id) / condition / f"{instance.name}.json"
                    if path.exists() and (stored := read_episode(path)).error is None:
                        self._count(stored)
                        advance(1)
                    else:
                        yield pool, player, instance, path


def _files(folder: Path) -> Iterator[Path]:
    for facts in started_tasks(folder):
        for condition in facts.conditions:
            yield from episode_files(folder, facts.task, condition)


def _binds(folder: Path, run: Run) -> bool:
    """Whether the run stored in `folder` is to be resumed, and not replaced by `run`.

    It is if an episode with replies has been scored, or if there are any replies and the settings are the same.
    """
    stored, has_replies = read_run(folder), any(_in_flight(folder))
    for episode in map(read_episode, _files(folder)):
        if episode.exchanges and episode.error is None:
            return True
        has_replies |= bool(episode.exchanges)
    return has_replies and msgspec.json.encode(stored) == msgspec.json.encode(structs.replace(run, seeds=stored.seeds))


def _in_flight(folder: Path) -> Iterator[Path]:
    for facts in started_tasks(folder):
        yield from (folder / slug(facts.task)).glob(f"*/{progress_path(Path('*')).name}")


def _forget(folder: Path) -> None:
    """Deletes a stored run that got nowhere, for example through a mistyped name, so that its folder can be reused."""
    tasks = [folder / slug(facts.task) / "task.json" for facts in started_tasks(folder)]
    for path in [*_files(folder), *_in_flight(folder), *tasks, folder / "run.json"]:
        path.unlink()
