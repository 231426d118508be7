"""The tasks among which an interface's rows choose."""

import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from visgym_jax.core.env import Env
from visgym_jax.data.banks.rows import FileBank
from visgym_jax.data.files.sources import on_disk
from visgym_jax.host.episodes import Driver, Episode, Pay
from visgym_jax.host.rows import Row
from visgym_jax.registry import make, options_for, read_options
from visgym_jax.runtime.devices import on_host
from visgym_jax.support.validation import require_known

_OPEN = weakref.WeakValueDictionary[Any, Driver]()
_STAMPS = weakref.WeakKeyDictionary[Driver, int | None]()
_OPENING = threading.RLock()  # Threads that start together must not each load the data.


@on_host
def own_driver(task_id: str, options: Mapping[str, Any]) -> Driver:
    return Driver(make(task_id, **options))


def shared_driver(task_id: str, options: Mapping[str, Any]) -> Driver:
    """Equal settings share a driver for as long as someone holds it, and its folder of data has not changed."""
    key = task_id, repr(read_options(task_id, options)), "split" in options, os.getcwd(), tuple(os.environ.values())
    with _OPENING:
        if (driver := _OPEN.get(key)) is None or _STAMPS[driver] != _stamp(driver):
            driver = _OPEN[key] = own_driver(task_id, options)
            _STAMPS[driver] = _stamp(driver)
        return driver


def _stamp(driver: Driver) -> int | None:
    bank = driver.env.bank
    return path.stat().st_mtime_ns if isinstance(bank, FileBank) and (path := on_disk(bank.source)).exists() else None


class Menu:
    """`options` apply to each task that is given by its id, and has them. For `shares`, see `shared_driver`."""

    def __init__(
        self, tasks: Sequence[str | Env], options: Mapping[str, Any], pay: Pay, *, shares: bool = False
    ) -> None:
        self._open = shared_driver if shares else own_driver
        ids = [each.id if isinstance(each, Env) else each for each in tasks]
        if not ids or any(ids.count(each) > 1 for each in ids):
            raise ValueError(f"Name one task or more, each only once, not {ids}.")
        named = [each for each in tasks if not isinstance(each, Env)]
        self._options = options_for(named, options) if len(named) > 1 else {name: dict(options) for name in named}
        self.drivers = {
            task_id: Driver(each) if isinstance(each, Env) else self._open(task_id, self._options[task_id])
            for task_id, each in zip(ids, tasks, strict=True)
        }
        self.pay, self._others = pay, dict[tuple[str, str], Driver]()

    def driver(self, row: Row) -> Driver:
        """Without a task, seed s gets task number s modulo the number of tasks."""
        ids, changes = list(self.drivers), row.changes
        if row.task is None and row.init_state is not None and len(ids) > 1:
            raise ValueError("An init_state does not name its task. Give the task too.")
        task_id = ids[(row.seed or 0) % len(ids)] if row.task is None else row.task
        require_known("task of this batch", [task_id], ids)
        usual = self.drivers[task_id]
        if not changes or changes.items() <= usual.env.options.items():
            return usual
        if task_id not in self._options:
            raise ValueError(f"{task_id} was given as an environment. For rows with options or a split, give its id.")
        if (key := (task_id, repr(sorted(changes.items())))) not in self._others:
            self._others[key] = self._open(task_id, self._options[task_id] | changes)
        return self._others[key]

    def start(self, row: Row) -> Episode:
        if row.seed is None and row.init_state is None:
            raise ValueError("A row needs a `seed` or an `init_state`, so that a group shares its instance.")
        return self.driver(row).start(self.pay, row.seed or 0, row.init_state, row.difficulty)
