"""Tasks whose episodes differ in size, within arrays and a frame that are those of the largest."""

import abc
import dataclasses
from typing import Annotated, Any, ClassVar, TypeVar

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
    stride: ClassVar[int] = 1  # Between one side and the next.

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in super().options.items() if (name, value) != ("min_size", None)}

    @property
    @abc.abstractmethod
    def largest(self) -> Size: ...

    @abc.abstractmethod
    def generate_sized(self, key: PRNGKeyArray, size: Size) -> S: ...

    def generate_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> S:
        if self.min_size is None:
            return super().generate_at(key, difficulty)
        return self.generate_sized(key, self.size_at(key, difficulty))

    def require_sizes(self, least: int) -> None:
        (rows, cols), sides = self.largest, range(least, max(self.largest) + 1, self.stride)
        if self.min_size is not None and self.min_size not in sides:
            allowed = f"one of {', '.join(map(str, sides))}" if sides else "left out"
            raise ValueError(f"with {rows} x {cols} cells, min_size must be {allowed}, not {self.min_size}")

    def size_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> Size:
        """A square, with its side between `min_size` and the longest, cut off where it exceeds `largest`."""
        least, draws = self.min_size or max(self.largest), Draws.from_key(key).fork(-1)
        side = least + self.stride * between(0, (max(self.largest) - least) // self.stride, difficulty, draws)
        return jnp.minimum(side, self.largest[0]), jnp.minimum(side, self.largest[1])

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
