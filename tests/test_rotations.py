"""What the two 3D rotation tasks share. SciPy is the judge of the geometry."""

import jax
import numpy as np
import pytest
from helpers import assert_uniform, fresh, make, one, play
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

CUBE, MESH = "mental_rotation_3d_cube", "mental_rotation_3d_objaverse"
each_task = pytest.mark.parametrize("task", [CUBE, MESH])
each_frame = pytest.mark.parametrize("frame", ["world", "object"])
triples = st.tuples(*[st.floats(-180, 180, width=32) | st.sampled_from([-180, -90, 0, 90, 180])] * 3)


def turn(a, b, c):
    return Rotation.from_euler("zyx", [a, b, c], degrees=True).as_matrix()


def posed(task, rotation):
    state = one(fresh(make(f"{task}/hard"), 1024), 0)
    return state._replace(task=state.task._replace(rotation=rotation.astype(np.float32)))


def in_frame(task, frame):
    return make(f"{task}/hard", **{"action_frame": frame} if frame == "object" else {})


@each_task
@each_frame
@given(triples, triples)
def test_actions_turn_about_the_stated_axes(task, frame, start, args):
    env, move = in_frame(task, frame), turn(*args) if task == CUBE else turn(-args[2], args[0], args[1])
    state, _ = play(env, posed(task, turn(*start)), [("rotate", *args)])
    expected = move @ turn(*start) if frame == "world" else turn(*start) @ move
    np.testing.assert_allclose(state.task.rotation, expected, atol=1e-5)
    assert env.distance(env.step(state, env.oracle(state))[0]) == 0


@each_task
@each_frame
@settings(max_examples=20)
@given(triples, st.integers(1, 6), st.booleans())
def test_every_strategy_ends_at_the_model(task, frame, start, num_steps, uniform):
    env, state = in_frame(task, frame), posed(task, turn(*start))
    assert len(env.solver.strategies) == 6
    for strategy in env.solver.strategies:
        plan = env.solve(state, strategy=strategy, num_steps=num_steps, uniform=uniform)
        end, step = play(env, state, plan)
        assert step.reward == 1 and env.task.progress(jax.device_get(end.task))["error_deg"] < 0.16


@each_task
@pytest.mark.parametrize("uniform", [True, False])
def test_parts_of_one_turn_never_lead_away(task, uniform):
    env = make(f"{task}/hard")
    for seed in range(20):
        state = posed(task, Rotation.random(rng=seed).as_matrix())
        errors = [env.task.progress(state.task)["error_deg"]]
        for move in env.solve(state, strategy="axis-angle", num_steps=4, uniform=uniform, seed=seed)[:-1]:
            state, _ = play(env, state, [move])
            errors.append(env.task.progress(jax.device_get(state.task))["error_deg"])
        assert len(errors) == 5 and (np.diff(errors) < 0.15).all() and (np.ptp(np.diff(errors)) < 0.3) == uniform


def test_revealing_demonstration_turns_fully_about_each_axis():
    plan = make(f"{MESH}/hard").solve(posed(MESH, turn(10, 20, 30).T), strategy="pad3_by-axis")
    expected = [(0, 0, -90)] * 4 + [(0, 0, -10)] + [(90, 0, 0)] * 4 + [(20, 0, 0)] + [(0, 90, 0)] * 4 + [(0, 30, 0)]
    assert [move[1:] for move in plan] == [*expected, ()]
    assert len(make(f"{CUBE}/hard").solve(posed(CUBE, turn(10, 20, 30).T))) == 16


@pytest.mark.parametrize(("task", "tolerance"), [(CUBE, 10), (MESH, 5)])
@given(st.integers(0, 999), st.sampled_from([-0.002, 0.002]))
def test_edge_of_the_tolerance(task, tolerance, seed, excess):
    axis = Rotation.random(rng=seed).apply([1, 0, 0])
    state = posed(task, Rotation.from_rotvec(axis * (tolerance + excess), degrees=True).as_matrix())
    assert play(make(f"{task}/hard"), state, [("stop",)])[1].reward == (excess < 0)


def test_hidden_turn_has_three_uniform_angles():
    rotations = fresh(make(f"{CUBE}/easy", filter_instances=False), 8000).task.rotation
    angles = Rotation.from_matrix(rotations).as_euler("zyx", degrees=True)
    assert_uniform(np.floor(angles / [90, 45, 90]).clip(-2, 1), 64)


def test_rounding_does_not_build_up():
    env = make(f"{CUBE}/hard", max_steps=1_000_000)

    def move(index, state):
        return env.step(state, env.sample_action(jax.random.key(index), state))[0]

    rotation = np.asarray(jax.lax.fori_loop(0, 50_000, move, posed(CUBE, np.eye(3))).task.rotation, float)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-6)
