"""`visgym-jax check`."""

from pathlib import Path
from typing import Annotated

import typer

from visgym_jax.checking.runner import CPU_SLOTS, TIMED_SLOTS, Check
from visgym_jax.checking.table import what_is_checked
from visgym_jax.cli.arguments import OptionTexts, path_option, read_options, read_tasks, reporting
from visgym_jax.support.folders import Outputs, claimed
from visgym_jax.support.validation import printable

_OUTPUTS = Outputs("check.json", ("machine", "rows"), ["check.md"])


def check(
    out: Annotated[Path, path_option("Folder for check.md and check.json.")],
    tasks: Annotated[
        list[str] | None, typer.Argument(help="Ids such as maze_2d/easy, tasks, or all.", show_default="all/hard")
    ] = None,
    option: OptionTexts = None,
    num_envs: Annotated[
        int | None,
        typer.Option(min=1, help="In the timed batches.", show_default=f"{TIMED_SLOTS}, or {CPU_SLOTS} on CPU"),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.001, max=3600, help="Time spent on each figure.")] = 2,
    timeout: Annotated[float, typer.Option(min=0.001, max=86_400, help="Seconds after which a task fails.")] = 1800,
) -> None:
    """Compare the device in hand with the CPU, and time it. The resolution is 128 unless set."""
    with reporting(), claimed(out, _OUTPUTS):
        task_ids = read_tasks(tasks or ["all/hard"])
        checking = Check(task_ids, {"resolution": 128} | read_options(option), num_envs, out)
        print(what_is_checked(checking.report.machine), flush=True)
        for number, task_id in enumerate(task_ids, 1):
            row = checking.run(task_id, seconds, timeout)
            verdict = "passed." if row.cause is None else f"FAILED. {printable(row.cause)}"
            print(f"[{number}/{len(task_ids)}] {task_id}: {verdict}", flush=True)

    failed = sum(row.cause is not None for row in checking.report.rows)
    print(f"{len(task_ids) - failed} of {len(task_ids)} passed. Wrote check.md and check.json in {out}")
    if failed:
        raise typer.Exit(1)
