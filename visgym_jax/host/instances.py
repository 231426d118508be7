"""The instance that a seed or an `init_state` gives. It is drawn from the whole of a data set, not from a window."""

from collections.abc import Mapping
from typing import Any, cast

import jax
import numpy as np
from jaxtyping import Array, Float32, UInt32

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State
from visgym_jax.core.instances import require_begun
from visgym_jax.core.interfaces import Task
from visgym_jax.data.banks.bank import Bank, Entry
from visgym_jax.data.banks.opening import for_one_episode
from visgym_jax.runtime.entries import entry, program
from visgym_jax.runtime.keys import in_numpy


@entry
def start(
    env: Env, seed: int = 0, init_state: Mapping[str, Any] | None = None, difficulty: float | None = None
) -> tuple[Env, State]:
    """A fresh state in NumPy arrays, and `env` with a bank that holds its data."""
    if init_state is None:
        words, level = seed_words(seed), None if difficulty in (None, 1) else require_easing(env, difficulty)
        for bank in for_one_episode(env.bank, words) if env.bank else [None]:
            env = env if bank is env.bank else env.with_bank(cast(Bank, bank))
            if not (state := in_numpy(_reset(env, words, level))).is_void:
                break
        require_begun(env.id, state)
    else:
        state = env.from_init_state(init_state)
        env = env.for_states(state)
    return env, in_numpy(state)


def require_easing(env: Env, difficulty: Any) -> Float32[np.ndarray, "..."]:
    if all(getattr(type(env.rules), name) is getattr(Task, name) for name in ("ease", "generate_at")):
        raise ValueError(f"{env.id} has no easier instances, so it takes no difficulty. Its task would need `ease`.")
    return np.asarray(difficulty, np.float32)


def next_seed(rng: np.random.Generator) -> int:
    """Draws the seed for an episode that was given none."""
    return int(rng.integers(1 << 63))


def seed_words(seed: int) -> UInt32[np.ndarray, " 2"]:
    """The data of the key that a seed stands for. Only its lowest 64 bits count."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"A seed is a whole number of at least 0, such as seed=0, not {seed!r}.")
    return np.array(divmod(int(seed) % (1 << 64), 1 << 32), np.uint32)


def item_of(env: Env, state: State) -> Entry | None:
    """Where the episode's photo, clip or mesh is on the host."""
    return env.bank.entry(env.rules.item(state.task)) if env.bank else None


def origin(env: Env, state: State) -> str | None:
    """The name of the episode's photo, clip or mesh."""
    return at.items.origin(at.number) if (at := item_of(env, state)) else None


def content(env: Env, state: State) -> str | None:
    """A hash of the bytes of the episode's photo, clip or mesh. Copies of a file have the same hash."""
    return at.items.content(at.number) if (at := item_of(env, state)) else None


@entry
def fewest_moves(env: Env, state: State, most: int = 100) -> int | None:
    """Counts the oracle's moves until the task is solved, or returns None if it needs `most` or more.

    The oracle is shown a state that is about to reach the step limit, so it takes one `reorder` instead of many swaps.
    """
    state = state._replace(terminated=np.False_, truncated=np.False_)  # type: ignore[arg-type]
    for count in range(most):
        state, solved = _hurry(env, state)
        if solved:
            return count
    return None


def _key(words: UInt32[Any, " 2"]) -> Array:
    """What `jax.random.key` gives for a seed of these two words, with or without x64."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@program
def _reset(env: Env, words: UInt32[Array, " 2"], difficulty: Float32[Array, ""] | None) -> State:
    return env.reset(_key(words), difficulty)


@program
def _hurry(env: Env, state: State) -> tuple[State, Array]:
    action = env.oracle(state._replace(steps=0 * state.steps + env.max_steps - 2))
    return state._replace(task=env.step(state, action)[0].task), env.task.solved(state.task)
