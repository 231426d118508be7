"""What the ordering puzzles share. An order lists what each place holds; `swap` and `reorder` rearrange it."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int16, PRNGKeyArray

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.easing import Difficulty, between

Order = Int16[Array, " places"]

SWAP = 0
"""The `Action.name` of `swap`. That of `reorder` is 1."""


def reorder_spec(count: int, first: int) -> ActionSpec:
    """`reorder`, over places that are numbered from `first`."""
    args = tuple(Argument(f"source_{place}", first, first + count - 1) for place in range(first, first + count))
    return ActionSpec("reorder", args, shape=(count,), permutation=True, as_list=True)


def rearrange(order: Order, action: Action, swapped: Int[Array, " 2"], first: int) -> Order:
    """Applies an ordering action.

    `swap` exchanges the two `swapped` places, which count from 0. `reorder` gives place i the content of place
    `action.args[i]`, where places count from `first`.
    """
    places, (one, other) = np.arange(len(order), dtype=np.int32), swapped
    exchanged = jnp.where(places == one, other, jnp.where(places == other, one, places))
    return order[jnp.where(action.name == SWAP, exchanged, action.args[: len(order)].astype(jnp.int32) - first)]


def slot_moves(count: int) -> list[ActionSpec]:
    """The moves over one row of slots, numbered from 1."""
    return [
        ActionSpec("swap", (Argument("slot_1", 1, count), Argument("slot_2", 1, count))),
        reorder_spec(count, first=1),
    ]


def rearrange_slots(order: Order, action: Action) -> Order:
    return rearrange(order, action, action.args[:2].astype(jnp.int32) - 1, first=1)


def inverse(order: Order) -> Order:
    """The inverse permutation: the place of each value."""
    places = np.arange(len(order), dtype=np.int16)
    return jnp.where(order == places[:, None], places, 0).max(axis=1)


def partly_sorted(order: Order, difficulty: Difficulty, key: PRNGKeyArray) -> Order:
    """An easier permutation, which shuffles only a random subset of at least two places.

    The subset grows with the difficulty.
    """
    draws = Draws.from_key(key)
    return shuffling_only(order, draws.permutation(len(order)) < between(2, len(order), difficulty, draws))


def shuffling_only(order: Order, shuffled: Bool[Array, " places"]) -> Order:
    """A permutation of these places alone, whose values keep the relative order that `order` has there."""
    places = np.arange(len(order), dtype=np.int16)
    ranks, numbers = ((shuffled & (x < x[:, None])).sum(axis=1) for x in (order, places))
    values = jnp.where(shuffled & (numbers == ranks[:, None]), places, 0).max(axis=1)
    return jnp.where(shuffled, values, places)


def is_sorted(order: Order) -> Bool[Array, ""]:
    return (order == np.arange(len(order))).all()


def read_order(name: str, values: Sequence[int], count: int, first: int = 0) -> Order:
    if sorted(values) != list(range(first, first + count)):
        raise ValueError(f"{name} must hold each of {first} to {first + count - 1} once")
    return jnp.array(values, jnp.int16) - first
