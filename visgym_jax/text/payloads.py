"""An action's arguments as a model may give them: flat or nested, by name, in quotes. Also their JSON schemas."""

import math
import re
from collections.abc import Iterator
from typing import Any

from visgym_jax.core.actions import ActionSet, ActionSpec, Argument
from visgym_jax.text import literals
from visgym_jax.text.fragments import Word, parse

_NUMBER = re.compile(r"\s*[-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?\s*")


def find(actions: ActionSet, name: str) -> ActionSpec | None:
    return next((spec for spec in actions if spec.name.lower() == name.lower()), None)


def canonical(spec: ActionSpec | None, name: str, args: list[Any], fields: dict[str, Any]) -> str | None:
    """Normalises an action to the text of its tuple.

    Arguments that do not fit the action are kept as they are. Placeholders, such as a bare `x`, give None.
    """
    given = [*args, *_in_order(spec, len(args), fields)]
    leaves = list(_leaves(given))
    if (
        spec
        and not spec.args
        and all(str(leaf).lower() in ("", "none", name.lower()) for leaf in leaves if _short(leaf))
    ):
        return literals.write(spec, ())
    if not all(map(_short, leaves)) or any(isinstance(leaf, Word) for leaf in leaves):
        return None
    numbers = [float(leaf) if isinstance(leaf, str) and _NUMBER.fullmatch(leaf) else leaf for leaf in leaves]
    if spec and spec.args and numbers and all(type(number) in (int, float) for number in numbers):
        if spec.permutation:  # Its length depends on the level.
            return repr((spec.name, [_typed(spec.args[0], number) for number in numbers]))
        if len(numbers) == len(spec.args):
            return literals.write(spec, list(map(_typed, spec.args, numbers)))
    return repr((spec.name if spec else str(name), given[0] if len(given) == 1 else tuple(given)))


def schema(spec: ActionSpec) -> dict[str, Any]:
    """The JSON schema of an action's arguments."""
    fields = {arg.name: _number_schema(arg) for arg in spec.args}
    if spec.permutation:
        size = {"minItems": len(spec.args), "maxItems": len(spec.args)}
        fields = {"order": {"type": "array", "items": _number_schema(spec.args[0]), **size}}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _number_schema(arg: Argument) -> dict[str, Any]:
    bounds = {key: arg.kind(x) for key, x in (("minimum", arg.low), ("maximum", arg.high)) if math.isfinite(x)}
    return {"type": "integer" if arg.kind is int else "number", **bounds}


def _in_order(spec: ActionSpec | None, skip: int, fields: dict[str, Any]) -> list[Any]:
    """Orders keyword arguments. One that is named like an argument takes its place, and the others fill the gaps."""
    names = [arg.name for arg in spec.args[skip:]] if spec else []
    placed, others = {}, []
    for field, given in fields.items():
        value = parse(given) if isinstance(given, str) and given.startswith(("(", "[")) else given
        key = field.lower()
        like = [name for name in names if key in (name, f"d{name}", name.removeprefix("d"), f"{name}_id")]
        if like and like[0] not in placed:
            placed[like[0]] = value
        # Free text is a remark, and is dropped.
        elif not isinstance(value, str) or isinstance(value, Word) or _NUMBER.fullmatch(value):
            others.append(value)
    ordered = [placed[name] if name in placed else others.pop(0) for name in names if name in placed or others]
    return ordered if spec and len(placed) == len(names) else ordered + others


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _short(leaf: Any) -> bool:
    """Whether a value is small enough to be written back as a literal."""
    return not isinstance(leaf, int | float) or abs(leaf) < 1e300


def _typed(arg: Argument, number: float) -> float:
    return arg.kind(number) if arg.kind is float or float(number).is_integer() else number
