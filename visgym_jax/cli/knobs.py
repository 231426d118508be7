"""The knobs: the flags that set a conversation's protocol, which `eval`, `demos` and `serve` share."""

import functools
import inspect
import itertools
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from visgym_jax.chat.protocol import KNOBS, Protocol
from visgym_jax.support.files import local_path
from visgym_jax.support.validation import convert

_WORDS = {"on": True, "off": False, "true": True, "false": False, "all": None}


_FLAGS = {
    "history": ("all|N", "Turns in a request, the present one included."),
    "view": ("picture|ascii|none", "Four tasks have an ASCII view. none is a control."),
    "feedback": ("on|off", "Say what came of each action."),
    "goal": ("off|on", "Show the solved task in the first turn."),
    "reasoning": ("off|on", "Ask for <think> and <answer> tags."),
    "repeat_instructions": ("off|on", "Give the instructions in every turn."),
    "reader": ("tolerant|strict", "The strict rule is the reference's."),
    "picture_size": ("336|N", "The longer side of a picture, at most."),
    "templates": ("FILE", "A TOML file of your own templates."),
    "system": ("TEXT", "A system message."),
}

_UNSWEPT: dict[str, Any] = {"templates": Path, "system": str}

Command = Callable[..., None]


def with_knobs(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command a flag for each knob. Its keyword-only parameter `knobs` gets their values, by name."""
    flags = [_parameter(name) for name in _FLAGS if name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**given: Any) -> None:
            knobs = {flag.name: given.pop(flag.name) for flag in flags}
            command(**given, knobs=knobs)

        own = inspect.signature(command).parameters.values()
        parameters = [each for parameter in own for each in (flags if parameter.name == "knobs" else [parameter])]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    (values, meaning), kind = _FLAGS[name], _UNSWEPT.get(name, list[str])
    option = typer.Option(metavar=values, help=meaning, rich_help_panel="Protocol", show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def read_protocols(flags: Mapping[str, Any]) -> list[Protocol]:
    """One for each combination of the knobs among a command's flags.

    A knob has several values if its flag is repeated, or they have commas between.
    """
    choices = {
        name: dict.fromkeys(_read_value(word.strip().lower()) for text in flags[name] for word in text.split(","))
        for name in KNOBS
        if name not in _UNSWEPT and flags.get(name)
    }
    fixed: dict[str, Any] = {"templates": _read_templates(local_path(flags["templates"])) if flags["templates"] else {}}
    fixed |= {"system": flags["system"]}
    return [
        convert(fixed | dict(zip(choices, values, strict=True)), Protocol, "Invalid protocol: ")
        for values in itertools.product(*choices.values())
    ]


def read_protocol(flags: Mapping[str, Any]) -> Protocol:
    protocol, *others = read_protocols(flags)
    if others:
        raise ValueError("Only `eval` takes several values for a knob.")
    return protocol


def _read_value(word: str) -> Any:
    return int(word) if word.isdecimal() else _WORDS.get(word, word)


def _read_templates(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as TOML in UTF-8: {error}") from None
