"""The network of runs of version 1, which has no memory and reads no caption, behind the present interface."""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from visgym_jax.core.actions import ActionSet, Argument
from visgym_jax.core.codec import Codec
from visgym_jax.training.network import Inputs

_MOST_CLASSES = 32  # An argument with more values had a clipped normal, which is here cut into bins.
_BINS = 257
_STOP_BIAS = -2.5
_LOG_SPREAD = -0.7, -4.0, 0.5  # At first, least and most; of the range from -1 to 1.


def _classes(arg: Argument) -> int:
    count = int(arg.sampled[1] - arg.sampled[0] + 1)
    return count if arg.kind is int and count <= _MOST_CLASSES else 0


def _sizes(actions: ActionSet) -> list[int]:
    """Of the parts of a task's outputs: the names, and then each argument."""
    return [len(actions), *(_classes(arg) or 2 for spec in actions if not spec.permutation for arg in spec.args)]


class _EvenCodec(Codec):
    def spread(self, arg: Argument) -> np.ndarray:
        return np.linspace(*arg.sampled, self.bins)


class FirstNetwork(nn.Module):
    """Its features are the outputs of the slot's own task, padded."""

    actions: tuple[ActionSet, ...]
    patch: int
    channels: int
    blocks: int
    width: int
    memory: int = 1

    def codec_for(self, actions: tuple[ActionSet, ...], tasks: tuple[int, ...]) -> Codec:
        if any(_sizes(own) != _sizes(self.actions[task]) for own, task in zip(actions, tasks, strict=True)):
            raise ValueError("A run of version 1 plays only presets that have the actions it was trained with.")
        return _EvenCodec(actions, (1,) * len(actions), Codec.of(self.actions, ()).places, _BINS)

    @nn.compact
    def __call__(self, inputs: Inputs, state: Array) -> tuple[Array, Array, Array]:
        """The layers are made in the order that gave the stored parameters their names."""
        patches = inputs.patches.reshape(-1, *inputs.patches.shape[2:]).astype(jnp.float32) + 128
        tasks, numbers = inputs.tasks.ravel(), range(len(self.actions))
        usual = jnp.stack([self.param(f"usual_{task}", lambda _: patches.mean(axis=0)) for task in numbers])
        grid = nn.relu(nn.Dense(self.channels)((patches - lax.stop_gradient(usual)[tasks]) / 64))
        for _ in range(self.blocks):
            padded, cells = jnp.pad(grid, ((0, 0), (1, 1), (1, 1), (0, 0))), grid.shape[1]
            around = [padded[:, y : y + cells, x : x + cells] for y in range(3) for x in range(3)]
            grid += nn.relu(nn.Dense(self.channels)(jnp.concatenate(around, axis=-1)))
        features = nn.relu(nn.LayerNorm()(nn.Dense(self.width)(nn.relu(nn.Dense(16)(grid)).reshape(len(grid), -1))))
        features += nn.relu(nn.Dense(self.width)(features))
        critic = nn.relu(nn.Dense(64)(jnp.column_stack([features, 4 * inputs.time_left.ravel()])))

        sizes = [sum(_sizes(own)) for own in self.actions]
        outputs, values = jnp.zeros((len(grid), max(sizes))), jnp.zeros(len(grid))
        for task, size in enumerate(sizes):
            own = jnp.pad(nn.Dense(size, name=f"policy_{task}")(features), ((0, 0), (0, max(sizes) - size)))
            outputs = jnp.where((tasks == task)[:, None], own, outputs)
            values = jnp.where(tasks == task, nn.Dense(1, name=f"value_{task}")(critic)[:, 0], values)
        return state, outputs.reshape(*inputs.tasks.shape, -1), values.reshape(inputs.tasks.shape)

    def logits(self, features: Array, codec: Codec, groups: Array, choices: Array) -> Array:
        return jnp.vectorize(functools.partial(_logits, codec), signature="(f),(),(p)->(p,b)")(
            features, groups, choices
        )


def _logits(codec: Codec, features: Array, group: Array, choice: Array) -> Array:
    logits = jnp.zeros((1 + codec.places, codec.bins))
    for number, actions in enumerate(codec.actions):
        names, *parts = jnp.split(features, np.cumsum(_sizes(actions)))[:-1]
        moves = [name for name, spec in enumerate(actions[:-1]) if not spec.permutation]
        rows: list[Any] = [(0, True, jnp.append(names[-1] + _STOP_BIAS, names[np.array(moves, int)]))]
        for kind, name in enumerate(moves, 1):
            for place, arg in enumerate(actions[name].args, 1):
                rows.append((place, choice[0] == kind, _argument_logits(parts.pop(0), arg)))
        for place, applies, row in rows:
            padded = jnp.pad(row, (0, codec.bins - len(row)))
            logits = logits.at[place].set(jnp.where((group == number) & applies, padded, logits[place]))
    return logits


def _argument_logits(outputs: Array, arg: Argument) -> Array:
    if _classes(arg):
        return outputs
    (first, least, most), count = _LOG_SPREAD, arg.sampled[1] - arg.sampled[0] + 1
    shares = jnp.linspace(-1, 1, int(min(count, _BINS)) if arg.kind is int else _BINS, dtype=np.float32)
    return -(((shares - outputs[0]) / jnp.exp(jnp.clip(first + outputs[1], least, most))) ** 2) / 2
