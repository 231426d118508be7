"""Searches for the best strategy without feedback, and then for the best with it."""

from collections.abc import Sequence

import jax

from visgym_jax.core.env import Env
from visgym_jax.evaluation.blind.effort import Effort
from visgym_jax.evaluation.blind.lists import best_list
from visgym_jax.evaluation.blind.playing import fresh, oracle_lists, play_lists, wins
from visgym_jax.evaluation.blind.strategy import Strategy
from visgym_jax.evaluation.blind.tree import grow
from visgym_jax.evaluation.blind.words import by_prompt

_FEWEST_TO_COMPARE = 0.01  # If a tree wins less than this share, the differences between its moves are noise.


def without_feedback(env: Env, effort: Effort, known: Sequence[str] = ()) -> Strategy:
    """`known` is a good list of moves to start from. A tree's likeliest path is another: a refusal changes nothing."""
    keys, starts = jax.random.split(jax.random.key(0), 3), [known]
    if _feedback_tells(env, effort):
        sample = fresh(env, keys[2], effort.tree_instances // 2)
        starts.append(grow(env, sample, Strategy.of_lists([([], [])]), effort.moves, 1).plain_moves())
    plain = best_list(env, effort, keys[0], starts)
    return by_prompt(env, fresh(env, keys[1], effort.final_instances), plain, effort.moves)


def with_feedback(env: Env, effort: Effort, without: Strategy) -> Strategy:
    """A tree, or `without` if none wins more."""
    if not _feedback_tells(env, effort):
        return without
    keys = jax.random.split(jax.random.key(2))
    sample, others = fresh(env, keys[0], effort.tree_instances), fresh(env, keys[1], effort.final_instances)
    found = [without, grow(env, sample, without, effort.moves, 1)]
    if wins(env, found[1], others) >= _FEWEST_TO_COMPARE * effort.final_instances:
        found.append(grow(env, sample, without, effort.moves, effort.tries))
    return max(found, key=lambda strategy: wins(env, strategy, others))


def _feedback_tells(env: Env, effort: Effort) -> bool:
    """Whether one episode's plan gets other feedback in another."""
    if len(env.reasons) == 1:
        return False
    some = fresh(env, jax.random.key(3), effort.instances)
    return bool(play_lists(env, some, oracle_lists(env, some, effort.moves)[: effort.population])[1])
