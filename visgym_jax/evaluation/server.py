"""A model behind an OpenAI-compatible server."""

import json
import re
import urllib.parse
import warnings
from typing import Any, NamedTuple

import msgspec

from visgym_jax.chat.turns import Message
from visgym_jax.evaluation import refusals
from visgym_jax.evaluation.completions import Choice, Completion, Usage, text_and_reasoning
from visgym_jax.support.validation import abridged, import_extra, printable
from visgym_jax.text import reasoning

NO_REPLY = "(no reply)"
"""What stands for an empty reply in later requests, since strict servers refuse an empty turn."""

_EMPTY_TRIES = 3
_BROKEN_OFF = ("error", "abort", "content_filter")
_OUT_OF_TOKENS = ("length", "max_tokens")
_OUT_OF_CONTEXT = "model_context_window_exceeded"
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_SHORTEST_SECRET = 12  # A shorter key, such as "EMPTY", may occur in a reply by chance.


class NoReplyError(Exception):
    """The server's failure, which says nothing of the model's skill."""


class OutageError(NoReplyError):
    """A failure that other requests will meet too."""


class RefusedError(NoReplyError):
    """The server will not take this request. Asking again would not help."""


class TooLargeError(RefusedError):
    """The request exceeds a limit on its size."""

    def __init__(self, limit: refusals.Limit, message: str) -> None:
        super().__init__(message)
        self.limit = limit


class Reply(NamedTuple):
    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning: str | None = None  # What the server sent apart from the text.
    provider: str | None = None  # Behind a gateway. Each counts tokens in its own way.


class Server:
    """The client waits and tries again after a rate limit, a timeout or a server error, `retries` times."""

    def __init__(self, base_url: str, model: str, key: str | None, *, retries: int = 6, timeout: float = 600) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise ValueError("The server's address must begin with http:// or https://, and usually ends in /v1.")
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("The key holds a line break, or another character that cannot be sent.")
        self.model, self._key, self._openai = model, (key or "").strip(), import_extra("openai", "eval")
        self.replies = self.unanswered = 0  # The second counts the replies that held reasoning alone.
        self._refuses_max_tokens, self._retries, self._told = False, retries, set[object]()
        connection = self._openai.DefaultAsyncHttpxClient(event_hooks={"response": [self._correct]})
        self._client = self._openai.AsyncOpenAI(
            base_url=base_url, api_key=self._key or "none", max_retries=retries, timeout=timeout, http_client=connection
        )

    async def ask(self, messages: list[Message], **parameters: Any) -> Reply:
        """Requests a reply, and retries if it is empty or broken off.

        An empty reply counts as the model's own only if the model ran out of tokens, refused, only reasoned, or made a
        malformed tool call.
        """
        messages = [message | {"content": NO_REPLY} if _is_blank(message) else message for message in messages]
        for _ in range(_EMPTY_TRIES):
            reply, reasons, body = await self._complete(messages, parameters)
            finish = (reply.finish_reason or "").partition(":")[0].lower()
            has_words = reply.text.strip() or reply.reasoning is not None
            if _OUT_OF_CONTEXT in reasons and not has_words:
                raise TooLargeError("context", _OUT_OF_CONTEXT)
            is_whole = has_words or finish in (*_OUT_OF_TOKENS, "refusal")
            if refusals.MALFORMED_CALL.search(reasons) or (is_whole and finish not in _BROKEN_OFF):
                self._count(reply, is_cut_off=finish in _OUT_OF_TOKENS)
                return reply
        cause = self._describe(reply.finish_reason or refusals.words_of(body))
        raise NoReplyError(f"The server sent an empty reply, or broke it off{f': {cause}' if cause else '.'}")

    async def close(self) -> None:
        await self._client.close()

    async def _complete(self, messages: list[Message], parameters: dict[str, Any]) -> tuple[Reply, str, str]:
        """One reply, every finish reason that came with it, and the body of the response."""
        if "max_tokens" in parameters and (self._refuses_max_tokens or "max_completion_tokens" in parameters):
            parameters = {"max_completion_tokens": parameters["max_tokens"], **parameters}
            del parameters["max_tokens"]
        request = {"model": self.model, "messages": messages, **parameters}
        try:
            body = await self._client.post("/chat/completions", cast_to=str, body=request)
        except self._openai.APIStatusError as error:
            return await self._refused(error.response, messages, parameters)
        except self._openai.APIError as error:
            raise OutageError(self._describe(f"{error} {error.__cause__ or ''}")) from None
        try:
            completion = msgspec.convert(json.loads(body), Completion)
            choice, usage = (completion.choices or [Choice()])[0], completion.usage or Usage()
            text, thought = text_and_reasoning(choice.message or {})
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            said = self._describe(refusals.words_of(body)) or error
            raise OutageError(f"The server's answer is no chat completion: {said}") from None
        provider = completion.provider if isinstance(completion.provider, str) else None
        finish, thought, provider = (x and self._storable(x) for x in (choice.finish_reason, thought, provider))
        reply = Reply(self._storable(text), finish, usage.prompt_tokens, usage.completion_tokens, thought, provider)
        return reply, f"{finish} {choice.native_finish_reason}", body

    async def _refused(
        self, response: Any, messages: list[Message], parameters: dict[str, Any]
    ) -> tuple[Reply, str, str]:
        """Handles an HTTP error. It retries if the fault was in the limit on the reply's tokens, and otherwise raises.

        A malformed tool call is the exception: it gives an empty reply.
        """
        status, words, said = response.status_code, refusals.words_of(response.text), response.extensions["said"]
        if status in (401, 404):
            raise ValueError(f"Check the address, the model's name and the key. {said}") from None
        if status in (402, 408, 429) or status >= 500:
            raise OutageError(said) from None
        if status == 400 and refusals.MALFORMED_CALL.search(words):
            return Reply("", "malformed_function_call"), "malformed_function_call", response.text
        limit = refusals.limit_met(status, words)
        is_about_the_reply = status == 400 and any(x in words for x in _TOKEN_LIMITS)
        wants_less = limit == "context" or (is_about_the_reply and re.search("too large|greater than|>", words))
        if wants_less and parameters.keys() & set(_TOKEN_LIMITS):
            # Servers count the reply's token limit against the context. Without a limit, the reply gets whatever room
            # is left.
            return await self._complete(messages, {x: parameters[x] for x in parameters if x not in _TOKEN_LIMITS})
        if is_about_the_reply and "max_completion_tokens" in words and "max_tokens" in parameters:
            self._refuses_max_tokens = True
            return await self._complete(messages, parameters)
        raise (TooLargeError(limit, said) if limit else RefusedError(said)) from None

    async def _correct(self, response: Any) -> None:
        """Gives a refusal its true status, and keeps its words, which some releases of the client drop."""
        await response.aread()
        if (status := refusals.stated_status(response.status_code, response.text)) == 200:
            return
        words = refusals.words_of(response.text)
        response.status_code = refusals.true_status(status, words)
        response.extensions["said"] = said = self._describe(f"HTTP {status}: {words or response.reason_phrase}")
        if self._retries and (response.status_code == 429 or response.status_code >= 500):
            self._tell(response.status_code, f"Waiting to try again. The server said: {said}")

    def _count(self, reply: Reply, *, is_cut_off: bool) -> None:
        self.replies += 1
        thought, answer = reasoning.split(reply.text)
        if not answer.strip() and (thought or reply.reasoning is not None or is_cut_off):
            self.unanswered += 1
            cause = (
                "It ran out of tokens: if many do, begin again with a higher limit (--max-tokens)."
                if is_cut_off
                else "If many do, the server's reasoning parser or chat template may not suit the model."
            )
            self._tell(cause, f"A reply held reasoning alone, and no answer. {cause}")

    def _tell(self, kind: object, message: str) -> None:
        if kind not in self._told:
            self._told.add(kind)
            warnings.warn(message, stacklevel=1)

    def _storable(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # Half of a surrogate pair could be neither stored nor sent back.
        return self._without_key(text) if len(self._key) >= _SHORTEST_SECRET else text

    def _describe(self, words: str) -> str:
        return abridged(" ".join(printable(self._without_key(words)).split()))

    def _without_key(self, text: str) -> str:
        spellings = {self._key, json.dumps(self._key)[1:-1], urllib.parse.quote(self._key, safe="")}
        pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        return re.sub(pattern, "<key>", text) if self._key else text


def _is_blank(message: Message) -> bool:
    return message["role"] == "assistant" and not message["content"].strip()
