"""Recurrent PPO on a `MixedBatch`, over the slots of all devices, with an optional loss on a teacher's actions.

`collect` is one program, and so is a step of the optimiser. Those steps are not put in a scan, where XLA's gradient of
a convolution is many times slower on CPU.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.sharding import AxisType, PartitionSpec
from jaxtyping import Array, Float32, Int32, PRNGKeyArray

from visgym_jax.core.episode import Outcome
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.training import curriculum, heads
from visgym_jax.training.experience import Samples, play, samples_of, shaped_rewards
from visgym_jax.training.policy import Policy, Recall, groups_of
from visgym_jax.training.settings import Hyperparameters

AXIS = "slots"
WHOLE, SHARDED = PartitionSpec(), PartitionSpec(AXIS)


class Learner(NamedTuple):
    params: Any
    optimiser: Any
    key: PRNGKeyArray
    distances: Float32[Array, " slots"]  # With shaping, the first distance of each slot's episode, once it has moved.
    frontier: Float32[Array, " tasks"]  # The curriculum's.
    state: MixedState
    recall: Recall


LAYOUT = Learner(WHOLE, WHOLE, WHOLE, SHARDED, WHOLE, SHARDED, SHARDED)  # type: ignore[arg-type]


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
    head: heads.Head
    optimiser: optax.GradientTransformation

    @functools.cached_property
    def mesh(self) -> jax.sharding.Mesh:
        return jax.make_mesh((jax.device_count(),), (AXIS,), (AxisType.Auto,))

    def with_params(self, params: Any) -> Policy:
        return dataclasses.replace(self.policy, params=params)

    @functools.partial(jax.jit, static_argnums=0)
    def collect(self, batch: MixedBatch, learner: Learner, guided: Any) -> tuple[Learner, Samples, dict[str, Array]]:
        """A rollout's samples, and its totals for each task. The oracle plays the share `guided` of the slots."""
        specs: Any = {"in_specs": (WHOLE, LAYOUT, WHOLE), "out_specs": (LAYOUT, SHARDED, WHOLE)}
        return jax.shard_map(self._collect, mesh=self.mesh, check_vma=False, **specs)(batch, learner, guided)

    def _collect(self, batch: MixedBatch, learner: Learner, guided: Array) -> tuple[Learner, Samples, dict[str, Array]]:
        own, policy, state = self.settings, self.with_params(learner.params), learner.state
        key, shared = jax.random.split(learner.key)
        groups, shares = groups_of(state.episodes), jnp.concatenate([x.slots for x in state.groups]) / own.num_envs
        if own.curriculum:
            state = batch.set_difficulty(state, curriculum.difficulties(learner.frontier[groups], shares))
        own_key, is_guided = (
            jax.random.fold_in(shared, lax.axis_index(AXIS)),
            shares < guided if own.imitation else None,
        )
        state, recall, trajectory, record = play(batch, policy, state, learner.recall, own_key, own.horizon, is_guided)

        steps, rewards = trajectory.steps, trajectory.steps.reward
        if own.shaping:
            rewards, distances = shaped_rewards(batch, trajectory, own.shaping, learner.distances)
            learner = learner._replace(distances=distances)
        last = policy.inputs(batch.envs, state.episodes, batch.render(state.episodes), recall.choices, recall.outcomes)
        last_values = policy.perceive(jax.tree.map(lambda leaf: leaf[:, None], last), recall.memory)[2][:, 0]
        advantages = gae(rewards, record.values, steps.done, last_values, own.discount, own.trace_decay)

        def totals(values: Array) -> Float32[Array, " tasks"]:
            """Over the steps that the policy played itself."""
            return lax.psum(jax.ops.segment_sum((values * record.is_own).sum(axis=0), groups, len(batch.envs)), AXIS)

        counts = {"episodes": steps.done, "wins": steps.reward, "rewards": rewards, "steps": jnp.ones_like(rewards)}
        sums = jax.tree.map(totals, counts | {"void": steps.outcome == int(Outcome.NO_INSTANCE)})
        centred = advantages - (totals(advantages) / (sums["steps"] + 1e-8))[groups]
        scaled = centred * lax.rsqrt(totals(centred**2) / (sums["steps"] + 1e-8) + 1e-5)[groups]
        samples = samples_of(batch, policy, learner.recall, trajectory, record, scaled, advantages + record.values)
        frontier = learner.frontier
        if own.curriculum:
            frontier = curriculum.moved(frontier, sums["wins"], sums["episodes"], own.target_success)
        return learner._replace(key=key, frontier=frontier, state=state, recall=recall), samples, sums

    @functools.partial(jax.jit, static_argnums=0)
    def learn(self, params: Any, optimiser: Any, samples: Samples, picks: Int32[Array, " slots"]) -> tuple[Any, ...]:
        """A step of the optimiser on these of each device's slots. It also gives the losses."""

        def gradient(params: Any, samples: Samples, picks: Array) -> Any:
            minibatch = jax.tree.map(lambda leaf: leaf[picks], samples)
            return lax.pmean(jax.grad(self._loss, has_aux=True)(params, minibatch), AXIS)

        specs: Any = {"in_specs": (WHOLE, SHARDED, WHOLE), "out_specs": WHOLE}
        grads, losses = jax.shard_map(gradient, mesh=self.mesh, check_vma=False, **specs)(params, samples, picks)
        changes, optimiser = self.optimiser.update(grads, optimiser, params)
        return optax.apply_updates(params, changes), optimiser, losses

    def _loss(self, params: Any, samples: Samples) -> tuple[Array, dict[str, Array]]:
        own, policy, record = self.settings, self.with_params(params), samples.record
        _, features, values = policy.perceive(samples.inputs, samples.memory)
        log_probs = policy.log_probs(self.head, features, samples.inputs.groups, record.choices)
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
            taught = policy.log_probs(self.head, features, samples.inputs.groups, record.targets)
            losses["imitation_loss"] = -(heads.log_prob(taught, record.targets) * record.is_taught).mean()
            total += (own.imitation or 1) * losses["imitation_loss"]
        return total, losses
