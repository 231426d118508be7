"""A network with its parameters, as a policy for `rollout`."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float32, Int32, PRNGKeyArray

from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, Frames
from visgym_jax.core.codec import Codec
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, pick
from visgym_jax.core.interfaces import Task
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.core.rollout import Actor
from visgym_jax.core.settings import REVISION
from visgym_jax.legacy.first_network import FirstNetwork
from visgym_jax.legacy.revisions import split_has_moved
from visgym_jax.registry import describe, options_for
from visgym_jax.runtime import varying
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.entries import entry
from visgym_jax.training import heads
from visgym_jax.training.network import Inputs, Network, patches_of
from visgym_jax.training.settings import Training


class Recall(NamedTuple):
    """What a policy carries from one step to the next, for each slot."""

    memory: Float32[Array, "slots size"]
    choices: Float32[Array, "slots 1+places"]
    outcomes: Int32[Array, " slots"]


class Decision(NamedTuple):
    memory: Float32[Array, "slots size"]
    choices: Float32[Array, "slots 1+places"]
    log_probs: Float32[Array, " slots"]
    values: Float32[Array, " slots"]


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["params", "temperature"],
    meta_fields=["network", "tasks", "side", "revision"],
)
@dataclasses.dataclass(frozen=True, eq=False)
class Policy(Actor):
    """It plays any preset of the tasks that it was trained on, at the resolution that it was trained at.

    `envs` and `episodes` have an entry for each group of slots, as in a `MixedBatch`.
    """

    params: Any
    temperature: Float32[Any, ""]  # 0 takes the likeliest actions, and 1 samples them as in training.
    network: Network | FirstNetwork
    tasks: tuple[str, ...]
    side: int
    revision: int = REVISION  # That of the split on which it was trained.

    @classmethod
    def of(cls, training: Training, params: Any = None, temperature: float = 1.0) -> "Policy":
        own, options = training.hyperparameters, options_for(training.tasks, training.options)
        actions = tuple(describe(task, **options[task]).actions for task in training.tasks)
        sizes = own.patch, own.channels, own.blocks, own.width
        if training.version == 1:
            network: Any = FirstNetwork(actions, *sizes)
        else:
            usual, codec = "float32" if default_device().platform == "cpu" else "bfloat16", Codec.of(actions, ())
            dtype = usual if own.precision == "auto" else own.precision
            network = Network(len(actions), codec.places, codec.bins, *sizes, own.memory, own.comparisons, dtype)
        return cls(params, np.float32(temperature), network, tuple(training.tasks), training.options["resolution"])

    def bind(self, batch: Batch | MixedBatch, state: Any) -> tuple[Partial, Recall]:
        envs, episodes = _groups(batch, state)
        for env in envs:
            self.require_held_out(env)
        return Partial(_act, self, batch), self.blank(envs, sum(len(own.steps) for own in episodes))

    def require_held_out(self, env: Env) -> None:
        if env.settings.split == "test" and self.revision < REVISION == env.sieve.revision and split_has_moved(env):
            raise ValueError(
                f"This policy was trained under an earlier split of {env.id}, and may have seen what is now the test "
                "split. Train it again for a held-out score. With the option split=None it plays all instances, which "
                "are held out only if they come from files that it was not trained on."
            )

    def blank(self, envs: Sequence[Env], slots: int) -> Recall:
        memory, choices = (
            jnp.zeros((slots, x), jnp.float32) for x in (self.network.memory, 1 + self.codec(envs).places)
        )
        return Recall(memory, choices, jnp.zeros(slots, jnp.int32))

    def codec(self, envs: Sequence[Env]) -> Codec:
        """Raises if the policy cannot play one of these."""
        codec = self.network.codec_for(tuple(env.actions for env in envs), tuple(map(self._task_of, envs)))
        for env in envs:
            if env.frame_shape != (self.side, self.side, 3):
                raise ValueError(f"This policy sees {self.side} x {self.side} frames. Pass resolution={self.side}.")
            if env.actions.places > codec.places:
                raise ValueError(f"{env.id} has actions with more arguments than this policy was trained to give.")
        return codec

    def inputs(
        self, envs: Sequence[Env], episodes: Sequence[State], frames: Frames, choices: Any, outcomes: Any
    ) -> Inputs:
        """`choices` and `outcomes` are those of each slot's last action."""
        groups, pairs = groups_of(episodes), list(zip(envs, episodes, strict=True))
        has_words = any(type(env.rules).caption is not Task.caption for env in envs)
        captions = jnp.concatenate([jax.vmap(env.caption)(own) for env, own in pairs]) if has_words else None
        spent = jnp.concatenate([own.steps / np.float32(env.max_steps) for env, own in pairs]).astype(jnp.float32)
        tasks = jnp.array([self._task_of(env) for env in envs], jnp.int32)[groups]
        return Inputs(
            patches_of(frames, self.network.patch), captions, tasks, groups, choices, outcomes, spent == 0, 1 - spent
        )

    def log_probs(self, codec: Codec, features: Array, groups: Array, choices: heads.Choices) -> heads.Logits:
        """For each slot and place, the distribution given the choice in the places before."""
        logits: Any = self.network.apply(self._variables, features, codec, groups, choices, method="logits")
        return heads.masked(logits, codec.mask(choices, groups))

    def perceive(self, inputs: Inputs, memory: Array) -> tuple[Array, Array, Array]:
        """For inputs by step and slot: the memory after the last step, and each step's features and value."""
        return self.network.apply(self._variables, inputs, memory)  # type: ignore[return-value]

    def decide(self, codec: Codec, inputs: Inputs, memory: Array, key: PRNGKeyArray) -> Decision:
        """One step of each slot, in one pass over them all."""
        memory, features, values = self.perceive(pick(inputs, None), memory)
        blank = jnp.zeros_like(inputs.last_choices)
        noise = self.temperature * jax.random.gumbel(key, (*blank.shape, codec.bins), jnp.float32)

        def choose(place: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            log_probs = self.log_probs(codec, features[0], inputs.groups, carry[0])
            likeliest = heads.likeliest(log_probs, codec.is_ordered(carry[0], inputs.groups))
            chosen = jnp.where(self.temperature > 0, (log_probs + noise).argmax(axis=-1), likeliest)
            return jnp.where(np.arange(1 + codec.places) == place, chosen, carry[0]), log_probs

        choices, log_probs = varying.fori_loop(1 + codec.used_places, choose, (blank, jnp.zeros_like(noise)), features)
        return Decision(memory, choices, heads.log_prob(log_probs, choices), values[0])

    def commit(self, envs: Sequence[Env], episodes: Sequence[State], decision: Decision) -> tuple[Recall, Action]:
        """The actions, and what to remember of them. `rollout` tells a policy no outcomes, so it works them out."""
        actions, outcomes, first = self.codec(envs).decode(decision.choices, groups_of(episodes)), [], 0
        for env, own in zip(envs, episodes, strict=True):
            span = slice(first, first := first + len(own.steps))
            step = jax.vmap(env.step)(own, Action(actions.name[span], actions.args[span, : env.actions.width]))[1]
            outcomes.append(step.outcome)
        return Recall(decision.memory, decision.choices, jnp.concatenate(outcomes)), actions

    @entry
    def act(
        self, envs: Sequence[Env], recall: Recall, key: PRNGKeyArray, episodes: Sequence[State], frames: Frames
    ) -> tuple[Recall, Action]:
        inputs = self.inputs(envs, episodes, frames, recall.choices, recall.outcomes)
        return self.commit(envs, episodes, self.decide(self.codec(envs), inputs, recall.memory, key))

    @property
    def _variables(self) -> dict[str, Any]:
        return {"params": self.params}

    def _task_of(self, env: Env) -> int:
        """The preset's own number among the policy's tasks, or else that of another preset of its task."""
        numbers = [number for number, task in enumerate(self.tasks) if task.split("/")[0] == env.id.split("/")[0]]
        if not numbers:
            raise ValueError(f"This policy cannot play {env.id}. It was trained on {', '.join(self.tasks)}.")
        return self.tasks.index(env.id) if env.id in self.tasks else numbers[0]


def groups_of(episodes: Sequence[State]) -> Int32[Array, " slots"]:
    return jnp.asarray(np.repeat(np.arange(len(episodes), dtype=np.int32), [len(own.steps) for own in episodes]))


def _groups(batch: Batch | MixedBatch, state: Any) -> tuple[Sequence[Env], Sequence[State]]:
    return (batch.envs, state.episodes) if isinstance(batch, MixedBatch) else ([batch.env], [state.episodes])


def _act(policy: Policy, batch: Any, recall: Recall, key: PRNGKeyArray, state: Any, frames: Frames | None) -> Any:
    envs, episodes = _groups(batch, state)
    return policy.act(envs, recall, key, episodes, batch.render(state.episodes) if frames is None else frames)
