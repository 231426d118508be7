"""The `visgym-jax` command."""

import typer

from visgym_jax.cli.listing import list_tasks
from visgym_jax.cli.rollout import rollout

app = typer.Typer(
    help="The visual, multi-step tasks of VisGym as pure JAX functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(list_tasks)
app.command("rollout")(rollout)
