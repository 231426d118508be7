"""The `mark` action, shared by the tasks in which dots are put on a photo."""

from typing import Annotated, Any

import jax.numpy as jnp
from jaxtyping import Array, Int32
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument

Radius = Annotated[int, Meta(ge=1, le=100)]

MARK = ActionSpec("mark", (Argument("x", 0, 1, float), Argument("y", 0, 1, float)))


def marked_pixel(action: Action, size: Int32[Array, " 2"]) -> Int32[Array, " 2"]:
    return jnp.floor(action.args[:2] * (size - 1)).astype(jnp.int32)


def fractions_for(pixel: Any, size: Any) -> Any:
    """The arguments of a mark on the middle of this pixel. It takes and gives NumPy or JAX arrays."""
    return ((pixel + 0.5) / (size - 1).clip(1)).clip(0, 1)
