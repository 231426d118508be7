"""Chooses the seeds of a task's demonstrations: new instances, outside the test split and any evaluation set."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.demos.held_out import HeldOut, source_key
from visgym_jax.evaluation.distinct import distinct
from visgym_jax.host.instances import content, item_of, origin
from visgym_jax.host.packing import pack


class Selection:
    """`chosen` gives seeds, each with a hash of its instance. `dropped` counts what it has passed over."""

    def __init__(self, env: Env, seed: int, held_out: HeldOut) -> None:
        self.env, self.dropped = env, dict.fromkeys(("duplicate", "test_split", "evaluation_set"), 0)
        seeds = itertools.count((seed + 1) << 32)  # Far above the seeds at which an evaluation starts.
        self.chosen: Iterator[tuple[Any, Any]] = distinct(env, lambda _: seeds, self.objection, self.drop)
        self._sources, self._identities = set(held_out.sources), set[bytes]()
        for init_state in held_out.init_states[env.id.split("/")[0]]:
            with contextlib.suppress(ValueError):  # The held-out state is of another size, or from other data.
                state = env.from_init_state(init_state)
                if env.bank is not None:
                    self._sources |= self._keys(state)
                else:
                    self._identities.add(np.asarray(_identity(env, state)[0]).tobytes())

    def _keys(self, state: State) -> set[str]:
        return {source_key(str(origin(self.env, state))), str(content(self.env, state))}

    def drop(self, reason: str) -> None:
        self.dropped[reason] += 1

    def objection(self, state: State) -> str | None:
        if at := item_of(self.env, state):
            is_test, is_held = at.items.split_of(at.number) == "test", not self._keys(state).isdisjoint(self._sources)
        else:
            identity, is_test = jax.device_get(_identity(self.env, state))
            is_held = identity.tobytes() in self._identities
        return "test_split" if is_test else "evaluation_set" if is_held else None


@jax.jit
def _identity(env: Env, state: State) -> tuple[Array, Array]:
    return pack(env.sieve.identity(state.task)), env.sieve.is_for_test(state.task)
