"""Many steps of a batch under a policy, as one scan."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray, UInt8

from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState, Frames
from visgym_jax.core.episode import State, Step
from visgym_jax.runtime import varying

Policy = Callable[[Any, PRNGKeyArray, BatchState, Frames | None], tuple[Any, Action]]
"""`policy(carry, key, state, observation) -> (carry, actions)`."""


class Actor(abc.ABC):
    """A policy that must be bound to its batch before it runs, as a trained one must be to read the captions."""

    @abc.abstractmethod
    def bind(self, batch: Any, state: Any) -> tuple[Partial, Any]:
        """The policy for this batch, and its first carry."""


class Trajectory(NamedTuple):
    """Every leaf begins with the axes (num_steps, num_envs)."""

    states: State  #: The states in which the actions were chosen.
    actions: Action
    steps: Step  #: What the actions led to, without frames.
    #: The frames of `states`, if `keep_frames` was set.
    frames: UInt8[Array, "num_steps num_envs height width 3"] | None


def rollout(
    batch: Any,
    policy: Policy | Actor,
    state: Any,
    key: PRNGKeyArray,
    num_steps: int = 128,
    carry: Any = None,
    keep_frames: bool = False,
    *,
    levels: Any = None,
) -> tuple[Any, Any, Trajectory]:
    """Runs `policy` for `num_steps` steps. Pass the returned state and carry to the next call to go on.

    It compiles once per `policy` object, so put what changes between calls, such as parameters, in `carry`.
    Frames are drawn only if the policy reads them or they are kept. `levels` is passed to each `batch.step`.
    """
    batch = batch.serving(state, levels)
    if isinstance(policy, Actor):
        policy, first = policy.bind(batch, state)
        carry = first if carry is None else carry
    # The arrays that a `Partial` holds are arguments of the program, and its function is static.
    policy = policy if isinstance(policy, Partial) else Partial(policy)
    return _scan(batch, policy, state, key, num_steps, carry, keep_frames, levels)


@functools.partial(jax.jit, static_argnames=("num_steps", "keep_frames"))
def _scan(
    batch: Batch,
    policy: Partial,
    state: BatchState,
    key: PRNGKeyArray,
    num_steps: int,
    carry: Any,
    keep_frames: bool,
    levels: Any,
) -> tuple[BatchState, Any, Trajectory]:
    blind = dataclasses.replace(batch, pixels=False)

    def advance(loop: tuple[BatchState, Any], key: PRNGKeyArray) -> tuple[tuple[BatchState, Any], Trajectory]:
        before, carry = loop
        frames = batch.render(before.episodes) if batch.pixels or keep_frames else None
        carry, actions = policy(carry, key, before, frames if batch.pixels else None)
        after, step = blind.step(before, actions, levels=levels)
        record = Trajectory(before.episodes, actions, step, frames if keep_frames else None)
        return (varying.like(after, state), carry), record

    state = varying.like(state, (state, key))
    (state, carry), trajectory = lax.scan(advance, (state, carry), jax.random.split(key, num_steps))
    return state, carry, trajectory
