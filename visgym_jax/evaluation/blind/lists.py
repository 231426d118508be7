"""Finds the list of moves that wins the most instances, by a genetic search on batches of them.

The search starts from the oracle's plans, each of which wins at least one instance. A list is scored by the best moment
to stop, so its length need not be searched for.
"""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, pick
from visgym_jax.evaluation.blind.effort import Effort
from visgym_jax.evaluation.blind.playing import (
    NO_MOVE,
    Lists,
    as_list,
    as_replies,
    as_rows,
    fresh,
    oracle_lists,
    play_lists,
)

# Partial credit for an instance that is solved at any moment, even if not at the stop. It guides the search.
_PASSING = 0.1
_EACH_MOVE = 0.01  # The fitness penalty for each move, in instances won, so that useless moves are dropped.


def best_list(env: Env, effort: Effort, key: PRNGKeyArray, known: Sequence[Sequence[str]]) -> list[str]:
    """The best moves that were found, as text. The `known` lists are in the first generation and in the final."""
    rng, keys = np.random.default_rng(0), jax.random.split(key, effort.generations + 2)
    survivors, states = max(2, effort.population // 6), fresh(env, keys[-1], effort.instances)
    plans, random = np.asarray(oracle_lists(env, states, effort.moves)), np.asarray(_random(env, states, keys[-1]))
    used, given = plans[plans[..., 0] != NO_MOVE], np.stack([as_list(env, x, effort.moves) for x in known])
    pools = used if len(used) else random, random
    lists, fitness = np.concatenate([given, plans[: effort.population - len(given)]]), np.zeros(0)
    for each in keys[: effort.generations if effort.moves else 0]:
        solved = np.asarray(play_lists(env, fresh(env, each, effort.instances), lists)[0])
        earlier, fitness = fitness, solved.sum(axis=2).max(axis=1) + _PASSING * solved.any(axis=1).sum(axis=1)
        fitness -= _EACH_MOVE * (lists[..., 0] != NO_MOVE).sum(axis=1)
        # Survivors average this score with their earlier one.
        fitness[: len(earlier)] = (fitness[: len(earlier)] + earlier) / 2
        best = np.argsort(-fitness, kind="stable")[:survivors]
        parents, fitness = lists[best], fitness[best]
        children = [_child(rng, parents, pools) for _ in range(effort.population - survivors)]
        lists = np.concatenate([parents, children])

    finalists = np.concatenate([given, lists[: max(2, effort.population // 8)]])
    won = np.asarray(play_lists(env, fresh(env, keys[-2], effort.final_instances), finalists)[0]).sum(axis=2)
    winner, length = np.unravel_index(won.argmax(), won.shape)
    return as_replies(env, finalists[winner, :length])


def _child(rng: np.random.Generator, parents: Lists, pools: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Applies one or more mutations or crossovers to a parent. New actions are the oracle's or random ones."""
    child, moves = parents[int(len(parents) * rng.random() ** 2)], parents.shape[1]
    for _ in range(rng.geometric(0.6)):
        pool, other = pools[rng.integers(2)], parents[rng.integers(len(parents))]
        used = max(1, int((child[:, 0] != NO_MOVE).sum()))
        (at, start), run = rng.integers(min(used + 1, moves), size=2), rng.geometric(0.5)
        new, before, after = pool[rng.integers(len(pool))][None], child[:at], child[at:]
        edits = (
            (before, new, after[1:]),
            (before, new.repeat(run, axis=0), after),
            (before, after[run:]),
            (before, other[start : start + 2 * run], after),
            (before, other[start:]),
        )
        joined = np.concatenate(edits[rng.integers(len(edits))])
        joined = joined[joined[:, 0] != NO_MOVE][:moves]
        child = np.pad(joined, ((0, moves - len(joined)), (0, 0)), constant_values=NO_MOVE)
    return child


@jax.jit
def _random(env: Env, states: State, key: PRNGKeyArray) -> Array:
    first = pick(states, 0)
    return as_rows(jax.vmap(env.sample_action, (0, None))(jax.random.split(key, 4096), first))
