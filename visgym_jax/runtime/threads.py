"""Runs a host body over a batch, on as many cores as pay for themselves."""

import collections
import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from visgym_jax.runtime.limits import num_cores
from visgym_jax.runtime.memory import ask_for_huge_pages

HostBody = Callable[..., None]
"""A function `(out, scenes, *shared)` that fills `out`. Only `out` and the leaves of `scenes` have a batch axis."""

# Work is measured as the number of bytes that could be written in the same time. `make bench-threads` measures what it
# costs to start a thread and to hand out a part of the batch.
_BYTES_PER_START = 1 << 20  # The cost of starting one thread.
_LEAST_BYTES = 4 << 20  # The least work that is worth a part of its own.


class Job(NamedTuple):
    body: HostBody
    structure: Any  # The tree structure of a scene.
    depth: int  # How many batch axes the output begins with. The scenes' leaves have one.
    cost: int  # The work for one scene, in bytes as above.

    def run(self, out: np.ndarray, *arrays: np.ndarray) -> None:
        """`arrays` holds the leaves of the scenes, and then what they share."""
        depth, split, count = self.depth, self.structure.num_leaves, math.prod(out.shape[: self.depth])
        out = out.reshape(count, *out.shape[depth:])
        inputs = list(map(_read_only, arrays))
        leaves, shared = inputs[:split], inputs[split:]
        ask_for_huge_pages(out)

        def work(part: slice) -> None:
            self.body(out[part], self.structure.unflatten([leaf[part] for leaf in leaves]), *shared)

        # Threads start one after another, since each needs the GIL for that. So n of them take work / n + n * start,
        # which is least at n = sqrt(work / start).
        useful = min(count, math.isqrt(count * self.cost // _BYTES_PER_START))
        if useful <= 1 or (threads := min(useful, num_cores())) == 1:
            self.body(out, self.structure.unflatten(leaves), *shared)
        else:
            _share_out(work, _parts(count, threads, -(-_LEAST_BYTES // self.cost)), threads)


def _parts(count: int, threads: int, least: int) -> collections.deque[slice]:
    """Cuts a batch into slices that shrink toward the end, as in guided scheduling, so threads finish together."""
    parts, start, least = collections.deque[slice](), 0, min(max(least, count // (4 * threads)), count // threads)
    while start < count:
        parts.append(slice(start, start := start + max(least, (count - start) // (2 * threads))))
    return parts


def _share_out(work: Callable[[slice], None], parts: collections.deque[slice], threads: int) -> None:
    """Runs `work` on every part. Each thread, this one included, takes parts until none is left.

    XLA may free or reuse its buffers as soon as the callback returns, so no worker may outlive this call, even after an
    error or Ctrl-C. Each worker holds a lock while it works, and this thread empties the queue and then waits for each
    lock.
    """
    errors: list[BaseException] = []

    def take_parts(busy: threading.Lock) -> None:
        with busy:
            try:
                while part := _next(parts):
                    work(part)
            except BaseException as error:
                parts.clear()
                errors.append(error)

    own, *others = (threading.Lock() for _ in range(threads))
    try:
        for busy in others:
            _pool(os.getpid()).submit(take_parts, busy)
        take_parts(own)
    finally:
        while others:
            try:
                parts.clear()  # A thread that starts later finds nothing to do.
                with others[-1]:
                    others.pop()
            except BaseException as error:  # Even Ctrl-C is put off until the workers have stopped.
                errors.append(error)
    if errors:
        raise errors[0]


def _next(parts: collections.deque[slice]) -> slice | None:
    try:
        return parts.popleft()
    except IndexError:
        return None


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles once per combination of flags, so every input gets the same ones."""
    if (flags := array.flags).c_contiguous and not flags.writeable:
        return array
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork. Numba's own pool aborts with two callers."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix=f"visgym-jax-{process_id}")
