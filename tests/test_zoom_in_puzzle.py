import jax
import numpy as np
import pytest
from helpers import (
    assert_share,
    assert_uniform,
    difference,
    fresh,
    keys,
    make,
    noise_photo,
    one,
    reference_file,
    unsplit,
)
from PIL import Image


@pytest.mark.parametrize(("level", "solved", "alike", "swaps"), [("easy", 45, 37, 1.93), ("hard", 10, 66, 2.70)])
def test_draws_match_the_reference(level, solved, alike, swaps):
    env = make(f"zoom_in_puzzle/{level}", filter_instances=False)
    states = fresh(env, 20_000)
    distances, levels = jax.vmap(env.distance)(states), np.asarray(states.task.levels)
    assert_share(distances == 0, solved, 1000)
    assert distances.mean() == pytest.approx(swaps, abs=0.09)
    assert_uniform(states.task.order, {"easy": 24, "hard": 120}[level])
    assert levels.mean(axis=0) == pytest.approx(1.5 + 0.75 * np.arange(levels.shape[1]), abs=0.02)
    assert levels.std(axis=0) == pytest.approx(0.2, abs=0.02)
    assert levels.min() == 1 and (levels[:, 1:] / levels[:, :-1]).min() >= 1.0199

    before_redrawing = np.asarray(jax.vmap(env.task.generate)(keys(20_000)).levels)
    assert_share((before_redrawing[:, 1:] / before_redrawing[:, :-1] < 1.05).any(axis=1), alike, 1000)


@pytest.mark.parametrize("nested", [True, False])
def test_boxes_keep_the_photos_shape_and_reach_every_edge(tmp_path, nested):
    noise_photo(tmp_path / "wide.png", 0, (300, 120))
    tasks = jax.device_get(fresh(unsplit("zoom_in_puzzle/easy", sample_dir=tmp_path, nested=nested), 4000).task)
    sizes = tasks.boxes[..., 2:] - tasks.boxes[..., :2]
    assert np.abs(sizes + 0.5 - np.array([300, 120]) / tasks.levels[..., None]).max() <= 0.5001
    inside = np.diff(tasks.boxes, axis=1) * [1, 1, -1, -1]
    assert (inside.min(axis=(0, 1)) == 0).all() if nested else inside.min() < 0
    assert tasks.boxes[..., :2].min() == 0 and tasks.boxes[..., 2:].max(axis=(0, 1)).tolist() == [300, 120]


def assert_tiles_are_the_crops(env, state, path, tolerance):
    photo, frame = Image.open(path).convert("RGB"), np.asarray(env.render(state))
    boxes = [(0, 0, *photo.size), *np.asarray(state.task.boxes)[np.asarray(state.task.order)].tolist()]
    for slot, (tile, box) in enumerate(zip(np.split(frame, len(boxes), axis=1), boxes, strict=True)):
        crop = np.asarray(photo.crop(box).resize((224, 224), Image.Resampling.LANCZOS))
        assert difference(tile[:178], crop[:178]) < tolerance
        assert (tile[178:, 186:].max() == 255 and np.median(tile[178:, 186:]) == 0) == (slot > 0)


def test_each_slot_shows_its_box(tmp_path):
    path = noise_photo(tmp_path / "wide.png", 0, (600, 400))
    env = unsplit("zoom_in_puzzle/hard", sample_dir=tmp_path)
    assert_tiles_are_the_crops(env, env.reset(jax.random.key(0)), path, 0.6)


def test_a_real_photo_is_drawn_as_the_reference_draws_it():
    folder = reference_file("data/images")
    env = unsplit("zoom_in_puzzle/easy", sample_dir=folder)
    stored = env.to_init_state(env.reset(jax.random.key(0))) | {"image_name": "coffee.jpg"}
    stored["crop_boxes"] = [[100, 50, 500, 316], [180, 90, 446, 267], [200, 100, 400, 233], [220, 110, 380, 216]]
    assert_tiles_are_the_crops(env, env.from_init_state(stored), folder / "coffee.jpg", 3)


def test_swaps_go_from_left_to_right():
    env = make("zoom_in_puzzle/easy")
    stored = env.to_init_state(one(fresh(env, 1024), 0)) | {"current_view_order": [2, 0, 1, 3]}
    state = env.from_init_state(stored)
    assert env.solve(state, strategy="swap") == [("swap", 1, 2), ("swap", 2, 3), ("stop",)]
    assert env.solve(state) == [("reorder", 2, 3, 1, 4), ("stop",)]
    with pytest.raises(ValueError, match="ascending"):
        env.from_init_state(stored | {"zoom_levels": stored["zoom_levels"][::-1]})
    with pytest.raises(ValueError, match="not a box in a 672 x 672 photo"):
        env.from_init_state(stored | {"crop_boxes": [[0, 0, 900, 10]] * 4})
    with pytest.raises(ValueError, match="Did you mean 'swap'"):
        env.solve(state, strategy="swaps")


def product_photo(path, seed):
    """A small thing on a white ground."""
    image = Image.new("RGB", (240, 180), "white")
    image.paste(Image.open(noise_photo(path, seed, (50, 50))), (10 + seed % 8 * 20, 10))
    image.save(path)


@pytest.mark.parametrize("is_filtered", [True, False])
def test_filter_rejects_views_that_look_alike(tmp_path, is_filtered):
    product_photo(tmp_path / "thing.png", 0)
    env = unsplit("zoom_in_puzzle/easy", sample_dir=tmp_path, filter_instances=is_filtered)
    photo, least = Image.open(tmp_path / "thing.png"), []
    for boxes in np.asarray(fresh(env, 64).task.boxes):
        views = np.stack([photo.resize((48, 36), box=tuple(box)) for box in boxes.tolist()]).astype(int)
        least.append(min(abs(views[n] - views[:n]).max(axis=(1, 2, 3)).min() for n in range(1, len(views))))
    assert (min(least) > 4) == is_filtered
