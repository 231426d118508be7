"""`visgym-jax play`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn
from visgym_jax.cli.arguments import OptionTexts, read_options, reporting
from visgym_jax.validation import import_extra, printable


def play(
    task: Annotated[str, typer.Argument(help="An id from `visgym-jax list`, such as maze_2d/easy.")],
    option: OptionTexts = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes the instance.", show_default="random")] = None,
    ascii: Annotated[bool, typer.Option("--ascii", help="Show characters in place of the picture.")] = False,
    out: Annotated[Path | None, typer.Option(help="Folder in which frame.png always has the full picture.")] = None,
) -> None:
    """Play one episode in the terminal."""
    console, seed = (
        Console(markup=False, emoji=False, highlight=False),
        secrets.randbelow(10**6) if seed is None else seed,
    )
    with reporting():
        chat = TextBatch(task, view="ascii" if ascii else "picture", **read_options(option))
        env, turn = chat.env, chat.reset([seed])[0]
        console.print(printable(turn.opening.instructions, "\n"))
        console.print(f"\nSeed {seed}. Brackets may be left out, as in: move 1. Also: hint, quit.")
        while not turn.done:
            _show(console, turn, out)
            while (line := _ask(console, f"Step {turn.steps + 1} of {env.max_steps}> ")) in ("", "hint"):
                console.print(env.text.format(turn.env.oracle(turn.state)) if line else "Type an action.")
            if line == "quit":
                return
            name, *args = line.replace(",", " ").split() or [line]
            turn = chat.step({0: line if set(line) & set("([{") else f"{name}({', '.join(args)})"})[0]
            console.print(printable(turn.feedback or ""))
    console.print("You won." if turn.reward else "You lost." if turn.terminated else "You ran out of steps.")


def _ask(console: Console, prompt: str) -> str:
    try:
        return console.input(prompt).strip()
    except EOFError:
        return "quit"


def _show(console: Console, turn: Turn, out: Path | None) -> None:
    if out:
        out.mkdir(parents=True, exist_ok=True)
        turn.view.image().save(out / "frame.png")
    if not turn.view.is_picture:
        return console.print(turn.view.content)
    console.print(import_extra("textual_image.renderable", "play").Image(turn.view.image(), "auto", "auto"))
