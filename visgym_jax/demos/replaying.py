"""Demonstrations from an evaluation: the episodes that its player won, or the oracle's action wherever it went."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from visgym_jax.chat.batch import TextBatch
from visgym_jax.core.env import Env
from visgym_jax.data.files.sources import on_disk
from visgym_jax.demos.held_out import HeldOut
from visgym_jax.demos.playing import AT_ONCE, Demonstration, reply_of
from visgym_jax.demos.recipe import Recipe
from visgym_jax.demos.selection import Selection
from visgym_jax.evaluation import records
from visgym_jax.evaluation.instances import instances, open_task, task_options
from visgym_jax.support.hashing import digest

Played = tuple[int, str]
"""An episode's seed, and its name in the run."""


def read_training_run(folder: Path) -> records.Run:
    """Raises for a run whose instances are there to be held out."""
    run = records.read_run(folder)
    if run.instances is not None or any(task_options(run, task_id)["split"] == "test" for task_id in run.tasks):
        what = "the test split" if run.instances is None else "a published evaluation set"
        raise ValueError(f"{folder} played {what}, which must not be trained on. Run `eval` with --option split=train.")
    return run


def env_of(recipe: Recipe, task_id: str) -> Env:
    folder = on_disk(str(recipe.from_run))
    facts = next((facts for facts in records.started_tasks(folder) if facts.task == task_id), None)
    return open_task(records.read_run(folder), task_id, facts)


def _path(recipe: Recipe, run: records.Run, task_id: str, name: str) -> Path:
    return on_disk(str(recipe.from_run)) / records.slug(task_id) / run.condition(recipe.protocol) / f"{name}.json"


class RunSelection(Selection):
    """Chooses among a run's scored episodes. One that repeats an earlier one, reply for reply, is a duplicate."""

    def __init__(self, env: Env, recipe: Recipe, held_out: HeldOut) -> None:
        super().__init__(env, recipe.seed, held_out)
        self.chosen = self._played(recipe)

    def _played(self, recipe: Recipe) -> Iterator[tuple[Played, str]]:
        run, seen = records.read_run(on_disk(str(recipe.from_run))), set[str]()
        for instance in instances(run, self.env.id, self.env):
            path = _path(recipe, run, self.env.id, instance.name)
            if not path.exists() or (episode := records.read_episode(path)).error or not episode.exchanges:
                continue
            if recipe.relabel or episode.reward:
                name = digest((episode.init_state, [exchange.reply for exchange in episode.exchanges]))
                if (
                    reason := "duplicate"
                    if name in seen
                    else self.objection(self.env.from_init_state(episode.init_state))
                ):
                    self.drop(reason)
                else:
                    seen.add(name)
                    yield (instance.seed, instance.name), name


def replay(recipe: Recipe, chat: TextBatch, played: Sequence[Played]) -> Iterator[list[Demonstration]]:
    """An episode that does not go as it went in the run, as may happen after an upgrade, is left out."""
    run = records.read_run(on_disk(str(recipe.from_run)))
    for start in range(0, len(played), AT_ONCE):
        seeds, names = zip(*played[start : start + AT_ONCE], strict=True)
        episodes = [records.read_episode(_path(recipe, run, chat.env.id, name)) for name in names]
        chat.reset(seeds)
        for step in range(max(len(episode.exchanges) for episode in episodes)):
            chat.step({n: x.exchanges[step].reply for n, x in enumerate(episodes) if step < len(x.exchanges)})
        kept = []
        for seed, episode, last in zip(seeds, episodes, chat.values(), strict=True):
            first, *later = trail = last.trail()
            went = [(x.action, x.outcome) for x in later] == [(x.action, x.outcome) for x in episode.exchanges]
            began = digest(first.env.to_init_state(first.state)) == digest(episode.init_state)
            if began and went and last.reward == episode.reward:
                best = ((x, x.env.text.format(x.env.oracle(x.state))) for x in trail[:-1])
                labels = [reply_of(recipe, turn, action, seed) for turn, action in best] if recipe.relabel else None
                kept.append(Demonstration(seed, last, labels))
        yield kept
