"""100 million steps of each task, in a plain Python loop. The arm, a thousand times slower, gets 2 million."""

import time

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest
from helpers import TASKS

import visgym_jax as vg
from visgym_jax.evaluation.policies import random_actions
from visgym_jax.runtime.draws import fingerprint, mix

RUN = 16
"""Single instances must recur where a task has few. A run of this many in the same order must not, in any slot."""


@jax.jit
def watch(recent, state, step):
    """Each slot's latest instances, a 64-bit hash of them, whether that is a new run, and whether all is finite."""
    pushed = jnp.column_stack([recent[:, 1:], jax.vmap(fingerprint)(state.episodes.task)])
    recent = jnp.where(step.done[:, None], pushed, recent)
    hashes = jnp.stack([jax.vmap(fingerprint)(words) for words in (recent, mix(recent))], axis=1)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(step.final_state)]).all()
    return recent, hashes, step.done & (state.counts > RUN), finite


def endure(batch, steps, tamper=lambda state: state):
    """The runs seen and those that were repeats, and the resident bytes after each tenth of the steps."""
    runs, count, memory = np.ones(steps // 5, np.uint64), 0, []
    (state, _), recent = batch.reset(jax.random.key(0)), jnp.zeros((batch.num_envs, RUN), jnp.uint32)
    for numbers in np.array_split(np.arange(-(-steps // batch.num_envs)), 10):
        for number in numbers.tolist():
            state, step = batch.step(tamper(state), random_actions(batch, number, state))
            recent, *seen = watch(recent, state, step)
            hashes, is_new, finite = jax.device_get(seen)
            assert finite
            runs[count : (count := count + is_new.sum())] = hashes[is_new].view(np.uint64).ravel()
            jax.block_until_ready(step.observation)
        memory.append(psutil.Process().memory_info().rss)
    return count, count - len(np.unique(runs[:count])), memory


@pytest.mark.parametrize(("task", "pixels"), [*((task, False) for task in TASKS), ("maze_2d", True)])
def test_memory_is_flat_states_are_finite_and_no_slot_repeats(task, pixels):
    slots, steps = (256, 2_000_000) if task.startswith("fetch") else (4096, 100_000_000)
    batch, started = vg.Batch(vg.make(f"{task}/hard", resolution=128), slots, pixels=pixels), time.monotonic()
    runs, repeats, memory = endure(batch, steps)
    print(f"{runs:,} runs, {memory[0] / 1e6:.0f} to {memory[-1] / 1e6:.0f} MB, {time.monotonic() - started:.0f} s")
    assert runs > steps / 30 and not repeats
    assert max(memory) - memory[0] < 20e6


def test_a_slot_that_goes_round_in_circles_is_noticed():
    def circling(state):
        return state._replace(counts=state.counts.at[0].set(20 + state.counts[0] % 20))

    assert endure(vg.Batch(vg.make("maze_2d/hard"), 64, pixels=False), 200_000, circling)[1] > 50
