"""Which device work runs on.

JAX starts all of its back ends at once, and cannot add one later. So a library cannot turn the GPU off without taking
it from its user too. But XLA claims its share of a GPU's memory only when the first array is put there. Code that is
driven from the host therefore makes the CPU the default device, for its own thread and for the length of a call.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jax.extend.backend import backends, get_default_device, register_backend_cache

from visgym_jax.runtime.entries import entry
from visgym_jax.runtime.keys import bare, is_key, typed

P = ParamSpec("P")
T = TypeVar("T")

Device = Any
"""A `jax.Device`, which type checkers do not take for a class."""

_UNCHANGED = contextlib.nullcontext()


def default_device() -> Device:
    """Where this thread's work runs. Unlike `jax.default_backend`, it follows `jax.default_device`."""
    return get_default_device()


@functools.cache
def host_device() -> Device:
    """The CPU; or the first accelerator, if the user has left the CPU out of `JAX_PLATFORMS`."""
    first = jax.local_devices()[0]  # A back end that fails to start raises here, and is not taken for a missing CPU.
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return first


def find_device(name: str | Device) -> Device:
    """The device for a name such as `cpu`, `gpu` or `cuda:1`."""
    if isinstance(name, jax.Device):
        return name
    platform, colon, number = str(name).partition(":")
    if not platform or (colon and not number.isdecimal()):
        raise ValueError(f"A device is a jax.Device or a name such as 'cpu', 'gpu' or 'cuda:1', not {name!r}.")
    present = jax.local_devices()
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError):
        raise ValueError(
            f"JAX has no device {str(name)!r}; its own are {', '.join(map(str, present))}. JAX_PLATFORMS must name the "
            "platform or be unset, and an NVIDIA GPU needs visgym-jax's extra cuda or cuda12."
        ) from None


def using(device: Device) -> contextlib.AbstractContextManager[None]:
    """Inside it, this thread's new arrays and programs are on `device`."""
    if not jax.sharding.get_abstract_mesh().empty:
        return _outside_the_mesh(device)
    # Naming the device that is the default anyway would make JAX compile its programs a second time.
    return _UNCHANGED if device is get_default_device() else jax.default_device(device)


@contextlib.contextmanager
def _outside_the_mesh(device: Device) -> Iterator[None]:
    """A mesh from `jax.set_mesh` overrides the default device."""
    with jax.default_device(device), contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError):  # JAX refuses inside the user's jit, which chooses the devices anyway.
            stack.enter_context(jax.set_mesh(None))
        yield


def on_host(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function an `entry` that does its JAX work on `host_device`."""

    @entry
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if _has_one_device():  # Even to look at the default device would cost a twentieth of a step in Gymnasium.
            return function(*args, **kwargs)
        with using(host_device()):
            return function(*args, **kwargs)

    return call


@functools.cache
def _has_one_device() -> bool:
    return len(backends()) == 1 and jax.device_count() == 1


for _cached in (host_device, _has_one_device):
    register_backend_cache(_cached, "visgym-jax's devices")  # JAX empties these if its back ends are cleared.


@entry
def brought_over(tree: T) -> T:
    """Copies a tree's arrays to the default device, if they are elsewhere. The copies are not committed to it."""

    def bring(leaf: Any) -> Any:
        if isinstance(leaf, jax.core.Tracer) or (isinstance(leaf, jax.Array) and leaf.devices() == {default_device()}):
            return leaf
        return typed(bring(bare(leaf)), leaf.dtype) if is_key(leaf) else jax.device_put(np.asarray(leaf))

    return jax.tree.map(bring, tree)


def pin_process_to_cpu() -> None:
    """For a process of our own, before its first use of JAX, which then does not open a GPU at all."""
    jax.config.update("jax_platforms", "cpu")
