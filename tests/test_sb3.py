import gymnasium
import numpy as np
import pytest
from helpers import assert_same

pytest.importorskip("stable_baselines3", reason="needs PyTorch, so `make example-sb3` runs it")

from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from visgym_jax.adapters.sb3 import VecEnv

OPTIONS = {"resolution": 80, "max_steps": 20, "shaping": 0.5}


@pytest.mark.parametrize("task_id", ["maze_2d/easy", "matchstick_rotation/easy"])
def test_the_batch_gives_what_a_loop_over_episodes_gives(task_id):
    check_env(gymnasium.make(task_id, actions="flat", **OPTIONS))
    ours = VecEnv(task_id, 3, **OPTIONS)
    loop = DummyVecEnv([lambda: Monitor(gymnasium.make(task_id, actions="flat", **OPTIONS))] * 3)
    ours.seed(5), loop.seed(5), ours.action_space.seed(0)
    assert_same(ours.reset(), loop.reset())
    still, ends = np.zeros(ours.action_space.shape, ours.action_space.dtype), set()
    for _ in range(25):
        actions = np.array([still, ours.action_space.sample(), ours.action_space.sample()])
        (frames, rewards, done, infos), expected = ours.step(actions), loop.step(actions)
        logs = [[info.pop("episode", {}) | {"t": 0} for info in each] for each in (infos, expected[3])]
        assert logs[0] == [pytest.approx(log, abs=1e-5) for log in logs[1]]
        assert_same((frames, done, infos), (expected[0], *expected[2:]))
        assert np.allclose(rewards, expected[1], atol=1e-5)
        ends |= {info["TimeLimit.truncated"] for info in infos if "terminal_observation" in info}
    assert ends == {False, True}


def test_masks_and_pictures_come_for_each_slot():
    envs = VecEnv("maze_2d/easy", 3, resolution=36)
    frames = envs.reset()
    assert envs.has_attr("action_masks") and np.shape(envs.env_method("action_masks", indices=[0, 2])) == (2, 5)
    assert_same(np.stack(envs.get_images()), frames)
