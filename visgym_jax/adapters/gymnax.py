"""For libraries that train on gymnax environments, such as rejax. It needs the extra `gymnax`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, PRNGKeyArray, UInt32

from visgym_jax import registry
from visgym_jax.core.batch import for_a_batch
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, pick
from visgym_jax.core.flat import FlatActions
from visgym_jax.core.restarts import Restart, restarted
from visgym_jax.core.shaping import read_shaping, shaped_reward
from visgym_jax.core.windows import refreshed
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.entries import entry, program
from visgym_jax.support.validation import import_extra

_Base: Any = import_extra("gymnax.environments.environment", "gymnax").Environment
_spaces = import_extra("gymnax.environments.spaces", "gymnax")

_TELLS_ENDS_APART = hasattr(_Base, "is_truncated")
"""From gymnax 1.0 on, the base class's `step` gives `terminated` and `truncated`. Before that it gave one `done`."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvParams:
    # Its leaves are the photos. Passed as parameters, they are not baked into a compiled program as constants.
    env: Env
    max_steps_in_episode: int = dataclasses.field(metadata={"static": True})

    replace = dataclasses.replace

    @property
    def capped(self) -> Env:
        settings = dataclasses.replace(self.env.settings, max_steps=self.max_steps_in_episode)
        return dataclasses.replace(self.env, settings=settings)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvState:
    episode: State  # For the methods of `params.env`.
    first_distance: Float32[Array, ""]  # 0 without shaping.

    replace = dataclasses.replace

    @property
    def time(self) -> Array:
        return self.episode.steps


def make(task_id: str, /, *, shaping: float = 0.0, dtype: Any = np.float32, **options: Any) -> tuple[Any, EnvParams]:
    """An environment with flat actions, and its parameters. Frames run from 0 to 1, or with `dtype=uint8` to 255."""
    if np.dtype(dtype) != np.uint8 and not jnp.issubdtype(dtype, jnp.floating):
        raise ValueError(f"Frames are uint8 or of a floating dtype, not {np.dtype(dtype)}.")
    env = GymnaxEnv(for_a_batch(registry.make(task_id, **options)), read_shaping(shaping), np.dtype(dtype))
    return env, env.default_params


class GymnaxEnv(_Base):
    """`step` gives what the installed gymnax's own would, but makes new instances only for the episodes that end."""

    def __init__(self, env: Env, shaping: float, dtype: np.dtype) -> None:
        self._env, self._flat, self._shaping, self._dtype = env, FlatActions(env.actions), shaping, dtype

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnaxEnv":
        """Returns itself, since it is immutable. rejax deep-copies its configuration, and need not copy the photos."""
        return self

    @functools.partial(program, static_argnames="self")
    def step(self, key: PRNGKeyArray, state: EnvState, action: ArrayLike, params: EnvParams | None = None) -> Any:
        params = params or self.default_params
        step_key, reset_key = jax.random.split(key)
        # Unless the caller reads `final_observation`, the compiler removes the drawing of `last_frame` as dead code.
        last_frame, state, reward, end, info = self.step_env(step_key, state, action, params)
        terminated, truncated, done = state.episode.terminated, state.episode.truncated, state.episode.done

        # `env.reset(key)` is episode 0 of the seed that is the key's data.
        one = pick((state.episode, Draws.words_of(reset_key), done), None)
        episode = pick(_restart(params.capped, *one), 0)
        state = EnvState(episode, jnp.where(done, self._distance(episode, params), state.first_distance))
        if not _TELLS_ENDS_APART:
            return self.get_obs(state, params), state, reward, end, info
        return (
            self.get_obs(state, params),
            state,
            reward,
            terminated,
            truncated,
            info | {"final_observation": last_frame},
        )

    @entry
    def step_env(self, key: PRNGKeyArray, state: EnvState, action: ArrayLike, params: EnvParams) -> Any:
        decoded = self._flat.decode(jax.lax.stop_gradient(jnp.asarray(action)))
        episode, step = params.capped.step(state.episode, decoded)
        distances = self._distance(state.episode, params), self._distance(episode, params), state.first_distance
        reward, state = shaped_reward(step.reward, self._shaping, *distances), EnvState(episode, state.first_distance)
        info = {"outcome": step.outcome, "is_success": step.reward > 0, "discount": 1 - jnp.float32(step.terminated)}
        info |= {"terminated": step.terminated, "truncated": step.truncated}
        return self.get_obs(state, params), state, reward, step.terminated if _TELLS_ENDS_APART else step.done, info

    def reset_env(self, key: PRNGKeyArray, params: EnvParams) -> tuple[Array, EnvState]:
        episode = params.capped.reset(key)
        state = EnvState(episode, self._distance(episode, params))
        return self.get_obs(state, params), state

    @entry
    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: PRNGKeyArray | None = None) -> Array:
        frame = (params or self.default_params).env.render(state.episode)
        return frame if self._dtype == np.uint8 else (frame / 255).astype(self._dtype)

    def refresh(self, key: PRNGKeyArray, states: EnvState, params: EnvParams) -> EnvParams:
        """Outside jit: parameters whose window of files has moved on, and still holds the items of `states`."""
        return params.replace(env=refreshed(params.env, key, states.episode))

    def is_terminated(self, state: EnvState, params: EnvParams) -> Array:
        return state.episode.terminated

    def is_truncated(self, state: EnvState, params: EnvParams) -> Array:
        return state.episode.truncated

    def is_terminal(self, state: EnvState, params: EnvParams) -> Array:
        return state.episode.terminated if _TELLS_ENDS_APART else state.episode.done

    @property
    def default_params(self) -> EnvParams:
        return EnvParams(self._env, self._env.max_steps)

    @property
    def name(self) -> str:
        return self._env.id

    @property
    def num_actions(self) -> int:
        return self._flat.size

    def action_space(self, params: EnvParams | None = None) -> Any:
        return _spaces.Discrete(self._flat.size) if self._flat.is_discrete else _spaces.Box(-1, 1, self._flat.shape)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        return _spaces.Box(0, 255 if self._dtype == np.uint8 else 1, self._env.frame_shape, self._dtype)

    def _distance(self, episode: State, params: EnvParams) -> Array:
        return params.env.distance(episode) if self._shaping else jnp.float32(0)


@jax.custom_batching.custom_vmap
def _restart(env: Env, episodes: State, seeds: UInt32[Array, "slots 2"], mask: Bool[Array, " slots"]) -> State:
    """Auto-reset with a custom batching rule.

    gymnax steps one episode under `vmap`, where a `cond` would generate an instance for every episode. The rule below
    sees the whole batch instead, and generates only for the episodes that ended.
    """
    return restarted(Restart(env, episodes, seeds, jnp.zeros(len(mask), jnp.int32), mask))[0]


@_restart.def_vmap
def _restart_as_one_batch(size: int, batched: list[Any], env: Env, *slots: Any) -> tuple[State, Any]:
    if any(jax.tree.leaves(batched[0])):  # Each row has data of its own.
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, batched[1:])
        structure: Any
        leaves, structure = jax.tree.flatten(env)
        own = [0 if is_batched else None for is_batched in jax.tree.leaves(batched[0])]
        episodes = jax.vmap(lambda bank, *rest: _restart.fun(structure.unflatten(bank), *rest), (own, *axes))(
            leaves, *slots
        )
    else:
        rows = jax.tree.map(lambda x, has: x if has else jnp.broadcast_to(x, (size, *x.shape)), [*slots], batched[1:])
        joined = _restart(env, *jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), rows))
        episodes = jax.tree.map(lambda leaf, old: leaf.reshape(old.shape), joined, rows[0])
    return episodes, jax.tree.map(lambda _: True, episodes)
