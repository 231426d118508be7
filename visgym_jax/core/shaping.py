"""Potential-based reward shaping, which every interface computes in the same way."""

from typing import Annotated, Any

from msgspec import Meta

from visgym_jax.validation import convert

Shaping = Annotated[float, Meta(ge=0, le=1e6)]


def read_shaping(shaping: object) -> float:
    return convert(shaping, Shaping, "Invalid shaping, which is a weight such as 0.5: ")


def shaped_reward(reward: Any, shaping: Any, before: Any, after: Any, first: Any) -> Any:
    """Returns `reward + shaping * (before - after) / first`, for numbers or arrays.

    `before` and `after` are the distances to the goal around the step, and `first` is the episode's initial distance.
    The bonuses of an episode sum to at most `shaping`, whatever the path, so walking in circles earns nothing. An
    episode that starts solved has `first == 0`, and gets no bonus.
    """
    return reward + shaping * (before - after) * (first > 0) / (first + (first == 0))
