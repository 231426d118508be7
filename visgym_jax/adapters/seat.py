"""One conversation at a time, as the trainers of language models want it."""

import io
import json
import threading
from collections.abc import Mapping
from typing import Any

from PIL import Image

from visgym_jax.chat.referee import Referee
from visgym_jax.chat.turns import Turn
from visgym_jax.chat.views import jpeg_of
from visgym_jax.host.rows import Row

_REFEREES: dict[str, Referee] = {}
_MAKING = threading.Lock()


class Seat:
    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self._turn: Turn | None = None

    def __getstate__(self) -> tuple[Referee, list[Turn]]:
        """Lists earlier turns first, since `pickle` would otherwise recurse once for each turn."""
        return self.referee, self._turn.trail() if self._turn else []

    def __setstate__(self, state: tuple[Referee, list[Turn]]) -> None:
        self.referee, turns = state
        self._turn = turns[-1] if turns else None

    @property
    def turn(self) -> Turn:
        if self._turn is None:
            raise ValueError("Call reset first.")
        return self._turn

    def reset(self, row: Row) -> Turn:
        """Starts a new episode. If that raises, the current episode is kept."""
        self._turn = self.referee.open(row)
        return self._turn

    def step(self, reply: str) -> Turn:
        turn = self.referee.answer(self.turn, reply)
        self._turn = self.turn if self.turn.done else turn
        return turn

    def leave(self) -> None:
        self._turn = None

    @property
    def earned(self) -> float:
        return sum(turn.shaped_reward for turn in self.turn.trail())


def referee_for(config: Mapping[str, Any], trainer: str) -> Referee:
    """A trainer makes an environment for each episode. Those with equal configs share a referee, and so their data.

    `config` has `task`, and any keywords of `TextBatch`.
    """
    if config.get("task") is None:
        raise ValueError("The environment's config needs `task`, such as maze_2d/easy.")
    if config.get("history") is not None:
        raise ValueError(f"{trainer} keeps the conversation itself, so `history` cannot shorten it. Leave it out.")
    with _MAKING:
        if (key := json.dumps(dict(config), sort_keys=True, default=_plain)) not in _REFEREES:
            options = json.loads(key)
            _REFEREES[key] = Referee(options.pop("task"), **options)
        return _REFEREES[key]


def _plain(value: Any) -> Any:
    """Converts OmegaConf's containers, and paths, to values that JSON can hold."""
    return dict(value) if isinstance(value, Mapping) else list(value) if hasattr(value, "__iter__") else str(value)


def blocks(turn: Turn) -> list[dict[str, Any]]:
    """What is told in a turn, with Pillow images that are decoded from the same JPEGs that an evaluation sends."""
    return [
        part
        if "text" in part
        else {"type": "image", "image": Image.open(io.BytesIO(jpeg_of(part["image_url"]["url"])))}
        for part in turn.told
    ]
