"""Auto-reset that generates instances only for the slots whose episodes have ended.

Instances come from rejection sampling: a slot gets the first accepted one of a numbered sequence of attempts. On a CPU
the cost grows with the number of attempts, and on an accelerator with the number of sequential rounds. So each has its
own schedule, `_one_by_one` and `_side_by_side`, and both find the same instances. A lane is one attempt of a vectorised
round.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float32, Int32, UInt32

from visgym_jax.core.env import Env
from visgym_jax.core.episode import State, select
from visgym_jax.core.instances import Searching, candidate, candidate_so_far
from visgym_jax.runtime import varying
from visgym_jax.runtime.derivatives import with_slope_of
from visgym_jax.runtime.dispatch import by_platform
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates, divided, take
from visgym_jax.support.hashing import TEST_ONE_IN

_MOST_TRIES = 32  # The most attempts for one slot in one round.


class Restart(NamedTuple):
    """Asks for a new episode in each slot of `mask`: number `counts` in the sequence of its seed."""

    env: Env
    episodes: State
    seeds: UInt32[Array, "slots 2"]
    counts: Int32[Array, " slots"]
    mask: Bool[Array, " slots"]
    difficulty: Float32[Array, " slots"] | None = None

    @property
    def inputs(self) -> Any:
        return self.seeds, self.counts, self.difficulty, self.env.bank

    def attempts(self, make: Callable[..., Any], slots: Int32[Array, " lanes"], *each: Array) -> Any:
        """Calls `candidate` or `candidate_so_far` in each lane. `each` begins with the attempts' numbers."""

        def attempt(slot: Array, number: Array, *rest: Array) -> Any:
            draws = Draws(take(self.seeds, slot, 0), take(self.seeds, slot, 1)).fork(take(self.counts, slot))
            own = None if self.difficulty is None else take(self.difficulty, slot)
            return make(self.env.sieve, draws, number, own, *rest)

        return jax.vmap(attempt)(slots, *each)


def restarted(*restarts: Restart) -> list[State]:
    """The episodes of each batch, with the new ones in place. On an accelerator, all batches share one loop."""
    # A new episode is truncated if its last attempt was rejected too.
    old = [(own.episodes.task, own.episodes.truncated & ~own.mask) for own in restarts]
    new = by_platform(
        lambda instances: list(map(_one_by_one, restarts, instances)),
        functools.partial(_side_by_side, restarts),
        lax.stop_gradient(old),
        kernels="jax" if any(own.env.settings.kernels == "jax" for own in restarts) else "auto",
    )
    return [
        State(task, jnp.where(own.mask, 0, own.episodes.steps), own.episodes.terminated & ~own.mask, truncated)
        for own, (task, truncated) in zip(
            restarts, map(with_slope_of, new, old, (own.mask for own in restarts)), strict=True
        )
    ]


def started_from(levels: State, episodes: State, mask: Bool[Array, " slots"]) -> State:
    """Returns `episodes` with each slot of `mask` restarted from its entry in `levels`."""
    return jax.vmap(select)(mask, jax.vmap(State.fresh)(lax.stop_gradient(levels.task), levels.is_void), episodes)


def _one_by_one(restart: Restart, instances: Any) -> Any:
    """The CPU schedule. Waiting slots go on a stack, from which a small chunk at a time makes one attempt each.

    A slot whose instance is rejected goes back on the stack, so a retry costs one more draw and not one more chunk.
    """
    size = len(restart.mask)
    chunk = min(size, max(16, size // 32))

    def push(stack: Array, height: Array, entries: Array, wanted: Array) -> tuple[Array, Array]:
        places = height + jnp.cumsum(wanted, dtype=jnp.int32)
        return stack.at[jnp.where(wanted, places - 1, size)].set(entries, mode="drop"), places[-1]

    def generate(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        instances, stack, height = carry
        base = jnp.maximum(height - chunk, 0)
        slots, numbers = lax.dynamic_slice_in_dim(stack, base, chunk).T
        waiting = base + jnp.arange(chunk, dtype=jnp.int32) < height
        fresh, accepted = restart.attempts(candidate, slots, numbers)
        targets = jnp.where(waiting & accepted, slots, size)
        instances = jax.tree.map(lambda old, new: old.at[targets].set(new, mode="drop"), instances, fresh)
        return instances, *push(stack, base, jnp.stack([slots, numbers + 1], axis=1), waiting & ~accepted)

    empty = jnp.zeros((size, 2), jnp.int32)  # Rows of (slot, attempts made).
    stack, height = push(empty, jnp.int32(0), empty.at[:, 0].set(jnp.arange(size, dtype=jnp.int32)), restart.mask)
    return varying.while_loop(lambda carry: carry[2] > 0, generate, (instances, stack, height), restart.inputs)[0]


class _Waiting(NamedTuple):
    """One batch, between two rounds of the accelerator schedule."""

    instances: Any
    made: Int32[Array, " slots"]  # The attempts that a slot has finished, or -1 if it is not waiting.
    progress: Int32[Array, "slots size"]  # Of its next attempt, if the task is `Searching`.
    queue: Int32[Array, " lanes"]


def _side_by_side(restarts: Sequence[Restart], instances: Sequence[Any]) -> list[Any]:
    """The accelerator schedule. A batch's waiting slots share its lanes, so each makes several attempts in a round."""

    def begin(restart: Restart, own: Any) -> _Waiting:
        # About one slot in 13 ends in a step, so half a lane per slot gives each of those six attempts in a round. The
        # test split rejects most instances, and so gets more lanes.
        env, slots = restart.env, len(restart.mask)
        rejecting = TEST_ONE_IN - 1 if env.settings.split == "test" and env.bank is None else 1
        size, lanes = env.rules.progress_size if isinstance(env.rules, Searching) else 0, rejecting * slots // 2
        progress, queue = jnp.zeros((slots, size), jnp.int32), jnp.zeros(max(lanes, _MOST_TRIES), jnp.int32)
        return _Waiting(own, restart.mask.astype(jnp.int32) - 1, progress, queue)

    def goes_on(batches: list[_Waiting]) -> Array:
        return jnp.concatenate([own.made for own in batches]).max() >= 0

    start, inputs = list(map(begin, restarts, instances)), [own.inputs for own in restarts]
    ended = varying.while_loop(goes_on, lambda batches: list(map(_round, restarts, batches)), start, inputs)
    return [own.instances for own in ended]


def _round(restart: Restart, waiting: _Waiting) -> _Waiting:
    """A slot takes its first attempt that is accepted. If an earlier one is unfinished, it goes on with that."""
    (instances, made, progress, queue), lanes = waiting, len(waiting.queue)
    ranks = jnp.cumsum(made >= 0, dtype=jnp.int32)
    tries = jnp.clip(lanes // jnp.maximum(ranks[-1], 1), 1, _MOST_TRIES)
    first_lane = jnp.where(made >= 0, (ranks - 1) * tries, lanes)

    # The queue lists the waiting slots. Spare lanes draw for whatever slots come after them in it, and are ignored.
    queue = queue.at[jnp.where(made >= 0, ranks - 1, lanes)].set(jnp.arange(len(made), dtype=jnp.int32), mode="drop")
    rank, turn = divided(jnp.arange(lanes, dtype=jnp.int32), tries)
    slots = take(queue, rank)
    begun = jnp.where(turn[:, None] == 0, _rows(progress, slots), 0)
    (fresh, accepted), begun, is_over = restart.attempts(candidate_so_far, slots, take(made, slots) + turn, begun)

    turn = coordinates((len(made), _MOST_TRIES))[1]
    served, lane = first_lane + tries <= lanes, jnp.minimum(first_lane[:, None] + turn, lanes - 1)
    winner = jnp.where(served[:, None] & (turn < tries) & take(accepted | ~is_over, lane), lane, lanes).min(axis=1)
    fresh, begun, is_over = _rows((fresh, begun, is_over), winner)
    has_winner, finished = winner < lanes, jnp.where(served, jnp.minimum(winner - first_lane, tries), 0)
    return _Waiting(
        jax.vmap(select)(has_winner, fresh, instances),
        jnp.where(has_winner & is_over, -1, made + finished),
        jnp.where(served[:, None], jnp.where(has_winner[:, None], begun, 0), progress),
        queue,
    )


def _rows(tree: Any, numbers: Int32[Array, " count"]) -> Any:
    return jax.tree.map(lambda leaf: leaf.at[numbers].get(mode="clip", wrap_negative_indices=False), tree)
