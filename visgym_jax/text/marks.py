"""How the open families of models mark reasoning, final answers and tool calls, as their chat templates have it.

A server that does not know a family leaves these marks in the reply's text.
"""

import json
import re
from typing import NamedTuple

from visgym_jax.text import fragments


class Family(NamedTuple):
    """Each field holds regular expressions."""

    reasoning: tuple[tuple[str, str], ...] = ()  # What opens and what closes it.
    answers: tuple[tuple[str, str], ...] = ()  # The same, for a final answer.
    json_calls: tuple[str, ...] = ()  # What comes before a JSON object of arguments. Its group is the tool's name.
    tagged_calls: tuple[tuple[str, str, str], ...] = ()  # The start with the name, a key with its value, and the end.


_BAR = "[|\uff5c]"  # DeepSeek's is the full-width one.
_THINK = ("<think>", "</think>")

FAMILIES = {
    "Qwen": Family(
        reasoning=(_THINK,),
        answers=((r"\\boxed\{", r"\n"),),
        tagged_calls=((r"<function=([\w-]++)>(?!\s*+\{)", r"<parameter=([\w-]++)>([^<]*+)", "</function>"),),
    ),
    "GLM": Family(
        reasoning=(_THINK,),
        answers=((r"<\|begin_of_box\|>", r"<\|end_of_box\|>"),),
        tagged_calls=(
            (
                r"<tool_call>\s*+([\w-]++)(?=\s*+</?(?:arg_key|tool_call)>)",
                r"<arg_key>([^<]*+)</arg_key>\s*+<arg_value>([^<]*+)",
                "</tool_call>",
            ),
        ),
    ),
    "Mistral": Family(
        reasoning=((r"\[THINK\]", r"\[/THINK\]"),),
        json_calls=(r"\[TOOL_CALLS\]\s*+([\w-]++)(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?",),
    ),
    "Llama": Family(json_calls=(r"<function=([\w-]++)>",)),  # Its other forms are plain JSON and plain Python.
    "DeepSeek": Family(
        reasoning=(_THINK,),
        json_calls=(
            rf"function<{_BAR}tool▁sep{_BAR}>([\w-]++)\s*+(?:```json)?",
            rf"<{_BAR}tool▁call▁begin{_BAR}>([\w-]++)<{_BAR}tool▁sep{_BAR}>",
        ),
        tagged_calls=(
            (
                rf'<{_BAR}DSML{_BAR} ?invoke name="([\w-]++)">',
                r'parameter name="([\w-]++)"(?: string="\w++")?>([^<]*+)',
                rf"</{_BAR}DSML{_BAR} ?invoke>",
            ),
        ),
    ),
    "Kimi": Family(
        reasoning=(_THINK, ("◁think▷", "◁/think▷"), (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>")),
        answers=((r"<\|open\|>response<\|sep\|>", r"<\|close\|>response"),),
        json_calls=(r"functions\.([\w-]++):\d++\s*+(?:<\|tool_call_argument_begin\|>)?",),
        tagged_calls=(
            (
                r'<\|open\|>call tool="([\w-]++)"',
                r'argument key="([\w-]++)"(?: type="\w++")?<\|sep\|>([^<]*+)',
                r"<\|close\|>call",
            ),
        ),
    ),
    "gpt-oss": Family(  # The second pair is what is left of the first when a server drops the special tokens.
        reasoning=(
            (r"<\|channel\|>analysis<\|message\|>", r"<\|start\|>assistant|<\|channel\|>final<\|message\|>"),
            (r"\Aanalysis(?=[A-Z])", "assistantfinal|assistantcommentary"),
        ),
        json_calls=(r"to=functions\.([\w-]++)(?:\s|<\|\w++\|>|commentary|json){0,9}+",),
    ),
    "Gemma": Family(
        reasoning=((r"<\|channel>thought", r"<channel\|>"), ("<unused94>thought", "<unused95>")),
        tagged_calls=(
            (
                r"\bcall:([\w-]++)\{",
                r'\b(\w++):(?:<\|"\|>|<escape>)?(\[[-\d\s.,\[\]]*\]|[^,}<]*+)',
                r"\}",
            ),
        ),
    ),
    "Gemini and Claude": Family(reasoning=(("<thought>", "</thought>"), ("<thinking>", "</thinking>"))),
}

_SPANS = dict.fromkeys(span for family in FAMILIES.values() for span in family.reasoning)
_REASONING = re.compile("(?:{})|({})".format(*("|".join(marks) for marks in zip(*_SPANS, strict=True))))
_ANSWERS = [tuple(map(re.compile, marks)) for family in FAMILIES.values() for marks in family.answers]
_JSON_CALLS = [re.compile(rf"{start}\s*+(?=\{{)") for family in FAMILIES.values() for start in family.json_calls]
_TAGGED_CALLS = [tuple(map(re.compile, form)) for family in FAMILIES.values() for form in family.tagged_calls]
_SPECIAL_TOKEN = re.compile(rf"</?{_BAR}[^<>\n]{{1,40}}>|<\w{{1,20}}\|>|</s>|<end_of_turn>|\[TOOL_CALLS\]")
_LONGEST_CALL = 4096


def without_reasoning(reply: str) -> str:
    """Removes the reasoning. If the first mark is a closing one, the chat template opened it, so all before it goes."""
    first, *rest = _REASONING.split(reply)
    kept = [] if rest and rest[0] else [first]
    return "\n".join(kept + [text for closes, text in zip(rest[::2], rest[1::2], strict=True) if closes])


def marked_answers(text: str) -> str:
    """What is marked as final, with a line for each such part."""
    return "\n".join(end.split(part, 1)[0] for start, end in _ANSWERS for part in start.split(text)[1:])


def with_plain_calls(text: str) -> str:
    """Rewrites each tool call as a line of JSON. A call that was cut off becomes an unclosed `name(`."""
    for start in _JSON_CALLS:
        first, *rest = start.split(text)
        text = first + "".join(map(_from_json, rest[::2], rest[1::2]))
    for start, argument, end in _TAGGED_CALLS:
        first, *rest = start.split(text)
        calls = zip(rest[::2], rest[1::2], strict=True)
        text = first + "".join(_from_tags(name, following, argument, end) for name, following in calls)
    return _SPECIAL_TOKEN.sub("\n", text)


def _from_json(name: str, following: str) -> str:
    end = fragments.closing(following, 0)
    return _call(name, following[:end], following[end:]) if end and end <= len(following) else f"\n{name}("


def _from_tags(name: str, following: str, argument: re.Pattern[str], end: re.Pattern[str]) -> str:
    if not (found := end.search(following, 0, _LONGEST_CALL)):
        return f"\n{name}("
    fields = {key: value.strip() for key, value in argument.findall(following, 0, found.start())}
    return _call(name, json.dumps(fields), following[found.end() :])


def _call(name: str, arguments: str, following: str) -> str:
    return f'\n{{"name": "{name}", "arguments": {arguments}}}\n{following}'
