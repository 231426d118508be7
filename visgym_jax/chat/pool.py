"""Gathers the calls of many coroutines, each with one episode, into batches."""

import asyncio
import threading
import weakref

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn

_Call = tuple[int, str, asyncio.Future[Turn]]


class Pool:
    """Replies that arrive before their event loop next runs are stepped together. Any threads and loops may share it.

    Hold `lock` to add or drop conversations while other threads step.
    """

    def __init__(self, chat: TextBatch) -> None:
        self.chat, self.lock = chat, threading.RLock()
        self._waiting = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, list[_Call]]()

    def __reduce__(self) -> tuple[type["Pool"], tuple[TextBatch]]:
        return Pool, (self.chat,)

    async def step(self, number: int, reply: str) -> Turn:
        """The next turn of one conversation, as `TextBatch.step` gives it."""
        loop = asyncio.get_running_loop()
        with self.lock:
            self.chat.check(number, reply)
            if not (waiting := self._waiting.setdefault(loop, [])):
                loop.call_soon(self._flush, waiting)
            waiting.append((number, reply, future := loop.create_future()))
        return await future

    def _flush(self, waiting: list[_Call]) -> None:
        """Steps all waiting replies. Several for one conversation are taken in order of arrival."""
        with self.lock:
            while waiting:
                calls, replies, futures = waiting.copy(), {}, {}
                waiting.clear()
                for number, reply, future in calls:
                    if number in replies:
                        waiting.append((number, reply, future))
                    elif number not in self.chat:
                        future.cancel()
                    elif not future.cancelled():
                        replies[number], futures[number] = reply, future
                try:
                    for number, turn in self.chat.step(replies).items():
                        futures[number].set_result(turn)
                except Exception as error:  # Pass it on to the callers, who would otherwise wait for ever.
                    for future in futures.values():
                        future.set_exception(error)
