"""On generated data, players that skip part of a task win about as often as chance.

Most are given a perfect list of what is in the picture, and the best of a family of rules is taken after the fact.
"""

import collections
import math

import jax
import numpy as np
import pytest
from helpers import fresh, make


def assert_near_chance(wins, chance, trials=None):
    """`wins` has a row for each episode, and a column for each player. None is four standard errors over `chance`."""
    wins = np.asarray(wins, float).reshape(len(wins), -1)
    assert wins.mean(axis=0).max() <= chance + 4 * math.sqrt(chance * (1 - chance) / (trials or len(wins)))


def commonest(answers, clues=None):
    """The wins of a player who has learnt, from the first half, the commonest answer for each clue."""
    pairs, seen = list(zip(clues or [None] * len(answers), answers, strict=True)), collections.defaultdict(list)
    for clue, answer in pairs[: len(pairs) // 2]:
        seen[clue].append(answer)
    return [answer == max(seen[clue], key=seen[clue].count, default=None) for clue, answer in pairs[len(pairs) // 2 :]]


@pytest.mark.parametrize(
    ("task_id", "chance"),
    [
        ("jigsaw/easy", 1 / 23),
        ("video_unshuffle/easy", 1 / 23),
        ("zoom_in_puzzle/easy", 1 / 23),
        ("mental_rotation_2d/easy", 21 / 339),
        ("mental_rotation_3d_objaverse/easy", 0.005),  # Three uniform angles give some turns more often than others.
    ],
)
def test_one_episodes_solution_wins_few_others(task_id, chance):
    """The picture is unseen: the moves that win one of the first 64 episodes are made in all the rest."""
    env = make(task_id)
    states = fresh(env, 1024)

    @jax.jit
    @jax.vmap
    def wins_by_copying(leader):
        def move(carry, _):
            leader, others = carry
            action = env.oracle(leader)
            others, step = jax.vmap(env.step, (0, None))(others, action)
            return (env.step(leader, action)[0], others), step.reward

        return jax.lax.scan(move, (leader, states), length=5)[1].sum(axis=0)

    wins = np.asarray(wins_by_copying(jax.tree.map(lambda leaf: leaf[:64], states)))
    assert wins.diagonal().all()
    assert_near_chance(wins[:, 64:].T, chance)
