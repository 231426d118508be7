"""What the commands share: task options, and how problems reach the terminal."""

import ast
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from visgym_jax.data.files.names import escaped
from visgym_jax.registry import presets_of
from visgym_jax.support.files import local_path
from visgym_jax.training.entries import load_policy

if TYPE_CHECKING:
    from visgym_jax.training.policy import Policy

TaskNames = Annotated[
    list[str], typer.Argument(help="Ids such as maze_2d/easy, tasks such as maze_2d, all, or all/easy.")
]
OptionTexts = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="A task option, such as resolution=128. Repeatable."),
]

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def path_option(help: str, *, exists: bool = False, **settings: Any) -> Any:
    """An option for a path, in which `~` is the home folder even where the shell has left it alone."""

    def parse(text: str) -> Path:
        try:
            path = local_path(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        if exists and not path.is_dir():
            raise typer.BadParameter(f"{path} is not a folder.")
        return path

    return typer.Option(help=help, parser=parse, metavar="DIR", **settings)


def read_tasks(names: Sequence[str]) -> list[str]:
    return sorted(presets_of(*names))


def read_options(texts: Sequence[str] | None) -> dict[str, Any]:
    """A value is JSON, a Python literal, true, false or none; or else text. A path or a caption is always text."""
    options = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"Expected NAME=VALUE, not {text!r}.")
        options[name] = escaped(value) if name.endswith(("_dir", "_file", "_label")) else _read_value(value)
    return options


def _read_value(text: str) -> Any:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[..., None]]:
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        bar = progress.add_task(label, total=total)
        yield lambda count=1: progress.advance(bar, count)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Prints warnings, and errors that the user can mend, as one plain line each."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"Warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except (ValueError, OSError, ImportError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(2) from None


def read_player(text: str, built_in: Sequence[str], options: dict[str, Any]) -> "Policy | None":
    """None for a built-in player, or else the policy in that folder. Its resolution is the default in `options`."""
    if text in built_in:
        return None
    if not local_path(text).is_dir():
        raise ValueError(f"A player is {', '.join(built_in)} or the --out folder of `train`, not {text!r}.")
    policy = load_policy(text)
    options.setdefault("resolution", policy.side)
    return policy
