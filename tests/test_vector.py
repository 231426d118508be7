import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers
from helpers import assert_same, one, photo_folder, python

import visgym_jax as vg
from visgym_jax.data.banks.loader import REFRESH_EVERY

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE, STICK = "maze_2d/easy", "matchstick_rotation/easy"
SMALL = {"maze_width": 5, "maze_height": 5, "resolution": 20, "max_steps": 5}


def assert_has(info, expected):
    """That each slot has the entries that Gymnasium's own loop gave it."""
    for name, values in expected.items():
        if name not in ("outcome", "reason", "env_feedback", "is_success", "final_obs"):
            continue
        for slot in np.flatnonzero(expected[f"_{name}"]):
            assert values[slot] is None or (info[f"_{name}"][slot] and np.array_equal(info[name][slot], values[slot]))
    assert ("final_info" in info) == ("final_info" in expected)
    if "final_info" in expected:
        assert_has(info["final_info"], expected["final_info"])
        assert_same((info["_final_info"], info["_final_obs"]), (expected["_final_info"], expected["_final_obs"]))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    ("task_id", "options"),
    [
        (MAZE, SMALL | {"actions": "flat"}),
        (MAZE, SMALL | {"actions": "text"}),
        ("counting/easy", {"actions": "flat", "resolution": 96, "num_generated": 8, "max_steps": 3}),
    ],
    ids=["numbers", "text", "vectors"],
)
def test_it_gives_what_gymnasiums_own_loop_gives(task_id, options, mode):
    ours = gymnasium.make_vec(task_id, 4, autoreset_mode=mode, shaping=0.5, **options)
    loop = gymnasium.make_vec(task_id, 4, "sync", {"autoreset_mode": mode}, shaping=0.5, crop=False, **options)
    assert isinstance(ours, vg.VectorEnv) and ours.metadata["autoreset_mode"] == loop.metadata["autoreset_mode"]
    assert ours.action_space == loop.action_space and ours.observation_space == loop.observation_space
    ours.action_space.seed(0)
    ends = np.zeros(2, int)
    for seed in (7, [2**70, None, 0, 0]):
        assert_same(ours.reset(seed=seed)[0], loop.reset(seed=seed)[0])
        for _ in range(12):
            actions = ours.action_space.sample()
            (frames, rewards, *flags, info), expected = ours.step(actions), loop.step(actions)
            assert_same((frames, *flags), (expected[0], *expected[2:4]))
            assert np.allclose(rewards, expected[1], atol=1e-6)
            assert_has(info, expected[4])
            ends += np.sum(flags, axis=1)
            if mode == "Disabled" and (done := flags[0] | flags[1]).any():
                assert_same(*(envs.reset(options={"reset_mask": done})[0] for envs in (ours, loop)))
        assert_same(ours.render(), loop.render())
    assert ends.all()


def test_gymnasiums_wrappers_take_it():
    envs = gymnasium.make_vec(f"visgym_jax:{MAZE}", 3, actions="flat", **SMALL)
    for wrap in (wrappers.RecordEpisodeStatistics, wrappers.GrayscaleObservation, wrappers.FlattenObservation):
        envs = wrap(envs)
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.DtypeObservation(envs, np.float32)))
    envs = wrappers.DictInfoToList(envs)
    envs.reset(seed=0)
    lengths = []
    for _ in range(12):
        frames, *_, infos = envs.step(np.array([4, 0, 0]))
        lengths += [int(info["episode"]["l"]) for info in infos if "episode" in info]
    assert frames.shape == (3, 400) and sorted(lengths) == [1] * 6 + [5] * 4


def test_masks_are_the_actions_that_the_rules_take():
    envs = vg.VectorEnv(MAZE, 5, actions="flat", action_mask=True, autoreset_mode="Disabled", **SMALL)
    for seed in range(4):
        masks = envs.reset(seed=[seed] * 5)[1]["action_mask"]
        assert envs.single_action_space.sample(masks[0]) in np.flatnonzero(envs.action_masks()[0])
        assert (envs.step(np.arange(5))[4]["outcome"] == vg.Outcome.OK).tolist() == masks[0].tolist() != [1] * 5


def test_chosen_instances_are_played_even_if_their_photos_were_not_resident(tmp_path):
    options = {"sample_dir": photo_folder(tmp_path, 24), "window": 2, "resolution": 64, "actions": "flat"}
    envs, alone = vg.VectorEnv("jigsaw/easy", 4, **options), gymnasium.make("jigsaw/easy", **options)
    frames, stored = zip(*((alone.reset(seed=seed)[0], alone.get_init_state()) for seed in range(3)), strict=True)
    assert_same(envs.reset(seed=0, options={"init_states": [*stored, None]})[0][:3], np.stack(frames))
    assert envs.get_init_state()[:3] == stored and envs.get_prompt()[2] == alone.get_prompt()
    assert [envs.step(np.full(4, action))[1][2] for action in alone.solve()][-1] == 1

    before = envs.render()
    with pytest.raises(ValueError, match="Invalid init_state"):
        envs.reset(options={"init_states": [stored[0], {}, None, None]})
    assert_same(envs.render(), before)
    mask = np.array([False, True, False, True])
    after, _ = envs.reset(options={"reset_mask": mask, "init_state": stored[0]})
    assert_same(after, np.stack([before[0], frames[0], before[2], frames[0]]))


@pytest.mark.slow
def test_chosen_instances_neither_pile_up_nor_stop_the_window(tmp_path):
    options = {"sample_dir": photo_folder(tmp_path, 24), "window": 2, "resolution": 64, "actions": "flat"}
    envs, alone = vg.VectorEnv("jigsaw/easy", 4, **options), gymnasium.make("jigsaw/easy", **options)
    frames, stored = zip(*((alone.reset(seed=seed)[0], alone.get_init_state()) for seed in range(40)), strict=True)
    envs.reset(seed=0, options={"init_states": list(stored[:4])})
    for first in range(4, 37, 3):  # The first slot plays on meanwhile.
        given = {"reset_mask": np.arange(4) > 0, "init_states": [None, *stored[first : first + 3]]}
        assert_same(envs.reset(options=given)[0], np.stack([frames[0], *frames[first : first + 3]]))
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(envs.batch)) < 7 * frames[0].nbytes

    before = envs.batch.env.bank.items.tolist()
    for _ in range(REFRESH_EVERY):
        envs.step(np.full(4, envs.single_action_space.n - 1))
    assert envs.batch.env.bank.items.tolist() != before and envs.batch.env.guests is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.reset(seed=[1]), "each of the 2 slots, not 1"),
        (lambda envs: envs.reset(seed=-1), "A seed is a whole number"),
        (lambda envs: envs.reset(seed=1.5), "not a float"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1]}), "a flag for each slot"),
        (lambda envs: envs.reset(options={"mask": [True, True]}), "Did you mean 'reset_mask'"),
        (lambda envs: envs.step(np.zeros(3, int)), r"expected shape \(2,\)"),
        (lambda envs: envs.step(np.full(2, 0.5)), "a whole number below 5"),
        (lambda _: vg.VectorEnv(MAZE, 2, autoreset_mode="next"), "Did you mean 'NextStep'"),
        (lambda _: vg.VectorEnv(STICK, 2, action_mask=True), "no discrete view"),
        (lambda _: vg.VectorEnv(MAZE, 2, shaping=float("nan")), "Invalid shaping"),
    ],
)
def test_bad_input_is_named(call, message):
    envs = vg.VectorEnv(MAZE, 2, actions="flat", **SMALL)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        call(envs)


def test_dictionaries_inside_the_space_are_taken_as_they_are():
    envs = vg.VectorEnv("patch_reassembly/easy", 16, resolution=96, autoreset_mode="Disabled")
    envs.reset(seed=0), envs.action_space.seed(0)
    env, before, actions = envs.batch.env, envs.state.episodes, envs.action_space.sample()
    assert envs.action_space.contains(actions) and envs.step(actions)[4]["outcome"].max() <= vg.Outcome.ILLEGAL
    for slot in range(16):
        expected = env.step(one(before, slot), vg.Action(np.int32(actions["name"][slot]), actions["args"][slot]))[0]
        assert_same(one(envs.state.episodes, slot), expected)
    for args in ([5, 0, 0], [0.5, 0, 0]):  # There are five pieces, but six rows.
        assert not envs.single_action_space.contains({"name": 0, "args": np.float32(args)})


def test_a_legal_argument_beyond_the_usual_range_is_not_narrowed():
    envs = vg.VectorEnv(STICK, 4, resolution=80)
    envs.reset(seed=0)
    action = envs.batch.env.action("move", 60, 0, 0)
    expected = [envs.batch.env.step(one(envs.state.episodes, n), action)[0].task.mid for n in range(4)]
    envs.step({"name": np.zeros(4, int), "args": np.tile(action.args, (4, 1))})
    assert np.allclose(envs.state.episodes.task.mid, expected)


ASYNC = """
import gymnasium
import jax
if __name__ == "__main__":
    for context in ("fork", "spawn"):
        envs = gymnasium.make_vec("visgym_jax:maze_2d/easy", 2, "async", {"context": context}, actions="flat")
        try:
            envs.reset(seed=0)
            print(envs.step([4, 0])[2].tolist())
        except RuntimeError as error:
            print(error)
        envs.close(terminate=True)
"""


@pytest.mark.slow
def test_async_vector_env_works_when_spawned_and_else_tells_the_parent_what_to_change(tmp_path):
    (tmp_path / "main.py").write_text(ASYNC)
    forked, spawned = python("main.py", cwd=tmp_path).splitlines()
    assert "vector_kwargs={'context': 'spawn'}" in forked and spawned == "[True, False]"
