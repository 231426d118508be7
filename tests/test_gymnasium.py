import warnings
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import utils
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st

from visgym_jax.adapters.spaces import PictureSpace
from visgym_jax.text.literals import read_pair


def test_passes_gymnasiums_own_checks():
    env = gymnasium.make("visgym_jax:maze_2d/easy")
    check_env(env.unwrapped)
    assert env.observation_space.contains(env.reset(seed=0)[0])


def test_a_script_for_the_reference_runs():
    env = gymnasium.make("visgym_jax:jigsaw/hard", seed=3, num_generated=24)
    frame, info = env.reset()
    assert frame.flags.writeable and info["env_feedback"] is None and info["unshuffled_image"].shape == (336, 336, 3)
    stored = env.get_init_state()
    for restart in ({"seed": 3}, {"seed": np.int64(3)}, {"init_state": stored}, {"options": {"init_state": stored}}):
        assert (env.reset()[0] != frame).any()
        assert_same(env.unwrapped.reset(**restart)[0], frame)
    results = [env.step(action) for action in env.solve(strategy="swap", num_steps=10)]
    assert [result[1] for result in results] == [0.0] * (len(results) - 1) + [1.0]
    assert results[-1][4]["proportion_matched"] == 1
    assert env.step("('stop', 'stop')")[1:3] == (0.0, True)
    env.close()


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 6), st.just(3)), min_size=1, max_size=3))
def test_vector_environments_gather_pictures_of_any_size(shapes):
    space, count = PictureSpace((4, 6, 3)), len(shapes)
    pictures = [np.random.default_rng(0).integers(1, 256, shape, np.uint8) for shape in shapes]
    expected, memory = np.zeros((count, 4, 6, 3), np.uint8), utils.create_shared_memory(space, count)
    for slot, picture in enumerate(pictures):
        expected[slot, : picture.shape[0], : picture.shape[1]] = picture
        utils.write_to_shared_memory(space, slot, picture, memory)
    assert_same(utils.read_from_shared_memory(space, memory, count), expected)
    assert_same(utils.concatenate(space, pictures, np.ones_like(expected)), expected)


def test_action_space_samples_and_checks_payloads():
    space = gymnasium.make("jigsaw/easy", num_generated=24).action_space
    assert space.get_function_names() == ["swap", "reorder", "stop"]
    assert all(space[name].contains(space[name].sample()) for name in space.get_function_names() for _ in range(20))
    assert all(space.contains(space.sample()) for _ in range(50))
    assert space["swap"].contains([[0, 1], (1, 1)]) and space["reorder"].contains(np.array([3, 2, 1, 0]))
    assert not space["swap"].contains((0, 1, 1, 1)) and not space["reorder"].contains([0, 0, 1, 2])


def test_ascii_mode_changes_the_observation_and_the_prompt():
    env = gymnasium.make("sliding_block/easy", render_mode="ansi")
    text, _ = env.reset(seed=0)
    assert text.startswith("Target   Current") and env.observation_space.contains(text)
    assert env.step("('move', (7, 1))")[0].endswith("| .7.8") and "'0' standing for block 10" in env.get_prompt()
    assert env.render(mode="rgb_array").shape == (290, 420, 3)
    with pytest.raises(ValueError, match="no ASCII view"):
        gymnasium.make("jigsaw/easy", render_mode="ansi", num_generated=24)


@pytest.mark.parametrize(
    ("text", "outcome", "feedback"),
    [
        (" ('move', [7, 1])\n", "ok", "carried out"),
        ("('move', (1, 2))", "illegal", "Block 1 cannot go down."),
        ("('move', (7, True))", "invalid_arguments", "does not take (7, True)"),
        ("('move', (7.0, 1))", "invalid_arguments", "direction is a whole number from 0 to 3"),
        (f"('move', (7, {10**30}))", "invalid_arguments", "does not take"),
        (f"('move', 0x{'f' * 5000})", "invalid_arguments", "does not take"),
        ("('stop', 'stop\\n')", "invalid_arguments", "Write ('stop', 'stop')."),
        ("('stop', 'é')", "invalid_arguments", "does not take"),
        ("(['move'], {})", "unknown_action", "The actions are: move, stop."),
        ("('\\d', 1)", "unknown_action", "no action"),
        ("('move', __import__('os').getpid())", "unparsable", "could not be read"),
        ("('move', {[]})", "unparsable", "could not be read"),
        ("('move', '\ud800\0')", "unparsable", "could not be read"),
        ("(" * 4000 + ")" * 4000, "unparsable", "could not be read"),
        ("-" * 9000 + "1", "unparsable", "could not be read"),
        ("('stop', 'stop')" + " " * 10**6, "unparsable", "could not be read"),
        (None, "unparsable", "could not be read"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_outcome_and_feedback(text, outcome, feedback):
    env = gymnasium.make("sliding_block/easy")
    env.reset(seed=0)
    info = env.step(text)[4]
    assert info["outcome"] == outcome and feedback in info["env_feedback"] and len(info["env_feedback"]) < 300


def test_step_before_reset_says_so():
    with pytest.raises(gymnasium.error.ResetNeeded):
        gymnasium.make("maze_2d/easy").step("('move', 0)")


def test_parsing_in_threads_leaves_the_warning_filters_alone():
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read_pair, ["('move', 0)"] * 8000)) == {("move", 0)}
    assert warnings.filters == before
