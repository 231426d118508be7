"""What `check.json` holds. Nothing in it names the user, the machine or a folder."""

from typing import Any, Literal

from msgspec import Struct

VERSION = 1


class Machine(Struct, kw_only=True):
    platform: str  # As JAX has it: cpu, gpu or tpu.
    device: str
    device_count: int  # Only the first is used.
    device_memory: int | None  # The bytes that JAX may use there, if it says.
    platform_version: str  # For an NVIDIA GPU, this has the version of CUDA.
    driver: str | None  # NVIDIA's.
    system: str
    cores: int
    versions: dict[str, str]  # Of Python and of the packages.


class Difference(Struct, kw_only=True):
    share: float  # Of the array's values, or of the pixels, that are further apart than rounding explains.
    allowed: float
    array: str  # The one that differs most.

    @property
    def passed(self) -> bool:
        return self.share <= self.allowed


class Timing(Struct, kw_only=True):
    steps_per_second: float  # On an accelerator by the wall clock, and on CPU per CPU-second.
    compile_seconds: float


class Row(Struct, kw_only=True):
    """A task that fails keeps what had been found by then."""

    task: str
    cause: str | None = None  # Why it failed. None if it passed.
    source: Literal["generated", "own"] | None = None  # Of the data, for a task that has any.
    differences: dict[str, Difference] = {}
    without_pixels: Timing | None = None
    with_pixels: Timing | None = None
    in_one_graph: Timing | None = None  # With pixels, and with the loops inside the CUDA graph. Only on NVIDIA's GPUs.
    engines: dict[str, Timing] = {}  # Without pixels, for each value of the arm's option `physics`.
    temporary_frames: float | None = None  # The memory that drawing needs besides the frames, in batches of frames.


class Report(Struct, kw_only=True):
    version: int = VERSION
    machine: Machine
    tasks: list[str]  # All that were asked for. Those without a row have not had their turn.
    options: dict[str, Any]
    num_envs: int  # In the timed batches.
    rows: list[Row] = []
