"""One padded and masked form for the actions of all tasks and presets.

A choice is a row of indices: first the kind of action, and then a bin for each argument. The stop is kind 0. A whole
argument with few values has a bin for each, counted from its lowest, so a harder preset only unmasks more of them. Any
other has its range spread over all bins, and its index may be fractional, so that every value in the range can be said.
Actions that take a permutation are left out, since swaps reach the same states.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32, Int32

from visgym_jax.core.actions import Action, ActionSet, Argument

Choice = Float32[Array, " 1+places"]
Logits = Float32[Array, "1+places bins"]
Group = Int32[Array, ""]
"""A slot's task, as an index into `Head.actions`."""

LEAST_PLACES, LEAST_BINS = 4, 41  # Enough for every preset.
_MOST_BINS = 129
_ORDERED_FROM = 17  # A whole argument with this many values is an amount, and not a label.
_CROWDING = 2.5  # How much the bins of a signed amount crowd round 0, where the last small corrections are.
_MASKED = -1e9


class _Tables(NamedTuple):
    names: Int32[Array, "groups kinds"]  # `Action.name`, or -1.
    values: Float32[Array, "groups kinds places bins"]
    counts: Int32[Array, "groups kinds 1+places"]  # Of kinds, and of each argument's bins. An unused place has 1.
    is_ordered: Bool[Array, "groups kinds 1+places"]
    is_whole: Bool[Array, "groups kinds places"]


def head_size(actions: tuple[ActionSet, ...]) -> tuple[int, int]:
    """The places and the bins for a policy that is trained on these."""
    specs = [spec for own in actions for spec in own if not spec.permutation]
    counts = [_count(arg) for spec in specs for arg in spec.args if arg.kind is int]
    bins = max(LEAST_BINS, *map(len, actions), *(count for count in counts if count <= _MOST_BINS))
    return max(LEAST_PLACES, *(len(spec.args) for spec in specs)), bins


def two_hot(choice: Choice, bins: int) -> Float32[Array, "1+places bins"]:
    """A whole index has all its weight in its bin. A fractional one shares it between the two round it."""
    return jax.nn.relu(1 - abs(choice[..., None] - np.arange(bins, dtype=np.float32)))


def log_prob(log_probs: Logits, choice: Choice) -> Float32[Array, ""]:
    return (two_hot(choice, log_probs.shape[-1]) * log_probs).sum(axis=(-2, -1))


def entropy(log_probs: Logits) -> Float32[Array, " 1+places"]:
    return -(jnp.exp(log_probs) * log_probs).sum(axis=-1)


def exploration_bonus(log_probs: Logits) -> Float32[Array, ""]:
    """The arguments' entropies, and the mean log probability of the kinds of action.

    Under entropy alone, the stop would die out before it had ever won, and nothing would bring it back.
    """
    kinds = log_probs[..., 0, :]
    return kinds.mean(axis=-1, where=kinds > _MASKED / 2) + entropy(log_probs)[..., 1:].sum(axis=-1)


@dataclasses.dataclass(frozen=True)
class Head:
    """For the tasks of one batch. Each method takes one slot."""

    actions: tuple[ActionSet, ...]
    places: int
    bins: int
    is_even: bool = False  # Whether bins lie evenly over the usual range, as in the first release's policies.

    def is_ordered(self, group: Group, choice: Choice) -> Bool[Array, " 1+places"]:
        return self._row("is_ordered", group, choice)

    def log_probs(self, logits: Logits, group: Group, choice: Choice) -> Logits:
        """Each place's distribution, without the bins that the task and the kind of action do not have."""
        is_open = np.arange(self.bins) < self._row("counts", group, choice)[:, None]
        return jax.nn.log_softmax(jnp.where(is_open, logits, _MASKED))

    def likeliest(self, log_probs: Logits, group: Group, choice: Choice) -> Choice:
        """Each place's mode. For an amount it is the mean over the bins beside the mode, which undoes `two_hot`."""
        modes, bins = log_probs.argmax(axis=-1), np.arange(self.bins, dtype=np.float32)
        weights = jnp.exp(log_probs) * (abs(bins - modes[:, None]) <= self.is_ordered(group, choice)[:, None])
        means = (weights * bins).sum(axis=-1) / weights.sum(axis=-1)
        return jnp.where(self.is_ordered(group, choice), means, modes)

    def decode(self, group: Group, choice: Choice) -> Action:
        """The action, with as many arguments as the widest task's."""
        values, bins = self._row("values", group, choice), np.arange(self.bins, dtype=np.float32)
        args = jax.vmap(jnp.interp, (0, None, 0))(choice[1:], bins, values).clip(values[:, 0], values[:, -1])
        args = jnp.where(self._row("is_whole", group, choice), jnp.round(args), args)
        width = max(own.width for own in self.actions)
        return Action(self._row("names", group, choice), jnp.pad(args, (0, width))[:width])

    def encode(self, group: Group, action: Action) -> tuple[Choice, Bool[Array, ""]]:
        """The nearest choice, and whether the head has that kind of action at all."""
        matches = jnp.asarray(_tables(self).names)[group] == action.name
        kind = matches.argmax().astype(jnp.float32)[None]
        args, bins = jnp.pad(action.args, (0, self.places))[: self.places], np.arange(self.bins, dtype=np.float32)
        indices = jax.vmap(jnp.interp, (0, 0, None))(args, self._row("values", group, kind), bins)
        return jnp.append(kind, jnp.minimum(indices, self._row("counts", group, kind)[1:] - 1)), matches.any()

    def _row(self, table: str, group: Group, choice: Choice) -> Array:
        return jnp.asarray(getattr(_tables(self), table))[group, choice[0].astype(jnp.int32)]


def _count(arg: Argument) -> int:
    return int(arg.sampled[1] - arg.sampled[0] + 1)


def _values(arg: Argument, bins: int, is_even: bool) -> np.ndarray:
    low, high = arg.sampled
    if arg.kind is int and _count(arg) <= bins:
        return low + np.arange(_count(arg))
    if is_even or low != -high or not high:
        return np.linspace(low, high, bins)
    widest = arg.widest or high
    crowding = _CROWDING + math.log(widest / high)
    return widest * np.sinh(np.linspace(-crowding, crowding, bins)) / math.sinh(crowding)


@functools.cache
def _tables(head: Head) -> _Tables:
    shape = len(head.actions), max(map(len, head.actions))
    names, values = np.full(shape, -1, np.int32), np.zeros((*shape, head.places, head.bins), np.float32)
    counts, is_ordered = np.ones((*shape, 1 + head.places), np.int32), np.zeros((*shape, 1 + head.places), bool)
    is_whole = np.ones((*shape, head.places), bool)
    for group, actions in enumerate(head.actions):
        kinds = [len(actions) - 1, *(name for name, spec in enumerate(actions[:-1]) if not spec.permutation)]
        names[group, : len(kinds)], counts[group, :, 0] = kinds, len(kinds)
        for kind, name in enumerate(kinds):
            for place, arg in enumerate(actions[name].args):
                own = _values(arg, head.bins, head.is_even)
                values[group, kind, place] = np.pad(own, (0, head.bins - len(own)), "edge")
                counts[group, kind, 1 + place], is_whole[group, kind, place] = len(own), arg.kind is int
                is_ordered[group, kind, 1 + place] = len(own) >= _ORDERED_FROM
    return _Tables(names, values, counts, is_ordered, is_whole)  # type: ignore[arg-type]
