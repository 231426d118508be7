"""Episodes through `skyrl_gym.make`, in the loop that SkyRL's generator runs, against a model on loopback."""

import pytest

skyrl_gym = pytest.importorskip("skyrl_gym", reason="has an environment of its own, so `make example-skyrl` runs it")

import openai  # noqa: E402
from omegaconf import DictConfig  # noqa: E402
from scripted_server import rehearsed, serving  # noqa: E402
from skyrl_gym.metrics import aggregate_for_environment  # noqa: E402

import visgym_jax as vg  # noqa: E402
import visgym_jax.adapters.skyrl  # noqa: E402
from visgym_jax.evaluation.instances import distinct_seeds  # noqa: E402

MAZE = "maze_2d/easy"
PROMPT = [{"role": "user", "content": ""}]


def test_a_model_gets_what_a_chat_would_send_and_wins():
    test = vg.make(MAZE, split="test")
    config, metrics = DictConfig({"system": "Be brief.", "shaping": 0.5}), []
    with serving(rehearsed(test, 3, system="Be brief.")) as flags:
        client = openai.OpenAI(base_url=flags[1], api_key="none")
        for seed, _ in zip(distinct_seeds(test, 0), range(3), strict=False):
            row = {"task": MAZE, "seed": seed, "split": "test", "max_turns": 20, "data_source": "mazes"}
            with skyrl_gym.make("visgym_jax", env_config=config, extras=row) as env:
                (messages, _), result, earned = env.init(PROMPT), {"done": False}, 0
                while not result["done"]:
                    reply = client.chat.completions.create(model="scripted", messages=messages).choices[0].message
                    result = env.step(reply.content)
                    messages += [{"role": "assistant", "content": reply.content}, *result["observations"]]
                    earned += result["reward"]
                metrics.append(env.get_metrics())
            assert earned == pytest.approx(1.5)
    assert aggregate_for_environment("visgym_jax", metrics)["success"] == 1


def test_the_rows_prompt_is_kept_and_max_turns_ends_the_episode():
    config = {"task": MAZE, "view": "ascii", "format_penalty": 0.25}
    env = skyrl_gym.make("visgym_jax", env_config=config, extras={"seed": 0, "difficulty": 0, "max_turns": 2})
    (message,), _ = env.init([{"role": "user", "content": "Play well."}])
    assert message["content"].startswith("Play well.\n#####")
    assert [(x["reward"], x["done"]) for x in map(env.step, ["hello", "move(0)"])] == [(-0.25, False), (0, True)]
    with pytest.raises(ValueError, match="history"):
        skyrl_gym.make("visgym_jax", env_config=config | {"history": 1}, extras={"seed": 0})
