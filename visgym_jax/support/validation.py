"""Turns what users pass in (names, options, stored dictionaries) into checked values, or into one clear error."""

import difflib
import importlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")


def abridged(text: str, most: int = 600) -> str:
    """Cuts the middle out of a long text, so that an error which quotes a huge value can still be read."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """The error for a name that is not among `known`. It suggests the nearest one."""
    names = list(known)
    folded = {each.casefold(): each for each in names}
    nearest = difflib.get_close_matches(str(name)[:200].casefold(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from: {', '.join(names) or 'none'}."
    return ValueError(f"Unknown {kind} {abridged(repr(name), 200)}. {hint}")


def require_known(kind: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def printable(text: str, keep: str = "") -> str:
    """Replaces control characters with spaces, so that a model's or a server's text cannot steer the terminal."""
    return "".join(character if character.isprintable() or character in keep else " " for character in text)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}: install visgym-jax with its extra, by pip install '.[{extra}]' in its folder."
        ) from error


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a number, a string, a list or a dictionary")


def _whole(value: Any) -> Any:
    """Turns floats such as 5.0 into ints, since data frames and tensors give whole numbers back as floats."""
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def convert(value: Any, schema: type[T], context: str = "") -> T:
    """Reads `value` as `schema`. Arrays count as lists and paths as strings; an error begins with `context`."""
    try:
        plain = msgspec.to_builtins(value, enc_hook=_plain, str_keys=True)
        return msgspec.convert(_whole(plain), schema, str_keys=True)
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        raise ValueError(context + abridged(str(error).replace("`$.", "`"))) from None


def convert_options(given: Mapping[str, Any], schema: type[T], context: str, usual: Mapping[str, Any] = {}) -> T:
    """As `convert`, for a record of options. An error says what the option takes, with its `usual` or default value."""
    try:
        return convert(dict(given), schema, context)
    except ValueError as error:
        fields = {field.name: field for field in inspect.type_info(schema).fields}  # type: ignore[attr-defined]
        place = re.search(r" - at `(\w+)[^`]*`$", str(error))
        name = place[1] if place else next((name for name in given if not _is_plain(given[name])), None)
        if name is None or name not in fields:
            raise
        example = usual.get(name, fields[name].default)
        such_as = "" if example is None or example is msgspec.NODEFAULT else f", as in {name}={example!r}"
        raise ValueError(f"{error}. It takes {_in_words(fields[name].type)}{such_as}.") from None


def _is_plain(value: Any) -> bool:
    try:
        msgspec.to_builtins(value, enc_hook=_plain, str_keys=True)
    except (TypeError, RecursionError):
        return False
    return True


def _in_words(kind: inspect.Type) -> str:
    """The values that an annotation admits."""
    match kind:
        case inspect.IntType() | inspect.FloatType():
            bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            limits = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
            number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{number} that is {limits}" if limits else number
        case inspect.LiteralType():
            return " or ".join(map(repr, kind.values))
        case inspect.UnionType():
            return ", or ".join(map(_in_words, kind.types))
        case inspect.TupleType():
            return (
                f"a tuple of {len(kind.item_types)}, each {' or '.join(dict.fromkeys(map(_in_words, kind.item_types)))}"
            )
        case inspect.CollectionType():
            return f"a list, with each item {_in_words(kind.item_type)}"
        case inspect.DictType():
            return f"a dictionary, with each value {_in_words(kind.value_type)}"
    simple = {inspect.BoolType: "True or False", inspect.NoneType: "None", inspect.StrType: "a string"}
    return simple.get(type(kind), "another kind of value")
