"""Tasks whose episodes differ in size, within arrays and a frame that are those of the largest."""

import dataclasses
from typing import Annotated, Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.interfaces import Task
from visgym_jax.runtime.draws import Draws, Part
from visgym_jax.tasks.easing import Difficulty, between

S = TypeVar("S")
Size = tuple[Any, Any]
"""Rows and columns, as integers or as traced scalars."""


@dataclasses.dataclass(frozen=True)
class SizedTask(Task[S]):
    """With `min_size`, the difficulty picks an episode's size in place of easing it. It fills its arrays' top left."""

    min_size: Annotated[int, Meta(ge=2, le=63)] | None = dataclasses.field(default=None, kw_only=True)

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in super().options.items() if (name, value) != ("min_size", None)}

    def require_sizes(self, largest: Size, least: int, stride: int = 1) -> None:
        sides = range(least, max(largest) + 1, stride)
        if self.min_size is not None and self.min_size not in sides:
            allowed = f"one of {', '.join(map(str, sides))}" if sides else "left out"
            raise ValueError(f"with {largest[0]} x {largest[1]} cells, min_size must be {allowed}, not {self.min_size}")

    def size_at(self, key: PRNGKeyArray, difficulty: Difficulty, largest: Size, stride: int = 1) -> Size:
        """A square, with its side between `min_size` and the longest, cut off where it exceeds `largest`."""
        least, draws = self.min_size or max(largest), Draws.from_key(key).fork(-1)
        side = least + stride * between(0, (max(largest) - least) // stride, difficulty, draws)
        return jnp.minimum(side, largest[0]), jnp.minimum(side, largest[1])

    def as_if_alone(self, values: Array, is_inside: Bool[ArrayLike, "..."]) -> Array | Part:
        """For `identity`, so that an instance is in the same split as in a task of just its size."""
        return values if self.min_size is None else Part(values, is_inside)


def within(size: Size, shape: tuple[int, ...]) -> Bool[Array, "rows cols"]:
    rows, cols = np.indices(shape, np.int32, sparse=True)
    return (rows < size[0]) & (cols < size[1])


def extent(cells: Bool[Any, "rows cols"], margin: int = 0) -> Size:
    """The rows and columns up to the last that have one of these cells, and `margin` more."""
    rows, cols = ((cells * (x + 1)).max() + margin for x in np.indices(np.shape(cells), np.int32, sparse=True))
    return rows, cols
