"""A window moves over a set of files, and a state whose file is not resident has one fate on every path."""

import threading

import jax
import numpy as np
import pytest
from helpers import assert_same, is_magenta, keys, noise_photo, one, photo_folder, resident_names, unsplit
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg
from visgym_jax.data import photos
from visgym_jax.data.banks import loader
from visgym_jax.data.banks.slots import SlotTable
from visgym_jax.data.images import read_image

TASK, KEY = "jigsaw/easy", jax.random.key(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return photo_folder(tmp_path_factory.mktemp("photos"), 40)


def jigsaws(folder, num_envs=4, **options):
    return vg.Batch(unsplit(TASK, sample_dir=folder, resolution=64, **{"window": 8} | options), num_envs)


def names(env, states):
    return {env.to_init_state(one(states, n))["image_name"] for n in range(len(states.steps))}


@given(st.sets(st.integers(-(2**31), 2**31 - 1).filter(lambda x: x != -1), max_size=40), st.integers(-9, 2**31 - 1))
def test_table_finds_each_item_and_no_other(items, other):
    slots = {item: slot for slot, item in enumerate(items)}
    asked = np.array([*items, other, -1], np.int32)
    assert SlotTable.of(slots, len(slots)).find(asked).tolist() == [slots.get(item, -1) for item in asked.tolist()]


def test_window_comes_to_serve_every_photo_and_keeps_those_in_flight(tmp_path, caplog):
    (photo_folder(tmp_path, 40) / "020.png").write_bytes(b"broken")
    with pytest.warns(vg.SkippedItemWarning):
        whole = jigsaws(tmp_path, 64, window=None)
    with pytest.warns(vg.SkippedItemWarning):
        batch, seen = jigsaws(tmp_path, 64), set()
        state, _ = batch.reset(KEY)
        for round_, key in enumerate(list(keys(11))):
            seen |= names(batch.env, state.episodes)
            with jax.log_compiles(round_ > 1):
                batch, state = batch.refresh(state, key)
                assert batch.env.holds(state.episodes)
                assert_same(batch.render(state.episodes), whole.render(state.episodes))
                for _ in range(4):
                    state, _ = batch.step(state, batch.oracle(state))
    assert seen == {f"{n:03}.png" for n in range(40) if n != 20}
    assert len(batch.env.bank.arrays["pixels"]) == 8 and not caplog.records


def test_refreshing_without_playing_evicts_nothing_in_use(folder):
    batch = jigsaws(folder, 64)
    state, _ = batch.reset(KEY)
    for seed, key in enumerate(keys(12)):
        batch, state = batch.refresh(state, key)
        state, _ = batch.reset(key, state, np.arange(64) % 4 == seed % 4)
        assert jax.vmap(batch.env.is_resident)(state.episodes).all()


def test_keys_alone_decide_the_windows_and_a_refresh_leaves_its_batch_as_it_was(folder):
    def windows(batch, seed, meddler=None):
        found = []
        for key in keys(5, seed):
            if meddler:  # It shares the data set, and so discards what was decoded ahead.
                meddler.refresh(meddler.blank(), jax.random.fold_in(key, 1))
            batch, _ = batch.refresh(batch.blank(), key)
            found.append(resident_names(batch.env))
        return found

    batch = jigsaws(folder)
    before = jax.tree.map(np.array, jax.tree.leaves(batch))
    assert windows(batch, 0) == windows(jigsaws(folder), 0) == windows(batch, 0, batch) != windows(batch, 1)
    assert_same(jax.device_get(jax.tree.leaves(batch)), before)


def test_refresh_finds_its_photos_decoded_and_sends_only_those(tmp_path, monkeypatch):
    batch, decoded, sent = jigsaws(photo_folder(tmp_path, 40)), [], []
    batch, state = batch.refresh(batch.blank(), KEY)
    batch.env.bank.data.ahead[1].result()
    may_read, write = threading.Event(), loader._written
    monkeypatch.setattr(photos, "read_image", lambda x: (may_read.wait(60), decoded.append(x), read_image(x))[-1])
    monkeypatch.setattr(loader, "_written", lambda *args: sent.append(len(args[2]["pixels"])) or write(*args))
    moved, _ = batch.refresh(state, jax.random.key(1))
    assert not decoded and sent == [4] and not set(resident_names(moved.env)) & set(resident_names(batch.env))
    may_read.set()
    assert len(moved.env.bank.data.ahead[1].result().numbers) == len(decoded) == 4


def test_refresh_takes_any_leading_axes_and_under_jit_says_what_to_do(folder):
    batch = jigsaws(folder)
    states = jax.vmap(lambda key: batch.reset(key)[0])(keys(3))
    moved = batch
    for key in keys(3):
        moved, _ = moved.refresh(states, key)
    assert moved.env.holds(states.episodes) and resident_names(moved.env) != resident_names(batch.env)
    state = one(states, 0)
    for traced in (lambda: jax.jit(vg.Batch.refresh)(batch, state, KEY), jax.jit(lambda: batch.refresh(state, KEY))):
        with pytest.raises(ValueError, match="Call it between your jitted calls"):
            traced()


@pytest.fixture(scope="module")
def solved_but_absent(folder):
    """A batch, and a state of it in which every slot is solved, and the first one's photo is not resident."""
    batch = jigsaws(folder)
    state, _ = batch.reset(KEY)
    absent = batch.env.bank.data.find(next(x.name for x in folder.iterdir() if x.name not in resident_names(batch.env)))
    pieces = state.episodes.task
    pieces = pieces._replace(photo=pieces.photo.at[0].set(absent), current=pieces.target)
    return batch, state._replace(episodes=state.episodes._replace(task=pieces))


def test_absent_photo_is_loaded_outside_jit(solved_but_absent, folder):
    batch, state = solved_but_absent
    first, frames = one(state.episodes, 0), jigsaws(folder, window=None).render(state.episodes)
    assert not batch.env.is_resident(first) and batch.env.step(first, batch.env.action("stop"))[1].reward == 1
    assert_same(batch.env.render(first), frames[0])
    assert_same(batch.render(state.episodes), frames)
    assert_same(batch.reset(KEY, levels=state.episodes)[1].observation, frames)
    after, step = batch.step(state, batch.oracle(state))
    assert step.reward.all() and names(batch.env, after.episodes) <= set(resident_names(batch.env))
    assert vg.rollout(batch, lambda carry, _, own, __: (carry, batch.oracle(own)), state, KEY, 1)[2].steps.reward.all()
    assert jax.jit(vg.Batch.step)(batch.serving(state), state, batch.oracle(state))[1].reward.all()
    mixed = vg.MixedBatch([batch.env], [4], pixels=False)
    both = type(mixed.reset(KEY)[0])((state,))
    assert mixed.step(both, mixed.oracle(both))[1].reward.all()


def test_absent_photo_ends_its_episode_with_nothing_inside_jit_and_is_never_magenta_in_silence(solved_but_absent):
    batch, state = solved_but_absent
    env, actions = batch.env, batch.oracle(state)
    _, step = jax.jit(vg.Batch.step)(batch, state, actions)
    assert step.outcome.tolist() == [vg.Outcome.EVICTED, *[vg.Outcome.OK] * 3] and step.reward.tolist() == [0, 1, 1, 1]
    assert step.truncated.tolist() == [True, False, False, False] and not any(map(is_magenta, step.observation))
    assert_same(jax.jit(jax.vmap(env.step))(state.episodes, actions)[1][:5], step[:5])
    with pytest.warns(UserWarning, match=r"magenta.*env\.holding"):
        assert is_magenta(jax.jit(batch.render)(state.episodes)[0])
    assert not is_magenta(jax.jit(vg.Batch(env.holding(state.episodes), 4).render)(state.episodes)[0])


def test_state_keeps_its_photo_when_the_folder_gains_one_and_is_refused_by_another_folder(tmp_path):
    before = jigsaws(photo_folder(tmp_path / "photos", 6)).env
    state = before.reset(KEY)
    noise_photo(tmp_path / "photos/0 first.png", 99)
    after = jigsaws(tmp_path / "photos").env
    assert after.to_init_state(state) == before.to_init_state(state)
    assert_same(after.render(state), before.render(state))

    noise_photo(tmp_path / "other/a.png", 0)
    for other in (jigsaws(tmp_path / "other").env, jigsaws(None).env):
        assert other.step(state, other.oracle(state))[1].outcome == vg.Outcome.EVICTED
        with pytest.raises(ValueError, match="is not in"):
            other.to_init_state(state)


def test_served_items_add_up_and_outlast_a_restore_and_a_deleted_file_ends_only_its_own_episode(tmp_path):
    batch = jigsaws(photo_folder(tmp_path / "photos", 12), window=2)
    env, stored = batch.env, batch.env.to_init_state(batch.env.reset(KEY))
    absent = sorted({f"{n:03}.png" for n in range(12)} - set(resident_names(env)))[:4]
    states = [env.from_init_state(stored | {"image_name": name}) for name in absent]
    served = vg.Batch(env.serving(states[0]).serving(states[1]), 4)
    vg.save_checkpoint(tmp_path / "saved", 1, served, np.ones(1))
    restored = vg.restore_checkpoint(tmp_path / "saved", served, np.ones(1))[1].env
    assert [bool(restored.is_resident(state)) for state in states] == [True, True, False, False]
    assert_same(jax.jit(env.discrete.mask)(states[0]), served.env.discrete.mask(states[0]))

    (tmp_path / "photos" / absent[2]).unlink()
    state = batch.reset(KEY)[0]._replace(episodes=jax.tree.map(lambda *leaves: np.stack(leaves), *states))
    with pytest.warns(vg.SkippedItemWarning, match=absent[2]):
        _, step = batch.step(state, batch.oracle(state))
    assert (step.outcome == vg.Outcome.EVICTED).tolist() == [False, False, True, False]


def test_new_file_never_takes_the_id_of_an_old_one(tmp_path):
    """The two names have one hash."""
    noise_photo(tmp_path / "IMG_034125.png", 0)
    state = jigsaws(tmp_path).env.reset(KEY)
    noise_photo(tmp_path / "IMG_022721.png", 1)
    env = jigsaws(tmp_path).env
    assert len(resident_names(env)) == 2 and not env.is_resident(state)


def test_one_key_refreshes_two_windows_and_slots_are_found_under_strict_settings(folder):
    batch = vg.MixedBatch([jigsaws(folder).env] * 2, [4, 4], pixels=False)
    state, _ = batch.reset(KEY)
    with jax.debug_key_reuse(True), jax.numpy_dtype_promotion("strict"):
        moved, _ = batch.refresh(state, jax.random.key(1))
        assert (moved.envs[1].bank.slot(state.episodes[1].task.photo) >= 0).all()


def test_new_seeds_give_a_vector_environment_new_photos_and_the_same_seeds_the_same(folder):
    envs = vg.VectorEnv(TASK, 4, sample_dir=folder, resolution=64, window=8, actions="flat")

    def photos_of(seed):
        envs.reset(seed=seed)
        return [each["image_name"] for each in envs.get_init_state()]

    seen = [photos_of(10 * epoch) for epoch in range(12)]
    assert len({name for own in seen for name in own}) > 16 and photos_of(0) == seen[0]
