"""Plays many episodes at once, with no pixels."""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.evaluation.blind.strategy import Reading, Strategy

NO_MOVE = -1
"""An invalid action name, which pads lists. It costs a step and does nothing."""

Lists = Float[np.ndarray, "lists moves 1+width"]
"""Each action is a row: its name, and then its arguments."""

_CHUNK = 512  # Samples of any size share one compiled reset.


def fresh(env: Env, key: PRNGKeyArray, count: int) -> State:
    """`count` new episodes, rounded up to whole chunks if that is more than one."""
    chunks = [_reset(env, each, min(count, _CHUNK)) for each in jax.random.split(key, -(-count // _CHUNK))]
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *chunks)


@functools.partial(jax.jit, static_argnums=2)
def _reset(env: Env, key: PRNGKeyArray, count: int) -> State:
    return jax.vmap(env.reset)(jax.random.split(key, count))


def prompts(env: Env, states: State) -> list[str]:
    states = jax.device_get(states)
    return [env.text.prompt(jax.tree.map(operator.itemgetter(n), states)) for n in range(len(states.steps))]


def openings(env: Env, strategy: Strategy, states: State) -> Int[np.ndarray, " episodes"]:
    """The number of each episode's opening."""
    if len(strategy.openings) == 1:
        return np.zeros(len(states.steps), int)
    return np.array([strategy.opening(prompt) for prompt in prompts(env, states)])


def wins(env: Env, strategy: Strategy, states: State) -> int:
    """How many of the episodes the strategy wins."""
    reading, parse, won = Reading(env, strategy), functools.cache(lambda x: as_list(env, [x], 1)[0]), 0
    nodes = np.array([node for _, node in strategy.openings])[openings(env, strategy, states)]
    while not states.done.all():
        visited, place = np.unique(nodes, return_inverse=True)
        replies = [reading.reply(node) for node in visited.tolist()]
        states, reward, reason = step_each(env, states, np.array([parse(reply) for reply in replies])[place])
        met, place = np.unique(place * len(env.reasons) + np.asarray(reason), return_inverse=True)
        pairs = (divmod(each, len(env.reasons)) for each in met.tolist())
        nodes = np.array([reading.after(visited[n], reading.feedback(replies[n], why)) for n, why in pairs])[place]
        won += int(reward.sum())
    return won


@jax.jit
def step_each(env: Env, states: State, rows: Float[Array, "episodes 1+width"]) -> tuple[State, Array, Array]:
    """The next states, the rewards and the reasons."""
    states, step = jax.vmap(env.step)(states, jax.vmap(as_action)(rows))
    return states, step.reward, step.reason


def as_rows(actions: Action) -> Float[Array, "*batch 1+width"]:
    return jnp.concatenate([actions.name[..., None].astype(jnp.float32), actions.args], axis=-1)


def as_action(row: Float[Array, " 1+width"]) -> Action:
    return Action(row[0].astype(np.int32), row[1:])


def as_list(env: Env, replies: Sequence[str], moves: int) -> Float[np.ndarray, "moves 1+width"]:
    rows = np.full((moves, 1 + env.actions.width), NO_MOVE, np.float32)
    for row, reply in zip(rows, replies, strict=False):
        row[0], row[1:] = env.text.parse(reply)
    return rows


def as_replies(env: Env, rows: Float[np.ndarray, "moves 1+width"]) -> list[str]:
    return [env.text.format(as_action(row)) for row in rows if row[0] != NO_MOVE]


@functools.partial(jax.jit, static_argnums=2)
def oracle_lists(env: Env, states: State, moves: int) -> Float[Array, "episodes moves 1+width"]:
    """The oracle's plan for each state, without its stop."""

    def move(states: State, _: None) -> tuple[State, Array]:
        actions = jax.vmap(env.oracle)(states)
        is_move = actions.name != len(env.actions) - 1
        return jax.vmap(env.step)(states, actions)[0], jnp.where(is_move[:, None], as_rows(actions), NO_MOVE)

    return lax.scan(move, states, length=moves)[1].swapaxes(0, 1)


@jax.jit
def play_lists(env: Env, states: State, lists: Array) -> tuple[Bool[Array, "lists moves+1 episodes"], Bool[Array, ""]]:
    """Whether each episode is solved after each number of moves of each list. It is not, past the list's end.

    Also whether any move is legal in one episode and not in another, or illegal for another reason.
    """
    solved = jax.vmap(lambda state: env.task.solved(state.task))

    def play(rows: Array) -> tuple[Array, Array]:
        def move(number: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
            after, step = jax.vmap(env.step, (0, None))(carry[0], as_action(rows[number]))
            return after, carry[1].at[number + 1].set(solved(after)), carry[2] | (jnp.ptp(step.reason) > 0)

        start = states, jnp.zeros((len(rows) + 1, len(states.steps)), bool).at[0].set(solved(states)), jnp.bool_(False)
        return (lax.fori_loop(0, (rows[:, 0] != NO_MOVE).sum(), move, start) if len(rows) else start)[1:]

    are_solved, differ = lax.map(play, lists)
    return are_solved, differ.any()
