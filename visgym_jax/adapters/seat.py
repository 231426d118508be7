"""One episode at a time in a shared pool, as the trainers of language models want it."""

import io
from typing import Any

from PIL import Image

from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.turns import Turn
from visgym_jax.chat.views import jpeg_of


class SeatPool(Pool):
    """A pool that is pickled without its conversations. Each seat pickles its own, and so holds no other's."""

    def __reduce__(self) -> tuple[type[Pool], tuple[TextBatch]]:
        return SeatPool, (self.chat.emptied(),)


class Seat:
    def __init__(self, pool: SeatPool) -> None:
        self._pool = pool
        self._number: int | None = None

    def __getstate__(self) -> tuple[SeatPool, list[Turn]]:
        """Lists earlier turns first, since `pickle` would otherwise recurse once for each turn."""
        return self._pool, [] if self._number is None else self.turn.trail()

    def __setstate__(self, state: tuple[SeatPool, list[Turn]]) -> None:
        self._pool, turns = state
        self._number = next(iter(self._pool.chat.adopt(turns[-1:])), None)

    @property
    def turn(self) -> Turn:
        return self._pool.chat[self._taken()]

    def reset(self, seed: int, task: str | None = None) -> Turn:
        """Starts a new episode. If that raises, the current episode is kept."""
        with self._pool.lock:
            turns = self._pool.chat.openings([seed], (), task)
            self.leave()  # One conversation too many, even for a moment, could make the step compile again.
            (self._number,) = self._pool.chat.adopt(turns)
        return self.turn

    async def step(self, reply: str) -> Turn:
        return await self._pool.step(self._taken(), reply)

    def leave(self) -> None:
        if self._number is not None:
            with self._pool.lock:
                self._pool.chat.drop(self._number)
        self._number = None

    def _taken(self) -> int:
        if self._number is None:
            raise ValueError("Call reset first.")
        return self._number


def parts(turn: Turn) -> list[dict[str, Any]]:
    """What the player is told in a turn, as the content of a message in OpenAI's form."""
    return [{"type": "text", "text": "The episode is over."}] if turn.done else turn.content(opens=not turn.previous)


def blocks(turn: Turn) -> list[dict[str, Any]]:
    """Like `parts`, but with Pillow images, decoded from the same JPEGs that an evaluation sends."""
    return [
        part
        if "text" in part
        else {"type": "image", "image": Image.open(io.BytesIO(jpeg_of(part["image_url"]["url"])))}
        for part in parts(turn)
    ]
