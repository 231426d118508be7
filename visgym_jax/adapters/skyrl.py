"""For SkyRL. Importing this registers the environment `visgym_jax` with `skyrl-gym`, from the extra `skyrl`."""

from collections.abc import Mapping
from typing import Any

from visgym_jax.adapters.seat import Seat, referee_for
from visgym_jax.chat.turns import Message, Turn, as_text
from visgym_jax.host.rows import read_row
from visgym_jax.support.validation import import_extra

_Base: Any = import_extra("skyrl_gym.envs.base_text_env", "skyrl").BaseTextEnv


class VisGymEnv(_Base):
    """One episode.

    Args:
        env_config: Any keywords of `TextBatch`, and the `task` of the rows that name none.
        extras: The row of the data set. SkyRL adds its `max_turns`, after which the episode ends.
    """

    def __init__(self, env_config: Mapping[str, Any] | None = None, extras: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._row = read_row(extras or {}, other_columns=True)
        config = dict(env_config or {}) | ({"task": self._row.task} if self._row.task else {})
        self._seat = Seat(referee_for(config, "SkyRL"))
        self.max_turns = (extras or {}).get("max_turns")
        self._metrics = {"success": 0.0, "steps": 0, "replies_without_action": 0}

    def init(self, prompt: list[Message]) -> tuple[list[Message], dict[str, Any]]:
        """The row's prompt, with the first turn added to its last message if that is the user's."""
        turn, messages = self._seat.reset(self._row), list(prompt)
        own = messages.pop()["content"] if messages and messages[-1]["role"] == "user" else []
        own = [{"type": "text", "text": own}] * bool(own) if isinstance(own, str) else list(own)
        return [*turn.opening.preamble, *messages, _message(turn, own)], {}

    def step(self, action: str) -> dict[str, Any]:
        turn = self._seat.step(action)
        self.turns += 1
        unread = self._metrics["replies_without_action"] + (turn.outcome == "unparsable")
        self._metrics = {"success": self._seat.turn.reward, "steps": turn.steps, "replies_without_action": unread}
        done = turn.done or self.turns == self.max_turns
        return {
            "observations": [] if done else [_message(turn, [])],
            "reward": turn.shaped_reward,
            "done": done,
            "metadata": {"outcome": turn.outcome, "success": turn.reward == 1},
        }

    def get_metrics(self) -> dict[str, Any]:
        return dict(self._metrics)

    def close(self) -> None:
        self._seat.leave()


def _message(turn: Turn, before: list[dict[str, Any]]) -> Message:
    parts = before + turn.told
    return {"role": "user", "content": as_text(parts) if all("text" in x for x in parts) else parts}


import_extra("skyrl_gym.envs", "skyrl").register("visgym_jax", f"{__name__}:VisGymEnv")
