"""Tells from a server's refusal whether the request was too large. Each server has its own words for that."""

import re
from typing import Literal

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


def limit_met(status: int, message: str) -> Limit | None:
    """The size limit that the request exceeded, if that is why it was refused. A rate limit is not one."""
    if status not in (400, 413, 422, 500):
        return None
    found = next((limit for limit, pattern in _PATTERNS.items() if pattern.search(message)), None)
    return found or ("bytes" if status == 413 else None)


def limit_in(error: str) -> Limit | None:
    """Like `limit_met`, from the error message of a stored episode."""
    return limit_met(int(match[1]), error) if (match := re.match(r"Error code: (\d{3})", error)) else None
