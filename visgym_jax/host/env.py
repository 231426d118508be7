"""The environment that `TextBatch` and Gymnasium hold and hand out, as `turn.env` and `jax_env`.

Their states are NumPy arrays, for which JAX would choose the GPU. So one `turn.env.distance(turn.state)` on an ordinary
environment would take most of its memory from the language model that is being trained there.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from visgym_jax.core.discrete import DiscreteActions
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.runtime.devices import brought_over, default_device, host_device, on_host
from visgym_jax.runtime.keys import is_key

E = TypeVar("E", bound=Env)


@jax.tree_util.register_pytree_with_keys_class
class HostEnv(Env):
    """An `Env` whose methods run on the CPU. Inside a user's jit they are traced as usual, for any device."""

    @functools.cached_property
    def _ordinary(self) -> Env:
        """The plain `Env` to which methods delegate, so that both kinds of environment share compiled programs."""
        return _recast(self, Env)

    @functools.cached_property
    def state_shapes(self) -> State:
        return self._ordinary.state_shapes

    @property
    def discrete(self) -> DiscreteActions:
        return _HostDiscreteActions(self)

    @property
    def on_default_device(self) -> Env:
        return _moved(_recast(self, Env), brought_over)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the bank as NumPy arrays, since JAX would unpickle its own arrays onto the default device."""
        return hosted, (_moved(self._ordinary, jax.device_get),)


def _kept_on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `function` to run on the CPU and, if that is not the default device, to return NumPy arrays.

    A JAX array would not do. If it were uncommitted, arithmetic would move it to the default device. If it were
    committed to the CPU, it would pull the user's own computations onto the CPU.
    """
    run = on_host(function)

    def is_concrete(leaf: Any) -> bool:
        return isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and not is_key(leaf)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = run(*args, **kwargs)
        if isinstance(result, Env):
            return hosted(result)
        if default_device() is host_device() or not any(map(is_concrete, jax.tree.leaves(result))):
            return result
        return jax.tree.map(lambda leaf: np.asarray(leaf) if is_concrete(leaf) else leaf, result)

    return call


class _HostDiscreteActions(DiscreteActions):
    decode = _kept_on_host(DiscreteActions.decode)
    encode = _kept_on_host(DiscreteActions.encode)
    mask = _kept_on_host(DiscreteActions.mask)


@on_host
def hosted(env: Env) -> HostEnv:
    """`env` on the CPU, with a copy of its bank if that is elsewhere."""
    return env if isinstance(env, HostEnv) else _recast(_moved(env, brought_over), HostEnv)


def _moved(env: Env, move: Callable[[Any], Any]) -> Env:
    return env if env.bank is None else dataclasses.replace(env, bank=move(env.bank), guests=move(env.guests))


def _recast(env: Env, kind: type[E]) -> E:
    return kind(*(getattr(env, field.name) for field in dataclasses.fields(Env)))


def _host_method(name: str) -> Callable[..., Any]:
    @_kept_on_host
    @functools.wraps(getattr(Env, name), updated=())
    def method(self: HostEnv, *args: Any, **kwargs: Any) -> Any:
        result = getattr(self._ordinary, name)(*args, **kwargs)
        return self if result is self._ordinary else result

    return method


for _name, _member in vars(Env).items():
    if callable(_member) and not _name.startswith(("_", "tree_")):
        setattr(HostEnv, _name, _host_method(_name))
