"""Finds the episodes that two splits share, by what a player sees of them."""

import functools

import jax
import numpy as np
from jaxtyping import Array, UInt32

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.runtime.draws import fingerprint

_DRAWN_AT_ONCE = 64


def shared_episodes(envs: tuple[Env, Env], states: tuple[State, State]) -> int:
    """How many episodes of the second stack equal one of the first, in frames, captions and the oracle's actions."""
    # Episodes have the same number for as long as they have been alike.
    count = len(states[0].steps)
    numbers = np.zeros(count + len(states[1].steps), np.int64)

    def parted_by(hashes: tuple[Array, ...]) -> np.ndarray:
        return np.unique(numbers << 32 | np.concatenate(hashes), return_inverse=True)[1]

    for _ in range(envs[0].max_steps):
        numbers = parted_by(tuple(map(_sights, envs, states)))
        if not (np.isin(numbers[count:], numbers[:count]) & ~states[1].done).any():
            break
        states, actions = zip(*map(_advanced, envs, states), strict=True)
        numbers = parted_by(actions)
    return int(np.isin(numbers[count:], numbers[:count]).sum())


@jax.jit
def _sights(env: Env, states: State) -> UInt32[Array, " episodes"]:
    each = functools.partial(jax.lax.map, batch_size=_DRAWN_AT_ONCE)
    return each(lambda state: fingerprint((env.render(state), env.caption(state))), states)


@jax.jit
def _advanced(env: Env, states: State) -> tuple[State, UInt32[Array, " episodes"]]:
    actions = jax.vmap(env.oracle)(states)
    return jax.vmap(env.step)(states, actions)[0], jax.vmap(fingerprint)(actions)
