"""What a kind of generated item must provide."""

import abc
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from visgym_jax.runtime.dispatch import Kernels

NUM_ITEMS = 1 << 30


@dataclasses.dataclass(frozen=True)
class Recipe(abc.ABC):
    """Turns a number below `NUM_ITEMS` into an item.

    A recipe is static under `jit`, so its fields are hashable. They are whatever its items depend on, and the size at
    which they are drawn. Nothing but the picture's sharpness may depend on that size.
    """

    @property
    @abc.abstractmethod
    def prefix(self) -> str:
        """The start of each item's name. It has the recipe's version, and any option that changes the items."""

    @abc.abstractmethod
    def atlas(self) -> Mapping[str, np.ndarray]:
        """The fixed parts from which all items are made. A bank keeps them on the device."""

    @abc.abstractmethod
    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        """What a bank of files has as `arrays`, but indexed by an item's number, and computed when it is indexed."""

    def name(self, number: int) -> str:
        return f"{self.prefix}-{number}"

    def number(self, name: str) -> int | None:
        """The inverse of `name`, or None if no item has this name."""
        match = re.fullmatch(f"{re.escape(self.prefix)}-(0|[1-9][0-9]{{0,9}})", name)
        return int(match[1]) if match and int(match[1]) < NUM_ITEMS else None


@dataclasses.dataclass(frozen=True)
class Computed:
    """Stands for an array with a row for every item. `computed[number, *rest]` makes that row, and indexes it."""

    row: Callable[[Int32[Array, ""]], Array]

    @property
    def shape(self) -> tuple[int, ...]:
        return NUM_ITEMS, *jax.eval_shape(self.row, np.int32(0)).shape

    def __getitem__(self, index: Any) -> Array:
        number, *rest = index if isinstance(index, tuple) else (index,)
        numbers = jnp.asarray(number, jnp.int32)
        if not numbers.ndim:
            return self.row(numbers)[tuple(rest)]
        return jax.vmap(self.row)(numbers.ravel())[np.arange(numbers.size).reshape(numbers.shape), *rest]
