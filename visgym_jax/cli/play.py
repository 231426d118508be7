"""`visgym-jax play`."""

import contextlib
import re
import secrets
import unicodedata
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from rich.console import Console

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn
from visgym_jax.cli.arguments import OptionTexts, path_option, read_options, reporting
from visgym_jax.support.files import replacing
from visgym_jax.support.folders import claimed, in_the_way
from visgym_jax.support.validation import import_extra, printable

_SOFTWARE = "visgym-jax play"
_HELP = "Brackets and commas may be left out, as in: move 1. You can also type help, hint or quit."
_NAME_AND_NUMBERS = re.compile(r"([A-Za-z_]+)([\d\W]*)")


def play(
    task: Annotated[str, typer.Argument(help="An id from `visgym-jax list`, such as maze_2d/easy.")],
    option: OptionTexts = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes the instance.", show_default="random")] = None,
    ascii: Annotated[bool, typer.Option("--ascii", help="Show characters in place of the picture.")] = False,
    out: Annotated[Path | None, path_option("Folder in which frame.png always has the full picture.")] = None,
) -> None:
    """Play one episode in the terminal."""
    console, seed = (
        Console(markup=False, emoji=False, highlight=False),
        secrets.randbelow(10**6) if seed is None else seed,
    )
    with reporting(), claimed(out) if out else contextlib.nullcontext():
        if out and (out / "frame.png").exists() and not _is_ours(out / "frame.png"):
            raise in_the_way(out / "frame.png")
        chat = TextBatch(task, view="ascii" if ascii else "picture", **read_options(option))
        env, turn = chat.env, chat.reset([seed])[0]
        console.print(printable(turn.opening.instructions, "\n"))
        console.print(f"\nSeed {seed}. {_HELP}")
        number, shown = 0, None
        while not turn.done:
            if turn is not shown:
                _show(console, shown := turn, out)
            line = _ask(console, f"Step {turn.steps + 1} of {env.max_steps}> ")
            if (word := line.lower()) in ("quit", "exit"):
                return
            if word in ("", "help", "?"):
                console.print(printable(f"{turn.opening.instructions}\n\n{_HELP}", "\n") if word else _HELP)
            elif word == "hint":
                console.print(env.text.format(turn.env.oracle(turn.state)))
            else:
                after = chat.step({(tried := chat.fork(number)): _as_call(line)})[tried]
                is_slip = after.outcome not in ("ok", "illegal")
                console.print(printable(after.feedback or "") + " That cost no step." * is_slip)
                number, turn = (number, turn) if is_slip else (tried, after)
    console.print("You won." if turn.reward else "You lost." if turn.terminated else "You ran out of steps.")


def _as_call(line: str) -> str:
    """A name and numbers, however they are grouped, become a call. The reader of models' replies gets all else."""
    if match := _NAME_AND_NUMBERS.fullmatch(unicodedata.normalize("NFKC", line)):
        numbers = re.findall(r"[^][(){},;:\s]+", match[2])
        return f"{match[1]}({', '.join(numbers)})"
    return line


def _ask(console: Console, prompt: str) -> str:
    try:
        return console.input(prompt).strip()
    except EOFError:
        return "quit"


def _is_ours(picture: Path) -> bool:
    with contextlib.suppress(OSError), Image.open(picture) as image:
        return image.info.get("Software") == _SOFTWARE
    return False


def _show(console: Console, turn: Turn, out: Path | None) -> None:
    if out:
        (mark := PngInfo()).add_text("Software", _SOFTWARE)
        with replacing(out / "frame.png") as scratch:
            turn.view.image().save(scratch, "PNG", pnginfo=mark)
    if not turn.view.is_picture:
        return console.print(turn.view.content)
    console.print(import_extra("textual_image.renderable", "play").Image(turn.view.image(), "auto", "auto"))
