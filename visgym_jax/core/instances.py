"""Which drawn instances become episodes: the task's own test, the filter and the split."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from visgym_jax.core.draws import Draws, fingerprint
from visgym_jax.hashing import SPLIT_VERSION, TEST_ONE_IN

if TYPE_CHECKING:
    from visgym_jax.core.env import Env

MAX_ATTEMPTS = 8192
"""Draws after which an instance is taken as it is. At the lowest acceptance that `make` allows, none gets that far."""

_PROBE_CHUNK, _PROBE_ROUNDS, _PROBE_WANTED = 128, 16, 12


def in_test_split(env: "Env", instance: Any) -> Bool[Array, ""]:
    """For a task without a bank."""
    return fingerprint((SPLIT_VERSION, jax.tree.map(_rounded, env.task.identity(instance)))) % TEST_ONE_IN == 0


def _rounded(leaf: Array) -> Array:
    """Real numbers to about three digits, since their last bits depend on the device and on how a draw was compiled."""
    is_real = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
    return jax.lax.reduce_precision(leaf, exponent_bits=8, mantissa_bits=10) if is_real else leaf


def _tests(env: "Env", instance: Any) -> dict[str, Bool[Array, ""]]:
    """Each test that the instance must pass, under the words that explain its failing."""
    settings, task = env.settings, env.task
    tests = {"the options leave almost no valid instance": jnp.asarray(task.admits(instance))}
    if settings.filter_instances:
        advice = "or pass filter_instances=False"
        tests[f"almost every instance starts solved; change the options, {advice}"] = ~task.solved(instance)
        too_long = f"almost no instance can be won within max_steps={env.max_steps}; raise it, {advice}"
        tests[too_long] = jnp.asarray(env.max_steps > 1 and env.solver.fits(instance, env.max_steps - 1))
    if settings.split is not None and env.bank is None:
        empty = f"the {settings.split} split is empty or nearly so; choose a larger task, or leave `split` out"
        tests[empty] = in_test_split(env, instance) == (settings.split == "test")
    return tests


def candidate(env: "Env", draws: Draws, attempt: Int32[Array, ""]) -> tuple[Any, Bool[Array, ""]]:
    """One attempt at an episode's instance, and whether it is accepted."""
    instance = env.task.generate(draws.fork(attempt).key())
    return instance, jnp.stack(list(_tests(env, instance).values())).all() | (attempt >= MAX_ATTEMPTS)


def require_instances(env: "Env") -> None:
    """Raises unless about one drawn instance in 200, or more, is accepted."""
    explanations: list[str] = []
    env = dataclasses.replace(env, settings=dataclasses.replace(env.settings, kernels="auto"))  # The same, but quicker.

    @jax.jit
    def survivors(env: "Env", attempts: Int32[Array, " chunk"]) -> Int32[Array, " tests"]:
        def passes(attempt: Array) -> Array:
            tests = _tests(env, env.task.generate(Draws.from_key(jax.random.key(0)).fork(attempt).key()))
            explanations[:] = tests
            return jnp.cumprod(jnp.stack(list(tests.values())))

        return jax.vmap(passes)(attempts).sum(axis=0)

    counts: Any = 0
    for attempts in jnp.arange(_PROBE_ROUNDS * _PROBE_CHUNK).reshape(_PROBE_ROUNDS, -1):
        counts = counts + jax.device_get(survivors(env, attempts))
        if counts[-1] >= _PROBE_WANTED:
            return
    raise ValueError(f"{env.id}: {explanations[(counts < _PROBE_WANTED).argmax()]}.")
