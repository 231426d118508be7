"""Samples from the demonstrations of a solver's strategy, which are planned on the host and replayed in a batch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, pick
from visgym_jax.core.interfaces import Move, NoSolutionError
from visgym_jax.core.mixed import MixedBatch, MixedState
from visgym_jax.core.rollout import rollout
from visgym_jax.host.instances import start
from visgym_jax.support.validation import require_known
from visgym_jax.training.experience import Record, Samples
from visgym_jax.training.policy import Policy, groups_of

_LENGTHS = 2  # Demonstrations are padded to a multiple of this, so that few programs are compiled.
_TRIALS = 32  # Instances on which `plan_steps` is tried before a run begins.


def require_strategy(envs: Sequence[Env], strategy: str, num_steps: int | None) -> None:
    if strategy == "reorder":
        raise ValueError("A policy has no action that reorders. Use --strategy swap.")
    known = [name for env in envs for name in env.solver.strategies]
    require_known("strategy", [strategy], [*dict.fromkeys(known), "default"])
    for env in envs if num_steps else ():
        plans = (_plan(*start(env, seed), strategy, num_steps, seed) for seed in range(_TRIALS))
        if not any(0 < len(plan) <= env.max_steps for plan in plans):
            raise ValueError(
                f"With plan_steps={num_steps}, the demonstrations of {env.id} do not end within "
                f"max_steps={env.max_steps}, and would teach nothing. Lower the first, or raise the second."
            )


def demonstrate(batch: MixedBatch, policy: Policy, key: PRNGKeyArray, strategy: str, num_steps: int | None) -> Samples:
    """One whole demonstration on a new instance in each slot. A task that lacks the strategy uses its default."""
    state, _ = batch.reset(key)
    rng, plans = np.random.default_rng(np.asarray(jax.random.key_data(key))), []
    for env, episodes in zip(batch.envs, jax.device_get(state.episodes), strict=True):
        for slot in range(len(episodes.steps)):
            episode = pick(episodes, slot)
            plans.append((env, _plan(env, episode, strategy, num_steps, int(rng.integers(1 << 62)))))

    length = -(-max(len(plan) for _, plan in plans) // _LENGTHS) * _LENGTHS or _LENGTHS
    names = np.full((length, len(plans)), -1, np.int32)
    args = np.zeros((*names.shape, max(env.actions.width for env in batch.envs)), np.float32)
    for slot, (env, plan) in enumerate(plans):
        for step, (name, *values) in enumerate(plan):
            names[step, slot], args[step, slot, : len(values)] = env.actions.find(name), values
    return _replayed(batch, policy, state, Action(names, args))  # type: ignore[arg-type]


def _plan(env: Env, episode: Any, strategy: str, num_steps: int | None, seed: int) -> list[Move]:
    own = next((name for name in (strategy, "swap") if name in env.solver.strategies), None)
    try:
        return env.solve(episode, strategy=own, num_steps=num_steps, seed=seed)
    except NoSolutionError:  # The arm's solver drops the cube now and then.
        return []


@jax.jit
def _replayed(batch: MixedBatch, policy: Policy, state: MixedState, actions: Action) -> Samples:
    """A demonstration that does not win within the cap teaches nothing."""
    still, length = dataclasses.replace(batch, auto_reset=False), len(actions.name)
    *_, trajectory = rollout(still, Partial(_next, actions), state, jax.random.key(0), length, 0, keep_frames=True)
    choices = policy.codec(batch.envs).encode(actions, groups_of(state.episodes), exact=True)
    steps, blank = trajectory.steps, policy.blank(batch.envs, batch.num_envs)
    is_taught = (choices[..., 0] >= 0) & (steps.outcome != int(Outcome.FINISHED)) & steps.reward.any(axis=0)
    last = (jnp.roll(each, 1, axis=0) for each in (choices, steps.outcome))  # A first step ignores them.
    inputs = jax.vmap(Partial(policy.inputs, batch.envs))(trajectory.states, trajectory.frames, *last)
    zeros = jnp.zeros_like(steps.reward)
    record = Record(inputs, choices, zeros, zeros, jnp.zeros_like(is_taught), choices, is_taught)
    return Samples(blank.memory[None], record, zeros, zeros)


def _next(actions: Action, step: Any, *_: Any) -> tuple[Any, Action]:
    return step + 1, pick(actions, step)
