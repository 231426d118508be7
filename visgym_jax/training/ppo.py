"""PPO with a rollout and its update in one program, over the slots of all devices.

The buffer holds states, and each minibatch draws its frames again.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jaxtyping import Array, Float32, PRNGKeyArray

from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.training.heads import Head
from visgym_jax.training.network import Network
from visgym_jax.training.settings import Hyperparameters

_AXIS = "slots"


class Learner(NamedTuple):
    params: Any
    optimiser: Any
    key: PRNGKeyArray
    distances: Float32[Array, " tasks"]  # Each task's mean at the start, which is the unit of shaping.
    state: MixedState


class Samples(NamedTuple):
    states: State
    choices: Action
    log_chances: Array
    advantages: Array
    returns: Array


_LAYOUT = Learner(*[PartitionSpec()] * 4, PartitionSpec(_AXIS))  # type: ignore[arg-type, call-arg]


@dataclasses.dataclass(frozen=True)
class PPO:
    settings: Hyperparameters
    heads: tuple[Head, ...]  # One for each task.

    @functools.cached_property
    def mesh(self) -> jax.sharding.Mesh:
        return jax.make_mesh((jax.device_count(),), (_AXIS,), (AxisType.Auto,))

    @property
    def network(self) -> Network:
        own = self.settings
        return Network(tuple(head.size for head in self.heads), own.patch, own.channels, own.blocks, own.width)

    @property
    def optimiser(self) -> optax.GradientTransformation:
        own = self.settings
        count = own.updates(len(self.heads)) * own.epochs * own.minibatches
        rate = optax.linear_schedule(own.learning_rate, 0, count)
        return optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, eps=1e-6))

    def start(self, batch: MixedBatch) -> Learner:
        shardings = jax.tree.map(functools.partial(NamedSharding, self.mesh), _LAYOUT)
        return jax.device_put(self._start(batch), shardings)

    @functools.partial(jax.jit, static_argnums=0)
    def _start(self, batch: MixedBatch) -> Learner:
        keys, params = jax.random.split(jax.random.key(self.settings.seed), 3), dict[str, Any]()
        state, _ = batch.reset(keys[0])
        for task, (group, own) in enumerate(zip(batch.groups, state.episodes, strict=True)):
            params |= self.network.init(keys[1], group.render(own), jnp.ones(group.num_envs), task)["params"]
        distances = [jax.vmap(env.distance)(own).mean() for env, own in zip(batch.envs, state.episodes, strict=True)]
        return Learner(params, self.optimiser.init(params), keys[2], jnp.stack(distances) + 1e-6, state)

    def look(self, params: Any, task: int, env: Env, states: State) -> tuple[Array, Array]:
        """The policy's outputs and the values, for a stack of one task's states."""
        frames, time_left = jax.vmap(env.render)(states), 1 - states.steps / env.max_steps
        return self.network.apply({"params": params}, frames, time_left, task)  # type: ignore[return-value]

    @functools.partial(jax.jit, static_argnums=0)
    def update(self, batch: MixedBatch, learner: Learner) -> Learner:
        whole = PartitionSpec()
        spread = jax.shard_map(
            self._update, mesh=self.mesh, in_specs=(whole, _LAYOUT), out_specs=_LAYOUT, check_vma=False
        )
        return spread(batch, learner)

    def _update(self, batch: MixedBatch, learner: Learner) -> Learner:
        own, (key, shared) = self.settings, jax.random.split(learner.key)
        *keys, shuffling = jax.random.split(jax.random.fold_in(shared, lax.axis_index(_AXIS)), len(self.heads) + 1)
        states, buffers = zip(
            *(self._collect(learner, task, group, keys[task]) for task, group in enumerate(batch.groups)), strict=True
        )

        def learn(carry: tuple[Any, Any], picks: Array) -> tuple[tuple[Any, Any], None]:
            def loss(params: Any) -> Array:
                minibatch = jax.tree.map(lambda leaf: leaf[picks], buffers)
                return jnp.stack([self._loss(params, n, env, minibatch[n]) for n, env in enumerate(batch.envs)]).mean()

            changes, optimiser = self.optimiser.update(lax.pmean(jax.grad(loss)(carry[0]), _AXIS), carry[1])
            return (optax.apply_updates(carry[0], changes), optimiser), None

        count = len(buffers[0].returns)
        orders = jax.vmap(lambda key: jax.random.permutation(key, count))(jax.random.split(shuffling, own.epochs))
        (params, optimiser), _ = lax.scan(learn, learner[:2], orders.reshape(own.epochs * own.minibatches, -1))
        return Learner(params, optimiser, key, learner.distances, MixedState(states))

    def _collect(self, learner: Learner, task: int, batch: Batch, key: PRNGKeyArray) -> tuple[BatchState, Samples]:
        own, env, head = self.settings, batch.env, self.heads[task]

        def act(state: BatchState, key: PRNGKeyArray) -> tuple[BatchState, Any]:
            outputs, values = self.look(learner.params, task, env, state.episodes)
            choices = jax.vmap(head.sample)(outputs, jax.random.split(key, len(outputs)))
            after, step = batch.step(state, jax.vmap(head.actions.nearest)(choices))
            reward = step.reward
            if own.shaping:
                gain = jax.vmap(env.distance)(state.episodes) - jax.vmap(env.distance)(step.final_state)
                reward += own.shaping * gain / learner.distances[task]
            return after, (
                (state.episodes, choices, jax.vmap(head.log_chance)(outputs, choices)),
                reward,
                step.done,
                values,
            )

        def look_back(later: tuple[Array, Array], step: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
            (value_then, advantage_then), (reward, done, value) = later, step
            # The cap ends an episode as a stop does, since the value knows the time.
            advantage = reward - value + own.discount * ~done * (value_then + own.trace_decay * advantage_then)
            return (value, advantage), advantage

        state, (seen, *steps) = lax.scan(act, learner.state.groups[task], jax.random.split(key, own.horizon))
        last = self.look(learner.params, task, env, state.episodes)[1]
        _, advantages = lax.scan(look_back, (last, jnp.zeros_like(last)), tuple(steps), reverse=True)
        samples = Samples(*seen, jax.nn.standardize(advantages, (0, 1)), advantages + steps[-1])  # type: ignore[call-arg]
        return state, jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), samples)

    def _loss(self, params: Any, task: int, env: Env, samples: Samples) -> Array:
        own, head = self.settings, self.heads[task]
        outputs, values = self.look(params, task, env, samples.states)
        ratios = jnp.exp(jnp.minimum(jax.vmap(head.log_chance)(outputs, samples.choices) - samples.log_chances, 10))
        clipped = jnp.clip(ratios, 1 - own.clip, 1 + own.clip)
        losses = -jnp.minimum(ratios * samples.advantages, clipped * samples.advantages)
        losses += own.value_weight * (values - samples.returns) ** 2 - own.exploration * jax.vmap(head.spread)(outputs)
        if own.imitation:  # With the whole cap ahead, the oracle swaps, and never reorders.
            advice = jax.vmap(env.oracle)(samples.states._replace(steps=jnp.zeros_like(samples.states.steps)))
            losses -= own.imitation * jnp.maximum(jax.vmap(head.log_chance)(outputs, advice), -1e6)
        return losses.mean()

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def score(self, params: Any, task: int, env: Env, temperature: float) -> Float32[Array, ""]:
        """The share won of the same `test_episodes` every time."""
        head, keys = self.heads[task], jax.random.split(jax.random.key(0), self.settings.test_episodes)

        def act(states: State, number: Array) -> tuple[State, Array]:
            outputs, _ = self.look(params, task, env, states)
            noise = jax.random.split(jax.random.fold_in(jax.random.key(1), number), len(keys))
            choices = jax.vmap(head.sample, (0, 0, None))(outputs, noise, temperature)
            states, step = jax.vmap(env.step)(states, jax.vmap(head.actions.nearest)(choices))
            return states, step.reward

        return lax.scan(act, jax.vmap(env.reset)(keys), jnp.arange(env.max_steps))[1].sum(axis=0).mean()
