"""Who replies: `await player(turn, seed)`."""

from collections.abc import Awaitable, Callable

import jax
import numpy as np

from visgym_jax.chat.turns import Turn
from visgym_jax.evaluation.records import Run
from visgym_jax.evaluation.server import Reply, Server

Player = Callable[[Turn, int], Awaitable[Reply]]

STOP_ONE_IN = 20


def model_player(server: Server, run: Run) -> Player:
    async def reply(turn: Turn, seed: int) -> Reply:
        tools = {"tools": turn.env.text.tools()} if run.tools else {}
        return await server.ask(turn.messages, **tools | run.parameters)

    return reply


async def oracle_player(turn: Turn, seed: int) -> Reply:
    return Reply(turn.env.text.format(turn.env.oracle(turn.state)))


async def random_player(turn: Turn, seed: int) -> Reply:
    rng, env = np.random.default_rng([seed, turn.steps]), turn.env
    if rng.integers(STOP_ONE_IN) == 0:
        return Reply(env.text.format(("stop",)))
    return Reply(env.text.format(env.sample_action(jax.random.key(rng.integers(1 << 31)), turn.state)))


BUILT_IN: dict[str, Player] = {"oracle": oracle_player, "random": random_player}
