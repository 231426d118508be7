"""The episodes behind a `VectorEnv`: a batch whose slots are restarted from the host, each from a seed of its own."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.utils import seeding
from jaxtyping import Array, Bool, Float32, Int, UInt8, UInt32

from visgym_jax.adapters.gymnasium import next_seed
from visgym_jax.core.actions import Action
from visgym_jax.core.batch import Batch, BatchState, require_room, windowed
from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, Step
from visgym_jax.core.instances import require_begun
from visgym_jax.core.restarts import restarted
from visgym_jax.core.shaping import shaped_reward
from visgym_jax.core.single import seed_words
from visgym_jax.runtime.entries import program

_REFRESH_EVERY = 256  # Steps.
# Steps between refreshes of a generated set, summed over all slots. Generating items is slow, so it is done less often.
_STEPS_FOR_NEW_ITEMS = 1 << 18
_CHUNK = 16  # Chosen slots are drawn this many at a time, so that one program serves any number of them.

Flags = Bool[np.ndarray, " num_envs"]


class Slots:
    """Each slot draws the seeds of its episodes as one Gymnasium environment does, and so plays the same ones."""

    def __init__(self, env: Env, num_envs: int, shaping: float) -> None:
        self.batch = self._first_batch = Batch(windowed(env), num_envs)
        require_room([self.batch], True, jax.random.key(0))
        self._shaping, self._steps, self._refreshes = shaping, 0, 0
        is_generated = env.bank is not None and env.bank.is_made_as_needed
        self._refresh_every = max(_REFRESH_EVERY, is_generated * _STEPS_FOR_NEW_ITEMS // num_envs)
        self._rngs: dict[int, np.random.Generator] = {}
        self._distances = self._first_distances = np.zeros(num_envs, np.float32)
        self.state = self.batch.blank()

    def restart(
        self, mask: Flags, seeds: Sequence[int | None] = (), init_states: Sequence[Mapping[str, Any] | None] = ()
    ) -> None:
        """Each of `seeds` and `init_states` is empty, or has an entry for each slot. If one is refused, none starts."""
        slots, batch = np.flatnonzero(mask).tolist(), self.batch
        given = {slot: seeds[slot] for slot in slots if seeds and seeds[slot] is not None}
        words = np.zeros((len(mask), 2), np.uint32)
        for slot, seed in given.items():
            words[slot] = seed_words(seed)  # type: ignore[arg-type]
        # Episodes depend on the bank's window too, so seeding every slot also rewinds the window.
        is_anew = len(given) == len(mask)
        stored = {slot: init_states[slot] for slot in slots if init_states and init_states[slot] is not None}
        self.batch, levels = _loaded(self._first_batch if is_anew else batch, stored, self.state, mask)
        if is_anew:
            self._steps = self._refreshes = 0
        for slot in slots:
            if slot in given or slot not in self._rngs:
                own_seed = int(given[slot]) if slot in given else None  # type: ignore[arg-type]
                self._rngs[slot] = seeding.np_random(own_seed)[0]
            if slot not in given:
                words[slot] = seed_words(next_seed(self._rngs[slot]))

        self.state = _restart(self.batch.env, self.state, words, mask)
        require_begun(self.batch.env.id, self.state.episodes)
        if levels:
            stack = jax.tree.map(lambda *leaves: np.stack(leaves), *levels.values())
            episodes = jax.tree.map(lambda old, new: old.at[np.array([*levels])].set(new), self.state.episodes, stack)
            self.state = self.state._replace(episodes=episodes)
        if self._shaping:
            self._distances = np.asarray(_distances(self.batch.env, self.state.episodes))
            self._first_distances = np.where(mask, self._distances, self._first_distances)

    def step(self, actions: Action) -> tuple[Step, Float32[np.ndarray, " num_envs"]]:
        """The results in NumPy arrays, and the shaped rewards. No slot is restarted."""
        self._steps += 1
        if self._steps % self._refresh_every == 0:
            self._refreshes += 1
            self.batch, _ = self.batch.refresh(self.state, self._refresh_key())
        self.state, step = _step(self.batch, self.state, actions)
        step = jax.tree.map(np.array, step)
        if not self._shaping:
            return step, np.asarray(step.reward)
        before, self._distances = self._distances, np.asarray(_distances(self.batch.env, self.state.episodes))
        return step, shaped_reward(step.reward, self._shaping, before, self._distances, self._first_distances)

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
        return [jax.tree.map(lambda leaf, slot=slot: leaf[slot], episodes) for slot in range(self.batch.num_envs)]

    def _refresh_key(self) -> Array:
        """A key derived from the first slot's seed, so that runs with other seeds see the data in other orders."""
        return jax.random.fold_in(jax.random.wrap_key_data(self.state.seeds[0], impl="threefry2x32"), self._refreshes)


def _loaded(
    batch: Batch, init_states: dict[int, Any], present: BatchState, mask: Flags
) -> tuple[Batch, dict[int, State]]:
    """The states of these slots, and a batch that holds their data and that of the present episodes outside `mask`."""
    env = batch.env
    if env.bank is None or not init_states:
        return batch, {slot: env.from_init_state(x) for slot, x in init_states.items()}
    reader = env.with_bank(env.bank.loaded())  # Reading a state does not change this bank.
    states = {slot: reader.from_init_state(x) for slot, x in init_states.items()}
    items = sorted({int(env.task.item(x.task)) for x in states.values()})
    env = env.with_bank(env.bank.including(items, keep=np.asarray(env.task.item(present.episodes.task))[~mask]))
    for slot, state in states.items():
        if not env.is_resident(state):
            raise ValueError(
                f"The init_state of slot {slot} was made with other options, such as other frames of its clip, than "
                "this batch holds. Use those options, or play it through gymnasium.make."
            )
    return dataclasses.replace(batch, env=env), states


@program
def _restart(env: Env, state: BatchState, words: UInt32[Array, "num_envs 2"], mask: Array) -> BatchState:
    """Restarts the masked slots. Each gets the episode that `env.reset` gives for the key whose data is its `words`."""
    episodes = restarted(env, state.episodes, words, jnp.zeros_like(state.counts), mask)
    seeds = jnp.where(mask[:, None], words, state.seeds)
    return state._replace(episodes=episodes, seeds=seeds, counts=jnp.where(mask, 1, state.counts))


@program
def _step(batch: Batch, state: BatchState, actions: Action) -> tuple[BatchState, Step]:
    state, step = dataclasses.replace(batch, auto_reset=False, pixels=False).step(state, actions)
    return state, step._replace(final_state=None)


@program
def _distances(env: Env, episodes: State) -> Array:
    return jax.vmap(env.distance)(episodes)


@program
def _masks(env: Env, episodes: State) -> Array:
    return jax.vmap(env.discrete.mask)(episodes)


@program
def _draw(env: Env, episodes: State, slots: Array) -> Array:
    return jax.vmap(env.render)(jax.tree.map(lambda leaf: leaf[slots], episodes))
