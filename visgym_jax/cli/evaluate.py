"""`visgym-jax eval`."""

import asyncio
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from visgym_jax.cli.arguments import (
    OptionTexts,
    TaskNames,
    path_option,
    progress_bar,
    read_options,
    read_player,
    read_tasks,
    reporting,
)
from visgym_jax.cli.knobs import read_protocols, with_knobs
from visgym_jax.data.files.names import escaped
from visgym_jax.evaluation.instances import locate
from visgym_jax.evaluation.players import BuiltIn
from visgym_jax.evaluation.records import Run
from visgym_jax.evaluation.runner import Evaluation
from visgym_jax.evaluation.server import Server
from visgym_jax.support.files import local_path


@with_knobs()
def evaluate(
    tasks: TaskNames,
    out: Annotated[Path, path_option("Folder for the results. Give it again to resume.")],
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server, with its /v1.")] = None,
    model: Annotated[str | None, typer.Option(help="The model's name there.")] = None,
    player: Annotated[
        str | None, typer.Option(help="In place of a model: oracle, random, blind, or the --out folder of `train`.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=1_000_000, help="For each task and protocol.")] = 70,
    samples: Annotated[int, typer.Option(min=1, max=1024, help="Tries at each instance, for pass@k.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**62, help="The first episode's. The others count on.")] = 0,
    instances: Annotated[
        str | None,
        typer.Option(
            metavar="DIR|NAME", help="The published set, in place of seeds: its folder, or its name on the Hub."
        ),
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Unfiltered instances, the strict reader and the reference's presets.")
    ] = False,
    option: OptionTexts = None,
    *,
    knobs: dict[str, Any],
    tools: Annotated[bool, typer.Option("--tools", help="Also offer the actions as tools.")] = False,
    max_tokens: Annotated[int, typer.Option(min=0, help="In a reply. With 0, no limit is sent.")] = 8192,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A field of each request. Repeatable.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Episodes in flight.")] = 16,
    retries: Annotated[int, typer.Option(min=0, help="After a rate limit, a timeout or a server error.")] = 8,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds to wait for a reply.")] = 600,
) -> None:
    """Evaluate a model. Its key, if it needs one, is read from OPENAI_API_KEY. A knob with several values is swept."""
    with reporting():
        if not base_url and not player and model in list(BuiltIn):
            player, model = model, None
        if not ((base_url and model and not player) or (player and not base_url and not model)):
            raise ValueError(
                "Give --base-url and --model, or else --player: oracle, random, blind or a trained policy."
            )
        options = read_options(option)
        policy = read_player(player, list(BuiltIn), options) if player else None
        run = Run(
            player=player or "model",
            model=model,
            parameters=({"max_tokens": max_tokens} if max_tokens and model else {}) | read_options(param),
            tools=tools,
            tasks=read_tasks(tasks),
            options=options,
            paper=paper,
            episodes=episodes,
            samples=samples,
            seed=seed,
            instances=escaped(str(locate(instances))) if instances else None,
            seeds="distinct",
            protocols=read_protocols(knobs | {"reader": knobs["reader"] or ["strict"] * paper}),
        )
        trained = None
        if policy:
            from visgym_jax.training.player import as_player

            run, trained = as_player(policy, escaped(local_path(str(player)).resolve().name), run)
        evaluation, key = Evaluation(run, out, trained), os.environ.get("OPENAI_API_KEY")
        server = Server(base_url, model, key, retries=retries, timeout=timeout) if base_url and model else None
        for reason in evaluation.left_out:
            print(f"Left out: {reason}.")
        asyncio.run(_play(evaluation, server, concurrency))

    for task_id, count in evaluation.short.items():
        few = f"only {count:,} distinct instances to play, and each counts once"
        none = "nothing in the test split, and was left out. To play all its instances, add --option split=none"
        print(f"{task_id} has {few if count else none}.")
    counts, scored = evaluation.counts, evaluation.scored
    undone = evaluation.total - scored
    won = f"Won {counts['won']:,} of {evaluation.total:,} episodes. Next: visgym-jax report {out}"
    print(won if scored else "No episode was scored.")
    if server and server.unanswered:
        print(f"{server.unanswered:,} of {server.replies:,} replies held reasoning alone, and no answer.")
    if counts["outgrew"]:
        print(
            f"{counts['outgrew']:,} outgrew the server's limits, and count as lost. It said: {evaluation.last_refusal}"
        )
        print("To send fewer turns in each request, begin a new run with --history, such as --history 4.")
    if undone:
        print(f"{undone:,} are not scored. The last error: {evaluation.last_error}")
        print("Once its cause is gone, run this again to go on with them.")
    if undone or not scored:
        raise typer.Exit(1)


async def _play(evaluation: Evaluation, server: Server | None, concurrency: int) -> None:
    try:
        with progress_bar("Playing", evaluation.total) as advance:
            await evaluation.play(server, concurrency, advance)
    finally:
        if server:
            await server.close()
