"""For VAGEN, and through it verl. Register `visgym_jax.adapters.vagen.VisGymEnv` under `env_registry`."""

import json
import threading
from collections.abc import Mapping
from typing import Any

from visgym_jax.adapters.seat import Seat, SeatPool, blocks
from visgym_jax.chat.batch import TextBatch
from visgym_jax.chat.turns import Turn

Observation = dict[str, Any]

_WON_ABOVE = 0.99  # Whatever `success` says, VAGEN's evaluation counts an episode as won if its last reward is higher.

_POOLS: dict[str, SeatPool] = {}
_MAKING = threading.Lock()  # Threads that start together must not each make a pool.


def _pool(config: str) -> SeatPool:
    with _MAKING:
        if config not in _POOLS:
            options = json.loads(config)
            chat = TextBatch(options.pop("task"), **options)
            if chat.shaping > _WON_ABOVE:
                raise ValueError(
                    f"VAGEN takes a last reward over {_WON_ABOVE} for a win, and with shaping={chat.shaping} a lost "
                    f"episode could end with one. Set shaping to {_WON_ABOVE} or less."
                )
            _POOLS[config] = SeatPool(chat)
        return _POOLS[config]


class VisGymEnv:
    """`env_config` has `task`, and any keywords of `TextBatch`. Instances with equal ones share a pool.

    If `task` is a list, the seed chooses among them. The reward is the turn's `shaped_reward`.
    The instructions depend on the episode, so they come with its first turn. Where VAGEN keeps only the present turn,
    set `repeat_instructions`.
    """

    def __init__(self, env_config: Mapping[str, Any]) -> None:
        if "task" not in env_config:
            raise ValueError("The environment's config needs `task`, such as maze_2d/easy.")
        self._seat = Seat(_pool(json.dumps(dict(env_config), sort_keys=True, default=_plain)))

    async def system_prompt(self) -> Observation:
        return {"obs_str": "You solve a task in steps, with one action in each reply."}

    async def reset(self, seed: int) -> tuple[Observation, dict[str, Any]]:
        return _observation(self._seat.reset(seed)), {}

    async def step(self, action_str: str) -> tuple[Observation, float, bool, dict[str, Any]]:
        """Takes a reply. VAGEN ends an episode when `success` is true, so only a winning stop sets it."""
        turn = await self._seat.step(action_str)
        info = {"success": turn.reward == 1, "outcome": turn.outcome}
        return _observation(turn), turn.shaped_reward, turn.done, info

    async def close(self) -> None:
        self._seat.leave()


def _plain(value: Any) -> Any:
    """Converts OmegaConf's containers, and paths, to values that JSON can hold."""
    return dict(value) if isinstance(value, Mapping) else list(value) if hasattr(value, "__iter__") else str(value)


def _observation(turn: Turn) -> Observation:
    parts = blocks(turn)
    text = "\n".join(part["text"].replace("<image>", "< image>") if "text" in part else "<image>" for part in parts)
    images = [part["image"] for part in parts if "image" in part]
    return {"obs_str": text} | ({"multi_modal_input": {"<image>": images}} if images else {})
