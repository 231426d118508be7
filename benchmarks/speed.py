"""`make bench`: every registered preset against the fill rate and the reference's stated speed."""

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

import visgym_jax as vg
from benchmarks.baseline import BASELINES, FILL_RATE
from benchmarks.measure import first_frame, measure
from benchmarks.scaling import growth, plot, sweep
from visgym_jax.files import write_json

_DATA = {
    **{task: {"sample_dir": "images"} for task in ("colorization", "jigsaw", "mental_rotation_2d", "zoom_in_puzzle")},
    "counting": {"annotation_file": "lvis/lvis_v1_train.json", "sample_dir": "lvis/train2017"},
    "mental_rotation_3d_objaverse": {"sample_dir": "meshes"},
    "referring_dot_pointing": {"sample_dir": "refcoco"},
    "video_unshuffle": {"root_dir": "videos"},
}

_COLUMNS = {
    "Preset": lambda row: row["task"],
    "Frame": lambda row: "{} x {}".format(*row["frame_shape"]),
    "Batch": lambda row: f"{row['num_envs']:,}",
    "Steps/s": lambda row: f"{row['steps_per_second']:,.0f}",
    "Of fill": lambda row: f"{row['share_of_fill']:.0%}",
    "On one core": lambda row: f"{row['share_on_one_core']:.0%}",
    "Target": lambda row: f"{row['target_share']:.0%}" if "target_share" in row else "",
    "x reference": lambda row: f"{row['times_reference']:,.0f}" if "times_reference" in row else "",
    "All cores": lambda row: f"{row['gain_from_all_cores']:.2f}x",
    "Own jit": lambda row: f"{row['in_own_jit']:,.0f}" if "in_own_jit" in row else "",
    "128 x 128": lambda row: f"{row['at_128']:,.0f}",
    "No pixels": lambda row: f"{row['without_pixels']:,.0f}",
    "Gymnasium": lambda row: f"{row['through_gymnasium']:,.0f}" if "through_gymnasium" in row else "",
    "Cold": lambda row: f"{row['cold_seconds']:.1f} s" if "cold_seconds" in row else "",
    "Warm": lambda row: f"{row['first_frame_seconds']:.1f} s",
    "Compile": lambda row: f"{row['compile_seconds']:.1f} s",
    "Peak": lambda row: f"{row['peak_memory'] / 1e9:.1f} GB",
    "Growth": lambda row: "{time_growth:.1f}, {memory_growth:.1f}".format(**row) if "time_growth" in row else "",
}


def compare(row: dict[str, Any]) -> dict[str, Any]:
    """Adds the ratio to the reference, scaled to this machine by the fill rates, and the CPU targets missed."""
    baseline = BASELINES.get(row["task"].split("/")[0])
    if baseline is None or row["device"] != "cpu":
        return row
    reference = baseline.steps_per_second * row["fill_rate"] / FILL_RATE
    met = {
        "share of the fill rate": row["share_of_fill"] >= baseline.share_of_fill,
        "share of the fill rate on one core": row["share_on_one_core"] >= baseline.share_of_fill,
        "5 times the reference": row["steps_per_second"] >= 5 * reference,
        "speed without pixels": row["without_pixels"] >= baseline.blind_steps_per_second,
        "Gymnasium as fast as the reference": row.get("through_gymnasium", reference) >= reference,
        "first frame, cold": row.get("cold_seconds", 0) < 15,
        "first frame, warm": row["first_frame_seconds"] < 5,
        "time that grows no faster than the batch": row.get("time_growth", 0) <= 10,
        "memory that grows no faster than the batch": row.get("memory_growth", 0) <= 10,
    }
    missed = [target for target, reached in met.items() if not reached]
    return row | {
        "target_share": baseline.share_of_fill,
        "times_reference": row["steps_per_second"] / reference,
        "missed": missed,
    }


def apart(function: Callable[..., Any], *args: Any, **variables: str) -> Any:
    """Calls a function in a fresh process, with these environment variables."""
    with mock.patch.dict(os.environ, variables), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main(
    task_ids: Annotated[list[str] | None, typer.Argument(help="Presets to measure. By default, all.")] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of real data, laid out as in docs/speed.md.")] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="Time spent on each figure.")] = 2.0,
    largest: Annotated[int, typer.Option(min=1, help="The largest batch in the plot.")] = 65_536,
    out: Annotated[Path, typer.Option(help="Folder for speed.json and scaling.png.")] = Path("out/bench"),
) -> None:
    console, rows = Console(width=260), []
    for task_id in task_ids or vg.task_ids():
        console.print(f"Measuring {task_id}", style="dim")
        options = {name: data / path for name, path in _DATA.get(task_id.split("/")[0], {}).items()} if data else {}
        row = {}
        if task_id.endswith("/easy"):
            with tempfile.TemporaryDirectory() as empty:
                caches = {"NUMBA_CACHE_DIR": empty, "VISGYM_JAX_CACHE": empty}
                row["cold_seconds"] = apart(first_frame, task_id, options, time.time(), **caches)
            row["sweep"] = apart(sweep, task_id, options, seconds / 2, largest)
            row |= growth(row["sweep"])
        rows.append(compare(apart(measure, task_id, options, seconds, time.time()) | row))
        write_json(out / "speed.json", {"version": 1, "rows": rows})

    table = Table(*_COLUMNS, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(cell(row) for cell in _COLUMNS.values()))
    console.print(table)
    clock = "CPU-second" if rows[0]["device"] == "cpu" else "second"
    fill = statistics.median(row["fill_rate"] for row in rows) / 1e9
    console.print(f"Device: {rows[0]['device']}. Rates are per {clock}. Fill rate: {fill:.1f} GB/s.")
    if ratios := [row["times_reference"] for row in rows if "times_reference" in row and row["task"].endswith("/easy")]:
        mean = statistics.geometric_mean(ratios)
        console.print(f"Easy presets, geometric mean: {mean:.0f} times the reference (stated, not run side by side).")
    for row in rows:
        for target in row.get("missed", ()):
            console.print(f"Missed: {row['task']}, {target}.", style="red")
    if swept := [row for row in rows if "sweep" in row]:
        plot(swept, out / "scaling.png")


if __name__ == "__main__":
    typer.run(main)
