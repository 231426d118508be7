"""From a model's raw reply to the text of an action. Whether the action is valid is for the task to say."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from visgym_jax.core.actions import ActionSet
from visgym_jax.text import calls, fragments, literals, payloads, reasoning
from visgym_jax.text.fragments import Call, Word

Reader = Literal["tolerant", "strict"]

MAX_LENGTH = 1 << 18
"""A reply that is longer, once its reasoning is dropped, holds no action."""

_THINK = re.compile(r"[<◁](/?)think[>▷]")
_BOX = re.compile(r"<\|(?:begin|end)_of_box\|>")
_MARKUP = re.compile(rf"```[a-z0-9]*(?=\n)|`|{_BOX.pattern}")
_DECORATION = re.compile(r"\*\*|\\boxed\{|\\left|\\right|°|\\(?=[()\[\]])")
_LATEX_TEXT = re.compile(r"\\(?:text|texttt|mathrm)\{([^{}]{0,200})\}")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2212\u3001\u3010\u3011", "''\"\"-,[]") | _FULL_WIDTH
_LABEL = re.compile(
    r"(?!\s*[-*•]\s*$)[\W_]*(?:(?:final|next|my|chosen|the) )*(?:(?:action|answer|move|output|response)\W*)?", re.I
)
_TRAILER = re.compile(r"[\W_]*")
_MARGIN = 80  # How many characters on either side of an action are examined to tell whether it is alone on its line.
_START = re.compile(
    r"""[(\[]\s*+["']?(?P<first>[A-Za-z_][\w-]*+)["']?\s*+[,)\]]|\{\s*+["']|\b(?P<word>[A-Za-z_]\w*+)(?P<call>\()?"""
)


class _Candidate(NamedTuple):
    """A possible action in a reply. Candidates compare as tuples, and the greatest is chosen."""

    rank: int  # 2 for an action of this task, 1 for its bare name, and 0 for any other.
    is_alone: bool
    place: int
    action: str | None  # None if it was cut off.


def read_tolerantly(actions: ActionSet, reply: str) -> str | None:
    text = reasoning.split(reply)[1]
    text = "\n".join(part.partition("</answer>")[0] for part in text.split("<answer>")[1:]).strip() or text
    if len(text) > MAX_LENGTH:
        return None
    marked = _best(actions, _plain(actions, reasoning.marked_answers(text)))
    return marked.action if marked.rank and marked.action else _best(actions, _plain(actions, text)).action


def read_strictly(reply: str, *, tagged: bool) -> str | None:
    """The reference's rule: the last literal tuple that begins with a string; if `tagged`, in the first answer."""
    if tagged and "<answer>" in reply:
        reply = reply.split("<answer>", 2)[1].partition("</answer>")[0]
    if len(reply) > MAX_LENGTH:
        return None
    text = " ".join(_THINK.sub("", _MARKUP.sub("", reply)).split())
    text = re.sub(r"\( ?([A-Za-z_]\w*+) ?,", r"('\1',", text)
    for start in reversed([match.start() for match in re.finditer(r"""\( ?["']""", text)]):
        if end := fragments.closing(text, start):
            value = literals.read_literal(text[start:end])
            if isinstance(value, tuple) and isinstance(value[0], str):
                return text[start:end]
    return None


def _plain(actions: ActionSet, text: str) -> str:
    text = _MARKUP.sub("", calls.rewritten(actions, _BOX.sub("", text)))
    return _DECORATION.sub("", _LATEX_TEXT.sub(r"\1", text)).translate(_PLAIN)


def _best(actions: ActionSet, text: str) -> _Candidate:
    return max(_candidates(actions, text), default=_Candidate(0, False, 0, None))


def _candidates(actions: ActionSet, text: str) -> Iterator[_Candidate]:
    position, names = 0, {name.lower() for name in actions.names}
    while match := _START.search(text, position):
        start, name = match.start(), match["word"] or match["first"] or ""
        position, is_known = match.end("word") if match["word"] else start + 1, name.lower() in names
        if match["word"] and not match["call"]:
            spec = payloads.find(actions, name) if is_known else None
            if spec and not spec.args and _is_alone(text, start, position):
                yield _Candidate(1, True, start, literals.write(spec, ()))
        elif (is_known or not match["word"]) and (end := fragments.closing(text, start)):
            if end > len(text):
                if is_known and not re.search(r"[A-Za-z]{2} [A-Za-z]{2}", text[start : start + _MARGIN]):
                    yield _Candidate(2, _is_alone(text, start, len(text)), start, None)
            elif found := _interpret(actions, fragments.parse(text[start:end])):
                yield found._replace(is_alone=_is_alone(text, start, end), place=start)
                position = end


def _is_alone(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - _MARGIN) : start].rpartition("\n")[2], text[end : end + _MARGIN]
    return bool(_LABEL.fullmatch(before) and _TRAILER.fullmatch(after.partition("\n")[0]))


def _interpret(actions: ActionSet, value: Any) -> _Candidate | None:
    """The action that a parsed piece of a reply stands for."""
    match value:
        case Call(name, [dict(fields)], keywords):
            return _named(actions, Word(name), [], fields | keywords)
        case Call(name, args, keywords):
            return _named(actions, Word(name), args, keywords)
        case [str(name), *args]:
            return _named(actions, name, args, {})
        case str(name) if not isinstance(name, Word) and payloads.find(actions, name):
            return _named(actions, name, [], {})
        case dict() if key := next((key for key in calls.NAME_KEYS if key in value), None):
            name, rest = value[key], {field: item for field, item in value.items() if field != key}
            if not isinstance(name, str):
                return _interpret(actions, name)
            name = re.sub(r"\A\w+\.(?=\w+\Z)", "", name)  # A namespace, as in `functions.move`.
            if not name.isidentifier():
                return inner if (inner := _best(actions, name)).action else None
            given = next((value[field] for field in calls.ARGUMENT_KEYS if field in value), rest)
            if isinstance(given, str) and given.lstrip().startswith(("{", "[", "(")):
                given = fragments.parse(given)
            return _named(actions, name, *(([], given) if isinstance(given, dict) else ([given], {})))
    return None


def _named(actions: ActionSet, name: str, args: list[Any], fields: dict[str, Any]) -> _Candidate | None:
    spec = payloads.find(actions, name)
    action = payloads.canonical(spec, name, args, fields) if spec or not isinstance(name, Word) else None
    return _Candidate(2 if spec else 0, False, 0, action) if action else None
