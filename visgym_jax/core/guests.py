"""Items that an environment holds beside its bank, for states from elsewhere. New episodes never draw them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool

from visgym_jax.core.episode import State, select
from visgym_jax.core.interfaces import Task

T = TypeVar("T")


class Guests(NamedTuple):
    bank: Any  # A bank of files.
    example: Any  # An instance whose item is in `bank`.


def flat(stacks: Sequence[State]) -> Any:
    """On the host: the instances of these states, or stacks of any shape, in one stack along one axis."""

    def along_one(states: State) -> Any:
        axes = np.ndim(states.steps)
        return jax.tree.map(lambda x: np.reshape(x, (np.size(states.steps), *np.shape(x)[axes:])), states.task)

    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *map(along_one, jax.device_get(stacks)))


def guests_for(task: Task[Any], stacks: Sequence[State], only: Sequence[int] | None = None) -> Guests | None:
    """On the host: the items of these states, or `only` those ids, that the bank lacks and can load. None if none."""
    instances = flat(stacks)
    wanted = ~task.holds(instances) & (only is None or np.isin(task.item(instances), only))
    instances = jax.tree.map(lambda leaf: leaf[wanted], instances)
    with jax.ensure_compile_time_eval():  # A user's jitted function may close over the states.
        if (bank := task.bank_for(instances)) is None:
            return None
        first = dataclasses.replace(task, bank=bank).holds(instances).argmax()
        return Guests(bank, jax.device_put(jax.tree.map(lambda leaf: leaf[first], instances)))


def is_guest(task: Task[Any], guests: Guests, instance: Any) -> Bool[Array, ""]:
    return dataclasses.replace(task, bank=guests.bank).is_resident(instance)


def either(task: Task[Any], guests: Guests, instance: Any, compute: Callable[[Any, Any], T]) -> T:
    """`compute(bank, instance)` with whichever bank holds the instance.

    Both are computed, since a `cond` under `vmap` would copy the banks. The one that is discarded gets an instance that
    it holds, so that it warns of no missing picture.
    """
    chosen = is_guest(task, guests, instance)
    own = compute(task.bank, select(chosen, task.generate(jax.random.key(0)), instance))
    return select(chosen, compute(guests.bank, select(chosen, instance, guests.example)), own)
