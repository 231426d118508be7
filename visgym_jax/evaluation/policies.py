"""The oracle and the random player for a batch, as `(batch, step number, state) -> actions`."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, UInt32

from visgym_jax.core.actions import Action, ActionSet
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.runtime.draws import Draws

STOP_ONE_IN = 20


def oracle_actions(batch: Batch, number: int, state: BatchState) -> Action:
    return batch.oracle(state)


@functools.partial(jax.jit, static_argnums=0)
def random_action(actions: ActionSet, seed: UInt32[Array, " 2"], roll: Int[ArrayLike, ""]) -> Action:
    """The random player's action in one episode. `roll` is a uniform draw below `STOP_ONE_IN`, and 0 gives the stop.

    It stops now and then so that episodes end at different times, and can be won.
    """
    action = actions.sample(Draws(*seed))
    return action._replace(name=jnp.where(roll == 0, actions.find("stop"), action.name))


@jax.jit
def random_actions(batch: Batch, number: int, state: BatchState) -> Action:
    draws = Draws(*state.seeds[0]).fork(~number)  # Episodes fork this seed by their count, from 0 upwards.
    # Without the barrier, XLA fuses the hashes that all slots share into the loop over the slots, and LLVM then takes
    # exponential time to compile it.
    shared = Draws.from_key(jax.lax.optimization_barrier(draws.key()))
    seeds = jax.vmap(lambda slot: shared.fork(slot).seed)(state.slots)
    rolls = draws.integers(STOP_ONE_IN, state.slots.shape)
    return jax.vmap(functools.partial(random_action, batch.env.actions))(seeds, rolls)


PLAYERS: dict[str, Callable[..., Action]] = {"oracle": oracle_actions, "random": random_actions}
