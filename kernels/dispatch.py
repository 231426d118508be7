"""Runs a Numba body inside jit on CPU, and another body elsewhere. The only user of `buffer_callback`."""

import ctypes
import functools
import itertools
import math
import mmap
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from visgym_jax.kernels.platforms import Body, by_platform

Kernels = Literal["auto", "jax"]
"""`auto` is Numba on CPU and JAX elsewhere. `jax` runs on CPU what a GPU would run."""

_BYTES_PER_THREAD = 2 << 20  # Below this, waking a thread costs more than it saves.
_HUGE_PAGE = 2 << 20


class Overlay(NamedTuple):
    """Something painted over a kernel's result in the same call, so that the frame is not copied in between."""

    scene: jax.Array
    numba_body: Callable[[np.ndarray, np.ndarray], None]  # `(out, scenes)`, in place.
    jax_body: Callable[[jax.Array, jax.Array], jax.Array]  # `(result, scene)`.

    def after(
        self, numba_body: Callable[..., None], jax_body: Any
    ) -> tuple[Callable[..., None], Callable[..., jax.Array]]:
        """The two bodies followed by this one's. Its scene comes before theirs."""

        _, paint_in_place, paint = self  # A compiled program keeps these, and must not keep the traced scene.

        def numba_both(out: np.ndarray, own: np.ndarray, *rest: np.ndarray) -> None:
            numba_body(out, *rest)
            paint_in_place(out, own)

        return numba_both, lambda own, *rest: paint(jax_body(*rest), own)


def dispatch(
    numba_body: Callable[..., None],
    jax_body: Callable[..., jax.Array] | None,
    result: jax.ShapeDtypeStruct,
    scene: Sequence[jax.Array],
    *,
    shared: Sequence[jax.Array] = (),
    over: Overlay | None = None,
    kernels: Kernels,
    cost: int | None = None,
) -> jax.Array:
    """Computes one `result` from one `scene`; `vmap` adds the batch.

    Args:
        numba_body: `(out, *scene, *shared)`. Fills `out`. It and `scene` have one leading batch axis, `shared` none.
        jax_body: `(*scene, *shared)` for one scene. With None, other devices call `numba_body` on the host.
        result: Shape and dtype for one scene.
        scene: Small arrays that differ from slot to slot.
        shared: Large arrays that are never copied. Do not call this under a per-slot `cond`, which would copy them.
        over: What to paint over the result.
        kernels: Which body runs on CPU.
        cost: The work per scene, as bytes of frame that take as long to write. By default, the size of `result`.
    """
    if over is not None:
        (numba_body, jax_body), scene = over.after(numba_body, jax_body), (over.scene, *scene)
    in_place, on_host = callbacks(numba_body, result, scene, shared, cost)
    elsewhere = jax_body or on_host
    return by_platform(elsewhere if kernels == "jax" else in_place, elsewhere, result, *scene, *shared)


def callbacks(
    body: Callable[..., None],
    result: jax.ShapeDtypeStruct,
    scene: Sequence[jax.Array],
    shared: Sequence[jax.Array] = (),
    cost: int | None = None,
) -> tuple[Body, Body]:
    """A body as `dispatch` takes it, as two JAX functions: for the CPU, in place, and for any device, by copying."""
    ranks = [operand.ndim for operand in (*scene, *shared)]
    run = functools.partial(_run, body, len(scene), result.ndim, cost or result.size * result.dtype.itemsize)

    def in_place(_: Any, out: Any, *buffers: Any) -> None:
        run(np.asarray(out), *map(np.asarray, buffers))

    def by_copy(*arrays: Any) -> np.ndarray:
        batch = np.broadcast_shapes(*(a.shape[: a.ndim - rank] for a, rank in zip(arrays, ranks, strict=True)))
        out = np.empty(batch + result.shape, result.dtype)
        run(out, *map(np.asarray, arrays))
        return out

    on_host = functools.partial(jax.pure_callback, by_copy, result, vmap_method="expand_dims")
    return buffer_callback(in_place, result, vmap_method="expand_dims"), on_host


@functools.partial(jax.jit, static_argnums=0)
def untouched_bytes(shape: tuple[int, ...]) -> jax.Array:
    """A CPU array whose pages have not been written yet, for a kernel to draw into."""
    return buffer_callback(lambda *_: None, jax.ShapeDtypeStruct(shape, np.uint8))()


def _run(body: Callable[..., None], num_scene: int, rank: int, cost: int, out: np.ndarray, *arrays: np.ndarray) -> None:
    """Flattens the axes that `vmap` added (of length 1 where an operand is not mapped), and spreads the work."""
    depth = out.ndim - rank
    if depth == 0:  # One episode at a time is bound by overhead, so it goes the short way.
        body(out[None], *[_read_only(x[None]) for x in arrays[:num_scene]], *map(_read_only, arrays[num_scene:]))
        return
    batch, scene, shared = out.shape[:depth], arrays[:num_scene], arrays[num_scene:]
    if any(math.prod(x.shape[:depth]) > 1 for x in shared):  # A `vmap` over banks: one bank at a time.
        for index in range(batch[0]):
            _run(body, num_scene, rank, cost, out[index, ...], *(x[index % len(x), ...] for x in arrays))
        return

    count = math.prod(batch)
    flat = [out.reshape(count, *out.shape[depth:])]
    for x in scene:
        whole = x if x.shape[:depth] == batch else np.broadcast_to(x, batch + x.shape[depth:])
        flat.append(_read_only(whole.reshape(count, *x.shape[depth:])))
    banks = [_read_only(x.reshape(x.shape[depth:])) for x in shared]

    _ask_for_huge_pages(out)
    threads = max(1, min(count, count * cost // _BYTES_PER_THREAD, num_cores()))
    cuts = [count * thread // threads for thread in range(threads + 1)]
    own, *others = ([x[start:stop] for x in flat] + banks for start, stop in itertools.pairwise(cuts))
    jobs = [_pool(os.getpid()).submit(body, *part) for part in others]
    try:
        body(*own)
    finally:
        for job in jobs:  # XLA takes its buffers back as soon as this returns.
            job.result()


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles once per combination of flags, so every input gets the same ones."""
    if array.flags.c_contiguous and not array.flags.writeable:
        return array
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork. Numba's own pool aborts with two callers."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix=f"visgym-jax-{process_id}")


@functools.cache
def _madvise() -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
        ("madvise", ctypes.CDLL(None))
    )


def _ask_for_huge_pages(out: np.ndarray) -> None:
    """Faulting a fresh buffer in 4 KB at a time costs several times more than drawing it. NumPy gives the same hint."""
    if sys.platform == "linux" and out.nbytes >= 2 * _HUGE_PAGE:
        skip = -out.ctypes.data % mmap.PAGESIZE
        _madvise()(out.ctypes.data + skip, out.nbytes - skip, mmap.MADV_HUGEPAGE)
