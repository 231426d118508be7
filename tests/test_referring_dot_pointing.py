import json
import os
import pickle

import jax
import numpy as np
import pytest
from helpers import assert_same, fresh, make, noise_photo, one, play, reference_file, reference_frame, unsplit

import visgym_jax as vg
from visgym_jax.data.banks.dataset import SkippedItemWarning

EASY = "referring_dot_pointing/easy"
CORNER = [[5, 5, 40, 5, 40, 10, 10, 10, 10, 40, 5, 40]]  # An L, whose centroid is off it.
REFS = [
    {"ref_id": 9, "ann_id": 1, "image_id": 5, "split": "val", "sentences": [{"sent": "the L"}, {"sent": "an é"}]},
    {"ref_id": 4, "ann_id": 2, "image_id": 5, "split": "train", "sentences": [{"sent": "the box"}]},
]


def open_set(folder, refs, **options):
    root = folder / "refcoco+"
    noise_photo(root / "images/mscoco/images/train2014/a.png", 0)
    masks = [
        (CORNER, 0),
        ([[50, 20, 60, 20, 60, 30, 50, 30]], 0),
        ({"size": [48, 64], "counts": [0, 48, 63 * 48]}, 1),
        ([], 0),
    ]
    objects = [
        {"id": n + 1, "image_id": 5, "category_id": 1, "segmentation": mask, "iscrowd": crowd}
        for n, (mask, crowd) in enumerate(masks)
    ]
    images = [{"id": 5, "file_name": "a.png", "width": 64, "height": 48}]
    (root / "instances.json").write_text(json.dumps({"images": images, "annotations": objects}))
    (root / "refs(unc).p").write_bytes(refs if isinstance(refs, bytes) else pickle.dumps(refs, 0))
    return unsplit(EASY, sample_dir=folder, **options)


def winning_pixels(env, ref_id):
    state = env.from_init_state({"ref_id": ref_id, "sentence_idx": 0})
    width, height = state.task.size.tolist()
    marks = (np.indices((width, height)).T.reshape(-1, 2) + 0.5) / [width - 1, height - 1]
    actions = vg.Action(np.zeros(len(marks), np.int32), marks.clip(0, 1).astype(np.float32))
    return np.asarray(jax.vmap(env.step, (None, 0))(state, actions)[0].task.hit).reshape(height, width)


def test_every_pixel_is_judged_by_the_mask(tmp_path):
    corner, box = np.zeros((2, 48, 64), bool)
    corner[5:10, 5:40] = corner[5:40, 5:10] = box[20:30, 50:60] = True
    env = open_set(tmp_path, REFS)
    assert_same(winning_pixels(env, 9), corner)
    assert_same(winning_pixels(open_set(tmp_path, REFS, accept_any_same_category=True), 9), corner | box)
    state = env.from_init_state({"ref_id": 9, "sentence_idx": 1})
    assert '"an é"' in env.text.prompt(state) and play(env, state, env.solve(state))[1].reward == 1
    assert env.from_init_state({"ref_id": 9, "sentence_idx": 7}).task.sentence == 0
    assert open_set(tmp_path, REFS, dataset_split="val").bank.num_choices == 1


def test_python_2_pickles_are_read(tmp_path):
    old = b"(l(dS'ref_id'\nI9\nsS'ann_id'\nL1L\nsS'image_id'\nI5\nsS'sentences'\n(l(dS'sent'\nS'caf\\xc3\\xa9'\nsasa."
    assert open_set(tmp_path, old).bank.data.phrases(0) == ["café"]


def test_a_pickle_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for protocol in (0, 2, 5):
        with pytest.raises(ValueError, match=r"refs\(unc\)\.p is not a valid .*\.mkdir, and only plain data"):
            open_set(tmp_path, pickle.dumps([Payload()], protocol))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("refs", "message"),
    [
        (b"{}", "not a valid"),
        (b"Pid\n.", "outside objects"),
        ({}, "Expected `array`"),
        ([{"ref_id": 1}], "`ann_id`"),
        ([], "holds no"),
        (REFS * 2, "more than once"),
    ],
)
def test_bad_files_name_themselves_and_the_cause(tmp_path, refs, message):
    with pytest.raises(ValueError, match=rf"refs\(unc\)\.p .*{message}"):
        open_set(tmp_path, refs)


def test_records_without_a_mask_are_skipped(tmp_path):
    with pytest.warns(SkippedItemWarning):
        env = open_set(tmp_path, [*REFS, REFS[0] | {"ref_id": 20, "ann_id": 99}, REFS[0] | {"ref_id": 21, "ann_id": 4}])
    assert list(env.bank.skipped) == ["20", "21"] and env.bank.skipped["21"] == "its mask is empty"


@pytest.mark.parametrize("any_alike", [False, True])
def test_dot_wins_on_the_mask_of_the_phrase_that_was_drawn(any_alike):
    env = make(EASY, accept_any_same_category=any_alike)
    states, points = fresh(env, 256), np.random.default_rng(0).random((256, 2))
    points[::2] = (np.asarray(states.task.aim[::2]) + 0.5) / (639, 479) + 0.05 * (points[::2] - 0.5)
    actions = jax.vmap(lambda point: env.action("mark", *point))(points.clip(0, 1))
    after = jax.device_get(jax.vmap(env.step)(states, actions)[0])
    marked = zip(after.task.photo, after.task.sentence, after.task.dot, strict=True)
    assert after.task.hit.tolist() == [env.task.labels(item).items.mask(item, n)[y, x] for item, n, (x, y) in marked]
    assert 0.2 < after.task.hit.mean() < 0.8 and len(set(after.task.sentence)) == 12
    assert all(env.from_init_state(env.to_init_state(one(after, n))).task.hit == after.task.hit[n] for n in range(16))


def test_check_figures_and_oracle_on_real_data():
    folder = reference_file("data/refcoco")
    env = unsplit(EASY, sample_dir=folder)
    masks = [env.bank.data.mask(item, 0) for item in env.bank.data.pool]
    assert len(masks) == 27 and sum(mask.sum() for mask in masks) == 621_527
    assert sum(mask[(len(mask) - 1) // 2, (mask.shape[1] - 1) // 2] for mask in masks) == 4
    states = fresh(env, 1024)
    assert jax.vmap(env.step)(states, jax.vmap(env.oracle)(states))[0].task.hit.all()
    for ref_id in env.bank.data.names:
        state = env.from_init_state({"ref_id": int(ref_id), "sentence_idx": 0})
        assert play(env, state, env.solve(state))[1].reward == 1
    train, test = (unsplit(EASY, sample_dir=folder, split=split).bank.data for split in ("train", "test"))
    assert not {train.files.paths[item] for item in train.pool} & {test.files.paths[item] for item in test.pool}


def test_picture_is_the_references():
    frame, env = reference_frame("referring_dot_pointing"), unsplit(EASY, sample_dir=reference_file("data/refcoco"))
    state = env.from_init_state({"ref_id": 11, "sentence_idx": 0})
    state, _ = play(env, state, env.solve(state))
    assert np.abs(env.crop(state, env.render(state)).astype(int) - frame).max() <= 2
