"""What one action does to an episode: the checks, the outcome, the step count and the reward."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import ArrayLike, Bool

from visgym_jax.core.actions import UNPARSABLE, Action
from visgym_jax.core.episode import Outcome, State, Step, select
from visgym_jax.core.interfaces import Task


def advance(task: Task[Any], state: State, action: Action, is_resident: Bool[ArrayLike, ""]) -> tuple[State, Step]:
    """An episode whose item is not resident is truncated, whatever the action."""
    actions = task.actions
    safe, known, fits = actions.check(action)
    stop = safe.name == len(actions) - 1
    moved, reason = task.apply(state.task, safe)
    live, evicted = ~state.done, ~jnp.asarray(is_resident)
    reason = jnp.where(live & ~evicted & fits & ~stop, reason, 0).astype(jnp.int32)

    outcome = jnp.int32(Outcome.OK)
    for refused, refusal in (
        (reason != 0, Outcome.ILLEGAL),
        (~fits, Outcome.INVALID_ARGUMENTS),
        (~known, Outcome.UNKNOWN_ACTION),
        (jnp.asarray(action.name).astype(jnp.int32) == UNPARSABLE, Outcome.UNPARSABLE),
        (evicted, Outcome.EVICTED),
        (~live, Outcome.FINISHED),
        (state.is_void, Outcome.NO_INSTANCE),
    ):
        outcome = jnp.where(refused, int(refusal), outcome)
    accepted = outcome == int(Outcome.OK)

    steps = state.steps + live
    terminated = state.terminated | accepted & stop
    truncated = state.truncated | ~terminated & (evicted | (steps >= task.max_steps))
    reward = (accepted & stop & task.solved(state.task)).astype(jnp.float32)
    after = State(select(accepted & ~stop, moved, state.task), steps, terminated, truncated)
    return after, Step(reward, terminated, truncated, outcome, reason)


def step_by_the_rules(env: Any, state: State, action: Action) -> tuple[State, Step]:
    """`env.step`, except that rules which read no data need no item to be resident."""
    return env.step(state, action) if env.rules.steps_read_bank else advance(env.task, state, action, True)
