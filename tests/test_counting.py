import json

import gymnasium
import jax
import numpy as np
import pytest
from helpers import assert_same, fresh, make, noise_photo, one, play, reference_file, reference_frame, unsplit
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco

import visgym_jax as vg
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.labelled import annotations, lvis

EASY = "counting/easy"


def miniature():
    return {
        "annotation_file": reference_file("data/lvis/lvis_v1_train.json"),
        "sample_dir": reference_file("data/lvis/train2017"),
    }


def small_set():
    """Photo 1 has a lone cup and then three cats, one in each form of mask. Photo 2's cats are not all annotated."""
    square = np.zeros((48, 64), np.uint8, order="F")
    square[10:21, 30:41] = 1
    masks = [[[4, 4, 14, 4, 14, 14, 4, 14]], {"size": [48, 64], "counts": [48 * 50 + 40, 5, 48 * 14 - 45]}]
    masks.append({"size": [48, 64], "counts": coco.encode(square)["counts"].decode()})
    objects = [(1, 7, [])] + [(1, 3, mask) for mask in masks] + [(2, 3, [])] * 2 + [(2, 7, [])] * 4
    return {
        "images": [
            {"id": 2, "width": 64, "height": 48, "file_name": "b.png", "not_exhaustive_category_ids": [3]},
            {"id": 1, "width": 64, "height": 48, "coco_url": "train2017/a.png"},
        ],
        "annotations": [
            {"image_id": i, "category_id": c, "segmentation": s, "bbox": [20, 10, 4, 6]} for i, c, s in objects
        ],
        "categories": [{"id": 3, "name": "cat_(pet)"}, {"id": 7, "name": "café_cup"}],
    }


def open_set(folder, content, encoding="utf-8", **options):
    for seed, name in enumerate(("a.png", "b.png")):
        noise_photo(folder / name, seed)
    (folder / "lvis.json").write_text(
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), encoding
    )
    return unsplit(EASY, annotation_file=folder / "lvis.json", sample_dir=folder, **options)


def asked(env):
    states = fresh(env, 64)
    return sorted({tuple(env.to_init_state(one(states, index)).values())[1:4] for index in range(64)})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pool_and_centres(tmp_path, encoding):
    env = open_set(tmp_path, small_set(), encoding)
    assert asked(env) == [("a.png", "cat_(pet)", 3), ("b.png", "café_cup", 4)]
    assert env.bank.data.centres(0, 0).tolist() == [[8.5, 8.5], [50, 42], [35, 15]]
    assert env.bank.data.centres(1, 1).tolist() == [[22, 13]] * 4
    state = env.from_init_state({"file_name": "a.png", "category_name": "cat_(pet)", "true_count": 3})
    assert '"cat (pet)"' in env.text.prompt(state)
    assert env.solve(state) == [
        ("mark", 0.1349, 0.1809),
        ("mark", 0.7937, 0.8936),
        ("mark", 0.5556, 0.3191),
        ("guess", 3),
        ("stop",),
    ]
    assert env.solve(state._replace(steps=np.int32(16))) == env.solve(state, strategy="guess_only")
    assert env.solve(state._replace(steps=np.int32(15))) == env.solve(state)


def test_whole_numbers_may_be_written_with_a_point(tmp_path):
    env = open_set(tmp_path, json.loads(json.dumps(small_set()), parse_int=float))
    assert asked(env) == [("a.png", "cat_(pet)", 3), ("b.png", "café_cup", 4)]
    assert env.bank.data.centres(0, 0).tolist() == [[8.5, 8.5], [50, 42], [35, 15]]


def test_options_narrow_the_pool_and_the_file_is_parsed_once(tmp_path, monkeypatch):
    open_set(tmp_path, small_set())
    monkeypatch.delattr(lvis, "decode_json")
    paths = {"annotation_file": tmp_path / "lvis.json", "sample_dir": tmp_path}
    assert asked(unsplit(EASY, require_exhaustive=False, **paths))[1] == ("b.png", "cat_(pet)", 2)
    for options in ({"categories": ["café_cup"]}, {"data_chunk": (1, 9)}):
        assert asked(unsplit(EASY, **options, **paths)) == [("b.png", "café_cup", 4)]
    for options, message in [
        ({"categories": ["cat"]}, "Unknown category 'cat'"),
        ({"min_count": 9}, "No photo in .*lvis.json has from 9 to 20"),
        ({"data_chunk": (5, 9)}, "holds none of the 2 items"),
        ({"sample_dir": None}, "needs both"),
        ({"sample_dir": tmp_path / "none"}, "does not exist"),
        ({"annotation_file": tmp_path}, "is not a file"),
    ]:
        with pytest.raises(ValueError, match=message):
            unsplit(EASY, **paths | options)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: [data], "Expected `object`, got `array`"),
        (lambda data: json.dumps(data)[:-9], "truncated"),
        (lambda data: {"images": data["images"], "annotations": []}, "missing required field `categories`"),
        (lambda data: data | {"annotations": [{"image_id": 1}]}, r"`category_id` - at `\$.annotations\[0\]`"),
        (lambda data: data | {"categories": data["categories"][:1]}, "category_id 7, which is not listed"),
        (lambda data: data | {"images": data["images"] * 2}, "image id 1 is used more than once"),
        (
            lambda data: data | {"images": [image | {"file_name": "../x"} for image in data["images"]]},
            "inside the photo folder",
        ),
    ],
)
def test_bad_files_name_themselves_and_the_cause(tmp_path, damage, message):
    with pytest.raises(ValueError, match=rf"lvis\.json is not a valid LVIS annotation file: .*{message}"):
        open_set(tmp_path, damage(small_set()))


@pytest.mark.parametrize(
    ("change", "reason"), [({"file_name": "c.png"}, "missing"), ({"width": 48, "height": 64}, "was annotated at")]
)
def test_missing_or_mismatched_photos_are_skipped_and_counted(tmp_path, change, reason):
    data = small_set()
    data["images"][0] |= change
    with pytest.warns(SkippedItemWarning, match=reason):
        env = open_set(tmp_path, data)
    assert len(env.bank.skipped) == 1 and asked(env) == [("a.png", "cat_(pet)", 3)]


def test_gymnasium_shows_the_photo_at_its_own_size(tmp_path):
    open_set(tmp_path, small_set())
    gym = gymnasium.make(EASY, annotation_file=tmp_path / "lvis.json", sample_dir=tmp_path)
    frame, _ = gym.reset(init_state={"file_name": "a.png", "category_name": "cat_(pet)", "true_count": 3})
    photo = np.asarray(Image.open(tmp_path / "a.png"))
    assert_same(frame, photo)
    marked, *_, info = gym.step("('mark', (1, 0.5))")
    y, x = np.indices((48, 64))
    assert_same(marked, np.where(((x - 63) ** 2 + (y - 23) ** 2 <= 25)[..., None], np.uint8([255, 0, 0]), photo))
    assert info["state"]["dots"] == [[63, 23]] and gym.observation_space.contains(marked)
    assert_same(gym.step("('undo', 'undone')")[0], photo)


@pytest.mark.parametrize(
    ("level", "counts", "sizes", "example"),
    [("easy", (2, 20), (19, 63), (211, 2)), ("hard", (5, 30), (8, 32), (805, 12))],
)
def test_check_figures_and_oracle_on_real_data(level, counts, sizes, example):
    env = unsplit(f"counting/{level}", **miniature())
    catalog = env.bank.data
    arrays = catalog.decode(list(map(catalog.image_id, range(len(catalog.names)))).index(303818))
    assert (catalog.category_ids[arrays["category"]], arrays["count"]) == example
    index = lvis.read_index(reference_file("data/lvis/lvis_v0.5_val_100.json"))
    pool = lvis.questions(index, counts, list(range(len(index["category_ids"]))), exhaustive=True)[:, 1]
    assert (len(catalog.pool), (pool > 0).sum()) == sizes and (pool == counts[0]).sum() == {"easy": 27, "hard": 10}[
        level
    ]
    states = fresh(env, 1024)
    assert not jax.vmap(env.distance)(jax.vmap(env.step)(states, jax.vmap(env.oracle)(states))[0]).any()


def test_picture_is_the_references():
    frame, env = reference_frame("counting"), unsplit(EASY, **miniature())
    state = env.from_init_state({"file_name": "000000252219.jpg", "category_name": "person", "true_count": 3})
    assert env.solve(state)[0] == ("mark", 0.565, 0.6341)
    state, _ = play(env, state, env.solve(state))
    assert np.abs(env.crop(state, env.render(state)).astype(int) - frame).max() <= 2


@pytest.mark.parametrize("counts", ["55", "", "!", [5, 5], "0O"])
def test_run_lengths_that_do_not_cover_the_photo_are_refused(counts):
    with pytest.raises(ValueError, match="do not cover"):
        annotations.decode_mask(json.dumps({"size": [9, 9], "counts": counts}), 9, 9)


@given(st.integers(0, 99), st.floats(0, 1))
def test_string_masks_are_read_as_pycocotools_writes_them(seed, share):
    mask = np.kron(np.random.default_rng(seed).random((5, 7)) < share, np.ones((9, 30), np.uint8))
    text = json.dumps({"size": mask.shape, "counts": coco.encode(np.asfortranarray(mask))["counts"].decode()})
    assert_same(annotations.decode_mask(text, 210, 45), mask > 0)


def test_annotated_photos_stay_as_stored(tmp_path):
    photo, exif = Image.open(noise_photo(tmp_path / "a.png", 0)), Image.Exif()
    exif[0x0112] = 3
    photo.save(tmp_path / "b.png", exif=exif)
    assert_same(
        annotations.annotated_photo(tmp_path / "b.png", np.array([64, 48]), (48, 64), "pad")["pixels"],
        np.asarray(photo),
    )


def test_a_generated_scene_is_not_found_under_other_counts():
    env = make(EASY)
    with pytest.raises(ValueError, match="there is no photo 'things-v3-2-to-20"):
        make("counting/hard").from_init_state(env.to_init_state(one(fresh(env, 1024), 0)))


def test_vector_environments_get_whole_frames():
    whole = gymnasium.make_vec(EASY, 2, "sync", num_generated=24, crop=False).reset(seed=0)[0]
    assert whole.shape == (2, 640, 640, 3)
    assert_same(gymnasium.make_vec(EASY, 2, "sync", num_generated=24).reset(seed=0)[0], whole)


def test_a_template_names_what_to_count():
    turn = vg.TextBatch(make(EASY), templates={"instructions": '"$caption"'}).reset([0])[0]
    assert len(turn.opening.instructions) > 4 and turn.opening.instructions in turn.env.text.prompt(turn.state)
