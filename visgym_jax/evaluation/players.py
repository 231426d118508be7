"""The players of an evaluation. Each gives its reply to a turn through `await player(turn, seed)`."""

import enum
from collections.abc import Awaitable, Callable

import jax
import numpy as np

from visgym_jax.chat.turns import Turn
from visgym_jax.core.env import Env
from visgym_jax.evaluation.blind.floors import blind_strategies, gives_feedback
from visgym_jax.evaluation.blind.strategy import Reading
from visgym_jax.evaluation.instances import task_options
from visgym_jax.evaluation.policies import STOP_ONE_IN, random_action
from visgym_jax.evaluation.records import Run
from visgym_jax.evaluation.server import Reply, Server
from visgym_jax.runtime.draws import Draws

Player = Callable[[Turn, int], Awaitable[Reply]]


class BuiltIn(enum.StrEnum):
    ORACLE = "oracle"
    RANDOM = "random"
    BLIND = "blind"


def model_player(server: Server, run: Run) -> Player:
    async def reply(turn: Turn, seed: int) -> Reply:
        tools = {"tools": turn.env.text.tools()} if run.tools else {}
        return await server.ask(turn.messages, **tools | run.parameters)

    return reply


async def oracle_player(turn: Turn, seed: int) -> Reply:
    return Reply(turn.env.text.format(turn.env.oracle(turn.state)))


async def random_player(turn: Turn, seed: int) -> Reply:
    rng = np.random.default_rng([seed, turn.steps])
    roll, key = rng.integers(STOP_ONE_IN), jax.random.key(rng.integers(1 << 31))
    return Reply(turn.env.text.format(random_action(turn.env.actions, Draws.from_key(key).seed, roll)))


def blind_player(run: Run, env: Env) -> Player:
    strategies = blind_strategies(env, task_options(run, env.id), {gives_feedback(x, env.id) for x in run.protocols})
    readings = {is_told: Reading(env, strategy) for is_told, strategy in strategies.items()}

    async def reply(turn: Turn, seed: int) -> Reply:
        is_told = gives_feedback(turn.opening.protocol, env.id)
        feedback = [each.feedback if is_told else None for each in turn.trail()[1:]]
        return Reply(readings[is_told].answer(turn.opening.instructions, feedback))

    return reply


def player_for(run: Run, env: Env, server: Server | None) -> Player:
    if server is not None:
        return model_player(server, run)
    if run.player == BuiltIn.BLIND:
        return blind_player(run, env)
    return oracle_player if run.player == BuiltIn.ORACLE else random_player
