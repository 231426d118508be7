"""An OpenEnv server. It needs the extra `serve`. Each WebSocket connection gets an environment and a thread."""

import dataclasses
import functools
import secrets
import socket
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

import uvicorn
from fastapi import FastAPI, WebSocket
from fastapi.websockets import WebSocketState
from msgspec import structs
from openenv.core.env_server import Action, Environment, HTTPEnvServer, Observation, State
from openenv.core.env_server.types import EnvironmentMetadata

from visgym_jax.adapters.seat import Seat
from visgym_jax.chat.referee import Referee
from visgym_jax.chat.turns import Turn
from visgym_jax.host.rows import Row, read_row
from visgym_jax.registry import describe, preset_options
from visgym_jax.support.validation import abridged, require_known

MAX_MESSAGE_BYTES = 1 << 21

_ROUTES = ("/ws", "/health", "/metadata", "/schema", "/openapi.json")
"""The only routes of OpenEnv's served. Its others forget an episode after each request, or leak sessions."""

_OPEN_CHOICES = ("difficulty", "init_state")


class Reply(Action):
    reply: str  # All that the model wrote.


class Told(Observation):
    """What a player may know. It has no state, distance or seed."""

    task: str
    content: list[dict[str, Any]]  # The next user message, in OpenAI's form.
    tools: list[dict[str, Any]] | None = None  # In the first turn alone.
    system: str | None = None  # Likewise.
    outcome: str | None = None
    terminated: bool = False
    truncated: bool = False
    success: bool = False


@dataclasses.dataclass(frozen=True)
class Allowed:
    """What a client may choose besides a task and a seed: a difficulty, an `init_state`, and the listed values."""

    referee: Referee
    choices: Mapping[str, list[Any]]

    def __post_init__(self) -> None:
        options = [name for task_id in self.referee.envs for name in preset_options(task_id)]  # They hold no path.
        require_known("choice to allow", self.choices, [*_OPEN_CHOICES, *options])
        for name, values in self.choices.items():
            if bool(values) == (name in _OPEN_CHOICES):
                how = f"--allow {name}, with no value" if values else f"--allow {name}=VALUE, once for each value"
                raise ValueError(f"Write {how}.")

    def require(self, row: Row) -> None:
        for name in _OPEN_CHOICES:
            if getattr(row, name) is not None and name not in self.choices:
                raise ValueError(f"This server does not let a client choose the {name}. It would need --allow {name}.")
        usual = self.referee.menu.driver(Row(task=row.task, seed=row.seed)).env
        for name, value in row.changes.items():
            own = [usual.options[name]] if name in usual.options else []
            listed = [list(x) if isinstance(x, tuple) else x for x in [*own, *self.choices.get(name, ())]]
            if value not in listed:
                raise ValueError(
                    abridged(f"This server does not allow {name}={value!r}. It has {listed or 'no choice'}.")
                )
        if row.init_state is not None and usual.rules.Source:
            raise ValueError("An init_state of this task can name a file, so a client cannot send one.")

    def samples(self) -> Iterator[Row]:
        """A row for each task, and one for each choice that needs a program of its own."""
        for task_id in self.referee.envs:
            yield (row := Row(task=task_id, seed=0))
            for name in self.choices.keys() & describe(task_id).options:
                yield from (structs.replace(row, options={name: value}) for value in self.choices[name])
            if "difficulty" in self.choices:
                yield structs.replace(row, difficulty=0.5)


class Session(Environment):
    """One client's episodes, one after the other."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, allowed: Allowed) -> None:
        super().__init__()
        self._seat, self._allowed, self._state = Seat(allowed.referee), allowed, State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **others: Any) -> Told:
        row, state = (
            read_row(others | {"seed": secrets.randbits(63) if seed is None else seed}),
            State(episode_id=episode_id),
        )
        self._allowed.require(row)
        turn, self._state = self._seat.reset(row), state
        return _told(turn, tools=turn.env.text.tools(), system=turn.opening.protocol.system)

    def step(self, action: Reply, timeout_s: float | None = None, **others: Any) -> Told:
        turn = self._seat.step(action.reply)
        self._state.step_count = turn.steps
        return _told(turn, reward=turn.shaped_reward, success=turn.reward == 1)

    @property
    def state(self) -> State:
        return self._state

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(
            name="visgym-jax", description=" ".join(self._allowed.referee.envs), version=metadata.version("visgym-jax")
        )

    def close(self) -> None:
        self._seat.leave()


def _told(turn: Turn, **more: Any) -> Told:
    ends = {"done": turn.done, "terminated": turn.terminated, "truncated": turn.truncated}
    return Told(task=turn.env.id, content=turn.told, outcome=turn.outcome, **ends | more)


def compile_ahead(referee: Referee, row: Row) -> None:
    """Plays a step, so that no client has to wait for the compiler."""
    _told(referee.answer(referee.open(row), ""))


def server(allowed: Allowed, max_episodes: int, lost_after: float) -> uvicorn.Server:
    """A client that does not answer a ping is given up within `lost_after` seconds."""
    app, sessions = FastAPI(title="visgym-jax", version="1.0.0"), functools.partial(Session, allowed)
    HTTPEnvServer(sessions, Reply, Told, max_concurrent_envs=max_episodes, env_name="visgym-jax").register_routes(app)
    app.router.routes[:] = [route for route in app.router.routes if getattr(route, "path", None) in _ROUTES]
    app.post("/mcp")(_no_tools)
    app.add_exception_handler(RuntimeError, _pass_over_lost_clients)
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_ping_interval=lost_after / 4,
        ws_ping_timeout=lost_after * 3 / 4,
        ws_per_message_deflate=False,  # The pictures are compressed already.
    )
    return uvicorn.Server(config)


def _no_tools() -> dict[str, Any]:
    """OpenEnv's standard requires this route of MCP. Actions are replies here, so it has no methods."""
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "This server is played through /ws."}}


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
