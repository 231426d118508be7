"""A row of a data set chooses the same episode through every interface, and what cannot be honoured is refused."""

import asyncio
import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import jax
import numpy as np
import pytest
from helpers import make, photo_folder
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.adapters.vagen import VisGymEnv
from visgym_jax.host import menu
from visgym_jax.host.rows import read_row

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE = "maze_2d/easy"


@pytest.mark.parametrize(
    "row",
    [
        {"seed": 4, "task": MAZE},
        {"seed": 4, "difficulty": 0.3},
        {"seed": 4, "split": "test"},
        {"seed": 4, "options": {"max_steps": 19, "num_rows": None}, "difficulty": None},
        {"seed": 4, "options": '{"split": null}'},
    ],
)
def test_a_row_gives_one_episode_everywhere(row):
    env = vg.make(MAZE, **read_row(row).changes)
    expected = env.text.ascii(env.reset(jax.random.key(4), row.get("difficulty")))
    turn = vg.TextBatch(MAZE, view="ascii").reset(rows=[row | {"prompt": []}])[0]
    assert turn.view.content == expected and turn.env.options == env.options
    assert gymnasium.make(MAZE, render_mode="ansi").reset(options=row)[0] == expected
    assert environment_factory(MAZE, view="ascii")().reset(prompt=[], **row).startswith(expected)
    assert asyncio.run(VisGymEnv({"task": MAZE, "view": "ascii"}).reset(**row))[0]["obs_str"].startswith(expected)
    stored = {"init_state": json.dumps(env.to_init_state(turn.state)), "seed": 9}
    assert gymnasium.make(MAZE, render_mode="ansi").reset(options=stored)[0] == expected


def test_difficulty_goes_with_each_seed_and_stays_with_a_slot():
    near, far = vg.TextBatch(MAZE).reset(seeds=[4, 4], difficulty=np.array([0.0, 1.0])).values()
    gym = gymnasium.make(MAZE)
    assert near.distance == gym.reset(seed=4, options={"difficulty": 0})[1]["distance"] == 1
    assert far.distance == gym.reset(seed=4)[1]["distance"] > 1
    envs = vg.VectorEnv(MAZE, 4, actions="flat", resolution=36)
    envs.reset(seed=[4] * 4, options={"difficulty": [0, 1, 0, 1]})
    assert envs.get_init_state()[0] == near.env.to_init_state(near.state)
    envs.step(np.full(4, 4))
    assert (np.asarray(envs.batch.distance(envs.state)) == 1).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    "row, message",
    [
        ({"seed": 0, "dificulty": 0}, "Did you mean 'difficulty'"),
        ({"seed": 0, "maze_width": 5}, "row's `options`"),
        ({"seed": 0, "difficulty": 2}, "at most 1"),
        ({"seed": 0, "split": "dev"}, "'both'"),
        ({"seed": 0, "task": "jigsaw/easy"}, "Unknown task"),
        ({"seed": 0, "options": {"num_rows": 2}}, "num_rows"),
        ({"seed": 0, "options": "{"}, "JSON"),
        ({"seed": 0, "split": "test", "options": {"split": "train"}}, "once"),
        ({"seed": True}, "seed"),
        ({"init_state": {}, "difficulty": 0}, "takes no difficulty"),
    ],
)
def test_a_bad_row_is_refused_everywhere(row, message):
    chat, gym, trl = vg.TextBatch(MAZE), gymnasium.make(MAZE), environment_factory(MAZE)()
    for reset in (lambda: chat.reset(rows=[row]), lambda: gym.reset(options=row), lambda: trl.reset(**row)):
        with pytest.raises(ValueError, match=message):
            reset()


def test_what_an_interface_cannot_honour_is_refused():
    for call, message in [
        (lambda: environment_factory(MAZE, history=1), "history"),
        (lambda: environment_factory(MAZE, reader="strict"), "reader"),
        (lambda: environment_factory(MAZE, system="Hello."), "column `prompt`"),
        (lambda: str(environment_factory(MAZE)().reset(seed=0)), "never see its picture"),
        (lambda: VisGymEnv({"task": MAZE, "history": 2}), "history"),
        (lambda: gymnasium.make(MAZE).reset(options={"options": {"maze_width": 7}}), "spaces are fixed"),
        (lambda: gymnasium.make(MAZE).reset(options={"level": 1}), "Unknown field"),
        (lambda: vg.TextBatch(make(MAZE)).reset(rows=[{"seed": 0, "split": "test"}]), "give its id"),
        (lambda: vg.TextBatch(MAZE).reset(rows=[{}]), "needs a `seed`"),
        (lambda: vg.TextBatch(MAZE).reset([0, 1], difficulty=[0]), "1 difficulties for 2 seeds"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@given(st.lists(st.sampled_from(["move(0)", "move(9)", "('jump', 1)", "I wonder.", ""]), max_size=19))
def test_only_a_reply_with_no_action_pays_the_penalty(replies):
    chat = vg.TextBatch(MAZE, format_penalty=0.25)
    chat.reset([0])
    turns = [chat.step({0: reply})[0] for reply in replies]
    assert [(turn.reward, turn.shaped_reward) for turn in turns] == [(0, -0.25 * ("(" not in x)) for x in replies]


def test_trl_charges_the_penalty_for_a_rollout_that_ends_without_a_call():
    env = environment_factory(MAZE, format_penalty=0.25)()
    env.reset(seed=0), env.move(direction=0)
    assert env.get_reward() == -0.25 and env.stop() and env.get_reward() == 0


@pytest.mark.slow
def test_environments_from_many_threads_share_their_data_and_free_it(tmp_path, monkeypatch):
    made, photos = [], photo_folder(tmp_path, 4)
    monkeypatch.setattr(menu, "make", lambda *args, **options: made.append(1) or vg.make(*args, **options))
    with ThreadPoolExecutor(8) as threads:
        envs = list(threads.map(lambda _: gymnasium.make("jigsaw/easy", sample_dir=photos), range(500)))
    data = weakref.ref(envs[0].unwrapped.jax_env)
    assert len(made) == 1
    (photos / "000.png").unlink()
    assert gymnasium.make("jigsaw/easy", sample_dir=photos).unwrapped.jax_env is not data()
    del envs
    gc.collect()
    assert data() is None
