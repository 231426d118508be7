"""Recurrent PPO on a `MixedBatch` as pure functions, with an optional loss on a teacher's actions."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float32, Int32, PRNGKeyArray

from visgym_jax.core.episode import Outcome, pick
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.training import curriculum, heads
from visgym_jax.training.experience import Samples, play, seen
from visgym_jax.training.optimisers import optimiser_for
from visgym_jax.training.policy import Policy, Recall, groups_of
from visgym_jax.training.settings import Hyperparameters, Training

Totals = dict[str, Array]
"""What an update reports: sums and the mean difficulty for each task, and the mean losses."""


class Learner(NamedTuple):
    params: Any
    optimiser: Any
    key: PRNGKeyArray
    frontier: Float32[Array, " tasks"]  # The curriculum's.
    state: MixedState
    recall: Recall


def gae(rewards: Array, values: Array, done: Array, last_values: Array, discount: float, gae_lambda: float) -> Array:
    """Generalised advantage estimation, by step and slot. The cap ends an episode too: the value knows the time."""

    def back(later: tuple[Array, Array], step: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (next_value, next_advantage), (reward, value, done) = later, step
        advantage = reward - value + discount * ~done * (next_value + gae_lambda * next_advantage)
        return (value, advantage), advantage

    return lax.scan(back, (last_values, jnp.zeros_like(last_values)), (rewards, values, done), reverse=True)[1]


@dataclasses.dataclass(frozen=True, eq=False)
class PPO:
    settings: Hyperparameters
    policy: Policy  # Without parameters.
    optimiser: optax.GradientTransformation
    minibatches: int
    axes: tuple[str, ...] = ()  # Those of the `shard_map` over the slots, if `update` is called in one.

    @classmethod
    def of(cls, training: Training, devices: int = 1, axes: tuple[str, ...] = ()) -> "PPO":
        own, tasks = training.hyperparameters, len(training.tasks)
        slots = tasks * own.num_envs // devices
        minibatches = max(count for count in range(1, min(slots, own.minibatches) + 1) if slots % count == 0)
        optimiser = optimiser_for(own, own.updates(tasks) * own.epochs * minibatches)
        return cls(own, Policy.of(training), optimiser, minibatches, axes)

    def with_params(self, params: Any) -> Policy:
        return dataclasses.replace(self.policy, params=params)

    def begin(self, batch: MixedBatch, key: PRNGKeyArray) -> Learner:
        keys, recall = jax.random.split(key, 3), self.policy.blank(batch.envs, batch.num_envs)
        own, frontier = self.settings, 0 if self.settings.curriculum else curriculum.END
        shares = jnp.tile(jnp.arange(own.num_envs, dtype=jnp.float32) / own.num_envs, len(batch.envs))
        state, _ = batch.reset(keys[0], difficulty=curriculum.difficulties(own, jnp.float32(frontier), shares))
        inputs = seen(batch, self.policy, state, recall)

        def every_layer(network: Any) -> Any:
            _, features, _ = network(pick(inputs, None), recall.memory)
            return network.logits(features[0], self.policy.codec(batch.envs), inputs.groups, recall.choices)

        # With JAX's default generator, a draw for each layer would take ten seconds to compile.
        key = jax.random.wrap_key_data(jnp.tile(jax.random.key_data(keys[1]), 2)[:4], impl="unsafe_rbg")
        params = self.policy.network.init(key, method=every_layer)["params"]
        frontiers = jnp.full(len(batch.envs), frontier, jnp.float32)
        return Learner(params, self.optimiser.init(params), keys[2], frontiers, state, recall)

    def update(self, batch: MixedBatch, learner: Learner, number: Int32[Array, ""]) -> tuple[Learner, Totals]:
        """One rollout, and the optimiser's steps on it."""
        own, progress = self.settings, number.astype(jnp.float32) / self.settings.updates(len(batch.envs))
        guided = own.guidance + (own.final_guidance - own.guidance) * jnp.minimum(2 * progress, 1)
        learner, samples, totals = self.collect(batch, learner, guided)
        learner, losses = self.learn(batch, learner, samples)
        return learner, totals | losses

    def collect(self, batch: MixedBatch, learner: Learner, guided: Array) -> tuple[Learner, Samples, Totals]:
        """The oracle plays the share `guided` of the slots."""
        own, policy, state = self.settings, self.with_params(learner.params), learner.state
        key, shared = jax.random.split(learner.key)
        groups, slots = groups_of(state.episodes), jnp.concatenate([x.slots for x in state.groups])
        shares = slots.astype(jnp.float32) / own.num_envs
        if own.curriculum:
            state = batch.set_difficulty(state, curriculum.difficulties(own, learner.frontier[groups], shares))
        keys = jax.random.split(jax.random.fold_in(shared, slots[0]), own.horizon)  # Each device has its own.
        is_guided = shares < guided if own.imitation else None
        (state, recall), (record, steps) = play(batch, policy, state, learner.recall, keys, is_guided)

        last = pick(seen(batch, policy, state, recall), None)
        rewards, last_values = steps.shaped_reward, policy.perceive(last, recall.memory)[2][0]
        advantages = gae(rewards, record.values, steps.done, last_values, own.discount, own.trace_decay)

        def by_task(values: Array) -> Float32[Array, " tasks"]:
            return lax.psum(jax.ops.segment_sum(values.astype(jnp.float32), groups, len(batch.envs)), self.axes)

        def totals(values: Array) -> Float32[Array, " tasks"]:
            """Over the steps that the policy played itself."""
            return by_task((values * record.is_own).sum(axis=0))

        counts = {"episodes": steps.done, "wins": steps.reward, "rewards": rewards, "steps": jnp.ones_like(rewards)}
        sums = jax.tree.map(totals, counts)
        sums["void"] = by_task((steps.outcome == int(Outcome.NO_INSTANCE)).sum(axis=0))
        sums["difficulty"] = by_task(jnp.concatenate([x.difficulty for x in state.groups])) / own.num_envs
        centred = advantages - (totals(advantages) / (sums["steps"] + 1e-8))[groups]
        scaled = centred * lax.rsqrt(totals(centred**2) / (sums["steps"] + 1e-8) + 1e-5)[groups]
        samples = Samples(learner.recall.memory[None], record, scaled, advantages + record.values)
        frontier = learner.frontier
        if own.curriculum:
            frontier = curriculum.moved(frontier, sums["wins"], sums["episodes"], own.target_success)
        return learner._replace(key=key, frontier=frontier, state=state, recall=recall), samples, sums

    def learn(self, batch: MixedBatch, learner: Learner, samples: Samples) -> tuple[Learner, Totals]:
        """A minibatch takes every so manyth slot, and so has its share of each task, difficulty and player."""
        codec, count = self.policy.codec(batch.envs), self.minibatches

        def descend(carry: tuple[Any, Any], first: Array) -> tuple[tuple[Any, Any], Totals]:
            params, optimiser = carry
            minibatch = jax.tree.map(lambda x: x.reshape(len(x), -1, count, *x.shape[2:])[:, :, first], samples)
            grads, losses = lax.pmean(jax.grad(self._loss, has_aux=True)(params, codec, minibatch), self.axes)
            changes, optimiser = self.optimiser.update(grads, optimiser, params)
            return (optax.apply_updates(params, changes), optimiser), losses

        firsts = jnp.arange(self.settings.epochs * count, dtype=jnp.int32) % count
        (params, optimiser), losses = lax.scan(descend, (learner.params, learner.optimiser), firsts)
        return learner._replace(params=params, optimiser=optimiser), jax.tree.map(jnp.mean, losses)

    def _loss(self, params: Any, codec: Any, samples: Samples) -> tuple[Array, Totals]:
        own, policy, record = self.settings, self.with_params(params), samples.record
        _, features, values = policy.perceive(record.inputs, samples.memory[0])
        log_probs = policy.log_probs(codec, features, record.inputs.groups, record.choices)
        ratios = jnp.exp(jnp.minimum(heads.log_prob(log_probs, record.choices) - record.log_probs, 10))
        gains = jnp.minimum(ratios * samples.advantages, ratios.clip(1 - own.clip, 1 + own.clip) * samples.advantages)
        losses = {
            "policy_loss": -(gains * record.is_own).mean(),
            "value_loss": ((values - samples.returns) ** 2 * record.is_own).mean(),
            "entropy": heads.entropy(log_probs).sum(axis=-1).mean(),
        }
        bonus = (heads.exploration_bonus(log_probs) * record.is_own).mean()
        total = losses["policy_loss"] + own.value_weight * losses["value_loss"] - own.exploration * bonus
        if own.imitation or own.strategy:
            taught = policy.log_probs(codec, features, record.inputs.groups, record.targets)
            losses["imitation_loss"] = -(heads.log_prob(taught, record.targets) * record.is_taught).mean()
            total += (own.imitation or 1) * losses["imitation_loss"]
        return total, losses
