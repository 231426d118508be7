"""`visgym-jax demos`."""

import enum
import pkgutil
import re
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from visgym_jax.cli.arguments import (
    OptionTexts,
    TaskNames,
    path_option,
    progress_bar,
    read_options,
    read_tasks,
    reporting,
)
from visgym_jax.cli.knobs import read_protocol, with_knobs
from visgym_jax.core.settings import REVISION
from visgym_jax.data.files.names import escaped
from visgym_jax.demos.export import export
from visgym_jax.demos.recipe import Recipe
from visgym_jax.runtime.limits import num_cores


class Format(enum.StrEnum):
    PARQUET = "parquet"
    SHAREGPT = "sharegpt"


@with_knobs(without=("reader",))
def demos(
    tasks: TaskNames,
    episodes: Annotated[int, typer.Option(min=1, help="Demonstrations of each task.")],
    out: Annotated[Path, path_option("Folder for the data set. Give it again to resume.")],
    format: Format = Format.PARQUET,
    option: OptionTexts = None,
    seed: Annotated[int, typer.Option(min=0, max=2**30)] = 0,
    strategy: Annotated[str | None, typer.Option(help="For the tasks that have it: see their pages.")] = None,
    num_steps: Annotated[str | None, typer.Option(metavar="N|LOW-HIGH", help="Pad to this length.")] = None,
    solver_option: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Repeatable.")] = None,
    think: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="Gets a turn and its action; returns the reasoning.")
    ] = None,
    exclude: Annotated[
        list[Path] | None,
        path_option("An evaluation's --out, or the published set. Repeatable.", exists=True),
    ] = None,
    *,
    knobs: dict[str, Any],
    shard_size: Annotated[int, typer.Option(min=1, help="Demonstrations in a file.")] = 500,
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = num_cores(),
) -> None:
    """Write solver demonstrations for fine-tuning: all won, all different, and none from the test split."""
    with reporting():
        recipe = Recipe(
            tasks=read_tasks(tasks),
            options=read_options(option),
            episodes=episodes,
            seed=seed,
            revision=REVISION,
            strategy=strategy,
            num_steps=_read_span(num_steps) if num_steps else None,
            solver_options=read_options(solver_option),
            think=think and _found(think),
            protocol=read_protocol(knobs),
            format=format.value,
            shard_size=shard_size,
            exclude=[escaped(str(folder.resolve())) for folder in exclude or ()],
        )
        with progress_bar("Demonstrating", episodes * len(recipe.tasks)) as advance:
            try:
                counts = export(recipe, out, workers, advance)
            except BrokenExecutor:
                raise OSError("A worker died, perhaps for lack of memory. Go on with fewer --workers.") from None

    for task_id, own in counts.items():
        dropped = "{failed:,} failed, {duplicate:,} duplicate, {test_split:,} in the test split".format(**own)
        print(
            f"{task_id}: wrote {own['written']:,}. Dropped {dropped}, {own['evaluation_set']:,} in an evaluation set."
        )
        if own["written"] < episodes:
            hopeless = own["failed"] and not own["written"]
            print("No plan fits the cap: pad less, or raise max_steps." if hopeless else "It has no more instances.")
    if any(own["written"] < episodes for own in counts.values()):
        raise typer.Exit(1)


def _read_span(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise ValueError(f"--num-steps takes a number, or a range such as 5-10, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def _found(name: str) -> str:
    try:
        pkgutil.resolve_name(name)
    except AttributeError as error:
        raise ValueError(f"--think: {error}.") from None
    return name
