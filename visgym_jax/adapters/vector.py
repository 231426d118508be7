"""A `Batch` as a Gymnasium `VectorEnv` of NumPy arrays, for PyTorch loops."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import jax
import numpy as np
from gymnasium import error, spaces, vector
from gymnasium.vector import AutoresetMode

from visgym_jax.adapters.spaces import ActionSpace, PartsSpace, flat_space
from visgym_jax.core.actions import Action, require_actions
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.discrete import action_table
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Step
from visgym_jax.core.flat import FlatActions
from visgym_jax.core.shaping import read_shaping
from visgym_jax.host.slots import Flags, Slots
from visgym_jax.registry import make
from visgym_jax.runtime.devices import Device, find_device, host_device, using
from visgym_jax.runtime.entries import entry
from visgym_jax.support.validation import require_known

F = TypeVar("F", bound=Callable[..., Any])
Info = dict[str, Any]

_RESET_OPTIONS = ("reset_mask", "init_state", "init_states", "difficulty")


def _on_its_device(method: F) -> F:
    @entry
    @functools.wraps(method)
    def call(self: "VectorEnv", *args: Any, **kwargs: Any) -> Any:
        with using(self._device):
            return method(self, *args, **kwargs)

    return call  # type: ignore[return-value]


class VectorEnv(vector.VectorEnv):
    """Gymnasium's vector interface: many episodes, stepped and drawn in one batch. Observations are whole frames.

    Args:
        actions: `"dict"` takes `{"name": ..., "args": ...}`, as in an `Action`. `"flat"` takes numbers or vectors.
            `"text"` takes strings, and puts `outcome`, `reason` and `env_feedback` in `info` as text.
        autoreset_mode: One of Gymnasium's three, or its name. With `"SameStep"`, the end of a finished episode is in
            `info["final_obs"]` and `info["final_info"]`. Most of Gymnasium's wrappers need `"NextStep"`. With
            `"Disabled"`, a finished episode stays finished until you reset it.
        shaping: The reward for covering an episode's whole first distance.
        action_mask: Whether `info["action_mask"]` holds what `action_masks` gives.
        device: The CPU by default. Else a `jax.Device`, or a name such as `"gpu"` or `"cuda:1"`.
        **options: Those of `make`.
    """

    metadata = {  # noqa: RUF012
        "autoreset_mode": AutoresetMode.SAME_STEP,
        "render_modes": ["rgb_array"],
        "render_fps": 2,
    }

    @entry
    def __init__(
        self,
        task_id: str,
        num_envs: int,
        *,
        actions: Literal["dict", "flat", "text"] = "dict",
        autoreset_mode: str | AutoresetMode = "SameStep",
        shaping: float = 0.0,
        action_mask: bool = False,
        render_mode: str | None = "rgb_array",
        device: str | Device | None = None,
        **options: Any,
    ) -> None:
        self._kind = actions
        require_known("kind of actions", [self._kind], ("dict", "flat", "text"))
        mode: Any = getattr(autoreset_mode, "value", autoreset_mode)
        require_known("autoreset_mode", [mode], [each.value for each in AutoresetMode])
        if render_mode not in (None, "rgb_array"):
            raise ValueError(
                f"A VectorEnv draws frames, not {render_mode!r}. For the ASCII view, use vg.TextBatch, or "
                "gymnasium.make_vec with vectorization_mode='sync'."
            )
        self.autoreset_mode, self.render_mode = AutoresetMode(mode), render_mode
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._device = host_device() if device is None else find_device(device)
        with using(self._device):
            env = make(task_id, **options)
            if action_mask:
                action_table(env.actions)
            self._slots = Slots(env, num_envs, read_shaping(shaping))
        self.num_envs, self._flat, self._action_mask = num_envs, FlatActions(env.actions), action_mask
        kinds = {"dict": PartsSpace, "text": ActionSpace, "flat": lambda _: flat_space(self._flat)}
        self.single_action_space = kinds[self._kind](env.actions)  # type: ignore[operator]
        self.single_observation_space = spaces.Box(0, 255, env.frame_shape, np.uint8)
        self.action_space = vector.utils.batch_space(self.single_action_space, num_envs)
        self._done: Flags | None = None  # After the last step. None until the first reset.

    @functools.cached_property
    def observation_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        """The batched space. It is built lazily, since its bounds take four times the memory of the frames."""
        return vector.utils.batch_space(self.single_observation_space, self.num_envs)

    @property
    def batch(self) -> Batch:
        """The `Batch` that it steps."""
        return self._slots.batch

    @property
    @entry
    def state(self) -> BatchState:
        """The batch's state, committed to this environment's device so that operations on it stay there."""
        return jax.device_put(self._started().state, self._device)

    @_on_its_device
    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Slot i gets the seed `seed + i`, or its own from a list.

        `options` may have a `reset_mask` of the slots to restart, and an `init_state` for all of those or a list
        `init_states` with one for each slot. A slot whose entry is None draws its instance. `difficulty` is one number
        or one for each slot, and holds for a slot's episodes until it is next reset here.
        """
        options = options or {}
        require_known("reset option", options, _RESET_OPTIONS)
        mask = np.asarray(self._each("reset_mask", options.get("reset_mask", [True] * self.num_envs)))
        if mask.dtype != bool:
            raise ValueError(f"The reset_mask holds a flag for each slot, such as `terminated`, not {mask.dtype}.")
        if not mask.all():
            self._started()
        if isinstance(seed, int | np.integer) and not isinstance(seed, bool):
            seed = range(int(seed), int(seed) + self.num_envs)
        seeds = () if seed is None else self._each("seed", seed)
        init_states = options.get("init_states", [options.get("init_state")] * self.num_envs)
        self._slots.restart(mask, seeds, self._each("init_states", init_states), options.get("difficulty", 1))
        if seeds and seeds[0] is not None:
            super().reset(seed=int(seeds[0]))
        self._done = ~mask if self._done is None else self._done & ~mask
        return self._slots.frames(), self._with_mask({})

    @_on_its_device
    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Takes an action for each slot."""
        action, slots = self._read(actions), self._started()
        step, rewards = slots.step(action)
        terminated, truncated, results = (
            np.asarray(step.terminated),
            np.asarray(step.truncated),
            self._results(actions, step),
        )
        stepped = np.ones(self.num_envs, bool)
        # Slots that ended in the previous step ignored their action, and are reset in this one.
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            assert self._done is not None
            stepped = ~self._done
            terminated, truncated = terminated & stepped, truncated & stepped
        info, done = _masked(results, stepped), terminated | truncated
        restarting = ~stepped
        if self.autoreset_mode == AutoresetMode.SAME_STEP and done.any():
            frames, restarting = np.full(self.num_envs, None), done
            for slot, frame in zip(np.flatnonzero(done), slots.frames_of(np.flatnonzero(done)), strict=True):
                frames[slot] = frame
            info |= {"final_obs": frames, "_final_obs": done.copy()}
            info |= {"final_info": _masked(results, done), "_final_info": done.copy()}
        if restarting.any():
            slots.restart(restarting)
        self._done = done & ~restarting
        return slots.frames(), rewards, terminated, truncated, self._with_mask(info)

    @_on_its_device
    def render(self) -> tuple[np.ndarray, ...]:
        """Each slot's frame."""
        return tuple(self._started().frames())

    @_on_its_device
    def action_masks(self) -> np.ndarray:
        """For each slot, which of the numbered actions the rules allow now."""
        return self._started().action_masks()

    @_on_its_device
    def get_prompt(self) -> tuple[str, ...]:
        """Each slot's instructions."""
        return tuple(map(self.batch.env.text.prompt, self._started().each()))

    @_on_its_device
    def get_init_state(self) -> tuple[dict[str, Any], ...]:
        """Each slot's instance as it now stands, for `reset`."""
        return tuple(map(self.batch.env.to_init_state, self._started().each()))

    def _started(self) -> Slots:
        if self._done is None:
            raise error.ResetNeeded("Call reset first, for all slots.")
        return self._slots

    def _each(self, name: str, values: Any) -> list[Any]:
        is_list = isinstance(values, Sequence) or np.ndim(values) == 1
        if isinstance(values, str) or not is_list or len(values) != self.num_envs:
            found = len(values) if is_list and not isinstance(values, str) else f"a {type(values).__name__}"
            raise ValueError(f"Expected {name} to have an entry for each of the {self.num_envs} slots, not {found}.")
        return list(values)

    def _read(self, actions: Any) -> Action:
        env = self.batch.env
        if self._kind == "flat":
            return self._flat.decode(np.asarray(actions), (self.num_envs,))
        if self._kind == "text":
            parsed = map(env.text.parse, self._each("actions", actions))
            return Action(*map(np.stack, zip(*parsed, strict=True)))  # type: ignore[arg-type]
        try:
            names, args = np.asarray(actions["name"]), np.asarray(actions["args"], np.float32)
            action = Action(names, args)  # type: ignore[arg-type]
        except (KeyError, IndexError, TypeError):
            raise ValueError(
                'Actions are a dictionary, {"name": names, "args": args}. For one number or vector each, pass '
                'actions="flat".'
            ) from None
        require_actions(action, env.actions.width, (self.num_envs,))
        return _nearest(env, action)  # It changes only actions that are outside the action space.

    def _results(self, actions: Any, step: Step) -> dict[str, np.ndarray]:
        results = {"outcome": np.asarray(step.outcome), "is_success": np.asarray(step.reward) > 0}
        if self._kind == "text":
            steps = (Step(*row) for row in zip(*step[:5], strict=True))
            told = np.array(list(map(self.batch.env.text.result, actions, steps)), object)
            results |= dict(zip(("outcome", "reason", "env_feedback"), told.T, strict=True))
        return results

    def _with_mask(self, info: Info) -> Info:
        if self._action_mask:  # Gymnasium's `Discrete.sample` takes masks of this dtype.
            info |= _masked({"action_mask": self._slots.action_masks().astype(np.int8)}, np.ones(self.num_envs, bool))
        return info


def make_vec(task_id: str, num_envs: int, **options: Any) -> VectorEnv:
    """What `gymnasium.make_vec` calls. Its defaults are those of Gymnasium's own vector environments over our task."""
    defaults: Info = {"actions": "text", "autoreset_mode": "NextStep"}
    return VectorEnv(task_id, num_envs, **defaults | options)


def _masked(entries: dict[str, np.ndarray], slots: Flags) -> Info:
    """In Gymnasium's form: `info["_name"]` flags the slots that have the entry `name`, and the others hold a blank."""
    info: Info = {}
    for name, values in entries.items():
        info[name], info[f"_{name}"] = values.copy(), slots.copy()
        info[name][~slots] = None if values.dtype == object else 0
    return info


@jax.jit
def _nearest(env: Env, actions: Action) -> Action:
    return jax.vmap(lambda action: env.actions.nearest(action, usual=False))(actions)
