"""Auto-reset that generates instances only for the slots whose episodes have ended.

Instances come from rejection sampling: a slot gets the first accepted one of a numbered sequence of attempts. On a CPU
the cost grows with the number of attempts, and on an accelerator with the number of sequential rounds. So each has its
own schedule, `_one_by_one` and `_side_by_side`, and both find the same instances. A lane is one attempt of a vectorised
round.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int32, UInt32

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, select
from visgym_jax.core.instances import candidate
from visgym_jax.hashing import TEST_ONE_IN
from visgym_jax.runtime import varying
from visgym_jax.runtime.derivatives import overwritten
from visgym_jax.runtime.dispatch import by_platform
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates, divided, take

Attempts = Callable[[Int32[Array, " lanes"], Int32[Array, " lanes"]], tuple[Any, Bool[Array, " lanes"]]]
"""Maps slots and attempt numbers to `(instance, is_rejected)` pairs, and to whether each is its slot's last attempt."""

_MOST_TRIES = 32  # The most attempts for one slot in one round.


def restarted(
    env: Env,
    episodes: State,
    seeds: UInt32[Array, "slots 2"],
    counts: Int32[Array, " slots"],
    mask: Bool[Array, " slots"],
    difficulty: Float32[Array, " slots"] | None = None,
) -> State:
    """Returns `episodes` with a new episode in each slot of `mask`: number `counts` in the sequence of its seed."""

    @jax.vmap
    def attempts(slot: Array, number: Array) -> tuple[Any, Array]:
        draws = Draws(take(seeds, slot, 0), take(seeds, slot, 1))
        own = None if difficulty is None else take(difficulty, slot)
        return candidate(env.sieve, draws.fork(take(counts, slot)), number, own)

    # About one slot in 13 ends in a step, so half a lane per slot gives each of those six attempts in a round. The test
    # split rejects most instances, and so gets more lanes.
    rejecting = TEST_ONE_IN - 1 if env.settings.split == "test" and env.bank is None else 1
    lanes = max(rejecting * len(mask) // 2, _MOST_TRIES)
    inputs = (seeds, counts, difficulty, env.bank)
    bodies = functools.partial(_one_by_one, attempts, inputs), functools.partial(_side_by_side, attempts, inputs, lanes)
    instances, truncated = overwritten(
        lambda old: by_platform(*bodies, old, mask, kernels=env.settings.kernels),
        (episodes.task, episodes.truncated & ~mask),  # A new episode is truncated if its last attempt was rejected too.
        mask,
    )
    return State(instances, jnp.where(mask, 0, episodes.steps), episodes.terminated & ~mask, truncated)


def started_from(levels: State, episodes: State, mask: Bool[Array, " slots"]) -> State:
    """Returns `episodes` with each slot of `mask` restarted from its entry in `levels`."""
    return jax.vmap(select)(mask, jax.vmap(State.fresh)(lax.stop_gradient(levels.task), levels.is_void), episodes)


def _one_by_one(attempts: Attempts, inputs: Any, instances: Any, mask: Array) -> Any:
    """The CPU schedule. Waiting slots go on a stack, from which a small chunk at a time makes one attempt each.

    A slot whose instance is rejected goes back on the stack, so a retry costs one more draw and not one more chunk.
    """
    size = len(mask)
    chunk = min(size, max(16, size // 32))

    def push(stack: Array, height: Array, entries: Array, wanted: Array) -> tuple[Array, Array]:
        places = height + jnp.cumsum(wanted, dtype=jnp.int32)
        return stack.at[jnp.where(wanted, places - 1, size)].set(entries, mode="drop"), places[-1]

    def generate(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        instances, stack, height = carry
        base = jnp.maximum(height - chunk, 0)
        slots, numbers = lax.dynamic_slice_in_dim(stack, base, chunk).T
        waiting = base + jnp.arange(chunk, dtype=jnp.int32) < height
        fresh, accepted = attempts(slots, numbers)
        targets = jnp.where(waiting & accepted, slots, size)
        instances = jax.tree.map(lambda old, new: old.at[targets].set(new, mode="drop"), instances, fresh)
        return instances, *push(stack, base, jnp.stack([slots, numbers + 1], axis=1), waiting & ~accepted)

    empty = jnp.zeros((size, 2), jnp.int32)  # Rows of (slot, attempts made).
    stack, height = push(empty, jnp.int32(0), empty.at[:, 0].set(jnp.arange(size, dtype=jnp.int32)), mask)
    return varying.while_loop(lambda carry: carry[2] > 0, generate, (instances, stack, height), inputs)[0]


def _side_by_side(attempts: Attempts, inputs: Any, lanes: int, instances: Any, mask: Array) -> Any:
    """The accelerator schedule. The waiting slots share the lanes, so each makes several attempts in a round."""

    def generate(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        instances, made, queue = carry  # `made` counts a slot's attempts so far, and is -1 if the slot is not waiting.
        ranks = jnp.cumsum(made >= 0, dtype=jnp.int32)
        tries = jnp.clip(lanes // jnp.maximum(ranks[-1], 1), 1, _MOST_TRIES)
        first_lane = jnp.where(made >= 0, (ranks - 1) * tries, lanes)

        # The queue lists the waiting slots. Spare lanes draw for whatever slots come after them in it, and are ignored.
        queue = queue.at[jnp.where(made >= 0, ranks - 1, lanes)].set(
            jnp.arange(len(made), dtype=jnp.int32), mode="drop"
        )
        rank, turn = divided(jnp.arange(lanes, dtype=jnp.int32), tries)
        slots = take(queue, rank)
        fresh, accepted = attempts(slots, take(made, slots) + turn)

        turn = coordinates((len(made), _MOST_TRIES))[1]
        served, lane = first_lane + tries <= lanes, jnp.minimum(first_lane[:, None] + turn, lanes - 1)
        winner = jnp.where(served[:, None] & (turn < tries) & take(accepted, lane), lane, lanes).min(axis=1)
        chosen = jax.tree.map(lambda leaf: leaf.at[winner].get(mode="clip", wrap_negative_indices=False), fresh)
        made = jnp.where(winner < lanes, -1, jnp.where(served, made + tries, made))
        return jax.vmap(select)(winner < lanes, chosen, instances), made, queue

    carry = (instances, mask.astype(jnp.int32) - 1, jnp.zeros(lanes, jnp.int32))
    return varying.while_loop(lambda carry: carry[1].max() >= 0, generate, carry, inputs)[0]
