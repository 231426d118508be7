"""Gathers the calls of many coroutines, each with one episode, into batches."""

import asyncio

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn


class Pool:
    """For one event loop at a time. Replies that arrive before the loop next runs are stepped together."""

    def __init__(self, chat: TextBatch) -> None:
        self.chat = chat
        self._waiting: list[tuple[int, str, asyncio.Future[Turn]]] = []

    async def step(self, number: int, reply: str) -> Turn:
        self.chat.check(number, reply)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        self._waiting.append((number, reply, future := loop.create_future()))
        return await future

    def _flush(self) -> None:
        """Several replies for one conversation are taken in the order of their coming."""
        while self._waiting:
            calls, self._waiting = self._waiting, []
            replies, futures = {}, {}
            for number, reply, future in calls:
                if number in replies:
                    self._waiting.append((number, reply, future))
                elif number not in self.chat:
                    future.cancel()
                elif not future.cancelled():
                    replies[number], futures[number] = reply, future
            try:
                for number, turn in self.chat.step(replies).items():
                    futures[number].set_result(turn)
            except Exception as error:  # It belongs to the callers, who would otherwise wait for ever.
                for future in futures.values():
                    future.set_exception(error)
