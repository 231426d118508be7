"""Environments that hold a moving window of a large set of files."""

import dataclasses

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.data.banks.loader import is_window, moved
from visgym_jax.data.banks.opening import is_stand_in, loaded
from visgym_jax.runtime.entries import entry


def windowed(env: Env) -> Env:
    """Lets `env` load only a window of a large set. This suits a caller that refreshes it regularly."""
    return dataclasses.replace(env, bank=loaded(env.bank, as_window=True)) if is_stand_in(env.bank) else env


@entry
def refreshed(env: Env, key: PRNGKeyArray, *keep: State | None, anew: bool = False) -> Env:
    """`env` with its window, if any, moved on, and without its guests, unless the states of `keep` use them."""
    stacks = [states for states in keep if states is not None]
    for states in stacks:
        env.layout.require(states, axes=None)
    if not (is_window(env.bank) or env.guests):
        return env
    items = [env.rules.item(states.task) for states in stacks]
    # Arithmetic gives a tracer inside any jit, even one that closes over all of these.
    is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((jax.random.key_data(key) + 0, env, items)))
    if env.guests and not is_traced and (alone := dataclasses.replace(env, guests=None)).holds(*stacks):
        env = alone
    if not is_window(env.bank):
        return env
    if is_traced:
        raise ValueError(
            "refresh reads files, so it cannot run inside jit, scan or vmap. Call it between your jitted calls, with "
            "the states that they return, which may have any leading axes. Or leave `window` out, to hold all files."
        )
    kept = np.concatenate([np.zeros(0, np.int32), *map(np.ravel, jax.device_get(items))])
    return dataclasses.replace(env, bank=moved(env.bank, key, kept, anew=anew))
