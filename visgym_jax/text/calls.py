"""Finds tool calls among a reply's marks, and rewrites each as a line of JSON.

However a family of models spells a call, it is the tool's name, and then either an object of arguments or a series of
keys and values, with nothing but markup between them.
"""

import json
import re

from visgym_jax.core.actions import ActionSet, ActionSpec
from visgym_jax.text import fragments, marks, payloads
from visgym_jax.text.marks import Mark

NAME_KEYS = ("action", "name", "tool_name", "tool", "function_name", "function", "recipient_name")
ARGUMENT_KEYS = ("args", "arguments", "parameters", "params", "input", "action_input", "tool_input")

_NAME = r"[A-Za-z_][\w-]{0,63}+"
_LABEL = r"(?i:json|commentary|action input|args|arguments|parameters|input|with)\b"
_MARKUP = rf"""(?:\s++|\[CALL_ID\]\w++|{marks.MARK}|{_LABEL}|:\d++|\w++="[^"<>]{{0,80}}"|[^\w\s(){{}}\[\],.])"""
_BEFORE_AN_OBJECT = re.compile(rf"{_MARKUP}{{0,24}}+(?=\{{)")
_WORD = re.compile(rf"\b{_NAME}")
_NAMED = re.compile(rf"\s*+(?:\w{{1,40}}+[.:=]){{0,3}}+({_NAME})(?::\d++)?[ \t]*+(?:\n|\Z)")
_PAIR = re.compile(rf"(?m)^[ \t-]*+({_NAME}) ?[:=](.+)")
_NUMBERS = re.compile(r"""[-+\d\s.,"'()\[\]]++""")
_QUOTE = re.compile(r'<\|"\|>|<escape>')
_PADDING = re.compile(r"\]<\]\w{1,20}+\[>\[|\]~\w\]|\[\w~\[|<!\[CDATA\[|\]\]>")  # Marks with their brackets awry.
_BOOKKEEPING = {"", "name", "tool", "function", "id", "index", "type"}
_STRUCTURE = {"s", "eos", "eot", "turn", "action", "final", "answer", "response", "solution"}


def rewritten(actions: ActionSet, text: str) -> str:
    """The text with plain calls, and without other marks. A call that was cut off becomes an unclosed `name(`."""
    first, pieces = marks.split(_with_objects(actions, _QUOTE.sub('"', _PADDING.sub("", text))))
    names = [_name(actions, *piece) for piece in pieces]
    written, number = [first], 0
    while number < len(pieces):
        (mark, following), name, end = pieces[number], names[number], number + 1
        while name and end < len(pieces) and not names[end]:
            end += 1
        if name and (found := _from_tags(name, payloads.find(actions, name), pieces[number:end])):
            call, used = found
            written.append(call)
            number += used
        else:
            is_structure = mark.is_token or mark.is_about_a_call or mark.words & _STRUCTURE
            written.append(("\n" if is_structure and not payloads.find(actions, mark.tag) else mark.text) + following)
            number += 1
    return "".join(written)


def _with_objects(actions: ActionSet, text: str) -> str:
    """Rewrites the calls in which an action's name is followed by an object."""
    written, position, known = [], 0, {name.lower() for name in actions.names}
    for word in _WORD.finditer(text):
        start = word.start()
        if start < position or word[0].lower() not in known or re.fullmatch(r"\w ", text[max(0, start - 2) : start]):
            continue
        if (markup := _BEFORE_AN_OBJECT.match(text, word.end())) and (found := _object(word[0], text, markup.end())):
            written += [text[position:start], found[0]]
            position = found[1]
    return "".join([*written, text[position:]])


def _object(name: str, text: str, start: int) -> tuple[str, int] | None:
    """The call whose arguments begin at `start`, and their end. None if the object is a whole call by itself."""
    if not (end := fragments.closing(text, start)):
        return None
    if end > len(text):
        return f"\n{name}(", end
    fields = fragments.parse(text[start:end])
    if not isinstance(fields, dict) or fields.keys() & {*NAME_KEYS, *ARGUMENT_KEYS}:
        return None
    return _line(name, text[start:end]), end


def _name(actions: ActionSet, mark: Mark, following: str) -> str | None:
    """The tool that a mark calls, in an attribute, as its tag, or in the text right after it."""
    if mark.text.startswith(f"<{mark.tag}") and payloads.find(actions, mark.tag):
        return mark.tag
    if mark.closes or mark.is_about_an_argument:
        return None
    named = _NAMED.match(following if mark.subject is None else mark.subject)
    return named[1] if named and (mark.is_about_a_call or payloads.find(actions, named[1])) else None


def _from_tags(name: str, spec: ActionSpec | None, pieces: list[tuple[Mark, str]]) -> tuple[str, int] | None:
    """The call that the first piece begins, with any text after it, and how many pieces it takes."""
    opening, following = pieces[0]
    if opening.subject is None and opening.tag != name:
        following = following.partition(name)[2]
    if following.lstrip().startswith("{"):
        found = _object(name, following, following.index("{"))
        return found and (found[0] + following[found[1] :], 1)
    fields = {key: [value] for key, value in opening.attributes.items() if key not in _BOOKKEEPING}
    if opening.is_empty:
        return _call(name, fields) + following, 1
    fields |= {key: [value.strip()] for key, value in _PAIR.findall(following)} if spec else {}
    if following.strip() and not fields:
        return None

    required = set(payloads.schema(spec)["required"]) if spec else {"?"}
    is_marked, is_closed, key, after, used = opening.is_about_a_call or "name" in opening.words, False, None, "", 1
    for mark, text in pieces[1:]:
        is_end = mark.closes and (mark.is_about_a_call or mark.tag == name) and "name" not in mark.words
        is_closed, value, used = is_closed or is_end, text.strip(), used + 1
        if (is_end and (fields or not required)) or (mark.closes and value and (key is None or key in fields)):
            after = text
            break
        if "type" in mark.words:
            continue
        if not mark.closes and not mark.is_about_a_call and (own := _key(mark, value)):
            key, value = own, "" if own == value else mark.attributes.get("value", value)
        if value:
            if key is None:
                return None
            fields.setdefault(key, []).append(value)
    # Tags around prose are no call, although they may hold an action's name.
    if fields and not (spec and is_marked) and not any(_NUMBERS.fullmatch(x) for xs in fields.values() for x in xs):
        return None
    if not fields and not (is_marked and not after.strip() if required else is_marked or is_closed):
        return None
    # A server may drop the last mark, so a call is also whole if it has every argument, and the last has its end.
    is_whole = is_closed or (required <= fields.keys() and (after or not fields or not pieces[-1][1].strip()))
    return (_call(name, fields) if is_whole else f"\n{name}(") + after, used


def _key(mark: Mark, following: str) -> str | None:
    """The argument that a mark begins: `<parameter=x>`, `<key>x` or `<x>`. None if it only wraps a value."""
    if mark.subject or mark.words & {"value", "item"}:
        return mark.subject
    if mark.is_about_an_argument or mark.is_token or "name" in mark.words:
        return following if re.fullmatch(_NAME, following) else None
    return mark.tag


def _call(name: str, fields: dict[str, list[str]]) -> str:
    return _line(name, json.dumps({key: values if values[1:] else values[0] for key, values in fields.items()}))


def _line(name: str, arguments: str) -> str:
    return f'\n{{"name": "{name}", "arguments": {arguments}}}\n'
