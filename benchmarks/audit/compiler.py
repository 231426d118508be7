"""Compiles a function for an H100, and lists the launches of the result from the compiler's own dump."""

import math
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from benchmarks.audit.machine_code import instruction_counts
from benchmarks.audit.model import H100, Launch
from benchmarks.audit.rounds import MARK, watching_loops

_THUNK = re.compile(r"( *)(\d+): k(\w+)")
_KERNEL = re.compile(r"(\w+) grid: \[([\d, ]+)\] threads: \[([\d, ]+)\]")
_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%([\w.-]+) = (.*?) ([a-z-]+)\((.*?)\)(.*)$", re.MULTILINE)


class Program(NamedTuple):
    launches: list[Launch]
    open_loops: int  # Those whose trip count depends on data, and conditionals.
    waits: float  # Of the host, for those.
    temporary_bytes: int
    compile_seconds: float


def compile_for_h100(function: Callable[..., Any], rounds: Mapping[str, float], *arguments: Any) -> Program | None:
    """Only the shapes and dtypes of `arguments` are used. A program that calls the host needs a GPU, and gives None.

    `rounds` is what `mean_rounds` gives. A loop that is not in it is charged one round.
    """
    info = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = (
        f"gpu_device_info {{ {info} cuda_compute_capability {{ major: 9 }} }} device_description_str: 'H100' "
        "platform_name: 'CUDA' runtime_version { major: 12 minor: 9 } dnn_version_info { major: 9 minor: 22 }"
    )
    (device,) = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1").devices
    placed = jax.sharding.SingleDeviceSharding(device)
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=placed), arguments)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        try:
            with watching_loops():
                lowered = jax.jit(function).lower(*shapes)
        except RuntimeError as error:
            if "Unknown backend" not in str(error):
                raise
            return None
        compiled: Any = lowered.compile({"xla_gpu_autotune_level": "0", "xla_dump_to": folder})
        seconds = time.process_time() - start
        counts = read_dump(Path(folder), compiled.as_text(), instruction_counts(Path(folder)), rounds)
    return Program(*counts, compiled.memory_analysis().temp_size_in_bytes, seconds)


def read_dump(
    folder: Path, hlo: str, instructions: dict[str, int], rounds: Mapping[str, float]
) -> tuple[list[Launch], int, float]:
    """The launches in order, the open loops and the waits. `instructions` has each kernel's count, by its symbol."""
    (sequence,), (metadata,) = (list(folder.glob(f"*.thunk_{part}.txt")) for part in ("sequence", "metadata"))
    names = {int(n): name for name, n in re.findall(r'annotation: "(.*)"\s+thunk_id: (\d+)', metadata.read_text())}
    traffic, lengths = dict(_traffic(hlo)), dict(_loop_lengths(hlo))
    marks = dict(re.findall(rf'%([\w.-]+) = .* while\(.*op_name="[^"]*{MARK}(\w+)', hlo))

    launches, open_loops, waits, enclosing = [], 0, 0.0, list[tuple[int, float]]()
    # A counted loop never runs its condition, and an open loop's is part of the host's wait.
    for line in re.sub(r"(?ms)^condition:$.*?^ *body:$", "", sequence.read_text()).splitlines():
        if not (thunk := _THUNK.match(line)):
            continue
        depth, kind, name = len(thunk[1]), thunk[3], str(names.get(int(thunk[2]), thunk[3]))
        enclosing = [loop for loop in enclosing if loop[0] < depth]
        times = math.prod(length for _, length in enclosing)
        if kind in ("While", "Conditional"):
            length = lengths.get(name, rounds.get(marks.get(name, ""), 1))
            if name not in lengths:
                open_loops, waits = open_loops + 1, waits + times * (length + (kind == "While"))
            enclosing.append((depth, length))
        elif kernel := _KERNEL.search(line):
            threads = math.prod(map(int, f"{kernel[2]},{kernel[3]}".split(",")))
            launches.append(Launch(name, times, threads, instructions[kernel[1]], traffic.get(name, 0)))
        elif traffic.get(name) != 0:  # A call to a library, or a copy of more than nothing.
            launches.append(Launch(name, times, 0, 0, traffic.get(name, 0)))
    return launches, open_loops, waits


def _loop_lengths(hlo: str) -> Iterator[tuple[str, int]]:
    for name, _, kind, _, rest in _INSTRUCTION.findall(hlo):
        if kind == "while" and (length := re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)):
            yield name, int(length[1])


def _traffic(hlo: str) -> Iterator[tuple[str, int]]:
    """The bytes that each fusion, copy or call to a library reads and writes."""
    found = _INSTRUCTION.findall(hlo)
    sizes = {name: _size(shape) for name, shape, *_ in found}
    for name, _, kind, operands, _ in found:
        if kind not in ("fusion", "copy", "custom-call"):
            continue
        reads = [sizes.get(operand, 0) for operand in re.findall(r"%([\w.-]+)", operands)]
        # These touch only as much of their target as the update's size.
        if "scatter" in name or "update_slice" in name:
            yield name, 2 * (sum(reads) - max(reads, default=0))
        elif "reduce" in name or kind == "custom-call" or "gemm" in name:
            yield name, sizes[name] + sum(reads)
        else:  # A gather reads no more of a bank than a few times what it writes.
            yield name, sizes[name] + sum(min(read, 4 * sizes[name]) for read in reads)


def _size(shape: str) -> int:
    """In bytes, of an HLO shape such as `(u8[4,3]{1,0}, pred[])`."""
    arrays = re.findall(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", sides))) for bits, sides in arrays)
