"""Finds and parses the bracketed pieces of a reply, in time that is linear in its length. Nothing is evaluated."""

import ast
import re
from typing import Any, NamedTuple

from visgym_jax.text import literals

_MAX_DEPTH = 8
_TOKEN = re.compile(r"""[()\[\]{}]|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\\["'\\]""", re.DOTALL)
_JSON_WORDS = {"true": True, "false": False, "null": None}


class Word(str):
    """A name that was written without quotes."""


class Call(NamedTuple):
    name: str
    args: list[Any]
    keywords: dict[str, Any]


def closing(text: str, start: int) -> int | None:
    """The index just past the bracket that closes the first one from `start` on.

    If the text ends first, the result is `len(text) + 1`. If the piece is too long or too deeply nested, it is None.
    """
    depth = 0
    for token in _TOKEN.finditer(text, start, start + literals.MAX_LENGTH):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth <= 0:
            return token.end()
        if depth > _MAX_DEPTH:
            return None
    return len(text) + 1 if len(text) - start < literals.MAX_LENGTH else None


def parse(source: str) -> Any:
    """A Python or JSON value, in which names become `Word`s and an outer call a `Call`. None if it is neither."""
    try:
        if len(source) > literals.MAX_LENGTH:
            return None
        node = literals.syntax_tree(" ".join(source.split()))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            keywords = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
            return Call(node.func.id, list(map(_value, node.args)), keywords)
        return _value(node)
    except literals.ERRORS:
        return None


def _value(node: Any) -> Any:
    match node:
        case ast.Name(id=name):
            return _JSON_WORDS.get(name, Word(name))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Constant() | ast.UnaryOp():
            value = ast.literal_eval(node)
            return value if value is None or isinstance(value, str | int | float) else Word("...")
    raise ValueError("not a value")
