"""With no options the data is endless inside one jit, and nothing is loaded, cached or refreshed."""

import json
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from every_task import sampled, stops
from helpers import TASKS, assert_same, fresh, is_magenta, make, one, run, small_bank, unsplit

import visgym_jax as vg
from visgym_jax.core.batch import drawing_memory
from visgym_jax.data.files import cache

with_data = pytest.mark.parametrize("task", sampled(task for task in TASKS if small_bank(f"{task}/easy")))
JIGSAW, KEY = "jigsaw/easy", jax.random.key(0)


@with_data
def test_one_scan_shows_a_new_item_in_nearly_every_episode_from_a_small_bank(task):
    batch = vg.Batch(unsplit(f"{task}/easy"), 1000, pixels=False)
    stop = stops(batch.env, 1000)

    @jax.jit
    def items(batch):
        def once(state, key):
            own, state = batch.refresh(state, key)
            return own.step(state, stop)[0], batch.env.task.item(state.episodes.task)

        return jax.lax.scan(once, batch.reset(KEY)[0], jax.random.split(KEY, 100))[1]

    assert len(np.unique(items(batch))) >= 99_000
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(batch.env)) < 64e6


@with_data
def test_key_gives_one_instance_at_every_resolution_and_in_chat(task):
    large, small = (unsplit(f"{task}/easy", resolution=side) for side in (None, 128))
    turn = vg.TextBatch(small).reset([5])[0]
    assert large.to_init_state(large.reset(jax.random.key(5))) == turn.env.to_init_state(turn.state)


@pytest.mark.parametrize("count", [2, 7, 23])
def test_num_generated_limits_the_items_and_the_splits_share_them_out(count):
    train, test, both = (
        set(fresh(make(JIGSAW, num_generated=count, split=split, resolution=32), 1024).task.photo.tolist())
        for split in ("train", "test", None)
    )
    assert train | test == both and not train & test and len(both) == count and abs(len(test) - count / 5) < 1


def test_generated_labels_are_indexed_as_arrays_are():
    counts, items = make("counting/easy").bank.arrays["count"], np.array([[3, 9], [4, 3]])
    rows = np.array([[counts[item] for item in pair] for pair in items])
    assert_same(np.asarray(counts[items]), rows)
    assert_same(np.asarray(counts[items[0], np.array([2, 0])]), rows[0, [0, 1], [2, 0]])


def test_gymnasium_and_commands_cache_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "cache"))
    env = gymnasium.make(JIGSAW, num_rows=3)
    assert env.get_prompt() and env.reset(seed=1) and env.jax_env.distance(env.state) > 0
    assert_same(np.asarray(pickle.loads(pickle.dumps(env.jax_env)).render(env.state)), env.render())
    flags = ["counting/easy", "--picture-size", 32, "--episodes", 8]
    assert run("eval", *flags, "--player", "oracle", "--out", tmp_path / "run").exit_code == 0
    assert run("demos", *flags, "--exclude", tmp_path / "run", "--out", tmp_path / "demos").exit_code == 0
    assert json.loads((tmp_path / "demos/summary.json").read_text())["tasks"]["counting/easy"]["written"] == 8
    assert not any(path.is_file() for path in cache.folder().rglob("*"))


def test_stored_pointing_instance_is_won_and_captioned_by_a_function_that_was_jitted_before():
    env, other = (unsplit("referring_dot_pointing/easy", resolution=96, split=split) for split in ("train", "test"))
    step, caption = jax.jit(env.step), jax.jit(env.caption)
    stored = other.reset(KEY)
    step(stored, env.action("stop")), caption(stored)
    state = env.from_init_state(other.to_init_state(stored))
    assert step(step(state, env.oracle(state))[0], env.action("stop"))[1].reward == 1
    assert bytes(caption(state)).rstrip(b"\0").decode() in env.text.introduction(jax.device_get(state.task), False)
    assert caption(state).any()


def test_item_of_an_earlier_release_is_drawn_beside_present_ones_and_moves_no_seed():
    env = make(JIGSAW, resolution=64)
    before = fresh(env, 8)
    old = env.from_init_state(env.to_init_state(one(before, 0)) | {"image_name": "landscape-40000"})
    both = jax.tree.map(lambda *leaves: np.stack(leaves), old, one(before, 1))
    frames = jax.jit(vg.Batch.render)(vg.Batch(env.holding(both), 2), both)
    assert not is_magenta(frames[0]) and (frames[0] != env.render(one(before, 0))).any()
    assert_same(np.asarray(frames), np.stack([env.render(old), env.render(one(before, 1))]))
    assert_same(fresh(env.holding(both), 8), before)
    batch = vg.Batch(env.holding(both), 2, pixels=False)
    kept, dropped = (batch.refresh(batch.reset(KEY)[0], KEY, keep)[0].env for keep in (both, None))
    assert kept.is_resident(old) and not dropped.is_resident(old)
    assert jax.jit(env.step)(old, env.action("stop"))[1].outcome == vg.Outcome.EVICTED


def test_gpus_code_draws_a_large_batch_on_a_cpu_in_parts_and_in_little_memory():
    batch = vg.Batch(make(JIGSAW, resolution=128, kernels="jax"), 1024)
    states = fresh(make(JIGSAW, resolution=128), 1024)
    many = one(states, slice(91))  # They are no whole number of parts.
    assert_same(batch.render(many), vg.Batch(make(JIGSAW, resolution=128), 1).render(many))
    assert drawing_memory(batch) < 5 * 1024 * 128 * 128 * 3
