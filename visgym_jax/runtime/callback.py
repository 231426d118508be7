"""Calls from a compiled program to the host. This is the only user of `buffer_callback`, which is experimental."""

import functools
import pkgutil
from typing import Any

import jax
import numpy as np

from visgym_jax.runtime.threads import Job


def _buffer_callback(*args: Any) -> Any:
    """It is looked up late, so that a JAX without it still imports this package, and runs the GPU's path."""
    return pkgutil.resolve_name("jax.experimental.buffer_callback:buffer_callback")(*args)


def in_place(job: Job, result: jax.ShapeDtypeStruct, *operands: jax.Array) -> jax.Array:
    """On CPU: the job reads and writes XLA's own buffers."""

    def call(_: Any, out: Any, *buffers: Any) -> None:
        job.run(np.asarray(out), *map(np.asarray, buffers))

    return _buffer_callback(call, result)(*operands)


def by_copy(job: Job, result: jax.ShapeDtypeStruct, *operands: jax.Array) -> jax.Array:
    """On any device: the operands are copied to the host, and the result is copied back."""
    try:
        jax.local_devices(backend="cpu")  # JAX puts the copies there, and would fail only once the program runs.
    except RuntimeError:
        raise ValueError(
            "This needs the host (as do the oracle and the distance of sliding_block, and physics='mujoco'), but JAX "
            "was started without its CPU backend. Set JAX_PLATFORMS=cuda,cpu, or leave it unset."
        ) from None

    def call(*arrays: Any) -> np.ndarray:
        out = np.empty(result.shape, result.dtype)
        job.run(out, *map(np.asarray, arrays))
        return out

    return jax.pure_callback(call, result, *operands)


@functools.partial(jax.jit, static_argnums=0)
def untouched_bytes(shape: tuple[int, ...]) -> jax.Array:
    """An uninitialised CPU array, for a body to write into. No time is spent on clearing it."""
    return _buffer_callback(lambda *_: None, jax.ShapeDtypeStruct(shape, np.uint8))()
