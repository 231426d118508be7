"""A model behind an OpenAI-compatible server."""

import contextlib
import json
import re
from typing import Any, NamedTuple

import msgspec

from visgym_jax.chat.turns import Message
from visgym_jax.evaluation.refusals import Limit, limit_met
from visgym_jax.validation import import_extra, printable

NO_REPLY = "(no reply)"
"""What stands for an empty reply in later requests, since strict servers refuse an empty turn."""

_EMPTY_TRIES = 3
_BROKEN_OFF = ("error", "abort", "content_filter")
_OUT_OF_CONTEXT = "model_context_window_exceeded"
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
# The words of Gemini, of Groq and of llama.cpp for a tool call that they could not read.
_MALFORMED_CALL = re.compile("malformed_function_call|tool_use_failed|failed to parse tool call", re.IGNORECASE)


class NoReplyError(Exception):
    """The server's failure, which says nothing of the model's skill."""


class OutageError(NoReplyError):
    """A failure that other requests will meet too."""


class TooLargeError(NoReplyError):
    """The conversation has outgrown what the server takes. Asking again would not help."""

    def __init__(self, limit: Limit, message: str) -> None:
        super().__init__(message)
        self.limit = limit


class Reply(NamedTuple):
    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part | str] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None
    tool_calls: list[Any] | None = None

    @property
    def parts(self) -> list[_Part]:
        given = self.content if isinstance(self.content, list) else [self.content or ""]
        return [_Part(text=part) if isinstance(part, str) else part for part in given]

    @property
    def text(self) -> str:
        """What the model said, and its first tool call."""
        said = "".join(part.text or part.refusal or "" for part in self.parts if not _is_thought(part))
        functions = (call.get("function") if isinstance(call, dict) else call for call in self.tool_calls or ())
        calls = [f"<tool_call>{json.dumps(function)}</tool_call>" for function in functions]
        text = "\n".join(filter(None, [said or self.refusal, *calls[:1]]))
        return text.encode(errors="replace").decode()  # Half of a surrogate pair could be neither stored nor sent back.

    @property
    def has_reasoned(self) -> bool:
        return any([self.reasoning, self.reasoning_content, self.reasoning_details, *map(_is_thought, self.parts)])


def _is_thought(part: _Part) -> bool:
    return "thinking" in part.type or "reasoning" in part.type


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None  # Gemini appends a cause, as in "content_filter: RECITATION".
    native_finish_reason: str | None = None  # From OpenRouter: the upstream provider's own finish reason.


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None
    usage: _Usage | None = None


class Server:
    """The client waits and tries again after a rate limit, a timeout or a server error, `retries` times."""

    def __init__(self, base_url: str, model: str, key: str | None, *, retries: int = 6, timeout: float = 600) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise ValueError("The server's address must begin with http:// or https://, and usually ends in /v1.")
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("The key holds a line break, or another character that cannot be sent.")
        self.model, self._key, self._openai = model, key, import_extra("openai", "eval")
        self._refuses_max_tokens = False
        connection = self._openai.DefaultAsyncHttpxClient(event_hooks={"response": [_set_true_status]})
        self._client = self._openai.AsyncOpenAI(
            base_url=base_url, api_key=key or "none", max_retries=retries, timeout=timeout, http_client=connection
        )

    async def ask(self, messages: list[Message], **parameters: Any) -> Reply:
        """Requests a reply, and retries if it is empty or broken off.

        An empty reply counts as the model's own only if the model ran out of tokens, refused, only reasoned, or made a
        malformed tool call.
        """
        messages = [message | {"content": NO_REPLY} if _is_blank(message) else message for message in messages]
        for _ in range(_EMPTY_TRIES):
            completion = await self._complete(messages, parameters)
            choice, usage = (completion.choices or [_Choice()])[0], completion.usage or _Usage()
            message, reasons = choice.message or _Message(), f"{choice.finish_reason} {choice.native_finish_reason}"
            reply = Reply(message.text, choice.finish_reason, usage.prompt_tokens, usage.completion_tokens)
            finish = (choice.finish_reason or "").partition(":")[0].lower()
            if _OUT_OF_CONTEXT in reasons and not reply.text.strip():
                raise TooLargeError("context", _OUT_OF_CONTEXT)
            is_whole = reply.text.strip() or finish in ("length", "max_tokens", "refusal") or message.has_reasoned
            if _MALFORMED_CALL.search(reasons) or (is_whole and finish not in _BROKEN_OFF):
                return reply
        cause = f" ({self._describe(choice.finish_reason)})" if choice.finish_reason else ""
        raise NoReplyError(f"The server sent an empty reply, or broke it off{cause}.")

    async def close(self) -> None:
        await self._client.close()

    async def _complete(self, messages: list[Message], parameters: dict[str, Any]) -> _Completion:
        if "max_tokens" in parameters and (self._refuses_max_tokens or "max_completion_tokens" in parameters):
            parameters = {"max_completion_tokens": parameters["max_tokens"], **parameters}
            del parameters["max_tokens"]
        body = {"model": self.model, "messages": messages, **parameters}
        try:
            text = await self._client.post("/chat/completions", cast_to=str, body=body)
        except self._openai.APIStatusError as error:
            return await self._refused(error, messages, parameters)
        except self._openai.APIError as error:
            raise OutageError(self._describe(error)) from None
        try:
            return msgspec.convert(json.loads(text), _Completion)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise OutageError(f"The server's answer is no chat completion: {self._describe(error)}") from None

    async def _refused(self, error: Any, messages: list[Message], parameters: dict[str, Any]) -> _Completion:
        """Handles an HTTP error. It retries if the fault was in the limit on the reply's tokens, and otherwise raises.

        A malformed tool call is the exception: it gives an empty completion.
        """
        status, words, described = error.status_code, error.response.text, self._describe(error)
        if status in (401, 404):
            raise ValueError(f"Check the address, the model's name and the key. {described}") from None
        if status == 400 and _MALFORMED_CALL.search(words):
            return _Completion([_Choice(finish_reason="malformed_function_call")])
        limit, is_about_the_reply = limit_met(status, words), status == 400 and any(x in words for x in _TOKEN_LIMITS)
        wants_less = limit == "context" or (is_about_the_reply and re.search("too large|greater than|>", words))
        if wants_less and parameters.keys() & set(_TOKEN_LIMITS):
            # Servers count the reply's token limit against the context. Without a limit, the reply gets whatever room
            # is left.
            return await self._complete(messages, {x: parameters[x] for x in parameters if x not in _TOKEN_LIMITS})
        if is_about_the_reply and "max_completion_tokens" in words and "max_tokens" in parameters:
            self._refuses_max_tokens = True
            return await self._complete(messages, parameters)
        if limit:
            raise TooLargeError(limit, described) from None
        raise (OutageError if status in (402, 408, 429) or status >= 500 else NoReplyError)(described) from None

    def _describe(self, error: object) -> str:
        text = printable(str(error))
        return " ".join((text.replace(self._key, "<key>") if self._key else text).split())[:500]


def _is_blank(message: Message) -> bool:
    return message["role"] == "assistant" and not message["content"].strip()


async def _set_true_status(response: Any) -> None:
    """Corrects a misleading HTTP status, since the client decides by the status whether to retry.

    OpenRouter sends an error in the body of a 200. Others send 500 for a request that can never succeed.
    """
    await response.aread()
    if response.status_code == 200:
        with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
            body = response.json()
            body = body[0] if isinstance(body, list) else body
            if error := body.get("error") or (body if body.get("object") == "error" else body["choices"][0]["error"]):
                code = str(error.get("code")) if isinstance(error, dict) else ""
                response.status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else 500
    if response.status_code in (500, 502) and (limit_met(500, response.text) or _MALFORMED_CALL.search(response.text)):
        response.status_code = 400
