"""`visgym-jax demos`."""

import enum
import pkgutil
import re
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from visgym_jax.chat.protocol import Protocol
from visgym_jax.cli.arguments import (
    OptionTexts,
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
from visgym_jax.demos.replaying import read_training_run
from visgym_jax.evaluation.records import Run
from visgym_jax.runtime.limits import num_cores
from visgym_jax.support.validation import require_known


class Format(enum.StrEnum):
    PARQUET = "parquet"
    SHAREGPT = "sharegpt"


@with_knobs(without=("reader",))
def demos(
    out: Annotated[Path, path_option("Folder for the data set. Give it again to resume.")],
    tasks: Annotated[
        list[str] | None, typer.Argument(help="Ids such as maze_2d/easy, tasks such as maze_2d, all, or all/easy.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Demonstrations of each task.")] = None,
    tools: Annotated[bool, typer.Option("--tools", help="Write tool calls, as the adapter for TRL has them.")] = False,
    from_run: Annotated[
        Path | None, path_option("An evaluation on the training split, whose won episodes are written.", exists=True)
    ] = None,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="With --from-run: the oracle's action in each state that was reached.")
    ] = False,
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
    """Write demonstrations for fine-tuning: all different, and none from the test split."""
    with reporting():
        protocol, task_ids = read_protocol(knobs), read_tasks(tasks or ())
        if from_run:
            if option or strategy or num_steps or solver_option or seed or (think and not relabel):
                raise ValueError(
                    "--from-run takes the instances and the replies from the run. Leave out what sets them."
                )
            run = read_training_run(from_run)
            require_known("task of this run", task_ids, run.tasks)
            protocol, task_ids = _condition(run, protocol, knobs), task_ids or run.tasks
            episodes = episodes or run.episodes * run.samples
        elif relabel or not (task_ids and episodes):
            raise ValueError("Name the tasks and give --episodes, or else give --from-run, which --relabel needs too.")
        recipe = Recipe(
            tasks=task_ids,
            options=read_options(option),
            episodes=episodes,
            seed=seed,
            revision=REVISION,
            strategy=strategy,
            num_steps=_read_span(num_steps) if num_steps else None,
            solver_options=read_options(solver_option),
            think=think and _found(think),
            protocol=protocol,
            tools=tools,
            from_run=escaped(str(from_run.resolve())) if from_run else None,
            relabel=relabel,
            format=format.value,
            shard_size=shard_size,
            exclude=[escaped(str(folder.resolve())) for folder in exclude or ()],
        )
        with progress_bar("Demonstrating", recipe.episodes * len(recipe.tasks)) as advance:
            try:
                counts = export(recipe, out, workers, advance)
            except BrokenExecutor:
                raise OSError("A worker died, perhaps for lack of memory. Go on with fewer --workers.") from None

    for task_id, own in counts.items():
        dropped = "{failed:,} failed, {duplicate:,} duplicate, {test_split:,} in the test split".format(**own)
        print(
            f"{task_id}: wrote {own['written']:,}. Dropped {dropped}, {own['evaluation_set']:,} in an evaluation set."
        )
        if own["written"] < recipe.episodes and not from_run:
            hopeless = own["failed"] and not own["written"]
            print("No plan fits the cap: pad less, or raise max_steps." if hopeless else "It has no more instances.")
    if recipe.teaches_last_reply and format == Format.SHAREGPT:
        print("Only the last reply of each record is to be learnt. In LlamaFactory, set mask_history: true.")
    written = [own["written"] for own in counts.values()]
    if not any(written) or (min(written) < recipe.episodes and not from_run):
        raise typer.Exit(1)


def _condition(run: Run, asked: Protocol, flags: dict[str, Any]) -> Protocol:
    """The one protocol of the run that has the knobs that were given."""
    given = {name: asked.knobs[name] for name, flag in flags.items() if flag}
    found = [each for each in run.protocols if all(each.knobs[name] == value for name, value in given.items())]
    if len(found) != 1:
        conditions = "; ".join(map(run.condition, run.protocols))
        raise ValueError(f"With --from-run, the knobs must pick out one of the run's own conditions: {conditions}.")
    return found[0]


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
