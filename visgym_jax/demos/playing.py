"""Plays the solver's plans through the chat."""

import dataclasses
import itertools
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn
from visgym_jax.core.env import Env
from visgym_jax.core.interfaces import NoSolutionError
from visgym_jax.demos.recipe import Recipe

_AT_ONCE = 64

Demonstration = tuple[int, Turn]
"""A seed, and the last turn."""


def solver_keywords(recipe: Recipe, env: Env) -> dict[str, Any]:
    """Those of the recipe's strategy and solver options that this task supports, as keywords for `env.solve`."""
    known = [field.name for field in dataclasses.fields(env.solver.Options)]
    strategy = {"strategy": recipe.strategy} if recipe.strategy in env.solver.strategies else {}
    return strategy | {name: value for name, value in recipe.solver_options.items() if name in known}


def demonstrate(recipe: Recipe, chat: TextBatch, seeds: Sequence[int]) -> Iterator[list[Demonstration]]:
    """Yields demonstrations in small batches, keeping only those that win within the step limit."""
    think = pkgutil.resolve_name(recipe.think) if recipe.think else lambda turn, action: ""
    for start in range(0, len(seeds), _AT_ONCE):
        part = seeds[start : start + _AT_ONCE]
        plans = [_plan(recipe, turn, seed) for turn, seed in zip(chat.reset(part).values(), part, strict=True)]
        for actions in itertools.zip_longest(*plans):
            given = {number: action for number, action in enumerate(actions) if action}
            chat.step({n: f"<think>{think(chat[n], x)}</think><answer>{x}</answer>" for n, x in given.items()})
        yield [(seed, turn) for seed, turn in zip(part, chat.values(), strict=True) if turn.reward]


def _plan(recipe: Recipe, turn: Turn, seed: int) -> list[str]:
    """The solver's actions as text. The list is empty if it finds no plan that fits the step limit."""
    env, span = turn.env, recipe.num_steps
    length = int(np.random.default_rng([seed, 1]).integers(*span, endpoint=True)) if span else None
    try:
        moves = env.solve(turn.state, num_steps=length, seed=seed, **solver_keywords(recipe, env))
    except NoSolutionError:
        return []
    return list(map(env.text.format, moves)) if len(moves) <= env.max_steps else []
