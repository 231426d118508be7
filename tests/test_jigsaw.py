import jax
import numpy as np
import pytest
from helpers import (
    assert_same,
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
from PIL import Image

from visgym_jax.data.banks.dataset import SkippedItemWarning


def test_targets_and_photos_are_uniform():
    tasks = fresh(make("jigsaw/easy", filter_instances=False), 20_000).task
    assert_uniform(tasks.target, 23)
    assert_uniform(tasks.photo, 24)
    assert abs(np.corrcoef(tasks.photo, tasks.target[:, 0])[0, 1]) < 0.03


@pytest.mark.parametrize(("level", "swaps"), [("easy", 1.96), ("hard", 6.05)])
def test_fewest_swaps_match_the_reference(level, swaps):
    env = make(f"jigsaw/{level}")
    states = fresh(env, 1024)
    distances = jax.vmap(env.distance)(states)
    assert distances.mean() == pytest.approx(swaps, abs=0.2)
    for index in range(20):
        state, fewest = one(states, index), int(distances[index])
        assert len(env.solve(state, strategy="swap", seed=index)) - 1 == fewest
        assert len(env.solve(state, strategy="swap", num_steps=fewest + 3)) - 1 == fewest + 4
        assert len(env.solve(state, num_steps=9)) == 2


def test_reorder_names_the_cell_that_each_piece_comes_from():
    env = make("jigsaw/easy")
    state = env.from_init_state({"image_name": "scene-0", "current_state": [3, 1, 2, 0], "target_state": [1, 2, 3, 0]})
    assert play(env, state, [("reorder", 1, 2, 0, 3), ("stop",)])[1].reward == 1


def test_oracle_reorders_when_swaps_would_not_fit():
    env = make("jigsaw/hard", num_rows=6, num_cols=5, max_steps=2)
    state = env.reset(jax.random.key(0))
    assert play(env, state, [env.oracle(state), ("stop",)])[1].reward == 1


@pytest.mark.parametrize(("rows", "cols", "border"), [(2, 3, 1), (4, 1, 0), (1, 2, 5)])
def test_each_cell_shows_its_part_of_the_central_square(tmp_path, rows, cols, border):
    photo = np.asarray(Image.open(noise_photo(tmp_path / "wide.png", 0, (400, 336))))[:, 32:368]
    env = unsplit("jigsaw/easy", sample_dir=tmp_path, num_rows=rows, num_cols=cols, border_width=border)
    state = env.reset(jax.random.key(0))
    parts = [part for band in np.split(photo, rows) for part in np.split(band, cols, axis=1)]
    framed = [
        np.pad(parts[k], [(border,) * 2] * 2 + [(0, 0)], constant_values=255) for k in np.argsort(state.task.target)
    ]
    assert_same(env.render(state), np.vstack([np.hstack(framed[row * cols :][:cols]) for row in range(rows)]))

    swapped, _ = env.step(state, env.action("swap", 0, 0, rows - 1, cols - 1))
    assert swapped.task.current.tolist() == [rows * cols - 1, *range(1, rows * cols - 1), 0]


def test_photos_with_identical_pieces_are_left_out(tmp_path):
    noise_photo(tmp_path / "good.png", 0)
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    with pytest.warns(SkippedItemWarning, match="'blank.png'.*identical"):
        env = unsplit("jigsaw/easy", sample_dir=tmp_path)
    assert env.bank.num_choices == 1
    assert env.to_init_state(env.reset(jax.random.key(0)))["image_name"] == "good.png"


def test_picture_matches_the_references():
    frame = reference_frame("jigsaw")
    env = unsplit("jigsaw/hard", sample_dir=reference_file("data/images"))
    stored = {"image_name": "astronaut.png", "current_state": list(range(9)), "target_state": list(range(9))}
    whole = np.asarray(env.render(env.from_init_state(stored)))
    ours, theirs = ([cell for band in np.split(x, 3) for cell in np.split(band, 3, axis=1)] for x in (whole, frame))
    stored["current_state"] = [np.argmin([difference(cell, part) for part in ours]) for cell in theirs]
    assert_same(env.render(env.from_init_state(stored)), frame)
