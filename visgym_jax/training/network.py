"""One small recurrent network for all tasks: from a frame, a caption and the last action to a policy and a value."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float32, Int8, Int32, UInt8

from visgym_jax.core.codec import Codec
from visgym_jax.core.episode import Outcome
from visgym_jax.runtime.draws import mix
from visgym_jax.training.convolution import convolved
from visgym_jax.training.heads import Choices, Logits, two_hot

_WORD_BUCKETS = 512
_CONTEXT, _KEYPOINTS, _FLATTENED, _HEAD_WIDTH = 64, 16, 12, 128
_PROFILES, _KEY_SIZE = 4, 16
_STOP_BIAS = -2.5  # An untrained policy plays on.
_ZEROS = nn.initializers.zeros


class Inputs(NamedTuple):
    """All that a policy sees. `time_left` is for the value alone."""

    patches: Int8[Array, "*batch rows cols values"]  # From `patches_of`.
    captions: UInt8[Array, "*batch bytes"] | None  # None if no task of the batch has any.
    tasks: Int32[Array, "*batch"]  # Among those that the policy was trained on.
    groups: Int32[Array, "*batch"]  # Among those of the batch in hand.
    last_choices: Float32[Array, "*batch 1+places"]
    last_outcomes: Int32[Array, "*batch"]
    is_first: Bool[Array, "*batch"]  # Then there is no last action, and the memory is cleared.
    time_left: Float32[Array, "*batch"]  # The share of the cap.


def patches_of(frames: UInt8[Array, "count side side 3"], patch: int) -> Int8[Array, "count rows cols values"]:
    """The frames cut into squares, less 128. They stay bytes, which a GPU widens as it multiplies them.

    Without the barrier, XLA would rearrange the pixels as floats, which are four times as large.
    """
    return lax.optimization_barrier(_cut((frames ^ np.uint8(128)).view(jnp.int8), patch))


def _cut(frames: Array, patch: int) -> Array:
    count, cells = len(frames), frames.shape[1] // patch
    return frames.reshape(count, cells, patch, cells, -1).swapaxes(2, 3).reshape(count, cells, cells, -1)


def _bag_of_words(caption: UInt8[Array, " bytes"]) -> Float32[Array, " buckets"]:
    """Counts each word by its hash, once alone and once with its place among the words. It needs no vocabulary."""
    places, is_letter = np.arange(len(caption), dtype=np.int32), caption > ord(" ")
    starts = lax.cummax(jnp.where(is_letter, 0, places + 1))
    numbers = jnp.cumsum(is_letter & (starts == places))
    letters = mix(caption.astype(jnp.uint32) + 256 * (places - starts).astype(jnp.uint32)) * is_letter
    words = mix(jax.ops.segment_sum(letters, numbers - 1, len(caption) // 4))
    hashes = jnp.stack([words, mix(words + np.arange(1, len(words) + 1, dtype=np.uint32))]) % _WORD_BUCKETS
    return jnp.zeros(_WORD_BUCKETS, jnp.float32).at[hashes].add(jnp.broadcast_to(words != 0, hashes.shape))


def _centres(rows: int, cols: int) -> Float32[np.ndarray, "cells 2"]:
    axes = (np.linspace(-2, 2, count, dtype=np.float32) for count in (cols, rows))
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)


class _Convolution(nn.Module):
    @nn.compact
    def __call__(self, grid: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (3, 3, grid.shape[-1], grid.shape[-1]))
        return convolved(grid, kernel.astype(grid.dtype))


class _Comparison(nn.Module):
    """Each cell attends to the cells like it in the other half of the frame, and learns what is there, and how far off.

    Queries and keys share their weights, so that like matches like before anything is learnt.
    """

    @nn.compact
    def __call__(self, grid: Array) -> Array:
        (count, rows, cols, channels), dense = grid.shape, functools.partial(nn.Dense, dtype=grid.dtype)
        halves = jnp.stack(jnp.split(grid, 2, axis=2)).reshape(2, count, -1, channels)
        keys = nn.LayerNorm(dtype=grid.dtype, use_bias=False)(dense(_KEY_SIZE)(halves)) * 0.7
        places = jnp.broadcast_to(_centres(rows, cols // 2).astype(grid.dtype), (*halves.shape[:3], 2))
        values = jnp.concatenate([dense(_KEY_SIZE - 2)(halves), places], axis=-1)
        found = nn.softmax(jnp.einsum("hbik,hbjk->hbij", keys, keys[::-1])) @ values[::-1]
        shifts = found[..., -2:] - places
        moments = (shifts[..., None] * places[..., None, :]).reshape(*shifts.shape[:3], 4)
        sides = np.array([1, -1], np.int8)[:, None, None, None]
        told = jnp.concatenate([halves, found - values, sides * shifts, sides * moments, places], axis=-1)
        halves += dense(channels)(nn.relu(dense(2 * channels)(told)))
        return jnp.concatenate(halves.reshape(2, count, rows, -1, channels), axis=2)


class Encoder(nn.Module):
    """A convolutional network whose channels the task and the caption scale and shift (FiLM)."""

    num_tasks: int
    patch: int
    channels: int
    blocks: int
    width: int
    comparisons: int
    dtype: str

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[Float32[Array, "batch width"], Float32[Array, "batch direct"]]:
        (count, across, *_), tasks = inputs.patches.shape, jax.nn.one_hot(inputs.tasks, self.num_tasks)
        blank = jnp.zeros((1, _WORD_BUCKETS), jnp.float32)
        bags = blank if inputs.captions is None else jax.vmap(_bag_of_words)(inputs.captions)
        words = nn.Dense(_CONTEXT, kernel_init=nn.initializers.normal(0.3))(bags)
        context, dense = nn.relu(words + nn.Dense(_CONTEXT)(tasks)), functools.partial(nn.Dense, dtype=self.dtype)

        def modulated(grid: Array) -> Array:
            scale, shift = jnp.split(dense(2 * self.channels, kernel_init=_ZEROS)(context)[:, None, None], 2, -1)
            return nn.relu(grid * (1 + scale) + shift)

        # What all of a task's frames share would drown a small marker. It is the mean of those given to `init`.
        def mean_frames(_: Any) -> Array:
            means = jnp.einsum("bt,b...->t...", tasks / tasks.sum(axis=0), inputs.patches.astype(jnp.float32)) + 128
            rows = means.reshape(self.num_tasks, across, across, self.patch, -1).swapaxes(2, 3)
            return rows.reshape(self.num_tasks, across * self.patch, -1, 3)

        usual = _cut(lax.stop_gradient(self.param("usual", mean_frames)) - 128, self.patch)
        stem = dense(self.channels, use_bias=False)
        positions = self.param("positions", nn.initializers.normal(0.02), (across, across, self.channels))
        # Without the barrier, XLA would merge the two products, and for that copy the frames as floats.
        grid, kernel = stem(inputs.patches), stem.variables["params"]["kernel"]
        offsets = (positions - usual @ lax.optimization_barrier(kernel) / 64).astype(self.dtype)
        offsets = offsets if self.num_tasks == 1 else jnp.einsum("bt,t...->b...", tasks.astype(self.dtype), offsets)
        grid = modulated(grid / 64 + offsets)
        for block in range(self.blocks):
            grid += modulated(_Convolution(name=f"Conv_{block}")(grid))
        for _ in range(self.comparisons):
            grid = _Comparison()(grid)

        # Three summaries: what is in each cell; where things are, by a spatial softmax; and how much there is of each.
        cells = grid.reshape(count, -1, self.channels)
        contents, heat = jnp.split(dense(_FLATTENED + _KEYPOINTS)(cells), [_FLATTENED], axis=-1)
        heat, centres = heat.astype(jnp.float32), _centres(across, across)
        keypoints = jnp.einsum("bck,cd->bkd", nn.softmax(2 * heat, axis=1), centres)
        summaries = jnp.column_stack([keypoints.reshape(count, -1), 2 * cells.mean(axis=1, dtype=jnp.float32)])
        detail = nn.LayerNorm()(dense(self.width)(nn.relu(contents).reshape(count, -1)))
        features = detail / 2 + nn.Dense(self.width)(summaries) + nn.Dense(self.width, kernel_init=_ZEROS)(context)

        # Some heat maps also go straight to the head: by row and by column for places, and summed for counts.
        maps = 2 * heat[..., :_PROFILES].reshape(*grid.shape[:3], -1)
        profiles = jnp.stack([nn.log_softmax(nn.logsumexp(maps, axis), axis=1) for axis in (1, 2)], axis=1)
        profiles = (profiles - profiles.mean(axis=2, keepdims=True)).reshape(count, -1)
        sums = 24 * nn.sigmoid(2 * heat[..., -_PROFILES:] - 3).mean(axis=1) - 2
        return nn.relu(features), jnp.column_stack([profiles, sums])


class Memory(nn.Module):
    """A gated recurrent unit over the steps of each slot."""

    size: int

    @nn.compact
    def __call__(self, state: Array, features: Array, is_first: Array) -> tuple[Array, Array]:
        recurrent = self.param("recurrent", nn.initializers.lecun_normal(), (self.size, 3 * self.size))

        def advance(state: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            state = jnp.where(step[1][:, None], 0, state)
            given, recalled = jnp.split(step[0], 3, axis=-1), jnp.split(state @ recurrent, 3, axis=-1)
            reset, update = nn.sigmoid(given[0] + recalled[0]), nn.sigmoid(given[1] + recalled[1])
            state = update * state + (1 - update) * jnp.tanh(given[2] + reset * recalled[2])
            return state, state

        return lax.scan(advance, state, (nn.Dense(3 * self.size)(features), is_first))


class Network(nn.Module):
    num_tasks: int
    places: int
    bins: int
    patch: int
    channels: int
    blocks: int
    width: int
    memory: int
    comparisons: int
    dtype: str  # Of the encoder's arithmetic. The parameters are float32.

    def setup(self) -> None:
        sizes = self.patch, self.channels, self.blocks, self.width, self.comparisons
        self.encoder = Encoder(self.num_tasks, *sizes, self.dtype)
        self.last_action, self.recurrence = nn.Dense(self.width), Memory(self.memory)
        self.mixing, self.mixed = nn.Dense(self.width), nn.Dense(self.width)
        self.critic, self.value = nn.Dense(64), nn.Dense(1, kernel_init=_ZEROS)
        self.intent = nn.Dense(_HEAD_WIDTH)
        self.said = self.param("said", nn.initializers.normal(0.3), (self.places, self.bins + 1, _HEAD_WIDTH))
        self.direct = nn.Dense((1 + self.places) * (self.bins + 2), use_bias=False, kernel_init=_ZEROS)
        self.thinking = nn.Dense(_HEAD_WIDTH)
        self.outputs = self.param("outputs", _ZEROS, (1 + self.places, _HEAD_WIDTH + 1, self.bins + 2))

    def codec_for(self, actions: tuple[Any, ...], tasks: tuple[int, ...]) -> Codec:
        return Codec(actions, (1,) * len(actions), self.places, self.bins)

    def __call__(self, inputs: Inputs, state: Float32[Array, "slots memory"]) -> tuple[Array, Array, Array]:
        """For inputs by step and slot: the memory after the last step, and each step's features and value."""
        features, direct = self.encoder(jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), inputs))
        last = self._described(inputs.last_choices).reshape(*inputs.is_first.shape, -1)
        last = jnp.concatenate([last, jax.nn.one_hot(inputs.last_outcomes, len(Outcome))], axis=-1)
        features = features.reshape(*last.shape[:2], -1) + self.last_action(2 * last * ~inputs.is_first[..., None])
        state, recalled = self.recurrence(state, features, inputs.is_first)
        features += self.mixed(nn.relu(self.mixing(jnp.concatenate([features, recalled], axis=-1))))
        critic = nn.relu(self.critic(jnp.concatenate([features, 4 * inputs.time_left[..., None]], axis=-1)))
        features = jnp.concatenate([features, direct.reshape(*last.shape[:2], -1)], axis=-1)
        return state, features, self.value(critic)[..., 0]

    def logits(self, features: Array, codec: Codec, groups: Array, choices: Choices) -> Logits:
        """Each place's logits depend on the choices in the places before it, and on no others.

        An amount also gets a bell curve with its own mean and width, which is learnt sooner than a bin at a time.
        Only the places that the codec's tasks use are computed.
        """
        used = codec.used_places
        said = jnp.einsum("...pb,pbw->...pw", self._described(choices)[..., :used, :], self.said[:used])
        said = jnp.einsum("qp,...pw->...qw", np.tri(1 + used, used, -1, np.float32), said)
        thoughts = nn.relu(self.intent(features[..., None, : self.width]) + said)
        thoughts += nn.relu(self.thinking(thoughts))
        rows = jnp.einsum("...pw,pwb->...pb", thoughts, self.outputs[: 1 + used, 1:]) + self.outputs[: 1 + used, 0]
        rows += self.direct(features[..., self.width :]).reshape(*choices.shape, -1)[..., : 1 + used, :]
        rows = jnp.pad(rows, [(0, 0)] * (rows.ndim - 2) + [(0, self.places - used), (0, 0)])
        free, mean, log_precision = jnp.split(rows, [self.bins, self.bins + 1], axis=-1)
        bell = -jnp.exp(jnp.minimum(log_precision, 7)) * (np.linspace(-1, 1, self.bins, dtype=np.float32) - mean) ** 2
        stop = _STOP_BIAS * np.eye(1, (1 + self.places) * self.bins, dtype=np.float32).reshape(-1, self.bins)
        return free + codec.is_ordered(choices, groups)[..., None] * bell + stop

    def _described(self, choice: Array) -> Array:
        """Each place by its bin, and by where that lies among the bins."""
        return jnp.concatenate([two_hot(choice, self.bins), (2 * choice / (self.bins - 1) - 1)[..., None]], axis=-1)
