"""Potential-based reward shaping, which every interface computes in the same way."""

from typing import Annotated, Any

from msgspec import Meta

from visgym_jax.support.validation import convert

Shaping = Annotated[float, Meta(ge=0, le=1e6)]


def read_shaping(shaping: object) -> float:
    return convert(shaping, Shaping, "Invalid shaping, which is a weight such as 0.5: ")


def shaped_reward(reward: Any, shaping: Any, before: Any, after: Any, first: Any) -> Any:
    """Returns `reward + shaping * (p(after) - p(before))`, where `p = max(0, 1 - distance / first)`.

    `before` and `after` are the distances to the goal around the step, and `first` is the episode's initial distance,
    as numbers or arrays. An episode's bonuses sum to between 0 and `shaping`, whatever the path, so walking in circles
    earns nothing, and trying never pays less than giving up. One that starts solved has `first == 0`, and gets none.
    """

    def progress(distance: Any) -> Any:
        return (first - distance) * (distance < first) / (first + (first == 0))

    return reward + shaping * (progress(after) - progress(before))
