"""Where a run's learner comes from: made anew, or restored from a checkpoint of any version."""

import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.sharding import NamedSharding

from visgym_jax.checkpoints import latest_about, latest_arrays, restore_checkpoint
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.legacy.first_learner import restore_first_learner, stored_learner
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.limits import memory_of
from visgym_jax.training import curriculum
from visgym_jax.training.history import Report, reports_from
from visgym_jax.training.policy import Policy, groups_of
from visgym_jax.training.ppo import LAYOUT, PPO, Learner
from visgym_jax.training.settings import Training

_WARM_UP = 50  # Steps of the optimiser, or a tenth of them if that is fewer.


def minibatches_of(training: Training) -> int:
    slots = len(training.tasks) * training.hyperparameters.num_envs // jax.device_count()
    return max(count for count in range(1, min(slots, training.hyperparameters.minibatches) + 1) if slots % count == 0)


def ppo_for(training: Training, batch: MixedBatch) -> PPO:
    own, policy = training.hyperparameters, Policy.of(training)
    count = own.updates(len(training.tasks)) * own.epochs * minibatches_of(training)
    if count >= 1 << 31:  # optax counts them in 32 bits.
        raise ValueError(f"The optimiser would take {count:,} steps, over its limit of 2^31. Lower steps or epochs.")
    falling = optax.linear_schedule(own.learning_rate, 0, count)

    def rate(step: Any) -> Any:
        return falling(step) * jnp.minimum(1, (step + 1) / min(_WARM_UP, count / 10))

    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, eps=1e-6))
    return PPO(own, policy, policy.head(batch.envs), optimiser)


def require_room_to_learn(training: Training, ppo: PPO, batch: MixedBatch) -> None:
    """Counts the least that a device holds: Adam's arrays, a gradient, and the encoder's grids for one minibatch."""
    own, params = training.hyperparameters, jax.eval_shape(functools.partial(_begin, ppo), batch).params
    weights = sum(leaf.size for leaf in jax.tree.leaves(params))
    frames = batch.num_envs // jax.device_count() // minibatches_of(training) * own.horizon
    grids = frames * (ppo.policy.side // own.patch) ** 2 * own.channels * 2 * (1 + own.blocks)
    memory_of(default_device()).require(
        4 * (2 * 3 * weights + weights + grids),  # A step of the optimiser has the old arrays and the new at once.
        f"Training a network of {weights:,} parameters on {frames:,} frames at a time",
        "Lower width, memory, channels or blocks, or raise patch or minibatches.",
    )


def resume(
    training: Training, ppo: PPO, batch: MixedBatch, folder: Path
) -> tuple[int, MixedBatch, Learner, list[Report]]:
    """The updates made, and the batch, learner and reports as they then were. With no checkpoint, a new learner."""
    learner, about = _begin(ppo, batch), latest_about(folder)
    like, notes = learner, about.get("notes")
    if about and training.version < 3:  # Until it is saved again, it has one mean first distance for each task.
        like = learner._replace(distances=jnp.zeros_like(stored_learner(latest_arrays(folder))["distances"]))
    if training.version > 1 or notes is not None:
        done, batch, like = restore_checkpoint(folder, batch, like)
        reports = reports_from(notes or [])
    else:
        own, restore = training.hyperparameters, functools.partial(restore_checkpoint, folder, batch)
        done, batch, like, rows = restore_first_learner(restore, like, own.stages(len(training.tasks)))
        reports = [Report(stage * batch.num_envs * own.horizon, *rest) for stage, *rest in rows]
    if len(like.distances) != batch.num_envs:
        distances = jax.device_get(like.distances)[groups_of(like.state.episodes)]
        like = like._replace(distances=jax.device_put(distances, learner.distances.sharding))
    return done, batch, like, reports


def _begin(ppo: PPO, batch: MixedBatch) -> Learner:
    keys = jax.random.split(jax.random.key(ppo.settings.seed), 3)
    state, step = batch.reset(keys[0], difficulty=1.0)
    learner = _initial(ppo, batch, state, step.observation, keys)
    if ppo.settings.curriculum:
        learner = learner._replace(state=batch.reset(keys[0], difficulty=0.0)[0], frontier=0 * learner.frontier)
    return jax.device_put(learner, jax.tree.map(functools.partial(NamedSharding, ppo.mesh), LAYOUT))


@functools.partial(jax.jit, static_argnums=0)
def _initial(ppo: PPO, batch: MixedBatch, state: MixedState, frames: Any, keys: Any) -> Learner:
    recall = ppo.policy.blank(batch.envs, batch.num_envs)
    inputs = ppo.policy.inputs(batch.envs, state.episodes, frames, recall.choices, recall.outcomes)

    def every_layer(network: Any) -> Any:
        _, features, _ = network(jax.tree.map(lambda leaf: leaf[:, None], inputs), recall.memory)
        return network.logits(features[0, 0], ppo.head, inputs.groups[0], recall.choices[0])

    # With JAX's default generator, a draw for each layer would take ten seconds to compile.
    key = jax.random.wrap_key_data(jnp.tile(jax.random.key_data(keys[1]), 2)[:4], impl="unsafe_rbg")
    params = ppo.policy.network.init(key, method=every_layer)["params"]
    distances = jnp.zeros(batch.num_envs, jnp.float32)
    frontier = jnp.full(len(batch.envs), curriculum.END, jnp.float32)
    return Learner(params, ppo.optimiser.init(params), keys[2], distances, frontier, state, recall)
