"""Items that an environment holds beside its bank, for states from elsewhere. New episodes never draw them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from visgym_jax.core.episode import State, pick, select
from visgym_jax.core.interfaces import Task
from visgym_jax.runtime.keys import is_key

T = TypeVar("T")


class Guests(NamedTuple):
    bank: Any  # A bank of files.
    instances: Any  # A stack with one instance for each item of `bank`.


def guests_for(
    task: Task[Any], stacks: Sequence[State], present: Guests | None, only: Sequence[int] | None = None
) -> Guests | None:
    """On the host: the `present` guests, and those items of the states, or `only` these, that the bank lacks."""
    instances = _joined(list(map(_along_one_axis, jax.device_get(stacks))))
    wanted = ~task.holds(instances) & (only is None or np.isin(task.item(instances), only))
    instances = _joined([*jax.device_get([present.instances] if present else []), pick(instances, wanted)])
    with jax.ensure_compile_time_eval():  # A user's jitted function may close over the states.
        if (bank := task.bank_for(instances)) is None:
            return None
        instances = pick(instances, dataclasses.replace(task, bank=bank).holds(instances))
        return Guests(bank, jax.device_put(pick(instances, np.unique(task.item(instances), return_index=True)[1])))


def _along_one_axis(states: State) -> Any:
    count, axes = np.size(states.steps), np.ndim(states.steps)
    return jax.tree.map(lambda leaf: np.reshape(leaf, (count, *np.shape(leaf)[axes:])), states.task)


def _joined(stacks: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: (jnp if is_key(leaves[0]) else np).concatenate(leaves), *stacks)


def is_guest(task: Task[Any], guests: Guests, instance: Any) -> Bool[Array, ""]:
    return dataclasses.replace(task, bank=guests.bank).is_resident(instance)


def either(task: Task[Any], guests: Guests, instance: Any, compute: Callable[[Any, Any], T]) -> T:
    """`compute(bank, instance)` with whichever bank holds the instance.

    Both are computed, since a `cond` under `vmap` would copy the banks. The one that is discarded gets an instance that
    it holds, so that it warns of no missing picture.
    """
    chosen = is_guest(task, guests, instance)
    own = compute(task.bank, select(chosen, task.generate(jax.random.key(0)), instance))
    return select(chosen, compute(guests.bank, select(chosen, instance, pick(guests.instances, 0))), own)
