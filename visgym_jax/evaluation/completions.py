"""A chat completion, in the forms that servers give it."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

_THOUGHT = re.compile("reason|think|thought")
_READABLE = ("text", "summary", "content", "thinking", "reasoning", "thought")
_OPAQUE = re.compile("signature|opaque|encrypted|redacted|_id$|_reason$|effort|tokens")


class _Part(msgspec.Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thought: Any = None  # Gemini's flag.

    @property
    def is_thought(self) -> bool:
        return bool(self.thought or _THOUGHT.search(self.type))


class _Message(msgspec.Struct):
    content: str | list[_Part | str] | None = None
    refusal: str | None = None
    tool_calls: list[Any] | None = None


class Choice(msgspec.Struct):
    message: dict[str, Any] | None = None
    finish_reason: str | None = None  # Gemini appends a cause, as in "content_filter: RECITATION".
    native_finish_reason: str | None = None  # From OpenRouter: the upstream provider's own finish reason.


class Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(msgspec.Struct):
    choices: list[Choice] | None
    usage: Usage | None = None
    provider: Any = None  # From OpenRouter: who served this request.


def text_and_reasoning(given: dict[str, Any]) -> tuple[str, str | None]:
    """What a message says, with its first tool call, and the reasoning beside it, which is "" if it is encrypted."""
    message = msgspec.convert(given, _Message)
    parts = message.content if isinstance(message.content, list) else [message.content or ""]
    hidden = [isinstance(part, _Part) and part.is_thought for part in parts]
    said = "".join(
        part if isinstance(part, str) else part.text or part.refusal or ""
        for part, is_hidden in zip(parts, hidden, strict=True)
        if not is_hidden
    )
    functions = (call.get("function") if isinstance(call, dict) else call for call in message.tool_calls or ())
    calls = [f"<tool_call>{json.dumps(_as_written(function))}</tool_call>" for function in functions]
    text = "\n".join(filter(None, [said or message.refusal, *calls[:1]]))

    sources = [*_thought_fields(given), *([given["content"][at]] for at, is_hidden in enumerate(hidden) if is_hidden)]
    thoughts = ["\n\n".join(_readable(source)).strip() for source in sources]
    distinct = {"".join(thought.split()): thought for thought in thoughts if thought}  # It may come under two names.
    return text, "\n\n".join(distinct.values()) if sources else None


def _as_written(function: Any) -> Any:
    """Servers quote a call's arguments as a string. Later requests show it, and a model would copy that form."""
    with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError):
        arguments = function["arguments"]
        return {
            "name": function["name"],
            "arguments": json.loads(arguments) if isinstance(arguments, str) else arguments,
        }
    return function


def _thought_fields(fields: dict[str, Any]) -> Iterator[Any]:
    """Servers agree on no name: there are `reasoning_content`, `reasoning_details`, `thinking_blocks` and more."""
    for name, value in fields.items():
        if _THOUGHT.search(name):
            if value and not isinstance(value, int | float):
                yield None if _OPAQUE.search(name) else value
        elif isinstance(value, dict):
            yield from _thought_fields(value)


def _readable(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value if isinstance(value, list) else map(value.get, _READABLE):
            yield from _readable(item)
