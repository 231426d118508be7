"""`visgym-jax report`."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from visgym_jax.cli.arguments import printable, progress_bar, reporting
from visgym_jax.evaluation.judge import judge
from visgym_jax.evaluation.server import Server
from visgym_jax.files import write_json


def report(
    folders: Annotated[list[Path], typer.Argument(help="The --out folders of one or more evaluations.")],
    out: Annotated[Path | None, typer.Option(help="Folder for the report.", show_default="the first")] = None,
    episodes_shown: Annotated[
        int | None, typer.Option(min=0, help="In the page's viewer, for each row.", show_default="all")
    ] = None,
    judge_base_url: Annotated[str | None, typer.Option(help="The server of a judge model.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="Without a server, its stored labels are used.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests to the judge at once.")] = 8,
) -> None:
    """Print the results, and write summary.json and report.html. A judge's key is read from JUDGE_API_KEY."""
    from visgym_jax.evaluation.page import write_page  # SciPy's statistics are slow to import.
    from visgym_jax.evaluation.summary import find_groups, summarise
    from visgym_jax.evaluation.tables import tables

    with reporting():
        groups, out = find_groups(folders), out or folders[0]
        if judge_base_url:
            if not judge_model:
                raise ValueError("--judge-base-url needs --judge-model.")
            server = Server(judge_base_url, judge_model, os.environ.get("JUDGE_API_KEY"))
            asyncio.run(_judge(server, [path for group in groups for path in group.files], concurrency))
        summary = summarise(groups, judge_model)
        write_json(out / "summary.json", summary)
        write_page(out / "report.html", groups, summary, episodes_shown)

    console = Console(markup=False, emoji=False, highlight=False)
    for title, note, rows in tables(summary):
        if title != "Beside the paper":  # Too wide.
            table = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for column in table.columns:
                column.overflow, column.no_wrap = "fold", column.header == "Task"
            for row in rows:
                table.add_row(*map(printable, row.values()))
            console.print(f"{title}. {printable(note)}", table)
    print(f"Wrote summary.json and report.html in {out}")


async def _judge(server: Server, paths: list[Path], concurrency: int) -> None:
    try:
        with progress_bar("Judging", len(paths)) as advance:
            await judge(server, paths, concurrency, advance)
    finally:
        await server.close()
