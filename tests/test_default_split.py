"""Unless told otherwise, every interface but `eval` draws from the training split."""

import asyncio
import shutil

import gymnasium
import jax
import numpy as np
import pytest
from helpers import ROOT, assert_same, fresh, keys, make, one, photo_folder, resident_names, rows, run
from samples import TINY, eased_batch

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.adapters.vagen import VisGymEnv
from visgym_jax.checking.overlap import shared_episodes

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE, SEEDS, FORMATS = "maze_2d/easy", range(48), ROOT / "tests/formats"


def first_pictures_of_chat(**options):
    return [turn.image for turn in vg.TextBatch(MAZE, **options).reset(SEEDS).values()]


def first_pictures_of_gymnasium(**options):
    env = gymnasium.make(MAZE, **options)
    return [(env.reset(seed=seed), env.render())[1] for seed in SEEDS]


def first_pictures_of_vector_env(**options):
    return gymnasium.make_vec(MAZE, len(SEEDS), **options).reset(seed=0)[0]


def first_pictures_of_trl(**options):
    env = environment_factory(MAZE, **options)()
    return [env.reset(seed=seed)[0]["image"] for seed in SEEDS]


def first_pictures_of_vagen(**options):
    env = VisGymEnv({"task": MAZE, **options})
    return [asyncio.run(env.reset(seed))[0]["multi_modal_input"]["<image>"][0] for seed in SEEDS]


def first_pictures_of_batch(**options):
    return vg.Batch(vg.make(MAZE, **options), len(SEEDS)).reset(jax.random.key(0))[1].observation


@pytest.mark.parametrize("pictures", [value for name, value in [*globals().items()] if name.startswith("first_pic")])
def test_no_test_instance_is_shown_by_default(pictures):
    default, both, test = (
        {np.asarray(each).tobytes() for each in pictures(**options)}
        for options in ({}, {"split": None}, {"split": "test"})
    )
    assert not default & test and both & test and both & default


def test_a_test_instance_opens_under_the_default():
    test, env = make(MAZE, split="test"), vg.make(MAZE)
    state = one(fresh(test, 4), 0)
    assert_same(env.render(env.from_init_state(test.to_init_state(state))), test.render(state))


def test_a_folder_of_test_photos_opens_its_init_states_and_says_why_it_cannot_reset(tmp_path):
    options = {"sample_dir": photo_folder(tmp_path, 12), "resolution": 32}
    for name in resident_names(vg.make("jigsaw/easy", **options)):
        (tmp_path / name).unlink()
    test, env = vg.make("jigsaw/easy", split="test", **options), gymnasium.make("jigsaw/easy", **options)
    state = test.reset(jax.random.key(0))
    env.reset(options={"init_state": test.to_init_state(state)})
    assert_same(env.render(), np.asarray(test.render(state)))
    with pytest.raises(ValueError, match="split=None"):
        env.reset(seed=0)
    with pytest.raises(ValueError, match=r"train split of .* is empty"):
        vg.make("jigsaw/easy", split="train", **options)


@pytest.mark.slow
def test_no_walk_through_a_test_maze_is_seen_in_training():
    envs = tuple(make("maze_3d/easy", resolution=48, split=split) for split in ("train", "test"))
    states = tuple(fresh(env, 1024) for env in envs)
    assert shared_episodes(envs, states) == 0
    # Two samples of one split do share episodes, which are then found.
    assert shared_episodes((envs[0],) * 2, (states[0], fresh(envs[0], 1024, 1))) > 1000


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_a_fifth_of_the_3d_mazes_are_tests(level):
    env = make(f"maze_3d/{level}")
    assert 0.16 < jax.vmap(env.sieve.is_for_test)(fresh(env, 1024).task).mean() < 0.25


def test_checkpoint_of_the_earlier_default_is_restored_by_the_same_script(tmp_path):
    def script():
        envs = [vg.make(MAZE), vg.make("jigsaw/easy", num_generated=24, window=2, resolution=32)]
        return vg.MixedBatch(envs, [2, 1], pixels=False)

    like = {"state": jax.eval_shape(script().reset, jax.random.key(0))[0]}
    _, batch, tree = vg.restore_checkpoint(FORMATS / "v2/checkpoint", script(), like)
    _, unsplit, stored = vg.restore_checkpoint(FORMATS / "v2/checkpoint", eased_batch(), like)
    assert_same(tree, stored)
    for env, before, own in zip(batch.envs, unsplit.envs, tree["state"].episodes, strict=True):
        assert_same(env.render(one(own, 0)), before.render(one(own, 0)))
        assert rows(jax.vmap(env.reset)(keys(48))) == rows(
            jax.vmap(script().envs[batch.envs.index(env)].reset)(keys(48))
        )
    vg.save_checkpoint(tmp_path, 8, batch, tree)
    assert_same(vg.restore_checkpoint(tmp_path, script(), like)[2], tree)
    with pytest.raises(ValueError, match="split"):
        vg.restore_checkpoint(tmp_path, eased_batch(), like)


@pytest.mark.slow
def test_policy_of_an_earlier_split_is_not_scored_as_held_out(tmp_path):
    policy, photos = FORMATS / "second_set/training", photo_folder(tmp_path / "photos", 12)
    command = ["eval", "jigsaw/easy", "--player", policy, "--option", f"sample_dir={photos}", "--episodes", 1]
    refused = run(*command, "--out", tmp_path / "run")
    assert refused.exit_code and "earlier split of jigsaw/easy" in " ".join(refused.output.split())
    assert not list((tmp_path / "run").glob("*/*/seed*.json"))
    assert run(*command, "--option", "split=none", "--out", tmp_path / "all").exit_code == 0

    batch = vg.Batch(vg.make("jigsaw/easy", sample_dir=photos, resolution=32, split="test"), 2)
    with pytest.raises(ValueError, match="earlier split"):
        vg.rollout(batch, vg.load_policy(policy), batch.reset(jax.random.key(0))[0], jax.random.key(0), 1)


@pytest.mark.slow
def test_run_that_began_under_an_earlier_split_stays_marked_once_it_is_extended(tmp_path):
    folder = shutil.copytree(FORMATS / "second_set/training", tmp_path / "run")
    command = ["train", "jigsaw/easy", "--option", "resolution=32", *(f"--set={x}" for x in TINY)]
    assert run(*command, "--steps", 24, "--out", folder).exit_code == 0
    with pytest.raises(ValueError, match="earlier split"):
        vg.load_policy(folder).require_held_out(make("maze_3d/easy", split="test"))
    vg.load_policy(folder).require_held_out(make(MAZE, split="test"))  # Its split has not moved.
