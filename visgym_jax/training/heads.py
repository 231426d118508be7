"""A distribution over a task's actions, from a vector of a network's outputs.

The name is categorical. Given the name, so is each whole argument with few values; any other is a clipped normal.
Actions that take a permutation are never chosen, since swaps reach the same states.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, PRNGKeyArray

from visgym_jax.core.actions import Action, ActionSet, Argument

_MOST_CLASSES = 32
_STOP_BIAS = -2.5  # An untrained policy plays on.
_LOG_SPREAD = -0.7, -4.0, 0.5  # At first, least and most; of the range from -1 to 1.

Outputs = Float32[Array, " size"]


def _classes(arg: Argument) -> int:
    """0 for an argument that is treated as continuous."""
    count = int(arg.sampled[1] - arg.sampled[0] + 1)
    return count if arg.kind is int and count <= _MOST_CLASSES else 0


def _middle_and_reach(arg: Argument) -> tuple[float, float]:
    low, high = arg.sampled
    return (high + low) / 2, (high - low) / 2


def _normal(outputs: Outputs, arg: Argument) -> tuple[Array, Array]:
    (middle, reach), (first, least, most) = _middle_and_reach(arg), _LOG_SPREAD
    return middle + reach * outputs[0], reach * jnp.exp(jnp.clip(first + outputs[1], least, most))


@dataclasses.dataclass(frozen=True)
class Head:
    """For one episode. A choice is an `Action` that is not yet rounded or clipped by `actions.nearest`."""

    actions: ActionSet

    @functools.cached_property
    def _fields(self) -> list[tuple[int, int, Argument, slice]]:
        """For each argument: its action, its place, itself and its outputs."""
        fields, end = [], len(self.actions)
        for name, spec in enumerate(self.actions):
            for place, arg in enumerate(() if spec.permutation else spec.args):
                start, end = end, end + (_classes(arg) or 2)
                fields.append((name, place, arg, slice(start, end)))
        return fields

    @property
    def size(self) -> int:
        return self._fields[-1][3].stop if self._fields else len(self.actions)

    def _names(self, outputs: Outputs) -> Array:
        biases = [-1e9 * spec.permutation for spec in self.actions[:-1]] + [_STOP_BIAS]
        return jax.nn.log_softmax(outputs[: len(self.actions)] + np.array(biases, np.float32))

    def sample(self, outputs: Outputs, key: PRNGKeyArray, temperature: float | Array = 1.0) -> Action:
        """At temperature 0, the likeliest choice."""
        keys = jax.random.split(key, 2)
        noisy, noise = temperature * jax.random.gumbel(keys[0], (self.size,)), jax.random.normal(keys[1], (self.size,))
        chosen = (self._names(outputs) + noisy[: len(self.actions)]).argmax().astype(jnp.int32)
        args = jnp.zeros(self.actions.width, jnp.float32)
        for name, place, arg, own in self._fields:
            if _classes(arg):
                value = arg.sampled[0] + (outputs[own] + noisy[own]).argmax()
            else:
                mean, spread = _normal(outputs[own], arg)
                value = mean + temperature * spread * noise[own.start]
            args = args.at[place].add(jnp.where(chosen == name, value, 0))
        return Action(chosen, args)

    def log_chance(self, outputs: Outputs, choice: Action) -> Float32[Array, ""]:
        total = self._names(outputs)[choice.name]
        for name, place, arg, own in self._fields:
            value = choice.args[place]
            if count := _classes(arg):
                term = jax.nn.log_softmax(outputs[own]) @ (value - arg.sampled[0] == np.arange(count))
            else:
                term = jax.scipy.stats.norm.logpdf(value, *_normal(outputs[own], arg))
            total += jnp.where(choice.name == name, term, 0)
        return total

    def spread(self, outputs: Outputs) -> Float32[Array, ""]:
        """A bonus for exploring: the arguments' entropies, and the names' mean log chance.

        Under entropy alone, the stop dies out before it has ever won, and nothing brings it back.
        """
        names = self._names(outputs)[np.flatnonzero([not spec.permutation for spec in self.actions])]
        logs = [jax.nn.log_softmax(outputs[own]) for *_, arg, own in self._fields if _classes(arg)]
        widths = [_normal(outputs[own], arg)[1] for *_, arg, own in self._fields if not _classes(arg)]
        return names.mean() + sum(-(jnp.exp(each) * each).sum() for each in logs) + sum(map(jnp.log, widths))
