import jax
import numpy as np
import pytest
from helpers import (
    assert_same,
    assert_share,
    assert_uniform,
    difference,
    fresh,
    make,
    play,
    reference_file,
    reference_frame,
    resident_names,
    unsplit,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image


def dial(env, secret, angle=0, name="scene-0"):
    return env.from_init_state({"image_name": name, "secret_angle": secret, "agent_angle": angle})


@pytest.mark.parametrize(("level", "solved"), [("easy", 21), ("hard", 11)])
def test_secrets_are_uniform(level, solved):
    env = make(f"mental_rotation_2d/{level}", filter_instances=False)
    states = fresh(env, 20_000)
    assert_uniform(states.task.secret, 360)
    assert_share(jax.vmap(env.distance)(states) == 0, solved * 1e6, 360e6)
    assert_uniform(fresh(make(f"mental_rotation_2d/{level}"), 20_000).task.secret, 360 - solved)


@given(st.integers(0, 359), st.sampled_from([-11, -10, 10, 11]))
def test_edge_of_the_tolerance_is_exact(secret, error):
    env = make("mental_rotation_2d/easy")
    assert play(env, dial(env, secret, secret + error), [("stop",)])[1].reward == (abs(error) == 10)


@given(st.integers(11, 349), st.integers(1, 30))
def test_demonstration_turns_one_way_and_ends_exactly(secret, num_steps):
    env = make("mental_rotation_2d/easy")
    turns = [move[1] for move in env.solve(dial(env, secret), num_steps=num_steps)[:-1]]
    whole = secret if secret <= 180 else secret - 360
    assert sum(turns) == whole and len(turns) == min(num_steps, abs(whole)) and set(np.sign(turns)) == {np.sign(whole)}


def test_default_demonstration_has_two_to_four_turns():
    env = make("mental_rotation_2d/easy")
    assert {len(env.solve(dial(env, 90), seed=seed)) - 1 for seed in range(30)} == {2, 3, 4}


def test_right_panel_starts_turned_anticlockwise_by_the_secret():
    env = make("mental_rotation_2d/easy")
    assert_same(*np.split(np.asarray(env.render(dial(env, 77, 77))), 2, axis=1))
    left, right = np.split(np.asarray(env.render(dial(env, 90))), 2, axis=1)
    assert difference(right[1:, 1:], np.rot90(left[1:, 1:])) < 0.05
    y, x = np.indices((128, 128)) - 64
    assert left.any(axis=-1).tolist() == (x**2 + y**2 <= 64**2).tolist()


def test_picture_matches_the_references():
    frame, folder = reference_frame("mental_rotation_2d"), reference_file("data/images")
    env = unsplit("mental_rotation_2d/easy", sample_dir=folder)
    name = min(
        resident_names(env),
        key=lambda name: difference(env.render(dial(env, 0, name=name))[:, :128], frame[:, :128]),
    )
    best = min(
        (np.asarray(env.render(dial(env, secret, name=name))) for secret in range(360)),
        key=lambda x: difference(x, frame),
    )
    # The reference shrinks a photo without a filter, so only at half size is the noise of that gone.
    assert difference(*(Image.fromarray(picture).reduce(2) for picture in (best, frame))) < 2.5
