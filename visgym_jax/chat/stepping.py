"""Steps any number of episodes, up to a capacity, in one call of one compiled program."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32, Int32, UInt8

from visgym_jax.core.actions import Action
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step
from visgym_jax.core.interfaces import Frame
from visgym_jax.core.packing import Packing, pack, pack_on_host
from visgym_jax.core.stepping import step_by_the_rules
from visgym_jax.runtime.devices import default_device

Stepped = tuple[State, Step, Float32[Array, ""] | None]
"""What `env.step` returns, and the new distance if it is measured."""

_CPU_CHUNK = 16


class Stepper:
    def __init__(self, env: Env, measures: bool) -> None:
        self._capacity, self._measures = 64, measures
        *results, distance = jax.eval_shape(functools.partial(_step, measures=False), env.at_hand, *_given(env))
        self._results = Packing((*results, jax.ShapeDtypeStruct((), np.float32) if measures else distance))

    def reserve(self, count: int) -> None:
        while self._capacity < count:
            self._capacity *= 4

    def step(self, env: Env, pairs: Sequence[tuple[State, Action]]) -> list[Stepped]:
        given = np.stack([pack_on_host(pair) for pair in pairs])
        rows = np.zeros((self._capacity, given.shape[1]), np.uint8)
        rows[: len(given)], rows[len(given) : len(given) + _chunk(len(rows))] = given, given[0]
        results = np.asarray(_step_rows(env, rows, np.int32(len(given)), self._measures))
        return [self._results.unpack(row.copy()) for row in results[: len(given)]]

    def step_one(self, env: Env, state: State, action: Action, draw: bool) -> tuple[Stepped, Frame | None]:
        results, frame = _step_row(env, pack_on_host((state, action)), self._measures, draw)
        return self._results.unpack(np.asarray(results)), frame


def _given(env: Env) -> tuple[State, Action]:
    """The shapes of what `env.step` takes."""
    name, args = jax.ShapeDtypeStruct((), np.int32), jax.ShapeDtypeStruct((env.actions.width,), np.float32)
    return env.state_shapes, Action(name, args)  # type: ignore[arg-type]


def _chunk(capacity: int) -> int:
    return _CPU_CHUNK if default_device().platform == "cpu" else capacity


def _step(env: Env, state: State, action: Action, measures: bool) -> Stepped:
    state, step = step_by_the_rules(env, state, action)  # `env` may be shared by episodes on other files.
    return state, step, env.distance(state) if measures else None


@functools.partial(jax.jit, static_argnames=("measures", "draw"))
def _step_row(env: Env, row: UInt8[Array, " _"], measures: bool, draw: bool) -> tuple[UInt8[Array, " _"], Frame | None]:
    state, action = Packing(_given(env)).unpack(row)
    results = _step(env, state, action, measures)
    return pack(results), env.render(results[0]) if draw else None


@functools.partial(jax.jit, static_argnames="measures")
def _step_rows(
    env: Env, rows: UInt8[Array, "capacity _"], count: Int32[Array, ""], measures: bool
) -> UInt8[Array, "capacity _"]:
    size = _chunk(len(rows))

    def step(row: Array) -> Array:
        return _step_row(env, row, measures, False)[0]

    def step_chunk(index: Array, results: Array) -> Array:
        stepped = jax.vmap(step)(lax.dynamic_slice_in_dim(rows, index * size, size))
        return lax.dynamic_update_slice_in_dim(results, stepped, index * size, 0)

    results = jnp.zeros((len(rows), *jax.eval_shape(step, rows[0]).shape), jnp.uint8)
    return lax.fori_loop(0, (count + size - 1) // size, step_chunk, results)
