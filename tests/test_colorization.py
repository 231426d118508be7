import colorsys

import jax
import numpy as np
import pytest
from helpers import (
    assert_share,
    assert_uniform,
    difference,
    fresh,
    make,
    noise_photo,
    one,
    play,
    reference_file,
    reference_frame,
    unsplit,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from visgym_jax.data.photos.colours import to_hsv

EASY = "colorization/easy"


def test_easy_is_the_looser_preset():
    assert [make(f"colorization/{level}").task.threshold for level in ("easy", "hard")] == pytest.approx(
        [122.294, 84.077], abs=0.001
    )


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_hsv_is_the_8_bit_kind(rgb):
    hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
    ours = to_hsv(np.array([[rgb]], np.uint8)).ravel()
    assert (
        abs((ours[0] - 180 * hue + 90) % 180 - 90) <= 0.501
        and abs(ours[1] - 255 * saturation) <= 0.501
        and ours[2] == value
    )


def test_points_are_smooth_bright_coloured_and_inside_the_margin(tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (336, 448, 3), np.uint8)
    photo[:168, :150], photo[:168, 150:300], photo[168:, :224] = (5, 5, 20), (128, 128, 128), (200, 100, 50)
    Image.fromarray(photo).save(tmp_path / "parts.png")
    tasks = fresh(unsplit(EASY, sample_dir=tmp_path, filter_instances=False), 4000).task
    assert (tasks.point >= np.array([20, 168])).all() and (tasks.point < np.array([224, 316])).all()
    assert len(np.unique(tasks.point, axis=0)) > 450
    assert np.unique(np.c_[tasks.target_hue, tasks.target_saturation, tasks.value], axis=0).tolist() == [[20, 191, 200]]
    assert_uniform(np.c_[tasks.hue // 45, tasks.saturation // 32], 64)


@pytest.mark.parametrize(("radius", "solved"), [(11, 43), (16, 89)])
def test_share_that_starts_solved_matches_the_reference(radius, solved):
    env = unsplit(EASY, sample_dir=reference_file("data/images"), accuracy_radius=radius, filter_instances=False)
    assert_share(jax.vmap(env.distance)(fresh(env, 4000)) == 0, solved, 500)


def test_demonstrations():
    env = make(EASY)
    states = jax.device_get(fresh(env, 1024))
    lengths = [len(env.solve(one(states, index), seed=index)) - 1 for index in range(300)]
    assert np.mean(lengths) == pytest.approx(4.9, abs=0.25) and max(lengths) == 7
    for index in np.argsort(states.task.saturation)[[0, 1, 2, 500, -3, -2, -1]]:
        state = one(states, index)
        plan = env.solve(state, num_steps=12, seed=index)
        end, _ = play(env, state, plan)
        assert len(plan) - 1 in (12, 13) and end.task.saturation == state.task.target_saturation


def test_disc_wheel_and_ring(tmp_path):
    photo = np.asarray(Image.open(noise_photo(tmp_path / "tall.png", 0, (200, 336))))
    env = unsplit(EASY, sample_dir=tmp_path)
    stored = {
        "target_pos": [20, 100],
        "target_hue": 0,
        "target_sat": 0,
        "target_val": 200,
        "current_hue": 121,
        "current_sat": 255,
    }
    state = env.from_init_state(stored | {"user_image_path": tmp_path / "tall.png"})
    frame = env.crop(state, env.render(state))
    assert frame.shape == (336, 456, 3)
    distance, shown = np.hypot(*np.mgrid[-100:236, -20:180]), frame[:, 256:]
    assert (shown == photo)[distance > 30].all() and (shown[(distance > 22) & (distance <= 30)] == 128).all()
    assert (shown[distance < 18] == photo[distance < 18].max(axis=1, keepdims=True) * [0, 1, 0]).all()
    assert not shown[abs(distance - 20) <= 1.5].any() and not frame[256:, :256].any()
    assert (
        np.abs(frame[[128, 128, 100], [128, 255, 250]] - np.array([[200, 200, 200], [200, 2, 2], [200, 4, 50]])).max()
        <= 3
    )


def test_picture_matches_the_references():
    """The reference's frame has a photo of 451 x 300, which ours scales to 448 x 298."""
    frame, env = reference_frame("colorization"), unsplit(EASY, sample_dir=reference_file("data/images"))
    marker = (
        np.argwhere(~frame[:256, :256].any(-1) & (np.hypot(*np.mgrid[-128:128, -128:128]) < 120)).mean(axis=0) - 128
    )
    point = np.argwhere((frame[:, 256:] == 128).all(-1)).mean(axis=0)[::-1].round().astype(int)
    stored = {
        "user_image_path": "cat.png",
        "target_pos": point,
        "target_hue": 0,
        "target_sat": 0,
        "target_val": frame[128, 128, 0],
    }
    state = env.from_init_state(
        stored
        | {"current_hue": np.degrees(np.arctan2(*marker)), "current_sat": round(np.hypot(*marker) * 255 / 126) + 2}
    )
    ours = env.crop(state, env.render(state))
    assert difference(ours[:256, :256], frame[:256, :256]) < 1
    assert difference(ours[:, 256:], Image.fromarray(frame[:, 256:]).resize((448, 298), Image.Resampling.LANCZOS)) < 1.5
