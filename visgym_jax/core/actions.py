"""Actions as arrays of one shape, and the description of a task's actions from which checks and samples follow."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32

from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import unknown

UNPARSABLE = np.iinfo(np.int32).min
"""The `Action.name` that parsing gives when the text holds no action."""


class Action(NamedTuple):
    """One action as arrays. From a `Batch`, each has one more leading axis."""

    name: Int32[Array, ""]  #: An index into `env.actions`.
    args: Float32[Array, " n"]  #: The arguments in order, as in text. Finite values after the last one are ignored.


def _shape(value: Any) -> tuple[int, ...]:
    """Like `np.shape`, but it also takes a list of tracers, which NumPy cannot convert."""
    return (len(value), *_shape(value[0])) if isinstance(value, list | tuple) and value else np.shape(value)


def require_actions(actions: Action, width: int, leading: tuple[int, ...] | None = ()) -> None:
    """Raises unless these are actions of this width, with these leading axes. None allows any."""
    if not isinstance(actions, Action):
        raise ValueError(
            f"Expected an Action, not a {type(actions).__name__}. Build one with env.action(name, *args), "
            "env.discrete.decode(number) or env.text.parse(text)."
        )
    found = tuple(map(_shape, actions))
    leading = found[0] if leading is None else leading
    if found != (leading, (*leading, width)):
        what = f"{leading[0]} actions, one per slot," if len(leading) == 1 else "an action"
        raise ValueError(
            f"Expected {what} with a name of shape {leading} and args of shape {(*leading, width)}, not {found[0]} "
            f"and {found[1]}. Build one with this environment's env.action(name, *args); a batch takes a stack of them."
        )


@dataclasses.dataclass(frozen=True)
class Argument:
    """One number of an action, with both bounds included.

    Attributes:
        kind: `int` or `float`.
        usual: A narrower range, to which random actions and discrete actions keep.
        widest: If a solution can need a number beyond the usual range, its largest size, so that a policy can reach it.
    """

    name: str
    low: float
    high: float
    kind: type[int] | type[float] = int
    usual: tuple[float, float] | None = None
    widest: float | None = None

    @property
    def sampled(self) -> tuple[float, float]:
        return self.usual or (self.low, self.high)


@dataclasses.dataclass(frozen=True)
class ActionSpec:
    """One kind of action.

    Attributes:
        name: As written in text.
        args: Its arguments. With none, the payload in text is a short word, as in `('stop', 'stop')`.
        shape: How text nests the arguments. By default one stands bare and several form a flat sequence.
        permutation: The arguments share their bounds, and must take each value between them once.
        as_list: Whether text is written with square brackets. Either kind is read.
        word_length: The most letters and digits in the payload of an action without arguments.
    """

    name: str
    args: tuple[Argument, ...] = ()
    shape: tuple[int, ...] | None = None
    permutation: bool = False
    as_list: bool = False
    word_length: int = 4

    @functools.cached_property
    def nesting(self) -> tuple[int, ...]:
        default = () if len(self.args) == 1 else (len(self.args),)
        return default if self.shape is None else self.shape


class ActionSet(tuple[ActionSpec, ...]):
    """A task's actions in the order of `Action.name`. The stop is the last."""

    @classmethod
    def ending_in_stop(cls, specs: Sequence[ActionSpec]) -> "ActionSet":
        return cls((*specs, ActionSpec("stop")))

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each kind of action."""
        return tuple(spec.name for spec in self)

    @functools.cached_property
    def width(self) -> int:
        """The length of `Action.args`."""
        return max(1, *(len(spec.args) for spec in self))

    @functools.cached_property
    def places(self) -> int:
        """The most arguments of an action that is not a permutation."""
        return max(len(spec.args) for spec in self if not spec.permutation)

    def find(self, name: str) -> int:
        if name not in self.names:
            raise unknown("action", name, self.names)
        return self.names.index(name)

    def build(self, name: str, *args: ArrayLike) -> Action:
        """The same as `Env.action`."""
        index = self.find(name)
        expected = [arg.name for arg in self[index].args]
        if len(args) != len(expected):
            raise ValueError(
                f"{name!r} takes {len(expected)} arguments ({', '.join(expected)}), not {len(args)}. "
                f"Write env.action({', '.join([repr(name), *expected])})."
            )
        values = [float(min(max(arg, -(1 << 127)), 1 << 127)) if isinstance(arg, int) else arg for arg in args]
        values += [0.0] * (self.width - len(args))
        return Action(jnp.int32(index), jnp.stack([jnp.asarray(value, jnp.float32) for value in values]))

    def check(self, action: Action) -> tuple[Action, Bool[Array, ""], Bool[Array, ""]]:
        """Validates an action.

        Returns a sanitised action that is safe to index with, whether the name is known, and whether the arguments are
        valid for that name.
        """
        require_actions(action, self.width)
        name, args = jnp.asarray(action.name), jnp.asarray(action.args, jnp.float32)
        known, fits, safe = jnp.bool_(False), jnp.bool_(False), jnp.zeros_like(args)
        for index, spec in enumerate(self):
            low, high, whole = self._bounds(spec)
            used = np.arange(self.width) < len(spec.args)
            in_range = (args >= low) & (args <= high) & (~whole | (args == jnp.floor(args)))
            valid = (jnp.isfinite(args) & (in_range | ~used)).all()
            if spec.permutation:
                values = args[: len(spec.args)]
                valid &= (values[:, None] == values).sum() == len(values)
            chosen = name == index
            known, fits = known | chosen, fits | chosen & valid
            safe = jnp.where(chosen, jnp.where(valid & used, args, np.clip(0, low, high)), safe)
        return Action(jnp.where(known, name, 0).astype(jnp.int32), safe), known, fits

    def nearest(self, action: Action, usual: bool = True) -> Action:
        """Clips each argument to its usual range (its legal range if not `usual`), and rounds the integers."""
        low, high, whole = jnp.asarray(np.array([self._bounds(spec, usual) for spec in self]))[action.name]
        return action._replace(args=jnp.clip(jnp.where(whole, jnp.round(action.args), action.args), low, high))

    def sample(self, draws: Draws, name: Int32[Array, ""] | None = None) -> Action:
        """An action with uniform arguments. By default its kind is uniform too, among all but the stop."""
        name, args = draws.integers(len(self) - 1) if name is None else name, jnp.zeros(self.width, jnp.float32)
        for index, spec in enumerate(self[:-1]):
            low, high, whole = self._bounds(spec, usual=True)
            if spec.permutation:
                values = low + jnp.pad(draws.permutation(len(spec.args)), (0, self.width - len(spec.args)))
            else:
                share = draws.uniform((self.width,))
                values = jnp.minimum(
                    low + jnp.where(whole, jnp.floor(share * (high - low + 1)), share * (high - low)), high
                )
            args = jnp.where(name == index, values, args)
        return Action(name, args)

    def sample_small(self, draws: Draws) -> Action:
        """Like `sample`, but an argument with a wide range, such as an angle, is scaled down to an eighth.

        Actions that take a permutation are not drawn, unless the task has no other move.
        """
        small = [number for number, spec in enumerate(self[:-1]) if not spec.permutation] or [0]
        action = self.sample(draws, jnp.array(small, jnp.int32)[draws.integers(len(small))])
        low, high, whole = jnp.asarray(np.array([self._bounds(spec, usual=True) for spec in self]))[action.name]
        args = jnp.where((low <= -16) & (high >= 16), action.args / 8, action.args)
        return action._replace(args=jnp.where(whole, jnp.round(args), args))

    def _bounds(self, spec: ActionSpec, usual: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Lower bounds, upper bounds, and which arguments are integers, padded to `width`."""
        table = np.zeros((3, self.width), np.float32)
        for place, arg in enumerate(spec.args):
            table[:, place] = *(arg.sampled if usual else (arg.low, arg.high)), arg.kind is int
        return table[0], table[1], table[2].astype(bool)
