"""Tells a model's reasoning from its answer, by the words of the marks around them."""

import enum
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from visgym_jax.text import marks

_THOUGHT = (
    r"(?:think[a-z]*+|thoughts?|reason(?:ing)?|rationale|analysis|reflect(?:ion)?|deliberat[a-z]++|ponder[a-z]*+"
    r"|scratch(?:pad)?|monologue|inner|cot|思考|推理)"
)
_ANSWER = r"(?:final|answer|response|solution|action|content|text)"
_SETTINGS = {"no", "off", "effort", "budget"}  # As in `<no_think>`, which opens nothing.
_SIGN = re.compile(
    # A header names the kind of a message, or its recipient, in plain words beside a token.
    rf"(?:{marks.TOKEN}(?:assistant[ /:])?|\Aassistant/)(?:{_THOUGHT}|{_ANSWER})(?:\n|{marks.TOKEN})"
    rf"|\bto=(?:(?P<to_self>self)|(?P<to_user>user)) ?{marks.TOKEN}"
    # These are headers from a server that has dropped the tokens.
    r"|(?P<bare_thought>\A ?(?:analysis|to=self)(?=[A-Z]))"
    r"|(?P<bare_answer>(?<!>)assistant(?:final|commentary| to=user|(?= to=(?!self))))"
    rf"|{marks.MARK}"
    # Prose has these brackets too, so they make a mark only around a word for reasoning.
    rf"|[\[【⟨《«]\|?/?(?i:[a-z_]{{0,12}}?{_THOUGHT}[a-z_]{{0,12}}+)\|?[\]】⟩》»]"
)
_BOXES = (  # What begins and what ends a final answer.
    (r"\\boxed\{", r"\n"),
    (r"<\|begin_of_box\|>", r"<\|end_of_box\|>"),
    (r"(?i)<(?:[a-z]{1,20}[:_])?(?:final|answer|response|solution)>", "</"),
    (r"(?i)here(?: is|'s) my response:|# final response", r"\Z"),
)


class _Kind(enum.Enum):
    OPENS = enum.auto()  # It opens reasoning.
    CLOSES = enum.auto()  # It closes reasoning.
    ANSWER = enum.auto()  # It opens the answer.
    CALL = enum.auto()
    OTHER = enum.auto()


class _Sign(NamedTuple):
    kind: _Kind
    start: int
    end: int
    is_tag: bool = False  # Tags come in pairs, and may be quoted in prose. A special token ends whatever came before.


def split(reply: str) -> tuple[str, str]:
    """The reasoning in a reply, and the rest of it."""
    thoughts, rest, position = [], [], 0
    for opening, closing in _sections(reply):
        rest.append(reply[position : opening.start])
        thoughts.append(reply[opening.end : closing.start])
        position = closing.end if closing.kind is _Kind.CLOSES else closing.start
    return "\n\n".join(filter(None, map(str.strip, thoughts))), "\n".join(filter(None, [*rest, reply[position:]]))


def marked_answers(text: str) -> str:
    """What is marked as final, with a line for each such part."""
    return "\n".join(re.split(end, part, maxsplit=1)[0] for start, end in _BOXES for part in re.split(start, text)[1:])


def _sections(reply: str) -> Iterator[tuple[_Sign, _Sign]]:
    """The signs on either side of each stretch of reasoning, in order."""
    signs = list(map(_sign, _SIGN.finditer(reply)))
    edges = [number for number, sign in enumerate(signs) if sign.kind in (_Kind.OPENS, _Kind.CLOSES)]
    first = signs[edges[0]] if edges else _first_answer(reply, signs)
    if first and first.kind is not _Kind.OPENS:  # The chat template opened the reasoning, before the reply began.
        yield _Sign(_Kind.OPENS, 0, 0), first

    opening, ends_in_a_mark = None, bool(signs) and not reply[signs[-1].end :].strip()
    for number, following in itertools.pairwise([*edges, len(signs)]):
        sign, closing = signs[number], None
        if sign.kind is _Kind.CLOSES:
            closing = sign
        elif following < len(signs) and signs[following].kind is _Kind.CLOSES:
            opening = opening or sign
        elif not _is_prose(reply, sign):
            opening, later = opening or sign, signs[number + 1 : following]
            if not opening.is_tag:
                closing = next((x for x in later if not x.is_tag), None)
            elif ends_in_a_mark:  # It was not cut off: the model went on to its answer, and forgot the closing tag.
                closing = next((x for x in later if x.kind in (_Kind.ANSWER, _Kind.CALL)), None)
        if opening and closing:
            yield opening, closing
            opening = None
    if opening:
        yield opening, _Sign(_Kind.CLOSES, len(reply), len(reply))


def _first_answer(reply: str, signs: list[_Sign]) -> _Sign | None:
    """The token that begins the answer, in a reply that begins with text of no stated kind."""
    if signs and not reply[: signs[0].start].strip():
        if not re.fullmatch(marks.RESERVED, reply[signs[0].start : signs[0].end]):
            return None
        signs = signs[1:]
    end = len(reply.rstrip())
    return next((x for x in signs if x.kind is _Kind.ANSWER and not x.is_tag and x.end < end), None)


def _is_prose(reply: str, sign: _Sign) -> bool:
    """Whether a mark that is never closed is a tag named in a sentence, or a heading such as `[Analysis]`."""
    if reply[sign.start] in "[【《«":
        return not re.search(r"\[THINK\]|\||(?i:begin|start)", reply[sign.start : sign.end])
    return sign.is_tag and bool(re.fullmatch(r"\w |.`", reply[max(0, sign.start - 2) : sign.start]))


def _sign(match: re.Match[str]) -> _Sign:
    if match.lastgroup:
        kinds = {"to_user": _Kind.ANSWER, "bare_answer": _Kind.CLOSES}
        return _Sign(kinds.get(match.lastgroup, _Kind.OPENS), *match.span())
    mark = marks.read(match[0])
    return _Sign(_kind(mark.text), *match.span(), is_tag=match[0][0] in "<◁⟨" and not mark.is_token)


@functools.lru_cache(maxsize=256)  # A model that is stuck repeats one mark to the end of its reply.
def _kind(text: str) -> _Kind:
    mark = marks.read(text)
    if mark.words & _SETTINGS or mark.is_about_an_argument or mark.is_empty:
        return _Kind.OTHER
    if any(re.fullmatch(_THOUGHT, word) for word in mark.words) or (mark.closes and mark.words == {"channel"}):
        return _Kind.CLOSES if mark.closes else _Kind.OPENS
    if mark.closes or mark.words >= {"of", "text"}:  # `<|begin_of_text|>` begins a whole document.
        return _Kind.OTHER
    if mark.is_about_a_call:
        return _Kind.CALL
    is_answer = re.fullmatch(marks.RESERVED, mark.text) or any(re.fullmatch(_ANSWER, word) for word in mark.words)
    return _Kind.ANSWER if is_answer else _Kind.OTHER
