"""Decorators for the functions through which a user's program enters this library.

Our code relies on implicit rank promotion, dtype promotion and transfers between NumPy and JAX. A user may have turned
on JAX's strict modes, which forbid these. So they are allowed again for the length of our call, in the calling thread
alone.
"""

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax

from visgym_jax.runtime.forks import require_threads

P = ParamSpec("P")
T = TypeVar("T")

# jax.debug_nans is not among these: leaving its context turns off a check that was set with jax.config.update.
_NEEDED: tuple[tuple[Any, str], ...] = (
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
    (jax.transfer_guard_host_to_device, "allow"),
    (jax.transfer_guard_device_to_device, "allow"),
    (jax.transfer_guard_device_to_host, "allow"),
)


def entry(function: Callable[P, T]) -> Callable[P, T]:
    """Runs a function under the JAX settings that our code needs. It must not call a user's policy."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        require_threads()
        # To enter the contexts where nothing need change would cost a tenth of a step in Gymnasium.
        changes = [setting(needed) for setting, needed in _NEEDED if setting.value not in (None, needed)]
        if not changes:
            return function(*args, **kwargs)
        with contextlib.ExitStack() as stack:
            for change in changes:
                stack.enter_context(change)
            return function(*args, **kwargs)

    return call


class _Program:
    """A jitted `entry` that has a `lower` method.

    It is a class because a user's `jax.jit` copies a function's attributes over its own, which would replace its
    `lower`.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self._jitted = jax.jit(entry(function), **options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        require_threads()
        return self._jitted(*args, **kwargs)

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def lower(self, *args: Any) -> jax.stages.Lowered:
        return self._jitted.lower(*args)


def program(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` of an `entry`. Our settings apply only to tracing, so arguments are passed under the user's."""
    return _Program(function, **options)
