"""`visgym-jax train`."""

import sys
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
from visgym_jax.support.validation import import_extra
from visgym_jax.training.settings import Hyperparameters, read_training, training_of

_NAMES = Hyperparameters.__struct_fields__


def _report_unraisable(event: Any) -> None:
    """When a checkpoint fails, Orbax closes its event loop, and each write that was still pending would complain."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def train(
    tasks: TaskNames,
    out: Annotated[Path, path_option("Folder for the run. Give it again to resume, or with more --steps to extend.")],
    option: OptionTexts = None,
    steps: Annotated[
        int | None, typer.Option(help="Of all episodes together.", show_default=f"{Hyperparameters().steps:,}")
    ] = None,
    shaping: Annotated[
        float | None, typer.Option(help="The reward for covering an episode's whole first distance.")
    ] = None,
    imitation: Annotated[float | None, typer.Option(help="The weight of a loss on the oracle's actions.")] = None,
    strategy: Annotated[
        str | None, typer.Option(help="Learn only from the demonstrations of this solver strategy, or of `default`.")
    ] = None,
    curriculum: Annotated[
        bool | None, typer.Option("--curriculum", help="Let each task's difficulty follow its recent success.")
    ] = None,
    seed: int | None = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help=f"Repeatable: {', '.join(_NAMES)}.")
    ] = None,
) -> None:
    """Train a small policy from pixels with PPO, and score it on the test split. The resolution is 128 unless set."""
    with reporting():
        for module in ("flax", "optax", "matplotlib", "tensorboardX"):
            import_extra(module, "train")
        from visgym_jax.training import loop

        flags = {"steps": steps, "shaping": shaping, "imitation": imitation, "strategy": strategy, "seed": seed}
        given = {name: value for name, value in (flags | {"curriculum": curriculum}).items() if value is not None}
        given |= read_options(settings)
        stored = read_training(out) if loop.OUTPUTS.are_in(out) else None
        training = training_of(read_tasks(tasks), read_options(option), given, stored)
        sys.unraisablehook = _report_unraisable
        with progress_bar("Training", training.hyperparameters.updates(len(training.tasks))) as advance:
            loop.train(training, out, advance, lambda line: print(line, flush=True))
    print(f"Wrote curve.png, curve.json, policy.gif, checkpoints and tensorboard in {out}")
