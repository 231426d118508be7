"""Batches of arm episodes. MJX's engines are slow to compile, so every test shares one program for each."""

import functools

import jax
import numpy as np
from helpers import keys, make

import visgym_jax as vg

SLOTS = 24


@functools.cache
def stepper(task, physics, substeps, /):
    """Steps `SLOTS` episodes, from NumPy arrays to NumPy arrays."""
    env = make(f"{task}/hard", physics=physics, substeps=substeps)
    step = jax.jit(jax.vmap(env.step))
    return lambda states, actions: jax.device_get(step(*jax.device_get((states, actions))))


@functools.cache
def oracle(task):
    return jax.jit(jax.vmap(make(f"{task}/hard").oracle))


def started(task, seed=0):
    return jax.device_get(jax.vmap(make(f"{task}/hard").reset)(keys(SLOTS, seed)))


def moves(strides):
    return vg.Action(np.zeros(SLOTS, np.int32), np.broadcast_to(np.float32(strides), (SLOTS, 3)))


def count_wins(task, step, seed):
    """How many of a batch the oracle wins."""
    states, wins = started(task, seed), 0
    for _ in range(make(f"{task}/hard").max_steps):
        states, steps = step(states, oracle(task)(states))
        wins += steps.reward.sum()
        if states.done.all():
            break
    return wins


def ram(task, step, count, seed):
    """Yields the states of a batch in which each slot repeats extreme actions, and so hits the table and the cube."""
    env, states = make(f"{task}/hard"), started(task, seed)
    for number in range(count):
        actions = jax.vmap(env.sample_action)(keys(SLOTS, 100 * seed + number // 12), states)
        states = step(states, actions._replace(args=np.sign(actions.args)))[0]._replace(steps=states.steps)
        yield states
