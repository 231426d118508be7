"""One episode at a time on Gymnasium: with text actions, as scripts for the reference expect, or with flat ones."""

import string
from collections.abc import Mapping
from typing import Any, Literal

import gymnasium
import numpy as np

from visgym_jax.adapters.spaces import ActionSpace, PictureSpace, flat_space
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.flat import FlatActions
from visgym_jax.core.interfaces import Frame, Task
from visgym_jax.host.episodes import Episode, Pay
from visgym_jax.host.instances import next_seed
from visgym_jax.host.menu import Menu
from visgym_jax.host.rows import Row, read_row
from visgym_jax.registry import describe
from visgym_jax.runtime.devices import on_host
from visgym_jax.runtime.forks import has_threads
from visgym_jax.support.validation import require_known, unknown


class TextEnv(gymnasium.Env[Any, Any]):
    """What `gymnasium.make("visgym_jax:<task>/<level>", **options)` returns. It runs on the CPU.

    Args:
        render_mode: With "ansi" the observation is the ASCII view, and the prompt describes that.
        seed: For the first reset, unless that is given one.
        crop: With False, frames keep the padding round a photo, so that all have one shape.
        actions: With "flat", actions are numbers or vectors, observations are whole frames, and `info` is as in
            `VectorEnv`.
        shaping: The reward for covering the episode's whole first distance.
        format_penalty: The cost of a text that is no action.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 2}  # noqa: RUF012
    jax_env: Env  #: The environment of the functional API. It runs on the CPU too.

    def __init__(
        self,
        task_id: str,
        render_mode: str | None = None,
        seed: int | None = None,
        crop: bool = True,
        *,
        actions: Literal["text", "flat"] = "text",
        shaping: float = 0.0,
        format_penalty: float = 0.0,
        **options: Any,
    ) -> None:
        require_known("kind of actions", [actions], ("text", "flat"))
        # A worker that `AsyncVectorEnv` has forked cannot use JAX. If it raised here, its parent would see only a
        # broken pipe. So it gets as far as its first reset, whose error Gymnasium passes on.
        if has_threads():
            self._menu = Menu([task_id], options, Pay.of(shaping, format_penalty), shares=True)
        self.jax_env = env = self._menu.drivers[task_id].env if has_threads() else describe(task_id, **options)
        self.render_mode = self._mode(render_mode or "rgb_array")
        if not env.text.has_ascii:
            self.metadata = self.metadata | {"render_modes": ["rgb_array"]}
        self._flat = FlatActions(env.actions) if actions == "flat" else None
        self._pixels, self._crop = self.render_mode != "ansi", crop and not self._flat
        self.action_space = flat_space(self._flat) if self._flat else ActionSpace(env.actions)
        self.observation_space = self._view_space()
        if not self._flat and type(env.rules).readings is not Task.readings:
            sample = env.task.readings(self._sample().state.task)
            vectors = {name: gymnasium.spaces.Box(-np.inf, np.inf, x.shape, np.float64) for name, x in sample.items()}
            self.observation_space = gymnasium.spaces.Dict({**vectors, "image": self.observation_space})
        self._first_seed, self._episode_seed = seed, 0
        self._episode: Episode | None = None

    @on_host
    def reset(
        self,
        *,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
        init_state: Mapping[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Starts the episode of `init_state`, or else that of the seed. `options` is a row, for this episode alone."""
        stated = {name: value for name, value in (("seed", seed), ("init_state", init_state)) if value is not None}
        row = read_row({"seed": self._first_seed, **(options or {}), **stated})
        driver = self._menu.driver(row)
        if (driver.env.frame_shape, driver.env.actions) != (self.jax_env.frame_shape, self.jax_env.actions):
            raise ValueError(
                f"The options {row.options} change the frame or the actions, and an environment's spaces are fixed. "
                "Make another environment, or give this one a resolution."
            )
        super().reset(seed=row.seed)
        seed, self._first_seed = next_seed(self.np_random) if row.seed is None else row.seed, None
        self._episode, self._episode_seed = driver.start(self._menu.pay, seed, row.init_state, row.difficulty), seed
        self.jax_env = driver.env
        return self._observation(self.render()), {} if self._flat else self._info(None, None, None)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes exactly one literal tuple, or a flat action. Any other text costs a step, and changes nothing."""
        before = self._begun()
        parsed = self._flat.decode(np.asarray(action)) if self._flat else before.env.text.parse(action)
        self._episode, frame = before.after(parsed, draw=self._pixels)
        step = self._episode.step
        assert step is not None
        if self._flat:
            info = {"outcome": int(step.outcome), "is_success": bool(step.reward)}
        else:
            info = self._info(*before.env.text.result(action, step))
            if before.pay.shaping:  # A shaped reward does not show whether the episode was won.
                info.setdefault("is_success", bool(step.reward))
        observation = self._observation(self.render() if frame is None else self._picture(frame))
        return observation, self._episode.shaped_reward, bool(step.terminated), bool(step.truncated), info

    @on_host
    def render(self, mode: str | None = None) -> Any:
        """The frame, or with `mode="ansi"` the ASCII view."""
        if self._mode(mode or self.render_mode) == "ansi":
            return self._begun().env.text.ascii(self.state)
        return self._picture(self._begun().frame())

    @property
    def state(self) -> State:
        """The episode's state in NumPy arrays, for use with `jax_env`."""
        return self._begun().state

    def action_masks(self) -> np.ndarray:
        """Which of the numbered actions the rules allow now."""
        return np.array(self._begun().env.discrete.mask(self.state))

    @on_host
    def get_prompt(self) -> str:
        """The instructions. Before the first reset, those of a sample episode."""
        episode = self._episode or self._sample()
        return episode.env.text.prompt(episode.state, ascii=not self._pixels)

    def get_init_state(self) -> dict[str, Any]:
        """The instance as it now stands, for `reset`."""
        return self._begun().env.to_init_state(self.state)

    def solve(self, *, strategy: str | None = None, num_steps: int | None = None, **options: Any) -> list[Any]:
        """Actions that win from the present state, the stop included. They depend on the seed of the episode."""
        env, strategies = self._begun().env, self.jax_env.solver.strategies
        # Flat actions cannot express `reorder`, so the default is the first strategy that does not need it.
        for each in strategies if self._flat and strategies and not strategy else [strategy]:
            plan = env.solve(self.state, strategy=each, num_steps=num_steps, seed=self._episode_seed, **options)
            texts = [env.text.format(move) for move in plan]
            actions = [self._flat.encode(env.text.parse(text)) for text in texts] if self._flat else texts
            if not any(action is None for action in actions):
                return actions
        raise ValueError("This solution has an action with no flat form, such as a reorder. Try another strategy.")

    def _begun(self) -> Episode:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("Call reset first.")
        return self._episode

    @on_host
    def _sample(self) -> Episode:
        return self._menu.start(Row(seed=0))

    def _view_space(self) -> gymnasium.Space[Any]:
        if not self._pixels:
            return gymnasium.spaces.Text(1 << 20, charset=string.printable)
        shape = self.jax_env.frame_shape
        return gymnasium.spaces.Box(0, 255, shape, np.uint8) if self._flat else PictureSpace(shape)

    def _observation(self, view: Any) -> Any:
        readings = {} if self._flat else self._begun().env.task.readings(self.state.task)
        return {**readings, "image": view} if readings else view

    def _picture(self, frame: Frame) -> np.ndarray:
        height, width = self._begun().env.renderer.extent(self.state.task) if self._crop else frame.shape[:2]
        return np.asarray(frame)[:height, :width].copy()

    def _mode(self, mode: str | None) -> str | None:
        if mode not in TextEnv.metadata["render_modes"]:
            raise unknown("render mode", mode, TextEnv.metadata["render_modes"])
        if mode == "ansi":
            self.jax_env.text.require_ascii()
        return mode

    def _info(self, outcome: str | None, reason: str | None, feedback: str | None) -> dict[str, Any]:
        task, state = self._begun().env.task, self.state.task
        return {
            "env_feedback": feedback,
            "outcome": outcome,
            "reason": reason,
            "state": task.progress(state),
            **task.info(state),
        }
