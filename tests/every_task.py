"""What the tests that run over every task share. They use the same shapes, so that each function compiles once."""

import functools

import jax
import numpy as np
import pytest
from helpers import (
    TASK_IDS,
    TASKS,
    fresh,
    make,
)

import visgym_jax as vg
from visgym_jax.checking.contract import follow_oracle, wander  # noqa: F401
from visgym_jax.checking.tolerances import look_alike

each_task = pytest.mark.parametrize("task_id", [f"{task}/hard" for task in TASKS])
FEW = ("jigsaw", "matchstick_rotation", "maze_2d")
"""One task with data, one with real-valued arguments and one with a generator that loops."""


def sampled(task_ids, few=FEW):
    """Parameters of which `make test` runs those of a few tasks, and `make stress` the rest."""
    return [pytest.param(x, marks=() if x.split("/")[0] in few else pytest.mark.slow) for x in task_ids]


a_few_presets = pytest.mark.parametrize("task_id", sampled(TASK_IDS))
a_few_tasks = pytest.mark.parametrize("task_id", sampled(f"{task}/hard" for task in TASKS))
SLOTS = 16
# Tasks with shapes, on which the two bodies may differ by one level.
SHAPED = ("colorization", "counting", "matchstick_rotation", "referring_dot_pointing")
# Tasks with physics. A step is dear, a grasp can fail, and there are many ways to be solved.
ARM = "fetch"


def assert_one_picture(task_id, first, second):
    """For frames from two compiled programs, which may round a scene of real numbers differently."""
    assert first.shape == second.shape and look_alike(task_id, first, second)


def some(env):
    return fresh(env, 128 if env.id.startswith(ARM) else 1024)


def stops(env, count=SLOTS):
    return jax.tree.map(lambda leaf: np.stack([leaf] * count), env.action("stop"))


@functools.cache
def small_batch(task_id, auto_reset=True):
    return vg.Batch(make(task_id, resolution=128), SLOTS, auto_reset=auto_reset)
