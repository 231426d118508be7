"""A model behind an OpenAI-compatible server."""

import json
from typing import Any, NamedTuple

import msgspec

from visgym_jax.chat.turns import Message
from visgym_jax.validation import import_extra, printable

_EMPTY_TRIES = 3
_BROKEN_OFF = ("error", "abort", "content_filter")


class NoReplyError(Exception):
    """The server's failure, which says nothing of the model's skill."""


class OutageError(NoReplyError):
    """One that other requests will meet too."""


class Reply(NamedTuple):
    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Server:
    """The client waits and tries again after a rate limit, a timeout or a server error, `retries` times."""

    def __init__(self, base_url: str, model: str, key: str | None, *, retries: int = 6, timeout: float = 600) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise ValueError("The server's address must begin with http:// or https://, and usually ends in /v1.")
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("The key holds a line break, or another character that cannot be sent.")
        self.model, self._key, self._openai = model, key, import_extra("openai", "eval")
        self._client = self._openai.AsyncOpenAI(
            base_url=base_url, api_key=key or "none", max_retries=retries, timeout=timeout
        )

    async def ask(self, messages: list[Message], **parameters: Any) -> Reply:
        """An empty reply is the model's own only if it spent its tokens on reasoning, or ran out of them."""
        for _ in range(_EMPTY_TRIES):
            completion = await self._complete(messages, parameters)
            for choice in (first for first in completion.choices[:1] if first.finish_reason not in _BROKEN_OFF):
                message, usage = choice.message, completion.usage or _Usage()
                calls = [
                    f"<tool_call>{json.dumps(call.get('function'))}</tool_call>" for call in message.tool_calls or ()
                ]
                text = "\n".join(filter(None, [message.content or message.refusal, *calls[:1]]))
                if text.strip() or choice.finish_reason == "length" or message.reasoning or message.reasoning_content:
                    return Reply(self._clean(text), choice.finish_reason, usage.prompt_tokens, usage.completion_tokens)
        raise NoReplyError("The server sent an empty reply, or broke it off.")

    async def close(self) -> None:
        await self._client.close()

    async def _complete(self, messages: list[Message], parameters: dict[str, Any]) -> _Completion:
        openai, body = self._openai, {"model": self.model, "messages": messages, **parameters}
        try:
            text = await self._client.post("/chat/completions", cast_to=str, body=body)
        except (openai.AuthenticationError, openai.NotFoundError) as error:
            raise ValueError(f"Check the address, the model's name and the key. {self._describe(error)}") from None
        except (openai.APIConnectionError, openai.RateLimitError, openai.InternalServerError) as error:
            raise OutageError(self._describe(error)) from None
        except openai.APIError as error:  # A context overflow, for one.
            raise NoReplyError(self._describe(error)) from None
        try:
            return msgspec.convert(json.loads(text), _Completion)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise OutageError(f"The server's answer is no chat completion: {self._describe(error)}") from None

    def _describe(self, error: Exception) -> str:
        text = printable(str(error))
        return " ".join((text.replace(self._key, "<key>") if self._key else text).split())[:500]

    @staticmethod
    def _clean(text: str) -> str:
        """Half of a surrogate pair could be neither stored nor sent back."""
        return text.encode(errors="replace").decode()
