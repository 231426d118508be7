"""One padded and masked multi-discrete action space for all tasks and presets."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Real

from visgym_jax.core.actions import Action, ActionSet, Argument, require_actions
from visgym_jax.runtime.entries import entry

Choices = Real[ArrayLike, "*slots 1+places"]
Tasks = Int[ArrayLike, "*slots"] | None
"""Each choice's index among a `MixedBatch`'s tasks. By default the last axis of slots runs over the batch, in order."""

_LEAST_PLACES, _LEAST_BINS = 4, 41  # Enough for every preset.
_MOST_BINS = 129
_ORDERED_FROM = 17  # An argument with this many values is an amount, and not a label.
_CROWDING = 2.5  # How much the bins of a signed amount crowd round 0, where the last small corrections are.


class _Tables(NamedTuple):
    names: Any  # [task, kind]: `Action.name`, or -1.
    values: Any  # [task, kind, place, bin]
    counts: Any  # [task, kind, 1 + place]: of the kinds, and then of each argument's bins. An unused place has 1.
    is_whole: Any  # [task, kind, place]


@dataclasses.dataclass(frozen=True)
class Codec:
    """Turns actions into rows of indices, and back. A row has the kind of action, and then a bin for each argument.

    The stop is kind 0. A whole argument with few values has a bin for each, counted from its lowest, so a harder preset
    only unmasks more of them. Any other has its range spread over all bins, and a fractional index gives a value
    between two. Actions that take a permutation are left out, since swaps reach the same states.
    """

    actions: tuple[ActionSet, ...]  # Of each task.
    slots: tuple[int, ...]
    places: int
    bins: int

    @classmethod
    def of(cls, actions: tuple[ActionSet, ...], slots: tuple[int, ...]) -> "Codec":
        """It grows beyond the presets' size only for options or tasks that need more."""
        specs = [spec for own in actions for spec in own if not spec.permutation]
        counts = [_count(arg) for spec in specs for arg in spec.args if arg.kind is int]
        bins = max(_LEAST_BINS, *map(len, actions), *(count for count in counts if count <= _MOST_BINS))
        return cls(actions, slots, max(_LEAST_PLACES, *(own.places for own in actions)), bins)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of indices in each place of a row: `(41, 41, 41, 41, 41)` for every preset.

        It grows for options or tasks with more arguments, or with up to 129 values of an integer.
        """
        return (self.bins,) * (1 + self.places)

    @property
    def used_places(self) -> int:
        """The most arguments that one of these actions has."""
        return max(own.places for own in self.actions)

    @entry
    def mask(self, choices: Choices | None = None, tasks: Tasks = None) -> Bool[Array, "*slots 1+places bins"]:
        """The indices that mean something, given the kind in each of `choices`; or without those, under any kind.

        An open index gives a well-formed action. The rules may still refuse it.
        """
        if choices is not None:
            return self._row("counts", choices, tasks)[..., None] > np.arange(self.bins)
        tasks = self._tasks((sum(self.slots),)) if tasks is None else tasks
        return jnp.asarray(np.arange(self.bins) < _tables(self).counts.max(axis=1)[..., None])[tasks]

    @entry
    def is_ordered(self, choices: Choices, tasks: Tasks = None) -> Bool[Array, "*slots 1+places"]:
        """Whether each place holds an amount, whose neighbouring bins are alike, and not a label."""
        return (self._row("counts", choices, tasks) >= _ORDERED_FROM) & (np.arange(1 + self.places) > 0)

    @entry
    def decode(self, choices: Choices, tasks: Tasks = None) -> Action:
        """The actions. A masked bin counts as the nearest open one, and a masked kind is refused as unknown."""
        values, choices = self._row("values", choices, tasks), jnp.asarray(choices)
        indices = choices[..., 1:].astype(jnp.float32).clip(0, self.bins - 1)
        below = jnp.floor(indices)
        low, high = _around(values, below.astype(jnp.int32))
        args = jnp.minimum(low + (indices - below) * (high - low), high)
        args = jnp.where(self._row("is_whole", choices, tasks), jnp.round(args), args)
        is_known = (choices[..., 0] >= 0) & (choices[..., 0] < _tables(self).names.shape[1])
        return Action(jnp.where(is_known, self._row("names", choices, tasks), -1), _resized(args, self._width))

    @entry
    def encode(self, actions: Action, tasks: Tasks = None, *, exact: bool = False) -> Real[Array, "*slots 1+places"]:
        """The nearest int32 choices, or with `exact` the fractional ones, which `decode` undoes.

        An action that has none, such as `reorder`, gets the kind -1.
        """
        require_actions(actions, self._width, leading=None)
        name, args = jnp.asarray(actions.name)[..., None], _resized(jnp.asarray(actions.args), self.places)
        tasks = self._tasks(name.shape[:-1]) if tasks is None else tasks
        matches = (jnp.asarray(_tables(self).names)[tasks] == name) & (name >= 0)
        kinds = jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1).astype(jnp.float32)[..., None]
        choices = jnp.broadcast_to(kinds, (*args.shape[:-1], 1 + self.places))
        values, last = self._row("values", choices, tasks), self._row("counts", choices, tasks)[..., 1:] - 1
        below = jnp.clip((values <= args[..., None]).sum(axis=-1, dtype=jnp.int32) - 1, 0, last)
        low, high = _around(values, below)
        shares = jnp.where(high > low, (args - low) / jnp.where(high > low, high - low, 1), 0).clip(0, 1)
        choices = jnp.concatenate([kinds, (below + shares).astype(jnp.float32)], axis=-1)
        return choices if exact else jnp.round(choices).astype(jnp.int32)

    def spread(self, arg: Argument) -> np.ndarray:
        """The values of the bins, for an argument that has too many to give each its own."""
        low, high = arg.sampled
        if low != -high or not high:
            return np.linspace(low, high, self.bins)
        widest = arg.widest or high
        crowding = _CROWDING + math.log(widest / high)
        return widest * np.sinh(np.linspace(-crowding, crowding, self.bins)) / math.sinh(crowding)

    @property
    def _width(self) -> int:
        return max(own.width for own in self.actions)

    def _tasks(self, shape: tuple[int, ...]) -> np.ndarray:
        """Under `shard_map`, a device has the same share of each task's slots."""
        if len(self.actions) == 1:
            return np.zeros(shape, np.int32)
        counts, rest = np.divmod(np.multiply(self.slots, shape[-1] if shape else 0), sum(self.slots))
        if not shape or rest.any():
            raise ValueError(f"Expected a row for each of {sum(self.slots)} slots, not {shape} rows. Or pass tasks=.")
        return np.repeat(np.arange(len(self.slots), dtype=np.int32), counts)

    def _row(self, table: str, choices: Choices, tasks: Tasks) -> Array:
        if (choices := jnp.asarray(choices)).shape[-1:] != (1 + self.places,):
            raise ValueError(f"A choice has {1 + self.places} indices, but the choices have shape {choices.shape}.")
        rows, tasks = getattr(_tables(self), table), self._tasks(choices.shape[:-1]) if tasks is None else tasks
        return jnp.asarray(rows)[tasks, choices[..., 0].astype(jnp.int32).clip(0, rows.shape[1] - 1)]


def _count(arg: Argument) -> int:
    return int(arg.sampled[1] - arg.sampled[0] + 1)


def _around(values: Array, below: Array) -> tuple[Array, ...]:
    """The values of these bins, and of the next ones."""
    return tuple(jnp.take_along_axis(values, below[..., None] + up, axis=-1, mode="clip")[..., 0] for up in (0, 1))


def _resized(args: Array, width: int) -> Array:
    return jnp.pad(args, [(0, 0)] * (args.ndim - 1) + [(0, width)])[..., :width]


@functools.lru_cache(maxsize=256)
def _tables(codec: Codec) -> _Tables:
    shape = len(codec.actions), max(map(len, codec.actions))
    names, values = np.full(shape, -1, np.int32), np.zeros((*shape, codec.places, codec.bins), np.float32)
    counts, is_whole = np.ones((*shape, 1 + codec.places), np.int32), np.ones((*shape, codec.places), bool)
    for task, actions in enumerate(codec.actions):
        kinds = [len(actions) - 1, *(name for name, spec in enumerate(actions[:-1]) if not spec.permutation)]
        names[task, : len(kinds)], counts[task, :, 0] = kinds, len(kinds)
        for kind, name in enumerate(kinds):
            for place, arg in enumerate(actions[name].args):
                is_listed = arg.kind is int and _count(arg) <= codec.bins
                own = arg.sampled[0] + np.arange(_count(arg)) if is_listed else codec.spread(arg)
                values[task, kind, place] = np.pad(own, (0, codec.bins - len(own)), "edge")
                counts[task, kind, 1 + place], is_whole[task, kind, place] = len(own), arg.kind is int
    return _Tables(names, values, counts, is_whole)
