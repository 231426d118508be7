"""The `visgym-jax` command."""

import typer

from visgym_jax.cli.evaluate import evaluate
from visgym_jax.cli.listing import list_tasks
from visgym_jax.cli.play import play
from visgym_jax.cli.report import report
from visgym_jax.cli.rollout import rollout

app = typer.Typer(
    help="The visual, multi-step tasks of VisGym as pure JAX functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(list_tasks)
app.command("rollout")(rollout)
app.command("play")(play)
app.command("eval")(evaluate)
app.command("report")(report)
