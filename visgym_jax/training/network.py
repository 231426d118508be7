"""One small recurrent network for all tasks: from a frame, a caption and the last action to a policy and a value."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float32, Int32, UInt8

from visgym_jax.core.episode import Outcome
from visgym_jax.runtime.draws import mix
from visgym_jax.training.heads import Head, two_hot

_WORD_BUCKETS = 512
_CONTEXT, _KEYPOINTS, _FLATTENED, _HEAD_WIDTH = 64, 16, 12, 128
_PROFILES = 4
_STOP_BIAS = -2.5  # An untrained policy plays on.
_ZEROS = nn.initializers.zeros


class Inputs(NamedTuple):
    """All that a policy sees. `time_left` is for the value alone."""

    frames: UInt8[Array, "*batch side side 3"]
    captions: UInt8[Array, "*batch bytes"]
    tasks: Int32[Array, "*batch"]  # Among those that the policy was trained on.
    groups: Int32[Array, "*batch"]  # Among those of the batch in hand.
    last_choices: Float32[Array, "*batch 1+places"]
    last_outcomes: Int32[Array, "*batch"]
    is_first: Bool[Array, "*batch"]  # Then there is no last action, and the memory is cleared.
    time_left: Float32[Array, "*batch"]  # The share of the cap.


def patches_of(frames: Any, patch: int) -> Any:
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


class Encoder(nn.Module):
    """A convolutional network whose channels the task and the caption scale and shift (FiLM)."""

    num_tasks: int
    patch: int
    channels: int
    blocks: int
    width: int

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[Float32[Array, "batch width"], Float32[Array, "batch direct"]]:
        (count, side, *_), tasks = inputs.frames.shape, jax.nn.one_hot(inputs.tasks, self.num_tasks)
        words = nn.Dense(_CONTEXT, kernel_init=nn.initializers.normal(0.3))(jax.vmap(_bag_of_words)(inputs.captions))
        context = nn.relu(words + nn.Dense(_CONTEXT)(tasks))

        def modulated(grid: Array) -> Array:
            scale, shift = jnp.split(nn.Dense(2 * self.channels, kernel_init=_ZEROS)(context)[:, None, None], 2, -1)
            return nn.relu(grid * (1 + scale) + shift)

        # What all of a task's frames share would drown a small marker. It is the mean of those given to `init`.
        def mean_frames(_: Any) -> Array:
            return jnp.einsum("bt,b...->t...", tasks / tasks.sum(axis=0), inputs.frames.astype(jnp.float32))

        usual, stem = lax.stop_gradient(self.param("usual", mean_frames)), nn.Dense(self.channels, use_bias=False)
        # Without the barrier, XLA would rearrange the pixels as floats, which are four times as large.
        grid = stem(lax.optimization_barrier(patches_of(inputs.frames, self.patch)).astype(jnp.float32))
        grid = (grid - jnp.einsum("bt,t...->b...", tasks, stem(patches_of(usual, self.patch)))) / 64
        grid = modulated(grid + self.param("positions", nn.initializers.normal(0.02), grid.shape[1:]))
        for _ in range(self.blocks):
            grid += modulated(nn.Conv(self.channels, (3, 3), use_bias=False)(grid))

        # Three summaries: what is in each cell; where things are, by a spatial softmax; and how much there is of each.
        cells = grid.reshape(count, -1, self.channels)
        contents, heat = jnp.split(nn.Dense(_FLATTENED + _KEYPOINTS)(cells), [_FLATTENED], axis=-1)
        centres = np.linspace(-2, 2, side // self.patch, dtype=np.float32)
        centres = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        keypoints = jnp.einsum("bck,cd->bkd", nn.softmax(2 * heat, axis=1), centres)
        summaries = jnp.column_stack([keypoints.reshape(count, -1), 2 * cells.mean(axis=1)])
        detail = nn.LayerNorm()(nn.Dense(self.width)(nn.relu(contents).reshape(count, -1)))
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

        state, states = lax.scan(advance, state, (nn.Dense(3 * self.size)(features).swapaxes(0, 1), is_first.T))
        return state, states.swapaxes(0, 1)


class Network(nn.Module):
    num_tasks: int
    places: int
    bins: int
    patch: int
    channels: int
    blocks: int
    width: int
    memory: int

    def setup(self) -> None:
        self.encoder = Encoder(self.num_tasks, self.patch, self.channels, self.blocks, self.width)
        self.last_action, self.recurrence = nn.Dense(self.width), Memory(self.memory)
        self.mixing, self.mixed = nn.Dense(self.width), nn.Dense(self.width)
        self.critic, self.value = nn.Dense(64), nn.Dense(1, kernel_init=_ZEROS)
        self.intent = nn.Dense(_HEAD_WIDTH)
        self.said = self.param("said", nn.initializers.normal(0.3), (self.places, self.bins + 1, _HEAD_WIDTH))
        self.direct = nn.Dense((1 + self.places) * (self.bins + 2), use_bias=False, kernel_init=_ZEROS)
        self.thinking = nn.Dense(_HEAD_WIDTH)
        self.outputs = self.param("outputs", _ZEROS, (1 + self.places, _HEAD_WIDTH + 1, self.bins + 2))

    def head_for(self, actions: tuple[Any, ...], tasks: tuple[int, ...]) -> Head:
        return Head(actions, self.places, self.bins)

    def __call__(self, inputs: Inputs, state: Float32[Array, "slots memory"]) -> tuple[Array, Array, Array]:
        """For inputs by slot and step: the memory after the last step, and each step's features and value."""
        features, direct = self.encoder(jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), inputs))
        last = self._described(inputs.last_choices).reshape(*inputs.is_first.shape, -1)
        last = jnp.concatenate([last, jax.nn.one_hot(inputs.last_outcomes, len(Outcome))], axis=-1)
        features = features.reshape(*last.shape[:2], -1) + self.last_action(2 * last * ~inputs.is_first[..., None])
        state, recalled = self.recurrence(state, features, inputs.is_first)
        features += self.mixed(nn.relu(self.mixing(jnp.concatenate([features, recalled], axis=-1))))
        critic = nn.relu(self.critic(jnp.concatenate([features, 4 * inputs.time_left[..., None]], axis=-1)))
        features = jnp.concatenate([features, direct.reshape(*last.shape[:2], -1)], axis=-1)
        return state, features, self.value(critic)[..., 0]

    def logits(self, features: Array, head: Head, group: Array, choice: Array) -> Float32[Array, "1+places bins"]:
        """For one slot. Each place's logits depend on the choice in the places before it, and on no others.

        An amount also gets a bell curve with its own mean and width, which is learnt sooner than a bin at a time.
        """
        said = jnp.einsum("pb,pbw->pw", self._described(choice)[:-1], self.said)
        thoughts = nn.relu(
            self.intent(features[: self.width]) + np.tri(1 + self.places, self.places, -1, np.float32) @ said
        )
        thoughts += nn.relu(self.thinking(thoughts))
        rows = jnp.einsum("pw,pwb->pb", thoughts, self.outputs[:, 1:]) + self.outputs[:, 0]
        rows += self.direct(features[self.width :]).reshape(rows.shape)
        free, mean, log_precision = jnp.split(rows, [self.bins, self.bins + 1], axis=-1)
        bell = -jnp.exp(jnp.minimum(log_precision, 7)) * (np.linspace(-1, 1, self.bins, dtype=np.float32) - mean) ** 2
        return (free + head.is_ordered(group, choice)[:, None] * bell).at[0, 0].add(_STOP_BIAS)

    def _described(self, choice: Array) -> Array:
        """Each place by its bin, and by where that lies among the bins."""
        return jnp.concatenate([two_hot(choice, self.bins), (2 * choice / (self.bins - 1) - 1)[..., None]], axis=-1)
