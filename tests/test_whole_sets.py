"""A batch draws from all of its data, unless it was given a window."""

import gymnasium
import jax
import numpy as np
import pytest
from helpers import assert_same, fresh, keys, photo_folder, run, unsplit

import visgym_jax as vg
from visgym_jax.data.banks import dataset, opening
from visgym_jax.runtime.limits import host_memory

TASK = "jigsaw/easy"


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """More than `make` loads by itself."""
    monkeypatch.setattr(dataset, "DEFAULT_MAX_SLOTS", 4)
    return {"sample_dir": photo_folder(tmp_path / "photos", 12), "resolution": 64}


def used(batch):
    state, _ = batch.reset(jax.random.key(0))
    (env,), (episodes,) = (batch.envs, state.episodes) if hasattr(batch, "envs") else ([batch.env], [state.episodes])
    return len(np.unique(env.task.item(episodes.task)))


def test_batches_use_every_photo_by_default(photos):
    env = unsplit(TASK, **photos)
    assert used(vg.Batch(env, 256, pixels=False)) == used(vg.MixedBatch([env], [256], pixels=False)) == 12
    assert used(vg.Batch(unsplit(TASK, window=4, **photos), 256, pixels=False)) == 2


def test_env_draws_from_every_photo_also_if_its_first_use_is_inside_a_jit(photos):
    env = unsplit(TASK, **photos)
    assert len(np.unique(jax.jit(lambda: jax.vmap(env.reset)(keys(256)))().task.photo)) == 12
    assert len(np.unique(fresh(unsplit(TASK, **photos), 256).task.photo)) == 12


def test_single_episodes_load_only_their_own_photo_and_nothing_is_loaded_by_flattening_a_bank(photos, monkeypatch):
    monkeypatch.setattr(opening, "load", None)
    env = unsplit(TASK, **photos)
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(env.bank)) < 64 * 64 * 3 + 1000
    chat = vg.TextBatch(env)
    turns = list(chat.reset(range(40)).values())
    assert len({turn.env.to_init_state(turn.state)["image_name"] for turn in turns}) > 9
    assert [chat.step({1: env.text.format(x)})[1].reward for x in env.solve(turns[1].state)][-1] == 1
    assert_same(env.render(turns[1].state), turns[1].env.render(turns[1].state))
    alone = gymnasium.make(TASK, split=None, **photos)
    assert_same(alone.reset(seed=1)[0], np.asarray(env.render(turns[1].state)))


def test_set_that_does_not_fit_is_refused_with_the_remedy_which_commands_apply(photos, monkeypatch, tmp_path):
    monkeypatch.setattr(opening, "host_memory", lambda: host_memory()._replace(size=6 * 64 * 64 * 3))
    with pytest.raises(ValueError, match=r"Pass window=4 to make, and call batch\.refresh"):
        vg.Batch(unsplit(TASK, **photos), 2)
    options = [text for name, value in photos.items() for text in ("--option", f"{name}={value}")]
    assert run("rollout", TASK, *options, "--num-envs", 2, "--out", tmp_path / "out").exit_code == 0


def test_checkpoint_keeps_the_window_that_it_had(photos, tmp_path):
    vg.save_checkpoint(tmp_path, 1, vg.Batch(unsplit(TASK, window=4, **photos), 256, pixels=False), np.ones(1))
    _, batch, _ = vg.restore_checkpoint(tmp_path, vg.Batch(unsplit(TASK, **photos), 256, pixels=False), np.ones(1))
    assert used(batch) == 2
