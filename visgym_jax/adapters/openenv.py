"""An OpenEnv server. It needs the extra `serve`.

OpenEnv gives each WebSocket connection an environment and a thread of its own. Those threads hand their replies to one
more, which steps together all that have arrived while it was busy.
"""

import asyncio
import contextlib
import functools
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, WebSocket
from fastapi.websockets import WebSocketState
from msgspec import Meta, Struct
from openenv.core.env_server import Action, Environment, HTTPEnvServer, Observation, State
from openenv.core.env_server.types import EnvironmentMetadata

from visgym_jax.adapters.seat import Seat, SeatPool, parts
from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn
from visgym_jax.validation import convert

MAX_MESSAGE_BYTES = 1 << 21

_ROUTES = ("/ws", "/health", "/metadata", "/schema")
"""The only routes served. OpenEnv's others forget an episode after each request, or leak sessions on a disconnect."""


class Reply(Action):
    reply: str  # All that the model wrote.


class Told(Observation):
    """What a player may know. It has no state, distance or seed."""

    task: str
    content: list[dict[str, Any]]  # The next user message, in OpenAI's form.
    tools: list[dict[str, Any]] | None = None  # In the first turn alone.
    outcome: str | None = None
    terminated: bool = False
    truncated: bool = False
    success: bool = False


class _Start(Struct, forbid_unknown_fields=True):
    """All that a client may choose."""

    seed: Annotated[int, Meta(ge=0)] | None = None
    task: str | None = None
    episode_id: Annotated[str, Meta(max_length=255)] | None = None


class Session(Environment):
    """One client's episodes, one after the other."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, pool: SeatPool, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self._seat, self._loop, self._tasks, self._state = Seat(pool), loop, list(pool.chat.envs), State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **others: Any) -> Told:
        given = {"seed": seed, "episode_id": episode_id, **others}
        start = convert(given, _Start, "A reset takes only seed, task and episode_id: ")
        turn = self._seat.reset(secrets.randbits(63) if start.seed is None else start.seed, start.task)
        self._state = State(episode_id=start.episode_id)
        return _told(turn, tools=turn.env.text.tools())

    def step(self, action: Reply, timeout_s: float | None = None, **others: Any) -> Told:
        turn = asyncio.run_coroutine_threadsafe(self._seat.step(action.reply), self._loop).result()
        self._state.step_count = turn.steps
        return _told(turn, reward=turn.shaped_reward, success=turn.reward == 1)

    @property
    def state(self) -> State:
        return self._state

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(
            name="visgym-jax", description=" ".join(self._tasks), version=metadata.version("visgym-jax")
        )

    def close(self) -> None:
        self._seat.leave()


def _told(turn: Turn, **more: Any) -> Told:
    ends = {"done": turn.done, "terminated": turn.terminated, "truncated": turn.truncated}
    return Told(task=turn.env.id, content=parts(turn), outcome=turn.outcome, **ends | more)


def compile_ahead(chat: TextBatch, task_id: str, max_episodes: int) -> None:
    """Plays a step, so that no client has to wait for the compiler."""
    numbers = list(chat.add([0] * max_episodes, tasks=task_id))
    parts(chat[numbers[0]])
    chat.step({numbers[0]: ""})
    for number in numbers:
        chat.drop(number)


@contextlib.contextmanager
def server(chat: TextBatch, max_episodes: int, lost_after: float) -> Iterator[uvicorn.Server]:
    """A client that does not answer a ping is given up within `lost_after` seconds."""
    loop, app = asyncio.new_event_loop(), FastAPI(openapi_url=None)
    sessions: Callable[[], Session] = functools.partial(Session, SeatPool(chat), loop)
    HTTPEnvServer(sessions, Reply, Told, max_concurrent_envs=max_episodes, env_name="visgym-jax").register_routes(app)
    app.router.routes[:] = [route for route in app.router.routes if getattr(route, "path", None) in _ROUTES]
    app.add_exception_handler(RuntimeError, _pass_over_lost_clients)
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_ping_interval=lost_after / 4,
        ws_ping_timeout=lost_after * 3 / 4,
        ws_per_message_deflate=False,  # The pictures are compressed already.
    )
    stepper = threading.Thread(target=loop.run_forever, name="visgym-jax steps", daemon=True)
    stepper.start()
    try:
        yield uvicorn.Server(config)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        stepper.join()
        loop.close()


async def _pass_over_lost_clients(connection: Any, error: Exception) -> None:
    """Ignores the error from OpenEnv's attempt to write to a disconnected client. The episode is already freed."""
    if not isinstance(connection, WebSocket) or connection.application_state != WebSocketState.DISCONNECTED:
        raise error


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from None
