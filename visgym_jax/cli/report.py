"""`visgym-jax report`."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from visgym_jax.cli.arguments import path_option, progress_bar, reporting
from visgym_jax.evaluation.groups import find_groups
from visgym_jax.evaluation.judge import judge
from visgym_jax.evaluation.server import Server
from visgym_jax.support.files import local_path, write_json
from visgym_jax.support.folders import Outputs, claimed
from visgym_jax.support.validation import printable

_OUTPUTS = Outputs("summary.json", ("rows", "means", "ablations"), ["report.html", "report-episodes/*.js"])
_SHORT = {
    "Median steps": "Steps",
    "Over optimal": "Over",
    "Action looping": "Loop",
    "State mismanagement": "State",
    "Early termination": "Early",
    "Not using picture": "Picture",
    "Early yet winnable": "Winnable",
}


def report(
    folders: Annotated[list[Path], typer.Argument(help="The --out folders of one or more evaluations.")],
    out: Annotated[Path | None, path_option("Folder for the report.", show_default="the first")] = None,
    episodes_shown: Annotated[
        int | None, typer.Option(min=0, help="In the page's viewer, for each row.", show_default="all")
    ] = None,
    judge_base_url: Annotated[str | None, typer.Option(help="The server of a judge model.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="Without a server, its stored labels are used.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests to the judge at once.")] = 8,
) -> None:
    """Print the results, and write summary.json and report.html. A judge's key is read from JUDGE_API_KEY."""
    from visgym_jax.evaluation.page import write_page  # SciPy's statistics are slow to import.
    from visgym_jax.evaluation.summary import summarise
    from visgym_jax.evaluation.tables import tables

    with reporting():
        folders = list(map(local_path, folders))
        (groups, unbegun), out = find_groups(folders), out or folders[0]
        if judge_base_url and not judge_model:
            raise ValueError("--judge-base-url needs --judge-model.")
        with claimed(out, _OUTPUTS, lock=".report.lock"):  # With a lock of its own, it may run beside its evaluation.
            if judge_base_url and judge_model:
                server = Server(judge_base_url, judge_model, os.environ.get("JUDGE_API_KEY"))
                asyncio.run(_judge(server, [path for group in groups for path in group.files], concurrency))
            summary = summarise(groups, unbegun, judge_model)
            write_json(out / "summary.json", summary)
            write_page(out / "report.html", groups, summary, episodes_shown)

    console = Console(markup=False, emoji=False, highlight=False)
    for title, note, rows in tables(summary):
        if title != "Beside the paper":  # Too wide.
            console.print(f"{title}. {printable(note)}")
            _print_by_player(console, rows)
    print(f"Wrote summary.json and report.html in {out}")
    total = {name: sum(row[name] for row in summary["rows"]) for name in ("episodes", "won", "judged")}
    if judge_base_url and total["episodes"] > total["won"] and not total["judged"]:
        print("The judge has labelled no episode.")
        raise typer.Exit(1)


def _print_by_player(console: Console, rows: list[dict[str, str]]) -> None:
    """To fit a terminal, the player and the condition head a table of their own, and long headings are cut short."""
    grids: dict[str, Table] = {}
    for row in rows:
        heading = printable(", ".join(row.pop(name) for name in ("Player", "Condition") if name in row))
        names = (_SHORT.get(name, name) for name in row)
        grid = Table(*(Column(name, overflow="fold") for name in names), box=box.SIMPLE_HEAD, padding=0)
        grids.setdefault(heading, grid).add_row(*map(printable, row.values()))
    for heading, grid in grids.items():
        console.print(*[heading] * bool(heading), grid)


async def _judge(server: Server, paths: list[Path], concurrency: int) -> None:
    try:
        with progress_bar("Judging", len(paths)) as advance:
            await judge(server, paths, concurrency, advance)
    finally:
        await server.close()
