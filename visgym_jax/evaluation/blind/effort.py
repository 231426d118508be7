"""How large a search for a blind player is."""

import math
from typing import NamedTuple

import jax

from visgym_jax.core.env import Env

_MOST_MOVES = 128
_MOST_BYTES = 1 << 26  # Of the states that a tree is grown on.
_MOST_WORK = 1 << 27  # Trying moves at each node costs steps in proportion to the episodes and the square of the moves.


class Effort(NamedTuple):
    moves: int  # Before the stop.
    generations: int = 80
    population: int = 96
    instances: int = 512  # They are drawn anew for each generation, so that no list is fitted to a few.
    final_instances: int = 8192  # On these, lists and trees are compared, and the prompt's words are chosen.
    tree_instances: int = 1 << 17
    tries: int = 4  # Moves at each node of a tree.


def effort_for(env: Env) -> Effort:
    """A much smaller search for the arm tasks, whose physics step costs as much as thousands of other tasks' steps."""
    moves = min(env.max_steps - 1, _MOST_MOVES)
    if "physics" in env.options:
        return Effort(moves, 2, 16, 64, 256, 256, 1)
    size = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(env.state_shapes))
    return Effort(moves, tree_instances=min(1 << 17, _MOST_BYTES // size + 1, _MOST_WORK // (moves + 1) ** 2))
