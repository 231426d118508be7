import gymnasium
import jax
import numpy as np
import pytest
from helpers import TASKS, fresh, make

import visgym_jax as vg
from visgym_jax.registry import describe, option_names, options_for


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
        ("jigsaw/easy", {"num_generated": 1, "split": "test"}, "test split of the generated items is empty"),
        ("maze_2d/easy", {"split": "x" * 10**5}, r"^.{,999}at `split`. It takes .{,99}$"),
        ("MAZE_2D/EASY", {}, "Did you mean 'maze_2d/easy'"),
        ("referring_dot_pointing/easy", {"SPLITBY": "unc"}, "Did you mean 'splitBy'"),
        ("maze_2d/easy", {"split": "TEST"}, "It takes 'test' or 'train', or None"),
        ("maze_2d/easy", {"max_steps": {1}.__iter__}, "It takes a whole number .* as in max_steps=20"),
        ("maze_2d/easy", {"seed": 0}, r"only gymnasium.make takes seed.*env.reset\(jax.random.key\(0\)\)"),
        ("patch_reassembly/hard", {"grid_size": "8x8"}, r"It takes a tuple of 2, .* as in grid_size=\(8, 8\)"),
        ("fetch_reach/easy", {"reward_type": "shaped"}, "It takes 'dense' or 'sparse'"),
        ("mental_rotation_2d/easy", {"tolerance": float("nan")}, "at `tolerance`"),
        ("zoom_in_puzzle/easy", {"zoom_gap": 0, "zoom_std": 0, "num_generated": 1}, "no valid instance"),
    ],
)
def test_bad_input_gives_one_clear_error(name, options, message):
    with pytest.raises(ValueError, match=message):
        vg.make(name, **options)


@pytest.mark.parametrize("task", TASKS)
def test_a_refused_option_says_what_it_takes(task):
    for name in option_names(f"{task}/easy"):
        with pytest.raises(ValueError, match=f"at `{name}`. It takes") as refusal:
            describe(f"{task}/easy", **{name: {"no": "such"}})
        assert "another kind" not in str(refusal.value)


def test_a_seed_or_an_id_in_the_wrong_place_says_what_to_type():
    with pytest.raises(TypeError, match=r"Pass jax.random.key\(seed\)"):
        make("maze_2d/easy").reset(0)
    with pytest.raises(ValueError, match=r"Pass vg.make\('maze_2d/easy'\)"):
        vg.Batch("maze_2d/easy", 4)


@pytest.mark.parametrize("task_id", ["fetch_reach/easy", "fetch_pick_and_place/hard"])
@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_the_references_reward_type_is_taken_and_changes_nothing(task_id, kind):
    env, plain = vg.make(task_id, reward_type=kind), vg.make(task_id)
    assert env.options == plain.options and jax.tree.structure(env) == jax.tree.structure(plain)
    assert options_for([task_id, "jigsaw/easy"], {"reward_type": kind})[task_id] == {"reward_type": kind}


@pytest.mark.parametrize(
    ("task_id", "options"),
    [("maze_2d/easy", {"maze_width": 5, "split": "train"}), ("jigsaw/easy", {"num_cols": 3, "num_generated": 2})],
)
def test_making_again_compiles_nothing(task_id, options, caplog):
    def play():
        gym = gymnasium.make(task_id, **options)
        gym.reset(seed=0)
        gym.step("('stop', 'stop')")

    play()
    with jax.log_compiles():
        play()
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
        assert "Compiling" in caplog.text


def test_options_may_be_numpy_values_or_lists():
    env = vg.make("patch_reassembly/easy", grid_size=[6, np.int64(6)], num_patches=np.int32(5))
    assert env.options == vg.make("patch_reassembly/easy").options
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
    assert "callback" not in jax.jit(vg.Env.render).lower(env, env.state_shapes).as_text()


def test_a_taken_or_malformed_name_is_refused():
    parts = list(vars(make("maze_2d/easy").parts).values())[:4]
    for name, message in [("maze_2d", "already registered"), ("a/b", "made of letters")]:
        with pytest.raises(ValueError, match=message):
            vg.register(name, *parts)
