"""Finds the list of actions that wins the most instances, by a genetic search on batches of them.

The search starts from the oracle's plans, each of which wins at least one instance. A list is scored by the best moment
to stop, so its length need not be searched for.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32, PRNGKeyArray

from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State

_MOST_MOVES = 64
# Partial credit for an instance that is solved at any moment, even if not at the stop. It guides the search.
_PASSING = 0.1
_EACH_MOVE = 0.01  # The fitness penalty for each move, in instances won, so that useless moves are dropped.
_REFUSED = -1  # An invalid action name, which pads the lists. It costs a step and does nothing.

Lists = Float[np.ndarray, "lists moves 1+width"]
"""Each action is its name, and then its arguments."""


class Effort(NamedTuple):
    generations: int = 80
    population: int = 96
    instances: int = 512  # They are drawn anew for each generation, so that no list is fitted to a few.
    final_instances: int = 8192  # On these the last survivors are compared.


def effort_for(env: Env) -> Effort:
    """A much smaller search for the arm tasks, whose physics step costs as much as thousands of other tasks' steps."""
    return Effort(2, 16, 64, 256) if "physics" in env.options else Effort()


def search(env: Env, effort: Effort, advance: Callable[[], object] = lambda: None) -> list[str]:
    """The best list that was found, as text, with its stop. `advance` is called after each generation."""
    rng, keys = np.random.default_rng(0), jax.random.split(jax.random.key(0), effort.generations + 2)
    moves, survivors = min(env.max_steps - 1, _MOST_MOVES), max(2, effort.population // 6)
    plans, random = map(np.asarray, _proposals(env, fresh(env, keys[-1], effort.instances), keys[-1], moves))
    known = plans[plans[..., 0] != _REFUSED]
    pools = known if len(known) else random, random
    lists, fitness = plans[: effort.population], np.zeros(0)
    for key in keys[: effort.generations if moves else 0]:
        solved, passed = jax.device_get(_play(env, fresh(env, key, effort.instances), lists))
        earlier, fitness = fitness, solved.max(axis=1) + _PASSING * passed
        fitness -= _EACH_MOVE * (lists[..., 0] != _REFUSED).sum(axis=1)
        # Survivors average this score with their earlier one.
        fitness[: len(earlier)] = (fitness[: len(earlier)] + earlier) / 2
        best = np.argsort(-fitness, kind="stable")[:survivors]
        parents, fitness = lists[best], fitness[best]
        children = [_child(rng, parents, pools) for _ in range(effort.population - survivors)]
        lists = np.concatenate([parents, children])
        advance()

    finalists = lists[: min(survivors, max(2, effort.population // 8))]
    solved = np.asarray(_play(env, fresh(env, keys[-2], effort.final_instances), finalists)[0])
    winner, length = np.unravel_index(solved.argmax(), solved.shape)
    rows = finalists[winner, :length]
    actions = [Action(np.int32(row[0]), row[1:]) for row in rows if row[0] != _REFUSED]  # type: ignore[arg-type]
    return [*map(env.text.format, actions), env.text.format(("stop",))]


def wins(env: Env, actions: list[str], count: int) -> int:
    """How many of `count` fresh instances the list wins."""
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *map(env.text.parse, actions))
    return int(_rewards(env, fresh(env, jax.random.key(1), count), stacked))


@functools.partial(jax.jit, static_argnums=2)
def fresh(env: Env, key: PRNGKeyArray, count: int) -> State:
    return jax.vmap(env.reset)(jax.random.split(key, count))


def _child(rng: np.random.Generator, parents: Lists, pools: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Applies one or more mutations or crossovers to a parent. New actions are the oracle's or random ones."""
    child, moves = parents[int(len(parents) * rng.random() ** 2)], parents.shape[1]
    for _ in range(rng.geometric(0.6)):
        pool, other = pools[rng.integers(2)], parents[rng.integers(len(parents))]
        used = max(1, int((child[:, 0] != _REFUSED).sum()))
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
        joined = joined[joined[:, 0] != _REFUSED][:moves]
        child = np.pad(joined, ((0, moves - len(joined)), (0, 0)), constant_values=_REFUSED)
    return child


def _rows(actions: Action) -> Array:
    return jnp.concatenate([actions.name[..., None].astype(jnp.float32), actions.args], axis=-1)


@functools.partial(jax.jit, static_argnums=3)
def _proposals(env: Env, states: State, key: PRNGKeyArray, moves: int) -> tuple[Array, Array]:
    """The oracle's plan for each state, without its stop; and many random actions."""

    def move(states: State, _: None) -> tuple[State, Array]:
        actions = jax.vmap(env.oracle)(states)
        is_move = actions.name != len(env.actions) - 1
        return jax.vmap(env.step)(states, actions)[0], jnp.where(is_move[:, None], _rows(actions), _REFUSED)

    first = jax.tree.map(lambda leaf: leaf[0], states)
    random = jax.vmap(env.sample_action, (0, None))(jax.random.split(key, 4096), first)
    return lax.scan(move, states, length=moves)[1].swapaxes(0, 1), _rows(random)


@jax.jit
def _play(env: Env, states: State, lists: Array) -> tuple[Int32[Array, "lists moves+1"], Int32[Array, " lists"]]:
    """For each list: how many states are solved after each number of moves, and how many ever are."""
    solved = jax.vmap(lambda state: env.task.solved(state.task))

    def play(rows: Array) -> tuple[Array, Array]:
        def move(number: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
            action = Action(rows[number, 0].astype(jnp.int32), rows[number, 1:])
            now = solved(after := jax.vmap(env.step, (0, None))(carry[0], action)[0])
            return after, carry[1].at[number + 1].set(now.sum(dtype=jnp.int32)), carry[2] | now

        start = states, jnp.zeros(len(rows) + 1, jnp.int32).at[0].set(solved(states).sum()), solved(states)
        _, counts, ever = lax.fori_loop(0, (rows[:, 0] != _REFUSED).sum(), move, start) if len(rows) else start
        return counts, ever.sum()

    return lax.map(play, lists)


@jax.jit
def _rewards(env: Env, states: State, actions: Action) -> Array:
    def move(states: State, action: Action) -> tuple[State, Array]:
        states, step = jax.vmap(env.step, (0, None))(states, action)
        return states, step.reward.sum()

    return lax.scan(move, states, actions)[1].sum()
