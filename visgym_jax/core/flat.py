"""Each action as one number or one vector, which is what trainers from other libraries expect."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from visgym_jax.core.actions import Action, ActionSet, Argument
from visgym_jax.core.discrete import action_table, why_not_discrete


@dataclasses.dataclass(frozen=True)
class FlatActions:
    """Actions as integers if the task has a discrete view, and otherwise as vectors of numbers from -1 to 1.

    A vector begins with a score for each kind of action, and the argmax is taken. Then come the arguments of each kind
    in turn. The usual range of a real argument is mapped linearly onto -1 to 1, and that of an integer is cut into
    equal bins. Nothing is clipped: a value beyond 1 stands for an argument beyond that range, which the task accepts or
    refuses. Actions that take a whole permutation are left out, since swaps reach the same states.
    """

    actions: ActionSet

    @functools.cached_property
    def is_discrete(self) -> bool:
        return why_not_discrete(self.actions) is None

    @functools.cached_property
    def size(self) -> int:
        """The number of actions, or else the length of a vector."""
        return len(action_table(self.actions)[0]) if self.is_discrete else len(self._names) + len(self._arguments)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.is_discrete else (self.size,)

    @functools.cached_property
    def _names(self) -> np.ndarray:
        return np.flatnonzero([not spec.permutation for spec in self.actions]).astype(np.int32)

    @functools.cached_property
    def _arguments(self) -> list[tuple[int, int, Argument]]:
        """For each argument in a vector: its action's index, its index within that action, and its `Argument`."""
        return [(name, place, arg) for name in self._names for place, arg in enumerate(self.actions[name].args)]

    def decode(self, flat: ArrayLike, leading: tuple[int, ...] = ()) -> Action:
        """Converts flat actions, of batch shape `leading`, to an `Action`: of JAX arrays if given one, else NumPy's."""
        xp: Any = jnp if isinstance(flat, jax.Array) else np
        values = xp.asarray(flat)
        if values.shape != (*leading, *self.shape) or values.dtype.kind not in ("iu" if self.is_discrete else "iuf"):
            each = f"a whole number below {self.size}" if self.is_discrete else f"a vector of {self.size} numbers"
            raise ValueError(
                f"A flat action is {each}, so expected shape {(*leading, *self.shape)}, not {values.dtype} of shape "
                f"{values.shape}. action_space.sample() gives one."
            )
        if self.is_discrete:
            names, args = map(xp.asarray, action_table(self.actions))
            known = (values >= 0) & (values < self.size)
            return Action(xp.where(known, names[values * known], np.int32(-1)), args[values * known])

        scores, shares = xp.split(values.astype(np.float32), [len(self._names)], axis=-1)
        name = xp.where(xp.isnan(scores).any(axis=-1), np.int32(-1), xp.asarray(self._names)[scores.argmax(axis=-1)])
        columns = [xp.zeros(leading, np.float32)] * self.actions.width
        for number, (own, place, arg) in enumerate(self._arguments):
            (middle, reach), share = _middle_and_reach(arg), shares[..., number]
            value = middle + reach * share
            if arg.kind is int:
                value = xp.floor(value + 0.5)
            # The ends of the range are legal, so neither rounding nor the top edge of the last bin may pass them.
            value = xp.where(abs(share) <= 1, xp.clip(value, *arg.sampled), value)
            columns[place] = xp.where(name == own, value, columns[place])
        return Action(name, xp.stack(columns, axis=-1).astype(np.float32))

    def encode(self, action: Action) -> np.ndarray | np.integer | None:
        """On the host: the flat form of one action, or None if it has none."""
        name, args = int(action.name), np.asarray(action.args)
        if name not in self._names:
            return None
        if self.is_discrete:
            (names, table), used = action_table(self.actions), len(self.actions[name].args)
            return next(iter(np.flatnonzero((names == name) & (table[:, :used] == args[:used]).all(axis=1))), None)
        shares = []
        for own, place, arg in self._arguments:
            middle, reach = _middle_and_reach(arg)
            shares.append((args[place] - middle) / reach if own == name and reach else 0)
        return np.array([*np.where(self._names == name, 1, -1), *shares], np.float32)


def _middle_and_reach(arg: Argument) -> tuple[float, float]:
    """The centre and half-width of an argument's usual range.

    An integer's range is widened by a half at each end, so that its first and last values get full-size bins.
    """
    low, high = arg.sampled
    return (low + high) / 2, (high - low + (arg.kind is int)) / 2
