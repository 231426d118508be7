"""A flat numbering of a task's actions, for policies with one categorical head."""

import dataclasses
import functools
import itertools
import math
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Int32

from visgym_jax.core.actions import Action, ActionSet, require_actions
from visgym_jax.core.belonging import Layout
from visgym_jax.core.episode import Outcome, State
from visgym_jax.core.stepping import step_by_the_rules
from visgym_jax.runtime.entries import entry, program

MAX_ACTIONS = 1 << 17
_INSTEAD = "Use env.action(name, *args) or vg.Action(name, args); in Gymnasium, pass actions='flat' for a Box."


class Playable(Protocol):
    """The part of `Env` that `DiscreteActions` needs."""

    @property
    def actions(self) -> ActionSet: ...

    @property
    def layout(self) -> Layout: ...

    def for_states(self, states: State) -> "Playable": ...


@dataclasses.dataclass(frozen=True)
class DiscreteActions:
    """Every action with arguments in their usual range, in order of name, then of arguments. The stop is the last.

    Actions that take a whole permutation are left out: there are n! of them, and swaps reach the same states.
    """

    env: Playable

    def __post_init__(self) -> None:
        action_table(self.env.actions)

    @property
    def num_actions(self) -> int:
        """How many there are, the stop included."""
        return len(action_table(self.env.actions)[0])

    @entry
    def decode(self, index: Int[ArrayLike, "*batch"]) -> Action:
        """The action with this number. For a number out of range, an action that is refused as unknown."""
        names, args = map(jnp.asarray, action_table(self.env.actions))
        index = jnp.asarray(index)
        return Action(jnp.where((index >= 0) & (index < len(names)), names[index], -1), args[index])

    @entry
    def encode(self, action: Action) -> Int32[Array, "*batch"]:
        """The number of an action, or -1 if it has none."""
        require_actions(action, self.env.actions.width, leading=None)
        names, number = action_table(self.env.actions)[0], jnp.full(jnp.shape(action.name), -1, jnp.int32)
        for name in np.unique(names).tolist():
            offset, matches = jnp.zeros_like(number), action.name == name
            for place, arg in enumerate(self.env.actions[name].args):
                value, (low, high) = action.args[..., place], arg.sampled
                matches &= (value >= low) & (value <= high) & (value == jnp.floor(value))
                offset = offset * int(high - low + 1) + jnp.asarray(value - low, jnp.int32)
            number = jnp.where(matches, int(np.searchsorted(names, name)) + offset, number)
        return number

    @entry
    def mask(self, state: State) -> Bool[Array, " num_actions"]:
        """The legal-action mask of one state. The stop is always legal, so no mask is all False."""
        self.env.layout.require(state)
        table = Action(*map(jnp.asarray, action_table(self.env.actions)))
        outcomes = _outcomes(self.env.for_states(state), State.fresh(state.task), table)
        return (outcomes == int(Outcome.OK)) | (outcomes == int(Outcome.EVICTED))


@program
def _outcomes(env: Playable, state: State, actions: Action) -> Array:
    return jax.vmap(lambda action: step_by_the_rules(env, state, action)[1].outcome)(actions)


def why_not_discrete(actions: ActionSet) -> str | None:
    """Says why these actions cannot be enumerated, or returns None if they can."""
    for spec in (spec for spec in actions if not spec.permutation):
        if any(arg.kind is not int for arg in spec.args):
            return f"{spec.name!r} takes real numbers"
        if math.prod(arg.sampled[1] - arg.sampled[0] + 1 for arg in spec.args) > MAX_ACTIONS:
            return f"{spec.name!r} has over {MAX_ACTIONS:,} forms"
    return None


@functools.cache
def action_table(actions: ActionSet) -> tuple[np.ndarray, np.ndarray]:
    """The name and the arguments of each numbered action."""
    if reason := why_not_discrete(actions):
        raise ValueError(f"This task has no discrete view: {reason}. {_INSTEAD}")
    names, rows = [], []
    for index, spec in enumerate(actions):
        if spec.permutation:
            continue
        for args in itertools.product(*(range(int(arg.sampled[0]), int(arg.sampled[1]) + 1) for arg in spec.args)):
            names.append(index)
            rows.append([*args, *[0] * (actions.width - len(args))])
    return np.array(names, np.int32), np.array(rows, np.float32)
