"""For VAGEN, and through it verl. Register `visgym_jax.adapters.vagen.VisGymEnv` under `env_registry`."""

from collections.abc import Mapping
from typing import Any

from visgym_jax.adapters.seat import Seat, blocks, referee_for
from visgym_jax.chat.turns import Turn
from visgym_jax.host.rows import read_row

Observation = dict[str, Any]

_WON_ABOVE = 0.99  # Whatever `success` says, VAGEN's evaluation counts an episode as won if its last reward is higher.


class VisGymEnv:
    """`env_config` has `task`, and may have `difficulty` and keywords of `TextBatch`.

    If `task` is a list, the seed chooses among them. The reward is the turn's `shaped_reward`.
    The instructions depend on the episode, so they come with its first turn. Where VAGEN keeps only the present turn,
    set `repeat_instructions`.
    """

    def __init__(self, env_config: Mapping[str, Any]) -> None:
        config = dict(env_config)
        self._row = {"difficulty": config.pop("difficulty", None)}
        self._seat = Seat(referee_for(config, "VAGEN"))
        if (shaping := self._seat.referee.menu.pay.shaping) > _WON_ABOVE:
            raise ValueError(
                f"VAGEN takes a last reward over {_WON_ABOVE} for a win, and with shaping={shaping} a lost episode "
                f"could end with one. Set shaping to {_WON_ABOVE} or less."
            )

    async def system_prompt(self) -> Observation:
        """The knob `system`, or one sentence that suits any task."""
        system = self._seat.referee.protocol.system
        return {"obs_str": "You solve a task in steps, with one action in each reply." if system is None else system}

    async def reset(self, seed: int | None, **row: Any) -> tuple[Observation, dict[str, Any]]:
        """VAGEN passes only a seed. The config gives the rest of the row."""
        return _observation(self._seat.reset(read_row(self._row | row | {"seed": seed}))), {}

    async def step(self, action_str: str) -> tuple[Observation, float, bool, dict[str, Any]]:
        """Takes a reply. VAGEN ends an episode when `success` is true, so only a winning stop sets it."""
        turn = self._seat.step(action_str)
        info = {"success": turn.reward == 1, "outcome": turn.outcome}
        return _observation(turn), turn.shaped_reward, turn.done, info

    async def close(self) -> None:
        """Frees the episode."""
        self._seat.leave()


def _observation(turn: Turn) -> Observation:
    parts = blocks(turn)
    text = "\n".join(part["text"].replace("<image>", "< image>") if "text" in part else "<image>" for part in parts)
    images = [part["image"] for part in parts if "image" in part]
    return {"obs_str": text} | ({"multi_modal_input": {"<image>": images}} if images else {})
