"""Plays a rollout, and turns it into samples to learn from."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float32, PRNGKeyArray

from visgym_jax.core.batch import Frames
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.core.rollout import Trajectory, rollout
from visgym_jax.core.shaping import shaped_reward
from visgym_jax.training.network import Inputs
from visgym_jax.training.policy import Policy, Recall, groups_of


class Record(NamedTuple):
    """What the policy did in a step, and what it should have done."""

    choices: Float32[Array, "*batch 1+places"]
    log_probs: Float32[Array, "*batch"]
    values: Float32[Array, "*batch"]
    is_own: Bool[Array, "*batch"]  # Whether the policy made the choice, and not its teacher.
    targets: Float32[Array, "*batch 1+places"]
    is_taught: Bool[Array, "*batch"]  # Whether there is a target.


class Samples(NamedTuple):
    """Every leaf begins with the slots, and all but `memory` go on with the steps."""

    memory: Float32[Array, "slots size"]  # Before the first step.
    inputs: Inputs
    record: Record
    advantages: Float32[Array, "slots steps"]
    returns: Float32[Array, "slots steps"]


def play(
    batch: MixedBatch,
    policy: Policy,
    state: MixedState,
    recall: Recall,
    key: PRNGKeyArray,
    horizon: int,
    is_guided: Bool[Array, " slots"] | None,
) -> tuple[MixedState, Recall, Trajectory, Record]:
    """The record is by step and slot. With `is_guided` the oracle gives targets, and plays the slots that it flags."""
    shape = (horizon, len(recall.outcomes))
    reals, flags, choices = jnp.zeros(shape, jnp.float32), jnp.zeros(shape, bool), jnp.zeros_like(recall.choices)
    choices = jnp.broadcast_to(choices, (horizon, *choices.shape))
    carry = recall, Record(choices, reals, reals, flags, choices, flags)
    act = Partial(_act, policy, batch, is_guided)
    state, (recall, record), trajectory = rollout(batch, act, state, key, horizon, carry, keep_frames=True)
    return state, recall, trajectory, record


def samples_of(
    batch: MixedBatch, policy: Policy, before: Recall, trajectory: Trajectory, record: Record, *estimates: Array
) -> Samples:
    """`before` is what the policy recalled when the trajectory began. The estimates are advantages and returns."""
    choices = jnp.concatenate([before.choices[None], record.choices[:-1]])
    outcomes = jnp.concatenate([before.outcomes[None], trajectory.steps.outcome[:-1]])
    inputs = jax.vmap(Partial(policy.inputs, batch.envs))(trajectory.states, trajectory.frames, choices, outcomes)
    return Samples(before.memory, *jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), (inputs, record, *estimates)))


def shaped_rewards(
    batch: MixedBatch, trajectory: Trajectory, shaping: float, first: Float32[Array, " slots"]
) -> tuple[Float32[Array, "steps slots"], Float32[Array, " slots"]]:
    """`first` is the first distance of each episode under way. The same after the trajectory is also returned."""

    @jax.vmap
    def measure(episodes: Any) -> Array:
        return jnp.concatenate([jax.vmap(env.distance)(own) for env, own in zip(batch.envs, episodes, strict=True)])

    def advance(first: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return (first := jnp.where(*step, first)), first

    before, after = measure(trajectory.states), measure(trajectory.steps.final_state)
    is_new = jnp.concatenate([own.steps == 0 for own in cast(Any, trajectory.states)], axis=1)
    first, firsts = jax.lax.scan(advance, first, (is_new, before))
    return shaped_reward(trajectory.steps.reward, shaping, before, after, firsts), first


def _act(
    policy: Policy, batch: MixedBatch, is_guided: Any, carry: Any, key: PRNGKeyArray, state: MixedState, frames: Frames
) -> Any:
    (recall, records), head = carry, policy.head(batch.envs)
    inputs = policy.inputs(batch.envs, state.episodes, frames, recall.choices, recall.outcomes)
    decision = policy.decide(head, inputs, recall.memory, key)
    targets, is_taught = decision.choices, jnp.zeros_like(inputs.is_first)
    is_own = ~is_taught
    if is_guided is not None:  # With the whole cap ahead of it, the oracle swaps and does not reorder.
        anew = [own._replace(steps=jnp.zeros_like(own.steps)) for own in state.episodes]
        advice = batch.join([jax.vmap(env.oracle)(own) for env, own in zip(batch.envs, anew, strict=True)])
        targets, is_taught = jax.vmap(head.encode)(groups_of(anew), advice)
        is_own = ~(is_guided & is_taught)
        decision = decision._replace(choices=jnp.where(is_own[:, None], decision.choices, targets))
    recall, actions = policy.commit(batch.envs, state.episodes, decision)
    record = Record(decision.choices, decision.log_probs, decision.values, is_own, targets, is_taught)
    return (recall, jax.tree.map(lambda old, new: jnp.concatenate([old[1:], new[None]]), records, record)), actions
