"""The shaped reward, which every interface pays in the same way."""

from typing import Annotated, Any

from msgspec import Meta

from visgym_jax.validation import convert

Shaping = Annotated[float, Meta(ge=0, le=1e6)]


def read_shaping(shaping: object) -> float:
    return convert(shaping, Shaping, "Invalid shaping, which is a weight such as 0.5: ")


def shaped_reward(reward: Any, shaping: Any, before: Any, after: Any, first: Any) -> Any:
    """`reward`, plus `shaping` for each whole first distance that a step covers. It takes numbers or arrays.

    The additions of an episode sum to at most `shaping`, whatever the path, so walking in circles earns nothing. An
    episode that starts solved has no distance to measure by, and gets none.
    """
    return reward + shaping * (before - after) * (first > 0) / (first + (first == 0))
