"""A training run: it updates, scores on the test split, saves, and goes on from its last checkpoint."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from jaxtyping import PRNGKeyArray

from visgym_jax.checkpoints import save_checkpoint
from visgym_jax.core.env import Env
from visgym_jax.core.instances import no_instance
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.core.windows import refreshed, windowed
from visgym_jax.data.banks.loader import is_due
from visgym_jax.legacy.revisions import as_it_was
from visgym_jax.registry import make, options_for
from visgym_jax.support.files import require_equal, write_json
from visgym_jax.support.folders import Outputs, claimed
from visgym_jax.training.demonstrations import demonstrate
from visgym_jax.training.history import Log, Report, Tally, write_curve
from visgym_jax.training.learners import Sharded, resume
from visgym_jax.training.policy import Policy
from visgym_jax.training.ppo import Learner
from visgym_jax.training.runs import batch_for
from visgym_jax.training.scoring import Scorer
from visgym_jax.training.settings import RECORD, Training, read_training

OUTPUTS = Outputs(
    RECORD, ("tasks", "hyperparameters"), ["curve.json", "curve.png", "policy.gif", "checkpoints/**/*", "tensorboard/*"]
)

_PIECE = 8  # The updates in one call of the compiled program, and so between two entries in the log.


def train(training: Training, folder: Path, advance: Callable[[int], object], tell: Callable[[str], object]) -> None:
    """`advance` gets the number of updates made since its last call, and `tell` each score."""
    own, tasks, options = training.hyperparameters, training.tasks, options_for(training.tasks, training.options)
    sharded, envs = Sharded.of(training), [windowed(make(task, **options[task])) for task in tasks]
    batch = batch_for(training, sharded.ppo, envs, jax.device_count())
    # Files are drawn from half of a window. That is then all of the test split, or an item for each episode scored.
    wide = {task: {"window": 2 * own.test_episodes} if env.bank else {} for task, env in zip(tasks, envs, strict=True)}
    tests = [make(task, split="test", **options[task] | wide[task]) for task in tasks]
    with claimed(folder, OUTPUTS):
        _run(_stored(training, folder), training, folder, sharded, batch, tests, advance, tell)


def _stored(training: Training, folder: Path) -> Training:
    """The settings that the folder's run has had so far. Only `steps` may differ, and only by being more."""
    if not (folder / RECORD).exists():
        write_json(folder / RECORD, training)
    stored = read_training(folder)
    steps = min(stored.hyperparameters.steps, training.hyperparameters.steps)
    own = msgspec.structs.replace(training.hyperparameters, steps=steps)
    require_equal(folder / RECORD, stored, msgspec.structs.replace(training, hyperparameters=own))
    return stored


def _run(
    stored: Training,
    training: Training,
    folder: Path,
    sharded: Sharded,
    batch: MixedBatch,
    tests: list[Env],
    advance: Callable[[int], object],
    tell: Callable[[str], object],
) -> None:
    own, tasks = training.hyperparameters, training.tasks
    started, steps_per_update = time.perf_counter(), batch.num_envs * own.horizon
    done, batch, learner, reports = resume(stored, batch, sharded.begin(batch), folder / "checkpoints")
    started -= reports[-1].seconds if reports else 0
    tests = [as_it_was(test, env.sieve.revision) for env, test in zip(batch.envs, tests, strict=True)]
    scorer, stages = Scorer(tests, own.test_episodes), [x for x in own.stages(len(tasks)) if x > done or not done]

    def policy(temperature: float) -> Policy:
        return Policy.of(training, jax.device_put(jax.device_get(learner.params)), temperature)

    advance(done)
    if reports:
        _publish(folder, tasks, reports, tell)
    with contextlib.closing(Log(folder, tasks, done * steps_per_update)) as log:
        for stage in stages:
            since_report = Tally(tasks)
            for first, stop in itertools.pairwise(_pieces(done, stage, own.horizon)):
                if is_due(first * own.horizon, own.horizon):
                    batch = _refreshed(batch, learner.state, jax.random.fold_in(jax.random.key(own.seed), first))
                learner, totals = _updates(training, sharded, batch, learner, first, stop)
                since_report.add(totals, stop - first)
                log.scalars(stop * steps_per_update, Tally(tasks).add(totals, stop - first).means())
                advance(stop - first)

            done, means = stage, since_report.means()
            if done and not any(name.startswith("train_success") for name in means):  # Only its teacher has played.
                shares = Scorer(batch.envs, own.test_episodes).score(policy(1.0))
                trained = {f"train_success/{task}": share for task, share in zip(tasks, shares, strict=True)}
                log.scalars(done * steps_per_update, trained)
                means |= trained
            likeliest, sampled = (scorer.score(policy(temperature)) for temperature in (0.0, 1.0))
            seconds, versions = time.perf_counter() - started, [env.version for env in tests]
            reports.append(Report(done * steps_per_update, seconds, likeliest, sampled, means, versions))
            log.scores(reports[-1])
            if done:
                save_checkpoint(folder / "checkpoints", done, batch, learner, notes=msgspec.to_builtins(reports))
                write_json(folder / RECORD, training)  # It has more steps, if the run is being extended.
            _publish(folder, tasks, reports, tell)
    scorer.animate(policy(0.0), folder / "policy.gif")


def _pieces(done: int, stage: int, horizon: int) -> Iterator[int]:
    """The updates before which the compiled program returns: for the log, to move a window of files, and to report."""
    return (x for x in range(done, stage + 1) if x in (done, stage) or x % _PIECE == 0 or is_due(x * horizon, horizon))


def _updates(
    training: Training, sharded: Sharded, batch: MixedBatch, learner: Learner, first: int, stop: int
) -> tuple[Learner, Any]:
    """Also gives the sums of these updates' totals and losses."""
    own = training.hyperparameters
    if own.strategy:  # Its demonstrations are planned on the host, so each update is a call of its own.
        each = []
        for _ in range(first, stop):
            key, own_key = jax.random.split(learner.key)
            loose_key = jax.random.key(int(jax.random.bits(own_key, dtype=np.uint32)))  # It is not tied to the mesh.
            samples = demonstrate(batch, sharded.ppo.policy, loose_key, own.strategy, own.plan_steps)
            learner, losses = sharded.learn(batch, learner._replace(key=key), samples)
            each.append(jax.device_get(losses))
        totals = jax.tree.map(lambda *values: sum(values), *each)
    else:
        learner, totals = sharded.updates(batch, learner, np.int32(first), np.int32(stop))
        for task in np.flatnonzero(totals.pop("void")):
            raise no_instance(training.tasks[task])
    if not all(np.isfinite(values).all() for values in jax.device_get(totals).values()):
        raise ValueError(f"The loss is not finite by update {stop:,}. Lower learning_rate, or the losses' weights.")
    return learner, totals


def _publish(folder: Path, tasks: list[str], reports: list[Report], tell: Callable[[str], object]) -> None:
    last, scores = reports[-1], []
    for task, likeliest, sampled in zip(tasks, last.likeliest, last.sampled, strict=True):
        training = last.training.get(f"train_success/{task}")
        more = "" if training is None else f", {training:.1%} in training"
        scores.append(f"{task} {likeliest:.1%} ({sampled:.1%} sampled{more})")
    tell(f"{last.steps:,} steps, {last.seconds:.0f} s: {', '.join(scores)}")
    write_curve(folder, tasks, reports)


def _refreshed(batch: MixedBatch, state: MixedState, key: PRNGKeyArray) -> MixedBatch:
    each = zip(batch.envs, state.episodes, strict=True)
    return dataclasses.replace(batch, envs=[refreshed(env, key, own) for env, own in each])
