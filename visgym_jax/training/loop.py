"""A training run: it updates, scores on the test split, saves, and goes on from its last checkpoint."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from jax.sharding import NamedSharding
from jaxtyping import PRNGKeyArray

from visgym_jax.checkpoints import save_checkpoint
from visgym_jax.core.batch import require_room
from visgym_jax.core.env import Env
from visgym_jax.core.instances import no_instance
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.core.windows import refreshed, windowed
from visgym_jax.data.banks.loader import is_due
from visgym_jax.files import require_equal, write_json
from visgym_jax.folders import Outputs, claimed
from visgym_jax.legacy.revisions import as_it_was
from visgym_jax.registry import make, options_for
from visgym_jax.training.demonstrations import demonstrate, require_strategy
from visgym_jax.training.history import Log, Report, Tally, write_curve
from visgym_jax.training.learners import minibatches_of, ppo_for, require_room_to_learn, resume
from visgym_jax.training.policy import Policy
from visgym_jax.training.ppo import PPO, SHARDED, Learner
from visgym_jax.training.scoring import Scorer
from visgym_jax.training.settings import RECORD, Training, read_training

OUTPUTS = Outputs(
    RECORD, ("tasks", "hyperparameters"), ["curve.json", "curve.png", "policy.gif", "checkpoints/**/*", "tensorboard/*"]
)

_LOG_EVERY = 8  # Updates.


def train(training: Training, folder: Path, advance: Callable[[int], object], tell: Callable[[str], object]) -> None:
    """`advance` gets the number of updates made since its last call, and `tell` each score."""
    own, tasks, options = training.hyperparameters, training.tasks, options_for(training.tasks, training.options)
    if "split" in training.options:
        raise ValueError("Training sets the option split itself: train for learning, and test for scoring.")
    envs = [windowed(make(task, split="train", **options[task])) for task in tasks]
    # Files are drawn from half of a window. That is then all of the test split, or an item for each episode scored.
    wide = {task: {"window": 2 * own.test_episodes} if env.bank else {} for task, env in zip(tasks, envs, strict=True)}
    tests = [make(task, split="test", **options[task] | wide[task]) for task in tasks]
    _require_fit(training, envs)
    batch = MixedBatch(envs, [own.num_envs] * len(envs))
    # A rollout keeps its frames, and they are copied once on the way to the optimiser.
    require_room(batch.groups * own.horizon, True, jax.random.key(0))
    require_room_to_learn(training, ppo := ppo_for(training, batch), batch)
    with claimed(folder, OUTPUTS):
        _run(_stored(training, folder), training, folder, ppo, batch, tests, advance, tell)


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
    ppo: PPO,
    batch: MixedBatch,
    tests: list[Env],
    advance: Callable[[int], object],
    tell: Callable[[str], object],
) -> None:
    own, tasks = training.hyperparameters, training.tasks
    started, steps_per_update = time.perf_counter(), batch.num_envs * own.horizon
    done, batch, learner, reports = resume(stored, ppo, batch, folder / "checkpoints")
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
            since_report, since_logged = Tally(tasks), Tally(tasks)
            for number in range(done, stage):
                if is_due(number * own.horizon, own.horizon):
                    batch = _refreshed(batch, learner.state, jax.random.fold_in(jax.random.key(own.seed), number))
                learner, totals = _update(training, ppo, batch, learner, number)
                since_report.add(totals)
                since_logged.add(totals)
                if (number + 1) % _LOG_EVERY == 0 or number + 1 == stage:
                    log.scalars((number + 1) * steps_per_update, since_logged.means())
                    since_logged = Tally(tasks)
                advance(1)

            done, means = stage, since_report.means()
            if done and not any(name.startswith("train_success") for name in means):  # Only its teacher has played.
                shares = Scorer(batch.envs, own.test_episodes).score(policy(1.0))
                trained = {f"train_success/{task}": share for task, share in zip(tasks, shares, strict=True)}
                log.scalars(done * steps_per_update, trained)
                means |= trained
            likeliest, sampled = (scorer.score(policy(temperature)) for temperature in (0.0, 1.0))
            reports.append(Report(done * steps_per_update, time.perf_counter() - started, likeliest, sampled, means))
            log.scores(reports[-1])
            if done:
                save_checkpoint(folder / "checkpoints", done, batch, learner, notes=msgspec.to_builtins(reports))
                write_json(folder / RECORD, training)  # It has more steps, if the run is being extended.
            _publish(folder, tasks, reports, tell)
    scorer.animate(policy(0.0), folder / "policy.gif")


def _update(training: Training, ppo: PPO, batch: MixedBatch, learner: Learner, number: int) -> tuple[Learner, Any]:
    """One rollout, and the optimiser's steps on it. Also gives its totals and losses."""
    own, totals = training.hyperparameters, {}
    if own.strategy:
        key, own_key = jax.random.split(learner.key)
        loose_key = jax.random.key(int(jax.random.bits(own_key, dtype=np.uint32)))  # It is not tied to the mesh.
        samples = demonstrate(batch, ppo.policy, loose_key, own.strategy, own.plan_steps)
        learner, samples = learner._replace(key=key), jax.device_put(samples, NamedSharding(ppo.mesh, SHARDED))
    else:
        guided = np.interp(number / own.updates(len(training.tasks)), [0, 0.5], [own.guidance, own.final_guidance])
        learner, samples, totals = ppo.collect(batch, learner, np.float32(guided))
        totals["difficulty"] = [np.asarray(group.difficulty).mean() for group in learner.state.groups]
        for task in np.flatnonzero(totals.pop("void")):
            raise no_instance(training.tasks[task])

    rng, slots = np.random.default_rng([own.seed, number]), batch.num_envs // jax.device_count()
    orders = np.array([rng.permutation(slots) for _ in range(own.epochs)], np.int32)
    params, optimiser, losses = learner.params, learner.optimiser, []
    for picks in orders.reshape(own.epochs * minibatches_of(training), -1):
        params, optimiser, own_losses = ppo.learn(params, optimiser, samples, picks)
        losses.append(jax.device_get(own_losses) if jax.device_count() > 1 else own_losses)
    means = jax.tree.map(lambda *values: np.mean(values), *jax.device_get(losses))
    if not np.isfinite(list(means.values())).all():
        raise ValueError(
            f"The loss is not finite in update {number + 1:,}. Lower learning_rate, or the losses' weights."
        )
    return learner._replace(params=params, optimiser=optimiser), totals | means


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


def _require_fit(training: Training, envs: list[Env]) -> None:
    own, devices = training.hyperparameters, jax.device_count()
    for env in envs:
        if env.settings.resolution is None or env.settings.resolution % own.patch:
            raise ValueError(f"The resolution must be a multiple of patch={own.patch}, not {env.settings.resolution}.")
    if own.num_envs % devices:
        raise ValueError(f"num_envs must divide among {devices} devices, which {own.num_envs} does not.")
    if own.plan_steps is not None and not own.strategy:
        raise ValueError("plan_steps is the length of a strategy's demonstrations, so it needs --strategy.")
    if own.strategy:
        require_strategy(envs, own.strategy, own.plan_steps)
    if own.curriculum and (own.strategy or (own.imitation and own.guidance == own.final_guidance == 1)):
        raise ValueError(
            "With a strategy, or with guidance and final_guidance at 1, the policy plays no episodes, so there is no "
            "success for a curriculum."
        )
