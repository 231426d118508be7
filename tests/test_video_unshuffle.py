import json
import sys

import av
import jax
import numpy as np
import pytest
from helpers import assert_share, assert_uniform, difference, fresh, make, reference_file, reference_frame, unsplit

from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.clips.something import choose_frames

EASY = "video_unshuffle/easy"


def write_set(root, clips, labels=None):
    """Each clip is a list of grey levels, one to a frame."""
    folder = root / "20bn-something-something-v2"
    folder.mkdir(exist_ok=True)
    for name, levels in clips.items():
        with av.open(folder / f"{name}.webm", "w") as file:
            stream = file.add_stream("libvpx-vp9", 12, {"lossless": "1"}, width=48, height=32)
            for level in levels:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), level, np.uint8))))
            file.mux(stream.encode())
    (root / "labels").mkdir(exist_ok=True)
    (root / "labels/train.json").write_text(
        json.dumps([{"id": name, "label": f" clip\xa0{name}"} for name in clips] if labels is None else labels)
    )
    return folder


@pytest.mark.parametrize(
    ("levels", "strategy", "expected"),
    [
        (range(0, 110, 10), "uniform", ([2, 4, 6, 8], False)),
        (range(4), "uniform", ([0, 1, 2, 3], False)),
        ([0, 10, 30, 40, 60, 0, 99], "salient", ([0, 2, 4, 5], False)),
        (range(11), "salient", ([2, 4, 6, 8], True)),
        ([50, 0, 10, 200, 100, 200, 150], "distinct", ([0, 1, 3, 4], False)),
        ([7] * 6, "distinct", ([0, 1, 2, 3], False)),
    ],
)
def test_choice_of_frames(levels, strategy, expected):
    greys = np.broadcast_to(np.array(levels, np.uint8)[:, None, None], (len(levels), 224, 224))
    assert choose_frames(greys, 4, strategy, 0.1) == expected


def test_slots_show_the_chosen_or_the_stored_frames(tmp_path):
    write_set(tmp_path, {"1": range(0, 250, 25)})
    env = unsplit(EASY, root_dir=tmp_path)
    state = env.reset(jax.random.key(0))
    frame = np.asarray(env.render(state), int)
    assert np.abs(frame[9, 9::224, 0] - 50 * state.task.order).max() <= 2 and '"clip 1"' in env.text.prompt(state)
    assert np.abs(frame[197, 197::224] - 0.4 * frame[9, 9::224]).max() <= 1 and frame[196:, 196:224].max() == 255

    state = env.from_init_state(
        {"video_id": "1", "label": "", "shuffled_order": [4, 3, 2, 1], "frame_positions": [1, 2, 3, 500]}
    )
    assert not env.is_resident(state)
    assert np.abs(env.holding(state).render(state)[9, 9::224, 0] - np.array([225, 75, 50, 25])).max() <= 2


def test_broken_clips_are_skipped_and_counted(tmp_path):
    clips = {"1": range(0, 250, 25), "2": [0, 99], "3": [9] * 9, "4": [0], "5": [0], "6": [0], "7": range(0, 40, 4)}
    folder = write_set(tmp_path, clips)
    (folder / "4.webm").unlink()
    (folder / "5.webm").write_bytes((folder / "1.webm").read_bytes()[:90])
    (folder / "6.webm").write_text("ffconcat version 1.0\nfile 1.webm\n")
    with pytest.warns(SkippedItemWarning):
        env = unsplit(EASY, root_dir=tmp_path, min_distinctness=0.1)
    assert sorted(env.bank.skipped) == list("234567") and env.bank.num_choices == 1
    assert [
        word in env.bank.skipped[name]
        for name, word in zip("2347", ["only 2", "identical", "missing", "min_dist"], strict=True)
    ] == [True] * 4


def test_clip_in_an_unknown_codec_is_skipped_for_that_reason(tmp_path):
    clip = write_set(tmp_path, dict.fromkeys("12", range(0, 250, 25))) / "2.webm"
    clip.write_bytes(clip.read_bytes().replace(b"V_VP9", b"V_XYZ"))
    with pytest.warns(SkippedItemWarning):
        skipped = unsplit(EASY, root_dir=tmp_path).bank.skipped
    assert list(skipped) == ["2"] and "known codec" in skipped["2"]


def test_long_clip_is_used_only_if_few_of_its_frames_are_read(tmp_path):
    write_set(tmp_path, {"1": [2 * (number % 100) for number in range(1001)]})
    assert not unsplit(EASY, root_dir=tmp_path).bank.skipped
    with pytest.warns(SkippedItemWarning, match="first 1,000 frames"), pytest.raises(ValueError):
        unsplit(EASY, root_dir=tmp_path, max_frames_to_analyze=1001)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"a": 1}, "Expected `array`"),
        ([{"id": "1"}], "`label`"),
        ([{"id": "../1", "label": ""}], "id"),
        ([], "lists no clips"),
    ],
)
def test_bad_lists_name_themselves_and_the_cause(tmp_path, labels, message):
    write_set(tmp_path, {}, labels)
    with pytest.raises(ValueError, match=rf"train\.json .*{message}"):
        unsplit(EASY, root_dir=tmp_path)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ImportError, match=r"\[video\]"):
        unsplit(EASY, root_dir=tmp_path)


def test_orders_are_uniform():
    env = make(EASY, filter_instances=False)
    states = fresh(env, 8000)
    assert_uniform(states.task.order, 24)
    assert_share(jax.vmap(env.distance)(states) == 0, 90, 2400)


def test_check_figures_oracle_and_picture_on_real_data():
    root = reference_file("data/videos")
    with pytest.warns(UserWarning, match="In 9 of the 12 clips"):
        env = unsplit(EASY, root_dir=root)
    catalog, distinct = env.bank.data, unsplit(EASY, root_dir=root, sampling_strategy="distinct").bank.data
    chosen = [
        source.decode(source.names.index(name))["positions"].tolist()
        for source, name in [(catalog, "7"), (distinct, "7"), (catalog, "45890")]
    ]
    assert chosen == [[6, 12, 18, 24], [0, 12, 21, 31], [0, 10, 14, 26]]
    states = fresh(env, 1024)
    for _ in range(3):
        states, _ = jax.vmap(env.step)(states, jax.vmap(env.oracle)(states))
    assert not jax.vmap(env.distance)(states).any()

    state = env.from_init_state(
        {"video_id": "1150", "label": "", "shuffled_order": [3, 1, 4, 2], "frame_positions": [8, 16, 24, 32]}
    )
    assert difference(env.render(state), reference_frame("video_unshuffle")) < 1.5
