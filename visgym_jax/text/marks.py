"""The marks that chat templates put in a reply, which stay there if the server does not know the model.

Every family of models spells its own, but all are built alike: a few words, such as `end` and `thinking`, between a few
kinds of bracket. So a mark is found by its shape, and understood by its words.
"""

import functools
import re
from typing import NamedTuple

_BAR = "|\uff5c"  # Some tokenizers use the full-width one.
_NAME = rf"[\w{_BAR}/:.▁-]"
_ATTRIBUTE = r"""([\w-]{0,40}+) ?= ?(?:"([^"<>\n]{0,200}+)"|'([^'<>\n]{0,200}+)'|([\w.-]{1,80}+))"""
_ATTRIBUTES = "(?: ?{}){{0,12}}+".format(re.sub(r"\((?!\?)", "(?:", _ATTRIBUTE))

RESERVED = r"<(?i:ctrl|control|unused|reserved|special|extra)[a-z_]{0,20}+\d{1,6}>"
"""The pattern of a special token that has a number in place of a name."""

TOKEN = rf"(?:<(?=[^<>\s]{{0,60}}[{_BAR}]){_NAME}{{2,80}}+>|{RESERVED})"
"""The pattern of a special token, such as `<|end|>`. Unlike a tag, such as `<end>`, it is never a part of prose."""

MARK = "(?:{})".format(
    "|".join([
        rf"<\|(?:open|close)\|>\w{{1,40}}+{_ATTRIBUTES}(?:<\|sep\|>)?",  # A tag whose brackets are tokens.
        rf"<(?![\d.-]){_NAME}{{1,80}}+(?:(?<=[{_BAR}]) \w{{1,40}}+)?{_ATTRIBUTES} ?/?>",
        r"◁/?\w{1,40}+▷",
        r"\[/?[A-Z][A-Z_ ]{2,40}+\]",
    ])
)  # fmt: skip
"""The pattern of any mark. It has no groups."""

_MARK = re.compile(f"({MARK})")
_TOKEN = re.compile(TOKEN)
_WORD = re.compile(r"(?:begin|start|end)(?:of)?(?=th|reas)|[A-Z]?[a-z]+|[A-Z]+|[^\W\dA-Za-z_]+")
_CLOSING = {"end", "endof", "close", "suffix", "stop", "finish", "done"}
_CALL = {"call", "calls", "toolcall", "invoke", "function", "func", "tool", "tools"}
_ARGUMENT = {"arg", "argument", "param", "parameter", "key", "value"}
_NAMING = ("", "name", "key", "tool", "function")  # The attributes that say what a tag is about.


class Mark(NamedTuple):
    text: str
    tag: str  # What stands before the attributes, without brackets.
    words: frozenset[str]  # Of the tag, in lower case.
    attributes: dict[str, str]  # That of `<function=move>` has the key "".
    closes: bool

    @property
    def subject(self) -> str | None:
        """What the tag names, as `move` in `<invoke name="move">`."""
        return next((self.attributes[key] for key in _NAMING if key in self.attributes), None)

    @property
    def is_token(self) -> bool:
        return bool(_TOKEN.match(self.text))

    @property
    def is_about_a_call(self) -> bool:
        return bool(self.words & _CALL) and not self.is_about_an_argument

    @property
    def is_about_an_argument(self) -> bool:
        return bool(self.words & _ARGUMENT)

    @property
    def is_empty(self) -> bool:
        return self.text.endswith("/>")


@functools.lru_cache(maxsize=256)
def read(text: str) -> Mark:
    """The parts of a mark. Do not mutate the result, which is cached."""
    head = re.split(r" [\w-]* ?=|=", text, maxsplit=1)[0]
    pairs = re.findall(_ATTRIBUTE, text[len(head) :])
    words = frozenset(word.lower() for word in _WORD.findall(head))
    is_mirrored = re.fullmatch(rf"<[^{_BAR}]+[{_BAR}]>", text)  # `<turn|>` closes `<|turn>`.
    closes = bool(words & _CLOSING or is_mirrored or re.match(rf".[{_BAR}]?/", text))
    return Mark(text, head.strip("<>[]◁▷/ "), words, {key: "".join(value) for key, *value in pairs}, closes)


def split(text: str) -> tuple[str, list[tuple[Mark, str]]]:
    """The text before the first mark, and each mark with the text that follows it."""
    first, *rest = _MARK.split(text)
    return first, list(zip(map(read, rest[::2]), rest[1::2], strict=True))
