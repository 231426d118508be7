"""Plays a batch under a policy, and keeps what there is to learn from."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, PRNGKeyArray

from visgym_jax.core.episode import Step
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.training.heads import Choices
from visgym_jax.training.network import Inputs
from visgym_jax.training.policy import Policy, Recall


class Record(NamedTuple):
    """What the policy saw and did in a step, and what it should have done."""

    inputs: Inputs
    choices: Choices
    log_probs: Float32[Array, "*batch"]
    values: Float32[Array, "*batch"]
    is_own: Bool[Array, "*batch"]  # Whether the policy made the choice, and not its teacher.
    targets: Choices
    is_taught: Bool[Array, "*batch"]  # Whether there is a target.


class Samples(NamedTuple):
    """Every leaf is by step and then by slot."""

    memory: Float32[Array, "1 slots size"]  # Before the first step.
    record: Record
    advantages: Float32[Array, "steps slots"]
    returns: Float32[Array, "steps slots"]


def seen(batch: MixedBatch, policy: Policy, state: MixedState, recall: Recall) -> Inputs:
    return policy.inputs(batch.envs, state.episodes, batch.render(state.episodes), recall.choices, recall.outcomes)


def play(
    batch: MixedBatch,
    policy: Policy,
    state: MixedState,
    recall: Recall,
    keys: PRNGKeyArray,
    is_guided: Bool[Array, " slots"] | None,
) -> tuple[tuple[MixedState, Recall], tuple[Record, Step]]:
    """A step for each key. With `is_guided` the oracle gives targets, and plays the slots that it flags."""
    codec = policy.codec(batch.envs)

    def advance(carry: tuple[MixedState, Recall], key: PRNGKeyArray) -> tuple[Any, tuple[Record, Step]]:
        state, recall = carry
        inputs = seen(batch, policy, state, recall)
        memory, choices, log_probs, values = policy.decide(codec, inputs, recall.memory, key)
        targets, is_taught = choices, jnp.zeros_like(inputs.is_first)
        is_own = ~is_taught
        if is_guided is not None:  # With the whole cap ahead of it, the oracle swaps and does not reorder.
            anew = [own._replace(steps=jnp.zeros_like(own.steps)) for own in state.episodes]
            advice = batch.join([jax.vmap(env.oracle)(own) for env, own in zip(batch.envs, anew, strict=True)])
            targets = codec.encode(advice, inputs.groups, exact=True)
            is_taught = targets[:, 0] >= 0
            is_own = ~(is_guided & is_taught)
            choices = jnp.where(is_own[:, None], choices, targets)
        state, step = batch.step(state, codec.decode(choices, inputs.groups))
        record = Record(inputs, choices, log_probs, values, is_own, targets, is_taught)
        return (state, Recall(memory, choices, step.outcome)), (record, step._replace(final_state=None))

    return lax.scan(advance, (state, recall), keys)
