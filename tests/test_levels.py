import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from every_task import ARM, SLOTS, a_few_presets, a_few_tasks, follow_oracle, small_batch, stops
from helpers import assert_same, fresh, keys, make, one, photo_folder, rows
from hypothesis import given
from hypothesis import strategies as st
from pouring import Levels, Pouring, PouringSolver, gaps, pouring

import visgym_jax as vg
from visgym_jax.support.captions import CAPTION_BYTES, caption_table
from visgym_jax.tasks.equations import BLANK

KEY, MAZE = jax.random.key(0), "maze_2d/easy"
DIFFICULTIES = np.array([0, 0.35, 0.7, 1], np.float32)


@jax.jit
def at_each_difficulty(env):
    """256 episodes at each. They are as many as `fresh` makes for the other tests, and so share their programs."""
    return jax.vmap(env.reset)(keys(1024), np.repeat(DIFFICULTIES, 256))


def hardness(env, states):
    if env.id.startswith("referring"):
        labels = env.task.labels(0).items
        masks = (labels.mask(*pair) for pair in zip(*np.array(states.task[:2])[:, ::4].tolist(), strict=True))
        return np.repeat([-mask.sum() for mask in masks], 4)
    if env.id == "matchstick_equation/easy":  # It is always one move from true.
        return (states.task.equation != BLANK).sum(axis=1)
    return jax.vmap(env.distance)(states)


def assert_winnable(env, states):
    assert not states.steps.any() and not states.done.any()
    assert (follow_oracle(env, states)[0].sum(axis=0) == 1).mean() >= (0.99 if env.id.startswith(ARM) else 1)
    assert (jax.vmap(env.distance)(states) > 0).all()


@a_few_presets
def test_difficulty_grows_evenly_up_to_the_presets_own_instances_and_all_can_be_won(task_id):
    env = make(task_id)
    states = at_each_difficulty(env)
    assert (np.diff(np.reshape(hardness(env, states), (4, -1)).mean(axis=1)) > 0).all()
    hardest, own = (jax.tree.leaves(one(each, slice(768, None))) for each in (states, fresh(env, 1024)))
    assert all(np.allclose(a, b, atol=1e-4) for a, b in zip(hardest, own, strict=True))
    assert_winnable(env, states)


@a_few_tasks
def test_a_mutant_is_another_level_nearby_that_can_be_won(task_id):
    env = make(task_id)
    parents = fresh(env, 1024)
    mutants = jax.jit(jax.vmap(env.mutate))(keys(1024, 1), parents)
    assert_winnable(env, mutants)
    assert all(a != b for a, b in zip(rows(parents.task), rows(mutants.task), strict=True))

    def likeness(first, second):
        pairs = zip(jax.tree.leaves(first.task), jax.tree.leaves(second.task), strict=True)
        return np.array([(np.asarray(a) == np.asarray(b)).mean() for a, b in pairs])

    strangers = jax.tree.map(lambda leaf: np.roll(leaf, 1, axis=0), mutants)
    assert (likeness(parents, mutants) - likeness(parents, strangers)).max() > 0.15


@pytest.mark.slow
@pytest.mark.parametrize("task_id", [MAZE, "maze_3d/easy"])
def test_a_mazes_mutant_has_one_door_moved_and_stays_in_its_split(task_id):
    env = make(task_id, split="test")
    parents = fresh(env, 64)
    mutants = jax.jit(jax.vmap(env.mutate))(keys(64, 1), parents)
    assert jax.vmap(lambda state: env.sieve.is_for_test(state))(mutants.task).all()
    changes = []
    for slot in range(64):
        before, after = (env.to_init_state(one(states, slot)) for states in (parents, mutants))
        assert_same(env.from_init_state(after), one(mutants, slot))  # Loading works the distances out on the host.
        changes.append(np.sort(np.subtract(after["maze_map"], before["maze_map"]), axis=None)[[0, 1, -2, -1]].tolist())
    assert changes.count([-1, 0, 0, 1]) >= 48  # The rest have no neighbour in the split, and are new.


@pytest.mark.parametrize("task_id", ["sliding_block/easy"])
def test_both_bodies_of_the_shuffle_ease_alike(task_id):
    assert_same(*(at_each_difficulty(make(task_id, kernels=kernels)) for kernels in ("auto", "jax")))


@pytest.mark.parametrize("max_steps", [3, 8])
def test_an_eased_shuffle_fits_a_small_cap(max_steps):
    env = make("sliding_block/easy", max_steps=max_steps, num_shuffle_moves=2 * max_steps, filter_instances=False)
    assert (jax.vmap(env.distance)(at_each_difficulty(env))[:768] < max_steps).all()


@pytest.mark.xdist_group("maze_2d")
def test_a_slot_keeps_its_difficulty_and_changing_it_compiles_nothing(caplog):
    batch, half = small_batch("maze_2d/hard"), np.arange(SLOTS) < SLOTS // 2
    state, _ = batch.reset(KEY, difficulty=np.where(half, 0, 1.0))
    state, _ = batch.step(batch.set_difficulty(state, state.difficulty), stops(batch.env))

    def is_easy(state):
        return (jax.vmap(batch.env.distance)(state.episodes) == 1).tolist()

    assert is_easy(state) == half.tolist()
    with jax.log_compiles():
        state = batch.set_difficulty(state, jax.device_put(half.astype(np.float32)))
        after, _ = batch.step(state, stops(batch.env))
    assert not caplog.records and is_easy(state) == half.tolist() and is_easy(after) == (~half).tolist()
    after, _ = batch.reset(KEY, after, np.arange(SLOTS) == 0, difficulty=0)
    assert is_easy(after) == [True, *~half[1:]] and after.difficulty.tolist() == [0, *half[1:]]

    for difficulty, message in [(1.5, "from 0 to 1"), (np.nan, "from 0 to 1"), (np.ones(3), "each of the 16 slots")]:
        with pytest.raises(ValueError, match=message):
            batch.set_difficulty(state, difficulty)


@pytest.mark.xdist_group("maze_2d")
def test_slots_start_from_the_levels_that_they_are_given():
    envs = [make(task_id, resolution=128) for task_id in ("maze_2d/hard", "matchstick_rotation/hard")]
    batch, levels = vg.MixedBatch(envs, [2, 2]), tuple(fresh(env, 2, 9) for env in envs)
    played = tuple(own._replace(steps=own.steps + 5, terminated=~own.terminated) for own in levels)
    state, step = batch.reset(KEY, levels=played)
    assert_same((state.episodes, step.observation), (levels, batch.render(levels)))

    state, _ = batch.reset(KEY, difficulty=np.array([0, 1, 0, 1]))
    assert [own.difficulty.tolist() for own in batch.set_difficulty(state, np.arange(4) / 4).groups] == [
        [0, 0.25],
        [0.5, 0.75],
    ]
    mask = np.array([True, False, False, True])
    stopping = vg.Action(mask.astype(np.int32), np.zeros((4, 3), np.float32))
    for after, _ in (batch.reset(KEY, state, mask, levels=levels), batch.step(state, stopping, levels=levels)):
        same = [
            a == b for pair in zip(after.episodes, levels, strict=True) for a, b in zip(*map(rows, pair), strict=True)
        ]
        assert same == mask.tolist()
    with pytest.raises(ValueError, match="3 levels for 2 slots"):
        batch.step(state, stopping, levels=(fresh(envs[0], 3), levels[1]))


@pytest.mark.xdist_group("jigsaw")
def test_a_kept_levels_photo_stays_and_one_whose_photo_has_gone_earns_nothing(tmp_path):
    batch = vg.Batch(
        make("jigsaw/easy", sample_dir=photo_folder(tmp_path, 24), window=16, resolution=64), 2, pixels=False
    )
    state, _ = batch.reset(KEY, difficulty=0)
    levels, kept, lost = state.episodes, batch, batch
    for key in keys(12):
        if not jax.vmap(lost.env.is_resident)(levels).any():
            break
        kept, lost = (x.refresh(x.reset(key)[0], key, keep)[0] for x, keep in ((kept, levels), (lost, None)))
    assert kept.env.bank.choices.tolist() != batch.env.bank.choices.tolist()
    for own, reward in [(kept, 2), (lost, 0)]:
        state, total = own.reset(KEY, levels=levels)[0], 0
        for _ in range(2):
            state, step = jax.jit(vg.Batch.step)(own, state, own.oracle(state), levels=levels)
            total += step.reward.sum()
        assert total == reward


@pytest.mark.parametrize("task_id", ["counting/easy", "referring_dot_pointing/easy", "video_unshuffle/easy", MAZE])
def test_the_caption_is_what_the_prompt_quotes(task_id):
    env = make(task_id)
    states = fresh(env, 1024)
    captions = np.asarray(jax.jit(lambda env, states: jax.vmap(env.caption)(states))(env, states))
    assert captions.shape == (1024, CAPTION_BYTES) and captions.dtype == np.uint8
    for slot in range(8):
        words = captions[slot].tobytes().rstrip(b"\0").decode()
        assert not words if task_id == MAZE else f'"{words}"' in env.text.prompt(one(states, slot))


@given(st.text(st.characters(exclude_characters="\0", codec="utf-8"), max_size=200))
def test_a_caption_is_cut_at_a_whole_character(text):
    kept = caption_table([text])[0].tobytes().rstrip(b"\0").decode()
    assert text.startswith(kept) and (kept == text or len(kept.encode()) > CAPTION_BYTES - 4)


def test_a_task_that_knows_nothing_of_levels_works_with_them():
    env = pouring()
    assert_same(at_each_difficulty(env), fresh(env, 1024))
    assert_winnable(env, jax.vmap(env.mutate)(keys(1024, 1), fresh(env, 1024)))
    assert not env.caption(env.reset(KEY)).any()


def test_a_distance_in_other_units_loses_no_instance_and_the_cap_still_holds():
    class InMillimetres(PouringSolver):
        distance_counts_moves = False

        def distance(self, state):
            return 1000 * abs(state.mark - state.water)

    assert gaps(fresh(pouring(solver=InMillimetres, max_steps=3), 1024)) == {1, 2, 3, 4}


def test_a_reset_that_finds_no_instance_raises_or_gives_an_episode_that_cannot_pay():
    @dataclasses.dataclass(frozen=True)
    class AlwaysSolved(Pouring):
        def generate(self, key):
            return Levels(jnp.int32(1), jnp.int32(1))

    env = pouring(AlwaysSolved)
    batch = vg.Batch(env, 2, pixels=False)
    for reset in (env.reset, batch.reset, vg.MixedBatch([env], [2]).reset, lambda _: vg.TextBatch(env).reset([0])):
        with pytest.raises(ValueError, match="none of 8,192 drawn instances was accepted"):
            reset(KEY)
    state, step = jax.jit(batch.reset)(KEY)
    for _ in range(2):
        assert step.truncated.all()
        state, step = batch.step(state, stops(env, 2))
        assert not step.reward.any() and (step.outcome == vg.Outcome.NO_INSTANCE).all()
