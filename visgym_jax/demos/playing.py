"""Plays the solver's plans through the chat."""

import dataclasses
import itertools
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn
from visgym_jax.core.env import Env
from visgym_jax.core.interfaces import NoSolutionError
from visgym_jax.demos.recipe import Recipe
from visgym_jax.demos.thoughts import thought

AT_ONCE = 64


class Demonstration(NamedTuple):
    seed: int
    last: Turn
    labels: list[str] | None = None  # What to teach in each turn, if not the reply that was given in it.


def solver_keywords(recipe: Recipe, env: Env) -> dict[str, Any]:
    """Those of the recipe's strategy and solver options that this task supports, as keywords for `env.solve`."""
    known = [field.name for field in dataclasses.fields(env.solver.Options)]
    strategy = {"strategy": recipe.strategy} if recipe.strategy in env.solver.strategies else {}
    return strategy | {name: value for name, value in recipe.solver_options.items() if name in known}


def demonstrate(recipe: Recipe, chat: TextBatch, seeds: Sequence[int]) -> Iterator[list[Demonstration]]:
    """Yields demonstrations in small batches, keeping only those that win within the step limit."""
    for start in range(0, len(seeds), AT_ONCE):
        part = seeds[start : start + AT_ONCE]
        plans = [_plan(recipe, turn, seed) for turn, seed in zip(chat.reset(part).values(), part, strict=True)]
        for actions in itertools.zip_longest(*plans):
            chat.step({n: reply_of(recipe, chat[n], action, part[n]) for n, action in enumerate(actions) if action})
        yield [Demonstration(seed, turn) for seed, turn in zip(part, chat.values(), strict=True) if turn.reward]


def reply_of(recipe: Recipe, turn: Turn, action: str, seed: int) -> str:
    """Where no reasoning is asked for, the tags stay empty, as in the reference's demonstrations."""
    if recipe.think:
        reasoning = pkgutil.resolve_name(recipe.think)(turn, action)
    else:
        reasoning = thought(turn, action, seed) if recipe.protocol.reasoning else ""
    return f"<think>{reasoning}</think><answer>{action}</answer>"


def _plan(recipe: Recipe, turn: Turn, seed: int) -> list[str]:
    """The solver's actions as text. The list is empty if it finds no plan that fits the step limit."""
    env, span = turn.env, recipe.num_steps
    length = int(np.random.default_rng([seed, 1]).integers(*span, endpoint=True)) if span else None
    try:
        moves = env.solve(turn.state, num_steps=length, seed=seed, **solver_keywords(recipe, env))
    except NoSolutionError:
        return []
    return list(map(env.text.format, moves)) if len(moves) <= env.max_steps else []
