"""The `visgym-jax` command."""

import importlib
import os
import sys
from typing import Annotated

import typer

from visgym_jax.cli.arguments import reporting
from visgym_jax.cli.check import check
from visgym_jax.cli.demos import demos
from visgym_jax.cli.evaluate import evaluate
from visgym_jax.cli.listing import list_tasks
from visgym_jax.cli.play import play
from visgym_jax.cli.report import report
from visgym_jax.cli.rollout import rollout
from visgym_jax.cli.serve import serve
from visgym_jax.cli.train import train
from visgym_jax.runtime.devices import pin_process_to_cpu

_ON_THE_DEVICE = ("rollout", "train")  # `check` leaves the device to its workers.

app = typer.Typer(
    help="The visual, multi-step tasks of VisGym as pure JAX functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def main(
    context: typer.Context,
    modules: Annotated[
        list[str] | None,
        typer.Option("--import", metavar="MODULE", help="One that registers your own tasks. Repeatable."),
    ] = None,
) -> None:
    if context.invoked_subcommand not in _ON_THE_DEVICE:
        pin_process_to_cpu()  # Importing one of the user's modules may start JAX, so this comes first.
    with reporting():
        if os.getcwd() not in sys.path:  # For these modules, and for that of `demos --think`.
            sys.path.append(os.getcwd())
        for module in modules or ():
            importlib.import_module(module)


app.command("list")(list_tasks)
app.command("rollout")(rollout)
app.command("play")(play)
app.command("eval")(evaluate)
app.command("report")(report)
app.command("demos")(demos)
app.command("train")(train)
app.command("serve")(serve)
app.command("check")(check)
