"""Plays every episode of a run that is not yet on disk. Each is one file, written whole, so a kill is harmless."""

import asyncio
import collections
from collections.abc import Callable, Iterator
from pathlib import Path

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.env import Env
from visgym_jax.evaluation.instances import Instance, instances, task_options
from visgym_jax.evaluation.players import Player
from visgym_jax.evaluation.recording import play
from visgym_jax.evaluation.records import VERSION, Run, TaskFacts, episode_files, read_episode, slug, started_tasks
from visgym_jax.evaluation.server import NoReplyError, OutageError
from visgym_jax.files import require_same, write_json
from visgym_jax.registry import describe, make

_OUTAGES_IN_A_ROW = 10  # Beyond the episodes in flight.


class Evaluation:
    """Making one checks the settings, before anything is written or played."""

    def __init__(self, run: Run, folder: Path) -> None:
        if run.tools and any(protocol.reader == "strict" for protocol in run.protocols):
            raise ValueError("The strict reader cannot read tool calls: add --reader tolerant.")
        self.run, self.folder = run, folder
        self.counts = collections.Counter[str]()  # Of "won", "lost" and "error".
        self.last_error: str | None = None
        self.left_out: list[str] = []
        self._work: dict[str, tuple[Env, list[Protocol], list[Instance]]] = {}
        for task_id in run.tasks:
            build = describe if describe(task_id).rules.Source else make  # Data is opened only when its turn comes.
            env = build(task_id, **task_options(run, task_id))
            protocols = [protocol for protocol in run.protocols if env.text.has_ascii or protocol.view != "ascii"]
            if not (chosen := instances(run, task_id)):
                self.left_out.append(f"{run.instances} has no episodes of {task_id}")
            elif len(protocols) < len(run.protocols):
                self.left_out.append(f"{task_id} has no ASCII view")
            if protocols and chosen:
                self._work[task_id] = env, protocols, chosen
        if not self._work:
            raise ValueError(f"There is nothing to play: {self.left_out[0]}.")

    @property
    def total(self) -> int:
        return sum(len(protocols) * len(chosen) for _, protocols, chosen in self._work.values())

    async def play(self, player: Player, concurrency: int, advance: Callable[[], object] = lambda: None) -> None:
        """Calls `advance` after each episode. It gives up when the server stays down."""
        jobs, outages = self._jobs(advance), 0

        async def work() -> None:
            nonlocal outages
            while outages < _OUTAGES_IN_A_ROW + concurrency and (job := next(jobs, None)):
                pool, instance, path = job
                episode, failure = await play(pool, player, instance)
                write_json(path, episode)
                is_down = isinstance(failure, NoReplyError if not episode.exchanges else OutageError)
                outages = outages + 1 if is_down else 0
                self.last_error = episode.error or self.last_error
                self.counts["error" if failure else "won" if episode.reward else "lost"] += 1
                advance()

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(concurrency, self.total)):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _forget_if_unscored(self) -> None:
        """A run that got nowhere, through a mistyped name for one, does not bind its folder."""
        if (self.folder / "run.json").exists():
            tasks = list(started_tasks(self.folder))
            files = [
                x for facts in tasks for own in facts.conditions for x in episode_files(self.folder, facts.task, own)
            ]
            if all(read_episode(path).error is not None for path in files):
                for path in [
                    *files,
                    *(self.folder / slug(x.task) / "task.json" for x in tasks),
                    self.folder / "run.json",
                ]:
                    path.unlink()

    def _jobs(self, advance: Callable[[], object]) -> Iterator[tuple[Pool, Instance, Path]]:
        run = self.run
        self._forget_if_unscored()
        require_same(self.folder / "run.json", run, VERSION)
        for task_id, (checked, protocols, chosen) in self._work.items():
            env = make(task_id, **task_options(run, task_id)) if checked.rules.Source else checked
            conditions = list(map(run.condition, protocols))
            require_same(self.folder / slug(task_id) / "task.json", _facts(env, len(chosen), conditions), VERSION)
            for protocol, condition in zip(protocols, conditions, strict=True):
                pool = Pool(TextBatch(env, **protocol.knobs))
                for instance in chosen:
                    path = self.folder / slug(task_id) / condition / f"{instance.name}.json"
                    if path.exists() and (stored := read_episode(path)).error is None:
                        self.counts["won" if stored.reward else "lost"] += 1
                        advance()
                    else:
                        yield pool, instance, path


def _facts(env: Env, episodes: int, conditions: list[str]) -> TaskFacts:
    options = {name: value for name, value in env.options.items() if name != "kernels"}
    options |= env.bank.options if env.bank else {}
    source, data = (env.bank.source, env.bank.fingerprint) if env.bank else (None, None)
    return TaskFacts(task=env.id, options=options, source=source, data=data, episodes=episodes, conditions=conditions)
