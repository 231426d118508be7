"""How many cores and how much memory this process may use, within a container's limits.

Those limits are read once, since that takes as long as several steps. They may be set on any control group above the
process, which `proclimits` follows; `psutil` and `os` see only the whole machine.
"""

import functools
import math
import os
import sys
from typing import NamedTuple

import proclimits
import psutil

from visgym_jax.runtime.devices import Device


class Memory(NamedTuple):
    size: float  # In bytes. It is infinite for a device that states no limit.
    owner: str  # The words that come before the size in an error.

    def require(self, needed: int, what: str, advice: str) -> None:
        """Raises at once if `needed` bytes cannot fit.

        Otherwise the work would fail later: on the host with no message, and on a GPU with pages of errors.
        """
        if needed > self.size:
            raise ValueError(f"{what} needs {_in_words(needed)}, but {self.owner} {_in_words(self.size)}. {advice}")


def num_cores() -> int:
    """The cores that this thread may run on, or fewer if a container's quota pays for fewer."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(allowed, _quota() or allowed)


@functools.cache
def _quota() -> int | None:
    """The container's CPU quota in whole cores, rounded up so that none of it goes unused."""
    cores = proclimits.get_cpu_limit()
    return None if cores is None else math.ceil(cores)


@functools.cache
def host_memory() -> Memory:
    if budget := proclimits.get_memory_budget():
        return Memory(budget.limit, "this container's memory is")
    return Memory(psutil.virtual_memory().total, "the memory is")


def memory_of(device: Device) -> Memory:
    """All that JAX may use there, whether or not some of it is in use now."""
    if device.platform == "cpu":
        return host_memory()
    size = (device.memory_stats() or {}).get("bytes_limit") or math.inf
    return Memory(size, f"JAX's share of the memory of the {device.device_kind} is")


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
