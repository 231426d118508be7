"""Seeds whose instances all differ, for evaluations and demonstrations."""

import hashlib
import itertools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.host.instances import item_of, start
from visgym_jax.host.packing import pack_on_host

PATIENCE = 5000
"""After this many rejected seeds in a row, a task is taken to have no more instances."""


def distinct(
    env: Env,
    tries: Callable[[int], Iterator[int]],
    objection: Callable[[State], str | None] = lambda state: None,
    dropped: Callable[[str], object] = lambda reason: None,
) -> Iterator[tuple[int, bytes]]:
    """The seed and a hash of each instance. `tries(n)` gives the seeds to try for instance number n.

    `dropped` is told why each of the others is passed over.
    """
    seen = set[bytes]()
    while True:
        for seed in itertools.islice(tries(len(seen)), PATIENCE):
            _, state = start(env, seed)
            name = hashlib.blake2b(pack_on_host(_numbered(env, state)).data, digest_size=12).digest()
            if not (reason := "duplicate" if name in seen else objection(state)):
                break
            dropped(reason)
        else:
            return
        seen.add(name)
        yield seed, name


def _numbered(env: Env, state: State) -> State:
    """The state with its item's place in the data for its id. Stored demonstrations have receipts for such states."""
    if (at := item_of(env, state)) is None:
        return state
    item = env.rules.item(state.task)
    return jax.tree.map(lambda leaf: np.array(at.number, np.int32) if leaf is item else leaf, state)
