"""Each task has a frontier of difficulty, which follows its recent success. Its slots lie just below that."""

import jax.numpy as jnp
from jaxtyping import Array, Float32

from visgym_jax.training.settings import Hyperparameters

_SPREAD = 0.2  # Easier episodes stay in the mix, so that the policy does not forget them.
_RATE = 0.04  # The frontier's move in an update, for each unit of success above the target.

END = 1 + _SPREAD
"""The frontier at which every slot has the preset's own difficulty."""


def difficulties(own: Hyperparameters, frontiers: Float32[Array, " slots"], shares: Float32[Array, " slots"]) -> Array:
    """`shares` spreads each task's slots from 0 to just under 1."""
    if own.curriculum:
        return own.max_difficulty * (frontiers - _SPREAD * shares).clip(0, 1)
    return own.max_difficulty - max(0, own.max_difficulty - own.min_difficulty) * shares


def moved(frontier: Float32[Array, " tasks"], wins: Array, episodes: Array, target: float) -> Float32[Array, " tasks"]:
    return (frontier + _RATE * (wins - target * episodes) / jnp.maximum(episodes, 1)).clip(0, END)
