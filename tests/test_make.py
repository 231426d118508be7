import numpy as np
import pytest
from helpers import fresh, make

import visgym_jax as vg


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("maze2d/easy", {}, "Unknown task 'maze2d/easy'. Did you mean 'maze_2d/easy'"),
        ("jigsaw", {}, "Did you mean 'jigsaw/"),
        ("?", {}, "Choose from: .*jigsaw/easy"),
        ("maze_2d/easy", {"maze_widht": 9}, "Did you mean 'maze_width'"),
        ("jigsaw/easy", {"sampledir": "."}, "Did you mean 'sample_dir'"),
        ("maze_2d/easy", {"bank": 1}, "Unknown maze_2d/easy option 'bank'"),
        ("maze_2d/easy", {"maze_width": 8}, "must be odd"),
        ("maze_2d/easy", {"maze_width": 10**9 + 1}, "<= 63 - at `maze_width`"),
        ("maze_2d/easy", {"maze_width": "9"}, "Expected `int`, got `str` - at `maze_width`"),
        ("maze_2d/easy", {"max_steps": True}, "got `bool` - at `max_steps`"),
        ("maze_2d/easy", {"resolution": 0}, "at `resolution`"),
        ("maze_2d/easy", {"split": "val"}, "'val' - at `split`"),
        ("maze_2d/easy", {"split": object()}, "Invalid option for maze_2d/easy"),
        ("maze_2d/easy", {"max_steps": 5}, "within max_steps=5; raise it, or pass filter_instances=False"),
        ("maze_2d/easy", {"maze_width": 3, "split": "train"}, "train split is empty"),
        ("sliding_block/easy", {"num_shuffle_moves": 0}, "starts solved"),
        ("patch_reassembly/easy", {"grid_size": (2, 2)}, "too few cells"),
        ("jigsaw/easy", {"num_rows": 1, "num_cols": 1}, "at least 2"),
        ("jigsaw/easy", {"num_generated": 1, "split": "test"}, "test split of generated is empty"),
        ("jigsaw/easy", {"num_generated": 10**6, "window": 10**6, "resolution": 1024}, "Lower the option window"),
        ("maze_2d/easy", {"split": "x" * 10**5}, r"^.{,999}at `split`$"),
        ("mental_rotation_2d/easy", {"tolerance": float("nan")}, "at `tolerance`"),
        ("zoom_in_puzzle/easy", {"zoom_gap": 0, "zoom_std": 0, "num_generated": 1}, "no valid instance"),
    ],
)
def test_bad_input_gives_one_clear_error(name, options, message):
    with pytest.raises(ValueError, match=message):
        vg.make(name, **options)


def test_options_may_be_numpy_values_or_lists():
    env = vg.make("patch_reassembly/easy", grid_size=[6, np.int64(6)], num_patches=np.int32(5))
    assert env.options == make("patch_reassembly/easy").options
    assert env.options["grid_size"] == (6, 6) and env.options["filter_instances"] is True


def test_filter_follows_the_cap():
    tasks = fresh(make("maze_2d/easy", max_steps=13), 200).task
    assert {
        int(grid[tuple(agent)])
        for grid, agent in zip(np.asarray(tasks.distances), np.asarray(tasks.agent), strict=True)
    } == {12}


def test_environment_variable_forces_the_jax_bodies(monkeypatch):
    monkeypatch.setenv("VISGYM_JAX_KERNELS", "jax")
    env = vg.make("maze_2d/easy")
    assert "callback" not in vg.Env.render.lower(env, env.state_shapes).as_text()


def test_a_taken_or_malformed_name_is_refused():
    parts = vars(make("maze_2d/easy").parts).values()
    for name, message in [("maze_2d", "already registered"), ("a/b", "made of letters")]:
        with pytest.raises(ValueError, match=message):
            vg.register(name, *parts)
