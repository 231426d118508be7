"""For Stable-Baselines3: all of its environments as one batch. It needs the extra `sb3`."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from visgym_jax.adapters.vector import VectorEnv
from visgym_jax.support.validation import import_extra, require_known

_Base: Any = import_extra("stable_baselines3.common.vec_env", "sb3").VecEnv

_METHODS = ("action_masks", "get_init_state", "get_prompt", "render")
"""Those of `VectorEnv` that give a result for each slot."""


class VecEnv(_Base):
    """It takes flat actions. The keywords are those of `VectorEnv`, such as `shaping`, and the task's options."""

    def __init__(self, task_id: str, num_envs: int, **options: Any) -> None:
        self.vector = VectorEnv(task_id, num_envs, actions="flat", autoreset_mode="SameStep", **options)
        self._totals, self._began = np.zeros((num_envs, 2)), time.monotonic()  # Each episode's return and length.
        super().__init__(num_envs, self.vector.single_observation_space, self.vector.single_action_space)

    def reset(self) -> np.ndarray:
        require_known("reset option", [name for each in self._options for name in each], ["init_state", "difficulty"])
        options = {"init_states": [each.get("init_state") for each in self._options]}
        options["difficulty"] = [each.get("difficulty", 1) for each in self._options]
        frames, _ = self.vector.reset(seed=self._seeds, options=options)
        self._totals[:] = 0
        self._reset_seeds()
        self._reset_options()
        return frames

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        frames, rewards, terminated, truncated, info = self.vector.step(self._actions)
        columns = zip(info["outcome"].tolist(), info["is_success"].tolist(), truncated.tolist(), strict=True)
        infos = [{"outcome": outcome, "is_success": won, "TimeLimit.truncated": cut} for outcome, won, cut in columns]
        self._totals += np.stack([rewards, np.ones_like(rewards)], axis=1)
        for slot in np.flatnonzero(done := terminated | truncated):
            infos[slot]["terminal_observation"] = info["final_obs"][slot]
            earned, length = self._totals[slot].tolist()  # As `Monitor` gives them, for SB3's log.
            infos[slot]["episode"] = {"r": earned, "l": int(length), "t": time.monotonic() - self._began}
        self._totals[done] = 0
        return frames, rewards, done, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[np.ndarray]:
        return self.vector.render()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        name = f"single_{attr_name}" if attr_name in ("action_space", "observation_space") else attr_name
        return [getattr(self.vector, name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(f"The slots are one batch, so {attr_name!r} cannot be set. Pass options to VecEnv.")

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        require_known("method of the batch", [method_name], _METHODS)
        results = getattr(self.vector, method_name)(*method_args, **method_kwargs)
        return [results[slot] for slot in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
