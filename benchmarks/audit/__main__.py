"""The audit's command. It prints a table, and fails if a budget is missed."""

import enum
import math
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

import visgym_jax as vg
from benchmarks.audit.budgets import BUDGETS, MOST_OPEN_LOOPS, ON_GENERATED_DATA, RESOLUTION, SLOTS, TRAINING
from benchmarks.audit.compiler import Program, compile_for_h100
from benchmarks.audit.model import WAIT_SECONDS
from benchmarks.audit.rounds import mean_rounds
from benchmarks.audit.training import compiled_update
from benchmarks.files import file_options
from visgym_jax.cli.arguments import OptionTexts, read_options, read_tasks, reporting
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.registry import options_for
from visgym_jax.support.files import write_json


class Work(enum.StrEnum):
    STEP = "step"
    BLIND = "step-without-pixels"
    DRAWING = "drawing"
    SOLVER = "oracle-and-distance"
    TRAINING = "training"


_COLUMNS = {
    "Preset": lambda row: row["task"] + ", training" * (row["work"] is Work.TRAINING),
    "Launches": lambda row: f"{row['launches']:,.0f}",
    "Open loops": lambda row: str(row["open_loops"]),
    "Waits": lambda row: f"{row['waits']:.1f}",
    "Instructions a pixel": lambda row: f"{row['instructions_per_pixel']:,.0f}",
    "Bytes moved, in frames": lambda row: f"{row['traffic_in_frames']:.1f}",
    "Temporary memory, in frames": lambda row: f"{row['temporary_in_frames']:.1f}",
    "Ceiling, million steps/s": lambda row: f"{row['ceiling'] / 1e6:.3g}",
    "Compile, CPU-seconds": lambda row: f"{row['compile_seconds']:.0f}",
}


def compiled(batch: vg.Batch, work: Work, rounds: dict[str, float]) -> Program | None:
    key = jax.random.key(0)
    state, _ = jax.eval_shape(vg.Batch.reset, batch, key)
    actions = jax.eval_shape(vg.Batch.sample_actions, batch, key, state)
    function = {Work.SOLVER: _consult, Work.DRAWING: _draw}.get(work, vg.Batch.step)
    return compile_for_h100(function, rounds, batch, state, actions)


def _draw(batch: vg.Batch, state: Any, actions: Any) -> Any:
    return batch.render(state.episodes)


def _consult(batch: vg.Batch, state: Any, actions: Any) -> Any:
    return batch.oracle(state), jax.vmap(batch.env.distance)(state.episodes)


def figures(batch: vg.Batch, program: Program, steps: int) -> dict[str, Any]:
    """`steps` are those that the program makes in each slot."""
    launches, frames = program.launches, steps * batch.num_envs * math.prod(batch.env.frame_shape)
    return {
        "task": batch.env.id,
        "launches": sum(launch.times for launch in launches),
        "source": batch.env.bank and batch.env.bank.source,
        "open_loops": program.open_loops,
        "waits": program.waits,
        "instructions_per_pixel": sum(x.times * x.threads * x.instructions for x in launches) / (frames / 3),
        "traffic_in_frames": sum(launch.times * launch.bytes for launch in launches) / frames,
        "temporary_in_frames": program.temporary_bytes / frames,
        "ceiling": steps * batch.num_envs / (sum(launch.seconds for launch in launches) + program.waits * WAIT_SECONDS),
        "compile_seconds": program.compile_seconds,
    }


def misses(row: dict[str, Any], is_standard: bool, work: Work = Work.STEP) -> list[str]:
    """The budgets that a row misses. Only the limit on open loops applies to anything but the standard work."""
    budgets = TRAINING if work is Work.TRAINING else ON_GENERATED_DATA if row["source"] == GENERATED else BUDGETS
    budget = budgets.get(row["task"].split("/")[0])
    loops = budget.most_open_loops if is_standard and budget else MOST_OPEN_LOOPS
    met = {f"at most {loops} open loops": row["open_loops"] <= loops}
    if is_standard and budget:
        met[f"at most {budget.most_launches:,} launches"] = round(row["launches"]) <= budget.most_launches
        met[f"a ceiling of {budget.least_ceiling:,.0f} steps/s"] = row["ceiling"] >= budget.least_ceiling
    return [f"{row['task']}: {target}" for target, reached in met.items() if not reached]


def main(
    tasks: Annotated[
        list[str] | None, typer.Argument(help="Presets. By default, the hard ones, and then training.")
    ] = None,
    option: OptionTexts = None,
    data: Annotated[Path | None, typer.Option(help="A folder of real data, laid out as in docs/speed.md.")] = None,
    work: Annotated[Work, typer.Option(help="What is compiled.")] = Work.STEP,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For training.")] = None,
    slots: Annotated[int, typer.Option(min=1)] = SLOTS,
    costliest: Annotated[int, typer.Option(min=0, help="List so many launches of each preset.")] = 0,
    out: Annotated[Path, typer.Option(help="Folder for audit.json.")] = Path("out/audit"),
) -> None:
    jax.config.update("jax_platforms", "cpu")  # The GPU's compiler is used, but no GPU is opened.
    with reporting():
        chosen = options_for(read_tasks(tasks or ["all/hard"]), {"resolution": RESOLUTION} | read_options(option))
    print("", *_COLUMNS, "\n" + "|---" * len(_COLUMNS) + "|", sep=" | ")
    rows, missed = [], []
    jobs = [(task_id, work) for task_id in chosen]
    if not tasks and work is Work.STEP:
        jobs += [(f"{task}/hard", Work.TRAINING) for task in TRAINING]
    for task_id, work in jobs:
        options = chosen[task_id]
        with reporting():
            own, pixels = file_options(task_id, data) | options, work not in (Work.BLIND, Work.SOLVER)
            batch = vg.Batch(vg.make(task_id, **own), slots, pixels=pixels)
        rounds = {} if work is Work.SOLVER else mean_rounds(task_id, own, slots, pixels)
        # The arm's physics is a call to Warp, whose kernels the compiler does not see.
        audited = Work.DRAWING if work is Work.STEP and "physics" in batch.env.options else work
        jax.clear_caches()  # What was traced while rounds were counted calls the host.
        program, steps = (
            compiled_update(batch, own, read_options(settings), rounds)
            if work is Work.TRAINING
            else (compiled(batch, audited, rounds), 1)
        )
        if program is None:
            print(f"| {task_id} | It calls the host. |", flush=True)
            missed += [f"{task_id}: a step with no call to the host"] * (work is not Work.SOLVER)
            continue
        rows.append(figures(batch, program, steps) | {"work": work})
        missed += misses(rows[-1], not option and work in (Work.STEP, Work.TRAINING) and slots == SLOTS, work)
        write_json(out / "audit.json", {"version": 2, "jax": jax.__version__, "rows": rows})
        print("|", " | ".join(cell(rows[-1]) for cell in _COLUMNS.values()), "|", flush=True)
        for launch in sorted(program.launches, key=lambda launch: -launch.seconds)[:costliest]:
            counts = f"{launch.times:6.1f} x {launch.threads:11,} threads {launch.instructions:7,} instructions"
            print(f"    {launch.name:40.40}{counts} {launch.bytes / 1e6:9,.1f} MB {launch.seconds * 1e6:7,.0f} us")
    if missed:
        raise SystemExit("\n".join(["Missed:", *missed]))


if __name__ == "__main__":
    typer.run(main)
