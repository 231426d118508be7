"""A quick guard on the programs that a GPU is given. `make audit-gpu` has the budgets, and needs the GPU's compiler."""

import functools
import re

import jax
import pytest
from every_task import a_few_tasks
from helpers import make, photo_folder
from lowered import costs_of

import visgym_jax as vg
from benchmarks.audit.budgets import RESOLUTION, SLOTS

# About a quarter over what each task needed when it met its budget. To raise one, first run the audit.
MOST_ELEMENTS_PER_PIXEL = {
    "colorization": 640,
    "counting": 390,
    "fetch_pick_and_place": 6000,
    "fetch_reach": 5600,
    "jigsaw": 810,
    "matchstick_equation": 77,
    "matchstick_rotation": 29,
    "maze_2d": 28,
    "maze_3d": 54,
    "mental_rotation_2d": 620,
    "mental_rotation_3d_cube": 1450,
    "mental_rotation_3d_objaverse": 1050,
    "patch_reassembly": 63,
    "referring_dot_pointing": 280,
    "sliding_block": 29,
    "video_unshuffle": 350,
    "zoom_in_puzzle": 900,
}
MOST_ON_PHOTOS = {"colorization": 85, "jigsaw": 46, "mental_rotation_2d": 115, "zoom_in_puzzle": 160}
MOST_ROUNDS = {"fetch_pick_and_place": 20, "fetch_reach": 20, "sliding_block": 13}
CULLED = ("fetch_pick_and_place", "fetch_reach", "mental_rotation_3d_cube")  # Their drawing has a loop too.


def for_cuda(function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))


@functools.cache
def programs(task_id, **options):
    batch, key = vg.Batch(make(task_id, resolution=RESOLUTION, split="train", **options), SLOTS), jax.random.key(0)
    state, _ = jax.eval_shape(vg.Batch.reset, batch, key)
    actions = jax.eval_shape(vg.Batch.sample_actions, batch, key, state)
    return for_cuda(vg.Batch.reset, batch, key), for_cuda(vg.Batch.step, batch, state, actions)


@a_few_tasks
def test_a_step_stays_near_the_form_that_met_its_budget(task_id):
    task, costs = task_id.split("/")[0], costs_of(programs(task_id)[1])
    assert costs.open_loops <= 1 + (task in CULLED)
    assert costs.rounds <= MOST_ROUNDS.get(task, 0)
    assert 3 <= costs.elements / (SLOTS * RESOLUTION**2) <= MOST_ELEMENTS_PER_PIXEL[task]


@pytest.mark.slow
@pytest.mark.parametrize("task", MOST_ON_PHOTOS)
def test_a_step_on_files_stays_near_its_cheaper_form(task, tmp_path):
    costs = costs_of(programs(f"{task}/hard", sample_dir=photo_folder(tmp_path, 4))[1])
    assert costs.open_loops <= 1 and 3 <= costs.elements / (SLOTS * RESOLUTION**2) <= MOST_ON_PHOTOS[task]


@a_few_tasks
def test_no_callback_and_no_rounded_product(task_id):
    for program in programs(task_id):
        text = program.as_text()
        assert not re.search(r"custom_call @\S*callback", text)
        assert not re.search(r"dot_general(?!.*HIGHEST).*xf32>", text)  # A GPU would round its operands.


def test_a_mixed_batch_has_one_loop_for_all_its_restarts():
    envs = [make(f"{task}/hard", split="train") for task in ("maze_2d", "matchstick_equation", "matchstick_rotation")]
    batch, key = vg.MixedBatch(envs, [64, 32, 32], pixels=False), jax.random.key(0)
    state, _ = jax.eval_shape(vg.MixedBatch.reset, batch, key)
    actions = jax.eval_shape(vg.MixedBatch.sample_actions, batch, key, state)
    assert costs_of(for_cuda(vg.MixedBatch.step, batch, state, actions)).open_loops == 1


def test_a_callback_would_be_seen():
    env = make("maze_2d/hard")
    program = jax.jit(env.render).lower(env.reset(jax.random.key(0)))
    assert re.search(r"custom_call @\S*callback", program.as_text())


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: jax.lax.while_loop(lambda x: x[0] > 0, lambda x: x - 1, x), (1, 0)),
        (lambda x: jax.lax.fori_loop(0, x[0], lambda _, x: x + 1, x), (1, 0)),
        (lambda x: jax.lax.fori_loop(0, 3, lambda _, x: jax.lax.map(lambda y: y + 1, x), x), (0, 3 + 3 * 5)),
    ],
)
def test_loops_are_told_apart(function, expected):
    assert costs_of(for_cuda(function, jax.numpy.arange(5)))[:2] == expected
