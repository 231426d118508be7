"""The built-in players, as `(batch, step number, state) -> actions`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.draws import Draws
from visgym_jax.evaluation.players import STOP_ONE_IN


def oracle_actions(batch: Batch, number: int, state: BatchState) -> Action:
    return batch.oracle(state)


@jax.jit
def random_actions(batch: Batch, number: int, state: BatchState) -> Action:
    """With a stop now and then, so that episodes end at different times, and can be won."""
    draws = Draws(*state.seeds[0]).fork(~number)  # Episodes fork this seed by their count, from 0 upwards.
    # Fused into the loop over the slots, so long a chain of hashes that they all share takes LLVM exponential time.
    actions = batch.sample_actions(jax.lax.optimization_barrier(draws.key()), state)
    stops = draws.integers(STOP_ONE_IN, actions.name.shape) == 0
    return actions._replace(name=jnp.where(stops, batch.env.actions.find("stop"), actions.name))


PLAYERS: dict[str, Callable[..., Action]] = {"oracle": oracle_actions, "random": random_actions}
