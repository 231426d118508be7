"""How a command's worker processes begin."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Sequence
from typing import Any

from visgym_jax.registry import adopt, registered

CONTEXT = multiprocessing.get_context("spawn")
"""Workers are spawned, because JAX's threads do not survive a fork."""


def pack_tasks(task_ids: Sequence[str]) -> bytes:
    """Pickles the registrations of these tasks, for `begin`.

    Unpickling a user's task imports its module, which may start JAX. As bytes, the tasks wait until the worker has
    chosen its platforms.
    """
    return pickle.dumps(registered(task_ids))


def begin(tasks: bytes) -> None:
    """Lets this worker make the tasks, and ends it when its parent is killed."""
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()
    adopt(pickle.loads(tasks))
