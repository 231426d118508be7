"""With no options there is enough data, it is made only when it is needed, and any stored state can be drawn."""

import json
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from helpers import TASKS, assert_same, fresh, keys, make, one, rows, run, small_bank
from visgym_jax.data.banks.window import WindowedBank

import visgym_jax as vg
from visgym_jax.core import single
from visgym_jax.data.files import cache
from visgym_jax.data.photos import Landscapes

with_data = pytest.mark.parametrize("task", [task for task in TASKS if small_bank(f"{task}/easy")])
JIGSAW = "jigsaw/easy"


@pytest.fixture
def few_first(monkeypatch):
    monkeypatch.setattr(Landscapes, "most_first_items", 32)
    return vg.make(JIGSAW, resolution=64)


def is_magenta(frame):
    return (np.asarray(frame) == (255, 0, 255)).all(axis=-1).mean() > 0.5


@with_data
def test_each_split_is_large_and_one_episode_at_a_time_loads_only_its_own_item(task, monkeypatch):
    monkeypatch.setattr(WindowedBank, "open", None)
    assert len(vg.make(f"{task}/easy", resolution=128, split="train").bank.catalog.pool) > 30_000
    chat = vg.TextBatch(f"{task}/easy", resolution=128, split="test")
    turns = list(chat.reset(range(12)).values())
    assert len({single.origin(turn.env, turn.state) for turn in turns}) == 12
    assert [chat.step({0: turns[0].env.text.format(x)})[0].reward for x in chat.env.solve(turns[0].state)][-1] == 1
    assert_same(chat.env.render(turns[1].state), turns[1].env.render(turns[1].state))
    shared = {leaf.unsafe_buffer_pointer() for leaf in jax.tree.leaves(turns[1].env)}
    own = [leaf for leaf in jax.tree.leaves(turns[0].env) if leaf.unsafe_buffer_pointer() not in shared]
    assert 0 < sum(leaf.nbytes for leaf in own) < 1.1 * chat.env.bank.catalog.item_bytes + 1000


def test_gymnasium_and_commands_load_no_batch_of_items(monkeypatch, tmp_path):
    monkeypatch.setattr(WindowedBank, "open", None)
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "cache"))
    env = gymnasium.make(JIGSAW, num_rows=3)
    assert env.get_prompt() and env.reset(seed=1) and env.jax_env.distance(env.state) > 0
    assert_same(np.asarray(pickle.loads(pickle.dumps(env.jax_env)).render(env.state)), env.render())
    flags = ["counting/easy", "--picture-size", 32, "--episodes", 8]
    assert run("eval", *flags, "--player", "oracle", "--out", tmp_path / "run").exit_code == 0
    assert run("demos", *flags, "--exclude", tmp_path / "run", "--out", tmp_path / "demos").exit_code == 0
    assert json.loads((tmp_path / "demos/summary.json").read_text())["tasks"]["counting/easy"]["written"] == 8
    assert sum(path.is_file() for path in cache.folder().rglob("*")) < 8


@pytest.mark.parametrize("task", ["counting", "referring_dot_pointing"])
def test_batch_of_512_test_episodes_has_400_instances_where_only_the_item_and_the_question_vary(task):
    env = vg.make(f"{task}/easy", split="test")
    assert len(set(rows(jax.vmap(env.reset)(keys(512))))) >= 400


def test_refresh_makes_new_items_and_keeps_the_last_ones_for_a_while(few_first):
    batch = vg.Batch(few_first, 512, pixels=False)
    first, seen = batch.reset(jax.random.key(0))[0], set()
    idle = jax.tree.map(lambda leaf: leaf[:1], first)
    for key in keys(16):
        batch, _ = batch.refresh(idle, key)
        drawn = set(np.asarray(batch.reset(key)[0].episodes.task.photo).tolist())
        assert len(drawn) == 32 and len(drawn - seen) >= 2
        seen |= drawn
    assert len(seen) >= 60 and jax.vmap(batch.env.is_resident)(first.episodes).all()


@pytest.mark.parametrize("name", ["landscape-40000", "scene-100"])
def test_any_stored_state_is_drawn_inside_a_jit_and_moves_no_seed(few_first, name):
    batch, before = vg.Batch(few_first, 2), fresh(few_first, 8)
    state = few_first.from_init_state(few_first.to_init_state(one(before, 0)) | {"image_name": name})
    expected = few_first.holding(state).render(state)
    assert not is_magenta(expected)
    assert_same(jax.jit(few_first.render)(state), expected)
    assert_same(jax.jit(vg.Batch.render)(batch, jax.tree.map(lambda leaf: leaf[None], state))[0], expected)
    assert_same(fresh(few_first, 8), before)


def test_episode_whose_photo_is_not_resident_ends_with_nothing_and_is_never_magenta_in_silence():
    batch = vg.Batch(make(JIGSAW, resolution=64, window=4), 2)
    state, _ = batch.reset(jax.random.key(0))
    absent, pieces = np.argmin(batch.env.bank.slots), state.episodes.task
    pieces = pieces._replace(photo=pieces.photo.at[0].set(absent), current=pieces.target)
    state = state._replace(episodes=state.episodes._replace(task=pieces))
    _, step = batch.step(state, batch.oracle(state))
    assert step.outcome.tolist() == [vg.Outcome.EVICTED, vg.Outcome.OK] and step.reward.tolist() == [0, 1]
    assert step.truncated.tolist() == [True, False] and not any(map(is_magenta, step.observation))
    assert not is_magenta(batch.render(state.episodes)[0])
    with pytest.warns(UserWarning, match=r"magenta.*env\.holding"):
        assert is_magenta(jax.jit(batch.render)(state.episodes)[0])


def test_mark_on_a_photo_that_is_not_resident_is_refused_inside_jit():
    env = make("referring_dot_pointing/easy", resolution=96, window=4)
    present = one(fresh(env, 1), 0)
    absent = present._replace(task=present.task._replace(photo=np.int32(np.argmin(env.bank.slots))))
    step_in_jit, mark = jax.jit(env.step), env.oracle(present)
    assert step_in_jit(present, mark)[0].task.hit
    after, step = step_in_jit(absent, mark)
    assert step.outcome == vg.Outcome.ILLEGAL and env.reasons[step.reason] == "not_resident"
    assert_same(after.task, absent.task)
