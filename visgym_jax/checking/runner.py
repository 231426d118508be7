"""Checks one task after another, and writes the report after each."""

import functools
import importlib.util
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from visgym_jax.checking.comparison import compare
from visgym_jax.checking.isolation import WorkerError, isolated
from visgym_jax.checking.machine import describe_machine
from visgym_jax.checking.privacy import public_options, public_text
from visgym_jax.checking.records import Machine, Report, Row, Timing
from visgym_jax.checking.table import markdown, percent
from visgym_jax.checking.timing import Loop, Way, headline
from visgym_jax.core.batch import Batch, drawing_memory
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.host.workers import pack_tasks
from visgym_jax.registry import describe, make, options_for
from visgym_jax.runtime.devices import default_device, on_host
from visgym_jax.support.files import replacing, write_json
from visgym_jax.support.validation import abridged
from visgym_jax.tasks.arm import ArmTask

TIMED_SLOTS, _COMPARED_SLOTS = 4096, 64  # On an accelerator.
CPU_SLOTS = 16  # The GPU's code is slow there. With one size for everything, it is also compiled less often.
_START_SECONDS = 300


class Check:
    """Making one checks the settings, finds the device, and writes a report that has no rows yet."""

    def __init__(self, tasks: Sequence[str], options: Mapping[str, Any], num_envs: int | None, folder: Path) -> None:
        if "kernels" in options:
            raise ValueError("The option kernels cannot be set, since check compares its two values.")
        self._given, self._options, self._folder = options, options_for(tasks, options), folder
        with warnings.catch_warnings(action="ignore"):  # The workers give those that hold for the device.
            for task_id, own in self._options.items():
                describe(task_id, **own)
        try:
            (machine,) = isolated(_find_machine, pack_tasks([]), _START_SECONDS)
        except WorkerError as error:
            raise OSError(f"JAX did not start. {error}") from None
        num_envs = num_envs or (CPU_SLOTS if machine.platform == "cpu" else TIMED_SLOTS)
        self.report = Report(machine=machine, tasks=list(tasks), options=public_options(options), num_envs=num_envs)
        self._write()

    def run(self, task_id: str, seconds: float, timeout: float) -> Row:
        """Adds the task's row to the report."""
        machine, num_envs = self.report.machine, self.report.num_envs
        work = functools.partial(_examine, task_id, self._options[task_id], machine.platform, num_envs, seconds)
        row, errors = Row(task=task_id), []
        try:
            for found in isolated(work, pack_tasks([task_id]), timeout):
                row = structs.replace(row, **found)
        except WorkerError as error:
            errors.append(abridged(" ".join(public_text(str(error), self._given).split())))
        unlike = [
            f"{percent(difference)} of {difference.array} in {part}"
            for part, difference in row.differences.items()
            if not difference.passed
        ]
        row.cause = " ".join([f"Unlike the CPU: {'; '.join(unlike)}."] * bool(unlike) + errors) or None
        self.report.rows.append(row)
        self._write()
        return row

    def _write(self) -> None:
        write_json(self._folder / "check.json", self.report)
        with replacing(self._folder / "check.md") as scratch:
            scratch.write_text(markdown(self.report), "utf-8")


def _find_machine() -> Iterator[Machine]:
    yield describe_machine()


def _examine(
    task_id: str, options: dict[str, Any], platform: str, num_envs: int, seconds: float
) -> Iterator[dict[str, Any]]:
    """Yields the fields of the task's row as it finds them. What may fail, for want of memory or time, comes last."""
    if (found := default_device().platform) != platform:
        raise ValueError(f"JAX started on the {found} this time, and not on the {platform}.")
    kernels, on_nvidia = "jax" if platform == "cpu" else "auto", "cuda" in default_device().client.platform_version
    as_usual = {name: value for name, value in options.items() if name != "physics"}
    reference, env = on_host(make)(task_id, **as_usual, kernels="auto"), make(task_id, **options, kernels=kernels)
    yield {"source": env.bank and (GENERATED if env.bank.source == GENERATED else "own")}
    yield {"differences": compare(reference, env, CPU_SLOTS if platform == "cpu" else _COMPARED_SLOTS)}
    yield {"without_pixels": _timing(Batch(env, num_envs, pixels=False), seconds)}
    yield {"with_pixels": _timing(batch := Batch(env, num_envs), seconds)}
    if on_nvidia:
        yield {"in_one_graph": _timing(batch, seconds, "graph")}
    yield {"temporary_frames": drawing_memory(batch) / (num_envs * math.prod(env.frame_shape))}
    if isinstance(env.rules, ArmTask):
        has_warp, engines = (on_nvidia or platform == "cpu") and importlib.util.find_spec("warp"), {}
        for engine in ["mujoco", "jax"] + ["warp"] * bool(has_warp):
            engines[engine] = _timing(Batch(make(task_id, **as_usual, physics=engine), num_envs, pixels=False), seconds)
            yield {"engines": engines}


def _timing(batch: Batch, seconds: float, way: Way = "donated") -> Timing:
    loop = Loop(batch, way)
    return Timing(steps_per_second=headline(loop.measure(seconds)), compile_seconds=loop.compile_seconds)
