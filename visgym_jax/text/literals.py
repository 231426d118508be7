"""Actions as Python literals, `(name, payload)`. Reading is strict, and never runs or raises on what it is given."""

import ast
import functools
import math
import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from visgym_jax.core.actions import UNPARSABLE, Action, ActionSet, ActionSpec

MAX_LENGTH = 10_000
"""Longer text is unparsable."""

ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError)

# Python warns about odd escapes and numbers. `catch_warnings` is not safe with threads, so one filter stays in place.
_SOURCE_NAME = "<visgym-jax action>"
warnings.filterwarnings("ignore", module=_SOURCE_NAME)
_PARSER = threading.Lock()  # Some Python 3.11 releases fail when two threads build syntax trees at once.

_WORD = re.compile(r"[A-Za-z0-9]+")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def syntax_tree(text: str) -> ast.expr:
    """Raises one of `ERRORS` unless the text is an expression."""
    with _PARSER:
        return ast.parse(text.strip(), _SOURCE_NAME, "eval").body


def read_literal(text: object) -> Any:
    """The value of a Python literal, or None."""
    try:
        return ast.literal_eval(syntax_tree(text)) if isinstance(text, str) and len(text) <= MAX_LENGTH else None
    except ERRORS:
        return None


def read_pair(text: object) -> tuple[Any, Any] | None:
    """Parses `text` as a literal 2-tuple, or returns None. The result is cached, so do not mutate it."""
    return _read_pair(text) if isinstance(text, str) and len(text) <= MAX_LENGTH else None


@functools.lru_cache(maxsize=64)  # A refused action is read again for its feedback, and most tasks have few actions.
def _read_pair(text: str) -> tuple[Any, Any] | None:
    value = read_literal(text)
    return value if isinstance(value, tuple) and len(value) == 2 else None


def read_payload(spec: ActionSpec, payload: object) -> list[float] | None:
    """The arguments in a payload, or None unless it has the action's nesting, types and bounds."""
    if not spec.args:
        return (
            [] if isinstance(payload, str) and len(payload) <= spec.word_length and _WORD.fullmatch(payload) else None
        )
    values: list[Any] = [payload]
    for length in spec.nesting:
        if not all(isinstance(value, list | tuple) and len(value) == length for value in values):
            return None
        values = [item for value in values for item in value]
    for arg, value in zip(spec.args, values, strict=True):
        if type(value) not in (int, arg.kind) or not arg.low <= value <= arg.high or abs(value) == math.inf:
            return None
    return None if spec.permutation and len(set(values)) < len(values) else values


def read_move(actions: ActionSet, text: object) -> tuple[ActionSpec, list[Any]]:
    """The kind and the arguments of an action that is known to be well formed, such as a solver's."""
    name, payload = read_pair(text) or ("", None)
    spec = actions[actions.find(name)]
    return spec, [arg.kind(x) for arg, x in zip(spec.args, read_payload(spec, payload) or (), strict=True)]


def to_action(actions: ActionSet, pair: tuple[Any, Any] | None) -> Action:
    """Converts the result of `read_pair` to NumPy arrays. Invalid text gives an action that `step` refuses."""
    name, args = UNPARSABLE if pair is None else -1, np.zeros(actions.width, np.float32)
    if pair is not None and pair[0] in actions.names:
        name = actions.find(pair[0])
        values = read_payload(actions[name], pair[1])
        if values is None:
            args[:] = math.nan
        else:
            args[: len(values)] = [min(max(value, -_FLOAT32_MAX), _FLOAT32_MAX) for value in values]
    return Action(np.int32(name), args)  # type: ignore[arg-type]


def form(spec: ActionSpec) -> str:
    """An action's template for the prompt. Arguments appear by name, unless they have only one legal value."""
    return write(spec, [arg.name if arg.low < arg.high else arg.low for arg in spec.args])


def write(spec: ActionSpec, args: Sequence[object]) -> str:
    """The text of an action. A string among the arguments stands bare, as a placeholder."""
    items = [
        str(int(value) if arg.kind is int and isinstance(value, float) and value.is_integer() else value)
        for arg, value in zip(spec.args, args, strict=False)
    ]
    for length in reversed(spec.nesting if spec.args else ()):
        template = "[{}]" if spec.as_list or length == 1 else "({})"
        items = [template.format(", ".join(items[at : at + length])) for at in range(0, len(items), length)]
    return f"({spec.name!r}, {items[0] if items else repr(spec.name[: spec.word_length])})"
