import asyncio
import inspect

import numpy as np
import pytest
from helpers import assert_same, make, one

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.adapters.vagen import VisGymEnv
from visgym_jax.core import single

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE = "maze_2d/easy"


def plan(seed):
    return make(MAZE).solve(single.start(make(MAZE), seed)[1])


def test_trl_sees_tools_and_a_reward_that_stays():
    factory = environment_factory(MAZE)
    methods = {name for name, _ in inspect.getmembers(factory, inspect.isfunction) if name[0] != "_"}
    winner, quitter = factory(), factory()
    assert methods == {"reset", "get_reward", "move", "stop"} and inspect.iscoroutinefunction(winner.move)
    assert str(inspect.signature(winner.move)) == "(direction: int)" and "direction: From 0 to 3" in winner.move.__doc__
    first, second = winner.reset(seed=4, prompt=[]), quitter.reset(seed=4, prompt=[])
    assert [part["type"] for part in first] == ["image", "text"] and first[0]["image"].tobytes() == second[0][
        "image"
    ].tobytes()

    async def main():
        assert "does not take" in (await quitter.move(direction=9))[1]["text"]
        await asyncio.gather(*(winner.move(direction=way) for _, way in plan(4)[:-1]), winner.stop(), quitter.stop())
        assert await winner.move(direction=0) == [{"type": "text", "text": "The episode is over."}]

    asyncio.run(main())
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
    envs = vg.VectorEnv(MAZE, 4, discrete=discrete, resolution=36)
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
