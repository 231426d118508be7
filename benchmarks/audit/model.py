"""A roofline model of the least time that a compiled program could take. It compares designs, and measures nothing."""

from typing import NamedTuple

_CORES, _LANES, _HERTZ, _BYTES_PER_SECOND = 132, 128, 1.98e9, 3.35e12

H100 = {
    "core_count": _CORES,
    "fpus_per_core": _LANES,
    "clock_rate_ghz": _HERTZ / 1e9,
    "memory_bandwidth": int(_BYTES_PER_SECOND),
    "device_memory_size": 79 << 30,
    "l2_cache_size": 50 << 20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 1 << 16,
    "registers_per_core_limit": 1 << 16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "block_dim_limit_x": (1 << 31) - 1,
    "block_dim_limit_y": (1 << 16) - 1,
    "block_dim_limit_z": (1 << 16) - 1,
}
"""The device, as XLA wants it described."""

LAUNCH_SECONDS = 2e-6
INSTRUCTION_SECONDS = 2e-9  # From one instruction of a thread to its next.
WAIT_SECONDS = 15e-6  # For the host to learn whether an open loop goes on. It asks once more than there are rounds.


class Launch(NamedTuple):
    name: str
    times: float  # How often it is launched in one run of the program, on average.
    threads: int
    instructions: int  # Of each thread.
    bytes: int

    @property
    def seconds(self) -> float:
        """Each launch takes the longest of four times: launch overhead, one thread's latency, arithmetic and memory."""
        arithmetic = self.threads * self.instructions / (_CORES * _LANES * _HERTZ)
        limits = LAUNCH_SECONDS, self.instructions * INSTRUCTION_SECONDS, arithmetic, self.bytes / _BYTES_PER_SECOND
        return self.times * max(limits)
