"""What a server says when it refuses a request, and what that means. Its words tell more than its HTTP status does."""

import contextlib
import html
import json
import re
from collections.abc import Iterator
from typing import Any, Literal

Limit = Literal["context", "pictures", "bytes"]

_PICTURES = r"(?:image|picture|media)"
_WORDS: dict[Limit, tuple[str, ...]] = {
    "pictures": (
        rf"at most \d+ {_PICTURES}",  # vLLM.
        rf"{_PICTURES} count \d+ exceeds",  # SGLang.
        rf"too (?:many|much) {_PICTURES}|many-image request",  # Anthropic, and many others.
        rf"(?:max|maximum|limit|up to|more than)\D{{0,30}}\d* {_PICTURES}s",
        rf"number of {_PICTURES}s.{{0,60}}(?:exceed|max)|\d {_PICTURES}s,? exceed",
    ),
    "context": (
        r"context.length.exceeded|maximum context length|context window",  # OpenAI, OpenRouter, vLLM and Mistral.
        r"maximum model length|too long to fit",  # vLLM.
        r"model's context length|maximum allowed (?:input )?length",  # SGLang.
        r"(?:prompt|input) is too long|exceed context limit|model_context_window_exceeded",  # Anthropic.
        r"input token count.{0,40}exceeds",  # Gemini.
        r"exceed_context_size|available context size|max context size",  # llama.cpp.
        r"maximum prompt length|reduce the length of the messages|than the context length|model token limit",
    ),
    "bytes": (r"request_too_large|payload size exceeds|(?:request|payload|entity|body|content) (?:is )?too large",),
}
_PATTERNS = {limit: re.compile("|".join(words), re.IGNORECASE) for limit, words in _WORDS.items()}
_RATE = re.compile(
    r"(?<![a-z])(?:rate.?limit|quota|throttl|too many requests|resource.exhausted|credit|[tr]p[mhd]\b)"
    r"|(?:per[ _-]|/)(?:sec|second|min|minute|hour|day|month)\b",
    re.IGNORECASE,
)
_KEY = r"(?:api.?key|access.token|credentials?)"
_ACCOUNT = re.compile(
    rf"(?:invalid|incorrect|missing|expired|wrong|valid).{{0,12}}{_KEY}"
    rf"|{_KEY}.{{0,12}}(?:invalid|not valid|not found|expired|missing|incorrect|revoked|required)"
    r"|unauthenticated|unauthori[sz]ed|authentication.(?:error|fail)|credit balance|insufficient.(?:quota|balance)",
    re.IGNORECASE,
)
# The words of Gemini, of Groq, of llama.cpp and of `transformers serve` for a tool call that they could not read.
MALFORMED_CALL = re.compile(
    "malformed_function_call|tool_use_failed|failed to parse tool call|could not parse region as json", re.IGNORECASE
)

_MESSAGE_KEYS = ("message", "msg", "detail", "error", "raw")
_ECHO_KEYS = ("input", "failed_generation")  # They repeat what the model was sent or wrote.


def words_of(body: str) -> str:
    """All that a response says, with its message first. It may be text, HTML, or JSON of any shape."""
    return " ".join(dict.fromkeys(_phrases(body)))


def _phrases(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            if value.lstrip().startswith(("{", "[", '"')):  # A gateway quotes its provider's JSON as a string.
                yield from list(_phrases(json.loads(value)))
                return
        is_page = re.search("<html|<!doctype html", value, re.IGNORECASE)
        yield html.unescape(re.sub(r"<(style|script)[^<]*+|<[^<>]*+>", " ", value)) if is_page else value
    elif isinstance(value, dict):
        for key in sorted(value.keys() - _ECHO_KEYS, key=lambda key: (key not in _MESSAGE_KEYS, key)):
            if key in _MESSAGE_KEYS or isinstance(value[key], dict | list):
                yield from _phrases(value[key])
            elif value[key] not in (None, ""):
                yield f"({key}: {' '.join(_phrases(value[key]))})"
    elif isinstance(value, list):
        for item in value:
            yield from _phrases(item)
    elif value is not None:
        yield str(value)


def stated_status(status: int, body: str) -> int:
    """The response's HTTP status or, if a 200 holds an error, as OpenRouter's may, that error's own."""
    with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        if status == 200:
            found = json.loads(body)
            found = found[0] if isinstance(found, list) else found
            error = found.get("error") or (found if found.get("object") == "error" else found["choices"][0]["error"])
            code = str(error.get("code")) if isinstance(error, dict) else ""
            return int(code) if re.fullmatch(r"[45]\d\d", code) else 500 if error else 200
    return status


def true_status(status: int, words: str) -> int:
    """The status that a refusal should have had, by which the client decides whether to try again."""
    if status in (400, 403, 413, 422, 429, 500) and _ACCOUNT.search(words):
        return 401
    if status in (400, 403, 413) and is_rate_limit(words):
        return status if "too large" in words.lower() else 429  # No wait helps a request that exceeds the whole rate.
    if status in (500, 502) and (limit_met(500, words) or MALFORMED_CALL.search(words)):
        return 400
    return status


def is_rate_limit(words: str) -> bool:
    return bool(_RATE.search(words))


def limit_met(status: int, words: str) -> Limit | None:
    """The size limit that the request exceeded, if that is why it was refused. A rate limit is not one."""
    if status not in (400, 413, 422, 500) or is_rate_limit(words):
        return None
    found = next((limit for limit, pattern in _PATTERNS.items() if pattern.search(words)), None)
    return found or ("bytes" if status == 413 else None)
