import asyncio
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import assert_same, make, one, run

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.adapters.vagen import VisGymEnv
from visgym_jax.host.instances import start

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE = "maze_2d/easy"


def plan(seed):
    env, state = start(vg.make(MAZE), seed)
    return env.solve(state)


def test_trl_sees_tools_and_a_reward_that_stays():
    factory = environment_factory(MAZE)
    methods = {name for name, _ in inspect.getmembers(factory, inspect.isfunction) if name[0] != "_"}
    winner, quitter = factory(), factory()
    assert methods == {"reset", "get_reward", "move", "stop"} and not inspect.iscoroutinefunction(winner.move)
    assert str(inspect.signature(winner.move)) == "(direction: int)" and "direction: From 0 to 3" in winner.move.__doc__
    first, second = winner.reset(seed=4, prompt=[]), quitter.reset(seed=4, prompt=[])
    assert [part["type"] for part in first] == ["image", "text"] and first[0]["image"].tobytes() == second[0][
        "image"
    ].tobytes()
    assert "does not take" in quitter.move(direction=9)[1]["text"]
    [winner.move(direction=way) for _, way in plan(4)[:-1]], winner.stop(), quitter.stop()
    assert winner.move(direction=0) == [{"type": "text", "text": "The episode is over."}]
    assert (winner.get_reward(), quitter.get_reward()) == (1, 0)
    with pytest.raises(ValueError, match="seed"):
        winner.reset(prompt=[])


def test_vagen_succeeds_only_at_the_stop():
    async def play(seed):
        env = VisGymEnv({"task": MAZE, "goal": True})
        seen, _ = await env.reset(seed)
        assert seen["obs_str"].count("<image>") == len(seen["multi_modal_input"]["<image>"]) == 2
        results = [await env.step(f"<answer>{make(MAZE).text.format(move)}</answer>") for move in plan(seed)]
        await env.close()
        return [(reward, done, info["success"]) for _, reward, done, info in results]

    async def main():
        return await asyncio.gather(*map(play, range(4)))

    for *before, last in asyncio.run(main()):
        assert set(before) == {(0, False, False)} and last == (1, True, True)


@pytest.mark.parametrize("discrete", [False, True])
def test_vector_env_restarts_in_the_same_step_and_keeps_the_last_frame(discrete):
    envs = vg.VectorEnv(MAZE, 4, actions="flat" if discrete else "dict", resolution=36)
    frames, _ = envs.reset(seed=0)
    env, before = envs.batch.env, envs.state.episodes
    assert envs.observation_space.contains(frames) and frames.flags.writeable
    actions = (
        np.array([4, 0, 0, 0]) if discrete else {"name": np.array([1, 0, 0, 0]), "args": np.zeros((4, 1), np.float32)}
    )
    assert envs.action_space.contains(actions)
    frames, reward, terminated, truncated, info = envs.step(actions)
    assert terminated.tolist() == info["_final_obs"].tolist() == [True, False, False, False] and not reward.any()
    assert_same(
        (info["final_obs"][0], frames[0]), (env.render(one(before, 0)), env.render(one(envs.state.episodes, 0)))
    )
    for _ in range(19):
        *_, truncated, _ = envs.step(actions)
    assert truncated.tolist() == [False, True, True, True]
    envs.action_space.seed(0)
    assert all(envs.step(envs.action_space.sample())[-1]["outcome"].max() <= vg.Outcome.ILLEGAL for _ in range(9))


def test_adapters_work_from_several_threads_and_event_loops():
    plans = {seed: [make(MAZE).text.format(move) for move in plan(seed)] for seed in range(16)}

    async def play(seed):
        env = VisGymEnv({"task": MAZE, "view": "ascii"})
        await env.reset(seed)
        rewards = [(await asyncio.wait_for(env.step(move), 120))[1] for move in plans[seed]]
        await env.close()
        return rewards[-1]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda seed: asyncio.run(play(seed)), plans)) == [1] * 16


def test_chat_and_adapters_go_on_after_pickling():
    moves = [make(MAZE).text.format(move) for move in plan(4)]
    chat, vagen = vg.TextBatch(MAZE), VisGymEnv({"task": MAZE, "picture_size": 99})
    chat.reset([4]), chat.step({0: moves[0]}), asyncio.run(vagen.reset(4))
    copy, vagen, factory = pickle.loads(pickle.dumps((chat, vagen, environment_factory(MAZE, view="ascii"))))
    assert pickle.loads(pickle.dumps(vg.Pool(chat))).chat[0].messages == chat[0].messages
    assert copy[0].messages == chat[0].messages and [copy.step({0: x})[0].reward for x in moves[1:]][-1] == 1
    assert [asyncio.run(vagen.step(move))[1] for move in moves][-1] == 1
    trl = factory()
    assert "#####" in trl.reset(seed=4) and trl.stop() == "The episode is over."


def test_a_pickled_environment_holds_no_episode_but_its_own():
    own, *others = (VisGymEnv({"task": MAZE, "picture_size": 98}) for _ in range(20))
    assert asyncio.run(pickle.loads(pickle.dumps(own)).reset(1))[0] == asyncio.run(own.reset(1))[0]
    alone = len(pickle.dumps(own))
    for seed, other in enumerate(others):
        asyncio.run(other.reset(100 + seed))
    assert len(pickle.dumps(own)) < 1.05 * alone
    first, second = pickle.loads(pickle.dumps([own, others[0]]))
    assert first._seat.referee is second._seat.referee


@pytest.mark.parametrize(
    "mark", ["<image>", "<|image_pad|>", "<start_of_image>", "[IMG]", "[/INST]", "</s>", "◁think▷"]
)
def test_feedback_never_repeats_a_special_token(mark):
    chat = vg.TextBatch(make(MAZE), reader="strict")
    chat.reset([0])
    for reply in (f"('move', '{mark} x')", f"('{mark} x', 0)"):
        assert mark not in (feedback := chat.step({0: reply})[0].feedback) and " x'" in feedback


def test_ascii_demonstrations_are_plain_text(tmp_path):
    assert run("demos", MAZE, "--view", "ascii", "--episodes", 1, "--out", tmp_path).exit_code == 0
    (row,) = pq.read_table(next(tmp_path.glob("data/*.parquet"))).to_pylist()
    assert "images" not in row and "#####" in row["messages"][0]["content"]
    assert row["messages"][-1]["content"].endswith("('stop', 'stop')</answer>")


def test_trl_and_vagen_pay_the_shaped_reward():
    *moves, _ = plan(4)
    trl, vagen = environment_factory(MAZE, shaping=0.5)(), VisGymEnv({"task": [MAZE, "maze_2d/hard"], "shaping": 0.5})

    async def main():
        trl.reset(seed=4), await vagen.reset(4)
        for _, way in moves:
            trl.move(direction=way)
            assert (await vagen.step(f"move({way})"))[1] == pytest.approx(0.5 / len(moves))
        assert trl.get_reward() == pytest.approx(0.5)
        trl.stop()

    asyncio.run(main())
    assert trl.get_reward() == pytest.approx(1.5)


def test_vagen_refuses_a_weight_at_which_a_loss_could_pass_for_a_win():
    with pytest.raises(ValueError, match=r"Set shaping to 0\.99 or less"):
        asyncio.run(VisGymEnv({"task": MAZE, "shaping": 1}).reset(0))
