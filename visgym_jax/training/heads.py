"""A policy's distribution over the choices of a `Codec`, with log probabilities by place and bin."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32

Choices = Float32[Array, "*batch 1+places"]
Logits = Float32[Array, "*batch 1+places bins"]

_MASKED = -1e9


def masked(logits: Logits, is_open: Bool[Array, "*batch 1+places bins"]) -> Logits:
    return jax.nn.log_softmax(jnp.where(is_open, logits, _MASKED))


def two_hot(choices: Choices, bins: int) -> Logits:
    """A whole index has all its weight in its bin. A fractional one shares it between the two round it."""
    return jax.nn.relu(1 - abs(choices[..., None] - np.arange(bins, dtype=np.float32)))


def log_prob(log_probs: Logits, choices: Choices) -> Float32[Array, "*batch"]:
    return (two_hot(choices, log_probs.shape[-1]) * log_probs).sum(axis=(-2, -1))


def likeliest(log_probs: Logits, is_ordered: Bool[Array, "*batch 1+places"]) -> Choices:
    """Each place's mode. For an amount it is the mean over the bins beside the mode, which undoes `two_hot`."""
    modes, bins = log_probs.argmax(axis=-1), np.arange(log_probs.shape[-1], dtype=np.float32)
    weights = jnp.exp(log_probs) * (abs(bins - modes[..., None]) <= 1)
    return jnp.where(is_ordered, (weights * bins).sum(axis=-1) / weights.sum(axis=-1), modes).astype(jnp.float32)


def entropy(log_probs: Logits) -> Choices:
    return -(jnp.exp(log_probs) * log_probs).sum(axis=-1)


def exploration_bonus(log_probs: Logits) -> Float32[Array, "*batch"]:
    """The arguments' entropies, and the mean log probability of the kinds of action.

    Under entropy alone, the stop would die out before it had ever won, and nothing would bring it back.
    """
    kinds = log_probs[..., 0, :]
    return kinds.mean(axis=-1, where=kinds > _MASKED / 2) + entropy(log_probs)[..., 1:].sum(axis=-1)
