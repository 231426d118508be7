"""The episodes behind a `VectorEnv`: a batch whose slots are restarted from the host, each from a seed of its own."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.utils import seeding
from jaxtyping import Array, Bool, Float32, Int, UInt8, UInt32

from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState, require_room
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step, pick
from visgym_jax.core.instances import read_difficulty, require_begun
from visgym_jax.core.restarts import Restart, restarted
from visgym_jax.core.windows import refreshed, windowed
from visgym_jax.data.banks.loader import is_due
from visgym_jax.host.instances import next_seed, require_easing, seed_words
from visgym_jax.runtime.entries import program
from visgym_jax.runtime.keys import in_numpy

_CHUNK = 16  # Chosen slots are drawn this many at a time, so that one program serves any number of them.

Flags = Bool[np.ndarray, " num_envs"]


class Slots:
    """Each slot draws the seeds of its episodes as one Gymnasium environment does, and so plays the same ones."""

    def __init__(self, env: Env, num_envs: int, shaping: float) -> None:
        self.batch = Batch(windowed(env), num_envs, shaping=shaping)
        require_room([self.batch], True, jax.random.key(0))
        self._first_env, self._steps, self._is_eased = self.batch.env, 0, False
        self._rngs: dict[int, np.random.Generator] = {}
        self.state = self.batch.blank()

    def restart(
        self,
        mask: Flags,
        seeds: Sequence[int | None] = (),
        init_states: Sequence[Mapping[str, Any] | None] = (),
        difficulty: Any = None,
    ) -> None:
        """Each of `seeds` and `init_states` is empty, or has an entry for each slot. If one is refused, none starts.

        Without a `difficulty`, each slot keeps its own.
        """
        if difficulty is not None:
            difficulty = np.where(mask, read_difficulty(difficulty, mask.shape), self.state.difficulty)
            if (difficulty < 1).any():
                require_easing(self.batch.env, difficulty)
                self._is_eased = True
        slots, env = np.flatnonzero(mask).tolist(), self.batch.env
        given = {slot: seeds[slot] for slot in slots if seeds and seeds[slot] is not None}
        words = np.zeros((len(mask), 2), np.uint32)
        for slot, seed in given.items():
            words[slot] = seed_words(seed)  # type: ignore[arg-type]
        stored = {slot: init_states[slot] for slot in slots if init_states and init_states[slot] is not None}
        levels = {slot: env.from_init_state(init_state) for slot, init_state in stored.items()}  # type: ignore[arg-type]
        if difficulty is not None and any(difficulty[slot] < 1 for slot in levels):
            raise ValueError("An init_state fixes its instance, so it takes no difficulty.")
        # Episodes depend on a window of files too, so the seeds of all slots choose one, whatever came before.
        if is_anew := len(given) == len(mask):
            env = refreshed(self._first_env, _key(words, 0), anew=True)
        if levels:
            env = _serving(env, levels, pick(in_numpy(self.state.episodes), ~mask))
        self._use(env)
        self._steps *= not is_anew
        for slot in slots:
            if slot in given or slot not in self._rngs:
                own_seed = int(given[slot]) if slot in given else None  # type: ignore[arg-type]
                self._rngs[slot] = seeding.np_random(own_seed)[0]
            if slot not in given:
                words[slot] = seed_words(next_seed(self._rngs[slot]))

        state = self.state if difficulty is None else self.state._replace(difficulty=jnp.asarray(difficulty))
        self.state = _restart(self.batch.env, state, words, mask, self._is_eased)
        require_begun(self.batch.env.id, self.state.episodes)
        if levels:
            stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *levels.values())
            episodes = jax.tree.map(lambda old, new: old.at[np.array([*levels])].set(new), self.state.episodes, stack)
            self.state = self.state._replace(episodes=episodes)

    def step(self, actions: Action) -> tuple[Step, Float32[np.ndarray, " num_envs"]]:
        """The results in NumPy arrays, and the shaped rewards. No slot is restarted."""
        self._steps += 1
        if is_due(self._steps):
            key = _key(np.asarray(self.state.seeds), self._steps)
            self._use(refreshed(self.batch.env, key, self.state.episodes))
        self.state, step = _step(self.batch, self.state, actions)
        step = jax.tree.map(np.array, step)
        return step, np.asarray(step.shaped_reward)

    def frames(self) -> UInt8[np.ndarray, "num_envs height width 3"]:
        return np.array(self.batch.render(self.state.episodes))

    def frames_of(self, slots: Int[np.ndarray, " count"]) -> list[UInt8[np.ndarray, "height width 3"]]:
        size = min(_CHUNK, self.batch.num_envs)
        chunks = np.resize(slots, (-(-len(slots) // size), size)).astype(np.int32)
        drawn = [_draw(self.batch.env, self.state.episodes, chunk) for chunk in chunks]
        return [np.array(frame) for frames in drawn for frame in np.asarray(frames)][: len(slots)]

    def action_masks(self) -> Bool[np.ndarray, "num_envs num_actions"]:
        return np.array(_masks(self.batch.env, self.state.episodes))

    def each(self) -> list[State]:
        episodes = jax.device_get(self.state.episodes)
        return [pick(episodes, slot) for slot in range(self.batch.num_envs)]

    def _use(self, env: Env) -> None:
        self.batch = self.batch if env is self.batch.env else dataclasses.replace(self.batch, env=env)


def _key(seeds: UInt32[np.ndarray, "num_envs 2"], steps: int) -> Array:
    """Runs with other seeds see the data in other orders."""
    words = np.random.SeedSequence([*seeds.ravel().tolist(), steps]).generate_state(2)
    return jax.random.wrap_key_data(jnp.asarray(words), impl="threefry2x32")


def _serving(env: Env, levels: dict[int, State], others: State) -> Env:
    stacks = others, *levels.values()
    env = env if env.holds(*stacks) else dataclasses.replace(env, guests=None).serving(*stacks)
    holds_others = env.holds(others)
    for slot, state in levels.items():
        if not (holds_others and env.holds(state)):
            raise ValueError(
                f"The init_state of slot {slot} has other frames of a clip than another slot has. Play it in another "
                "batch, or through gymnasium.make."
            )
    return env


@functools.partial(program, static_argnums=4)
def _restart(
    env: Env, state: BatchState, words: UInt32[Array, "num_envs 2"], mask: Array, is_eased: bool
) -> BatchState:
    """Restarts the masked slots. Each gets the episode that `env.reset` gives for the key whose data is its `words`."""
    counts, difficulty = jnp.zeros_like(state.counts), state.difficulty if is_eased else None
    (episodes,) = restarted(Restart(env, state.episodes, words, counts, mask, difficulty))
    seeds = jnp.where(mask[:, None], words, state.seeds)
    return state._replace(episodes=episodes, seeds=seeds, counts=jnp.where(mask, 1, state.counts))


@program
def _step(batch: Batch, state: BatchState, actions: Action) -> tuple[BatchState, Step]:
    state, step = dataclasses.replace(batch, auto_reset=False, pixels=False).step(state, actions)
    return state, step._replace(final_state=None)


@program
def _masks(env: Env, episodes: State) -> Array:
    return jax.vmap(env.discrete.mask)(episodes)


@program
def _draw(env: Env, episodes: State, slots: Array) -> Array:
    return jax.vmap(env.render)(pick(episodes, slots))
