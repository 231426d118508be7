"""Runs work in a process of its own.

A fault on a GPU spoils it for the rest of the process, and a host that runs out of memory kills the process. Neither
may end the check.
"""

import signal
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import jax

from visgym_jax.host.workers import CONTEXT, begin

T = TypeVar("T")


class WorkerError(OSError):
    """The work raised, took too long, or its process died."""


def isolated(work: Callable[[], Iterator[T]], tasks: bytes, timeout: float) -> Iterator[T]:
    """What `work` yields, as it comes. `tasks` is from `pack_tasks`."""
    receiver, sender = CONTEXT.Pipe(duplex=False)
    process, deadline = CONTEXT.Process(target=_serve, args=(work, tasks, sender)), time.monotonic() + timeout
    process.start()
    sender.close()  # With the worker's the only copy, its death ends the pipe.
    try:
        while receiver.poll(max(deadline - time.monotonic(), 0)):
            if (message := receiver.recv()) is None:
                return
            if isinstance(message, WorkerError):
                raise message
            yield message
        raise WorkerError(f"It was stopped after {timeout:g} s: see --timeout.")
    except EOFError:
        process.join()
        raise WorkerError(_cause_of_death(process.exitcode or 0)) from None
    finally:
        process.kill()
        process.join()  # The next worker needs this one's share of the GPU.
        receiver.close()


def _serve(work: Callable[[], Iterator[Any]], tasks: bytes, sender: Connection) -> None:
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):
        jax.config.update("jax_platforms", f"{platforms},cpu")  # The device is compared with it.
    try:
        begin(tasks)
        for message in work():
            sender.send(message)
        sender.send(None)
    except Exception as error:  # Whatever it is, it belongs in the table.
        if not isinstance(error, ValueError):
            traceback.print_exc()
        sender.send(WorkerError(f"{type(error).__name__}: {error}"))


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "Its process was killed, probably because the host ran out of memory."
    return f"Its process died: {signal.strsignal(-status)}." if status < 0 else f"Its process exited with {status}."
