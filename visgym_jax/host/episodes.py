"""Starts and steps episodes on the CPU. A step, with its distance and its frame if wanted, is one compiled call."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32, UInt8

from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, State, Step
from visgym_jax.core.interfaces import Frame
from visgym_jax.core.shaping import Shaping, read_shaping, shaped_reward
from visgym_jax.core.stepping import step_by_the_rules
from visgym_jax.host import instances
from visgym_jax.host.env import hosted
from visgym_jax.host.packing import Packing, pack, pack_on_host
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.validation import convert

_AT_ONCE, _CHUNK = 256, 16  # One program steps any number of episodes up to the first, a chunk at a time.
_UNPARSABLE = int(Outcome.UNPARSABLE)


@dataclasses.dataclass(frozen=True)
class Pay:
    """What `shaped_reward` adds to the paper's reward."""

    shaping: float = 0.0
    format_penalty: float = 0.0

    @classmethod
    def of(cls, shaping: object, format_penalty: object) -> "Pay":
        context = "Invalid format_penalty, which is a cost such as 0.1: "
        return cls(read_shaping(shaping), convert(format_penalty, Shaping, context))


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """An episode as it stands after some step. It never changes, and its arrays are NumPy's."""

    driver: "Driver"
    env: Env  # With a bank that holds this episode's data.
    state: State
    pay: Pay
    step: Step | None = None  # None before the first action.
    shaped_reward: float = 0.0
    # These are known only with shaping. Otherwise they may never be read, and some tasks' distance needs a search.
    known_distance: float | None = None
    first_distance: float | None = None

    @property
    def reward(self) -> float:
        return float(self.step.reward) if self.step else 0.0

    @property
    def distance(self) -> float:
        return float(self.env.distance(self.state)) if self.known_distance is None else self.known_distance

    @on_host
    def frame(self) -> Frame:
        return _draw(self.env, pack_on_host(self.state))

    @on_host
    def after(self, action: Action, *, draw: bool = False) -> tuple["Episode", Frame | None]:
        row, measures = pack_on_host((self.state, action)), bool(self.pay.shaping)
        results, frame = _step_and_draw(self.env, row, measures) if draw else (_step(self.env, row, measures), None)
        return self._next(np.asarray(results)), frame

    def _next(self, results: UInt8[np.ndarray, " bytes"]) -> "Episode":
        state, step, distance = self.driver.results.unpack(results)
        pay, first, now = self.pay, self.first_distance, float(distance) if self.pay.shaping else None
        reward = float(step.reward) - pay.format_penalty * (step.outcome.item() == _UNPARSABLE)
        if pay.shaping:
            reward = shaped_reward(reward, pay.shaping, self.distance, now, first)
        return Episode(self.driver, self.env, state, pay, step, reward, now, first)


class Driver:
    """A task with its options and its data. It holds no episode, so any number of threads may share it."""

    @on_host
    def __init__(self, env: Env) -> None:
        self.env: Env = hosted(env)
        step = Step(*map(_scalar, (np.float32, np.bool_, np.bool_, np.int32, np.int32)))
        self.results = Packing((self.env.state_shapes, step, _scalar(np.float32)))

    @on_host
    def start(
        self, pay: Pay, seed: int = 0, init_state: Mapping[str, Any] | None = None, difficulty: float | None = None
    ) -> Episode:
        env, state = instances.start(self.env, seed, init_state, difficulty)
        distance = float(env.distance(state)) if pay.shaping else None
        return Episode(self, env, state, pay, known_distance=distance, first_distance=distance)


@on_host
def step_together(moves: Sequence[tuple[Episode, Action]]) -> list[Episode]:
    """Makes a call for each driver or, if its task's rules read the data, for each bank."""
    groups, after = collections.defaultdict(list), dict[int, Episode]()
    for place, (episode, _) in enumerate(moves):
        env = episode.env if episode.env.rules.steps_read_bank else episode.driver.env.at_hand
        groups[env, bool(episode.pay.shaping)].append(place)
    for (env, measures), places in groups.items():
        for part in (places[at : at + _AT_ONCE] for at in range(0, len(places), _AT_ONCE)):
            given = np.stack([pack_on_host((moves[place][0].state, moves[place][1])) for place in part])
            rows = np.resize(given, (_AT_ONCE, given.shape[1]))
            results = np.asarray(_step_rows(env, rows, np.int32(len(part)), measures))
            after |= {place: moves[place][0]._next(row.copy()) for place, row in zip(part, results, strict=False)}
    return [after[place] for place in range(len(moves))]


def _scalar(dtype: Any) -> Any:
    return jax.ShapeDtypeStruct((), dtype)


@jax.jit
def _draw(env: Env, packed: UInt8[Array, " bytes"]) -> Frame:
    return env.render(Packing(env.state_shapes).unpack(packed))


@functools.partial(jax.jit, static_argnums=2)
def _step(env: Env, row: UInt8[Array, " _"], measures: bool) -> UInt8[Array, " _"]:
    args: Any = jax.ShapeDtypeStruct((env.actions.width,), np.float32)
    state, action = Packing((env.state_shapes, Action(_scalar(np.int32), args))).unpack(row)
    state, step = step_by_the_rules(env, state, action)  # `env` may be shared by episodes on other files.
    distance: Float32[Array, ""] = env.distance(state) if measures else jnp.float32(0)
    return pack((state, step, distance))


@functools.partial(jax.jit, static_argnums=2)
def _step_and_draw(env: Env, row: UInt8[Array, " _"], measures: bool) -> tuple[UInt8[Array, " _"], Frame]:
    """Beside a frame, XLA would share the step's tiny kernels out among threads. In a branch, it runs them in turn."""
    step = functools.partial(_step, env, row, measures)
    results = lax.cond(lax.optimization_barrier(jnp.bool_(True)), step, lambda: jnp.zeros_like(jax.eval_shape(step)))
    return results, _draw(env, results)  # They begin with the state.


@functools.partial(jax.jit, static_argnums=3)
def _step_rows(
    env: Env, rows: UInt8[Array, "rows _"], count: Int32[Array, ""], measures: bool
) -> UInt8[Array, "rows _"]:
    def step(row: Array) -> Array:
        return _step(env, row, measures)

    def step_chunk(index: Array, results: Array) -> Array:
        stepped = jax.vmap(step)(lax.dynamic_slice_in_dim(rows, index * _CHUNK, _CHUNK))
        return lax.dynamic_update_slice_in_dim(results, stepped, index * _CHUNK, 0)

    results = jnp.zeros((len(rows), *jax.eval_shape(step, rows[0]).shape), jnp.uint8)
    return lax.fori_loop(0, (count + _CHUNK - 1) // _CHUNK, step_chunk, results)
