"""`make bench`: presets against the fill rate and the reference's stated speed."""

import itertools
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.baseline import BASELINES, FILL_RATE, GENERATED_AT_128, MEAN_TARGET
from benchmarks.files import file_options
from benchmarks.measure import first_frame, measure, measure_again
from benchmarks.scaling import growth, plot, sweep
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.registry import presets_of
from visgym_jax.support.files import write_json

AVX2 = {  # These limit Numba and XLA to the instructions that most users' processors have.
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+f16c",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}

# Each table answers one question. A cell is a format for a row, and is empty where the row lacks its field.
_TABLES = {
    "How fast is the README's loop?": {
        "Frame": "{frame_shape[0]} x {frame_shape[1]}",
        "Steps/s": "{steps_per_second:,.0f}",
        "Spread": "{spread[0]:+.0%} to {spread[1]:+.0%}",
        "Share of memory bandwidth": "{share_of_fill:.0%}",
        "Its target": "{target_share:.0%}",
        "Times the reference": "{times_reference:,.1f}",
        "The same, less its resets": "{times_its_steps:,.1f}",
    },
    "How fast are the other ways?": {
        "At 128 x 128": "{at_128:,.0f}",
        "Frames not donated": "{with_fresh_frames:,.0f}",
        "No pixels": "{without_pixels:,.0f}",
        "Gymnasium": "{through_gymnasium:,.0f}",
        "Gymnasium, times the reference": "{gymnasium_times_reference:,.1f}",
        "Gain from all cores": "{gain_from_all_cores:.1f}x",
    },
    "How soon does it start, and in how much memory?": {
        "First frame, empty caches": "{cold_seconds:.1f} s",
        "First frame, full caches": "{first_frame_seconds:.1f} s",
        "Compiling a batch": "{compile_seconds:.1f} s",
        "Peak memory": "{peak_gigabytes:.1f} GB",
    },
    "How do time and memory grow with ten times the slots?": {
        "Time": "{time_growth:.1f}x",
        "Memory": "{memory_growth:.1f}x",
    },
}


def _medians(row: dict[str, Any]) -> dict[str, Any]:
    """The medians of the runs, and how far the slowest and the fastest are from that."""
    runs = row["runs"]
    medians = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    spread = [end(run["steps_per_second"] for run in runs) / medians["steps_per_second"] - 1 for end in (min, max)]
    share = medians["steps_per_second"] * math.prod(row["frame_shape"]) / medians["fill_rate"]
    return medians | {"spread": spread, "share_of_fill": share}


def _reference(row: dict[str, Any], fill_rate: float) -> list[float]:
    """The reference's stated speeds, with its resets and without them, scaled to a machine with this fill rate."""
    return [stated * fill_rate / FILL_RATE for stated in BASELINES[row["task"].removesuffix("/easy")][:2]]


def compare(row: dict[str, Any]) -> dict[str, Any]:
    """Adds the ratios to the reference, and the CPU targets missed."""
    row = row | _medians(row) | {"peak_gigabytes": row["peak_memory"] / 1e9}
    baseline = BASELINES.get(row["task"].removesuffix("/easy"))
    if baseline is None or row["device"] != "cpu":
        return row
    reference, its_steps = _reference(row, row["fill_rate"])
    met = {
        "share of the fill rate": row["share_of_fill"] >= baseline.share_of_fill,
        "5 times the reference": row["steps_per_second"] >= 5 * reference,
        "speed without pixels": row["without_pixels"] >= baseline.without_pixels,
        "Gymnasium as fast as the reference": row["through_gymnasium"] >= reference,
        "first frame, cold": row["cold_seconds"] < 15,
        "first frame, warm": row["first_frame_seconds"] < 5,
        "time that grows no faster than the batch": row.get("time_growth", 0) <= 10,
        "memory that grows no faster than the batch": row.get("memory_growth", 0) <= 10,
    }
    if row["source"] == GENERATED:  # The reference only reads files, so these scenes have a target of their own.
        met = {target: reached for target, reached in met.items() if "first frame" in target or "grows" in target}
        met["speed at 128 x 128"] = row["at_128"] >= GENERATED_AT_128[row["task"].removesuffix("/easy")]
    return row | {
        "target_share": baseline.share_of_fill,
        "times_reference": row["steps_per_second"] / reference,
        "times_its_steps": row["steps_per_second"] / its_steps,
        "gymnasium_times_reference": row["through_gymnasium"] / reference,
        "missed": [target for target, reached in met.items() if not reached],
    }


def _cell(form: str, row: dict[str, Any]) -> str:
    try:
        return form.format(**row)
    except KeyError:
        return ""


def apart(function: Callable[..., Any], *args: Any, **variables: str) -> Any:
    """Calls a function in a fresh process, with these environment variables."""
    with mock.patch.dict(os.environ, variables), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main(
    task_ids: Annotated[list[str] | None, typer.Argument(help="Presets to measure. By default, the easy ones.")] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of real data, laid out as in docs/speed.md.")] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="Time spent on each figure.")] = 2.0,
    runs: Annotated[int, typer.Option(min=1, help="Passes over all presets with the README's loop.")] = 3,
    avx2: Annotated[bool, typer.Option("--avx2", help="Use no wider instructions than AVX2.")] = False,
    largest: Annotated[int, typer.Option(min=0, help="Also plot speed against batches up to this size.")] = 0,
    out: Annotated[Path, typer.Option(help="Folder for speed.json and scaling.png.")] = Path("out/bench"),
) -> None:
    console, task_ids = Console(width=200), task_ids or presets_of("all/easy")
    found: dict[str, dict[str, Any]] = {}
    with tempfile.TemporaryDirectory() as caches:
        # A preset's runs are a whole pass apart, since a machine can be slow for minutes on end.
        for run, task_id in itertools.product(range(runs), task_ids):
            console.print(f"Run {run + 1} of {runs}: {task_id}", style="dim")
            options, cache = file_options(task_id, data), str(Path(caches, task_id))
            own = (AVX2 if avx2 else {}) | {"NUMBA_CACHE_DIR": cache, "VISGYM_JAX_CACHE": cache}
            if run:
                found[task_id]["runs"].append(apart(measure_again, task_id, options, seconds, **own))
            else:
                row = found[task_id] = {"cold_seconds": apart(first_frame, task_id, options, time.time(), **own)}
                row |= apart(measure, task_id, options, seconds, time.time(), **own)
                if largest:
                    row["sweep"] = apart(sweep, task_id, options, seconds / 2, largest, **own)
                    row |= growth(row["sweep"])
            rows = list(map(compare, found.values()))
            write_json(out / "speed.json", {"version": 2, "rows": rows})

    for question, columns in _TABLES.items():
        table = Table("Preset", *columns, box=box.MARKDOWN)
        cells = [[_cell(form, row) for form in columns.values()] for row in rows]
        for row, own_cells in zip(rows, cells, strict=True):
            table.add_row(row["task"], *own_cells)
        if any(map(any, cells)):
            console.print(question, table)
    clock = "CPU-second on one core" if rows[0]["device"] == "cpu" else "second"
    fill = statistics.median(row["fill_rate"] for row in rows) / 1e9
    console.print(f"Device: {rows[0]['device']}. Rates are per {clock}. Fill rate: {fill:.1f} GB/s.")
    if compared := [row for row in rows if "times_reference" in row]:
        whole, steps = ([row[name] for row in compared] for name in ("times_reference", "times_its_steps"))
        console.print(
            f"Geometric mean: {statistics.geometric_mean(whole):.0f} times the reference's stated speed, "
            f"or {statistics.geometric_mean(steps):.0f} times its steps alone. The least is {min(whole):.1f}."
        )
        ratios = [[x["steps_per_second"] / _reference(row, x["fill_rate"])[0] for x in row["runs"]] for row in compared]
        means = map(statistics.geometric_mean, zip(*ratios, strict=True))
        console.print(f"Each run by itself: {', '.join(f'{mean:.0f}' for mean in means)}.")
        console.print(f"The target, for all easy presets on files, is {MEAN_TARGET}.")
    for row in rows:
        for target in row.get("missed", ()):
            console.print(f"Missed: {row['task']}, {target}.", style="red")
    if largest:
        plot(rows, out / "scaling.png")


if __name__ == "__main__":
    typer.run(main)
