"""Replays the episodes recorded from the reference, through Gymnasium. The arm's have a file of their own."""

import functools
import json

import gymnasium
import pytest
from helpers import ROOT, TASKS, reference_file

from visgym_jax.host.instances import fewest_moves

TOLERANCES = {"rotation": 1e-4, "error_deg": 0.05}


def assert_matches(actual, expected, name=""):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_matches(actual[key], expected[key], key)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair, name)
    elif isinstance(expected, float):
        if name.startswith("secret_") and name.endswith(("yaw", "pitch", "roll")):
            return  # They repeat the matrix, which two triples of angles can give.
        error = (actual - expected + 180) % 360 - 180 if "ang" in name or "hue" in name else actual - expected
        assert abs(error) <= TOLERANCES.get(name, 0.001 + 0.0001 * abs(expected)), name
    else:
        assert actual == expected, name


@functools.lru_cache(maxsize=4)
def gym_for(task_id, stored_options):
    options = json.loads(stored_options)
    options |= {name: reference_file(path) for name, path in options.items() if name.endswith(("_dir", "_file"))}
    return gymnasium.make(f"visgym_jax:{task_id}", **options)


@pytest.mark.filterwarnings("ignore:In .* clips loaded")
@pytest.mark.parametrize("task", [task for task in TASKS if not task.startswith("fetch")])
def test_recorded_episodes_replay(task):
    episodes = [json.loads(line) for line in (ROOT / f"tests/conformance/{task}.jsonl").read_text().splitlines()]
    assert len(episodes) >= 12
    for episode in episodes:
        env = gym_for(episode["task"], json.dumps(episode["options"]))
        env.reset(init_state=episode["init_state"])
        assert_matches(env.get_init_state(), {"version": 1, **episode["init_state"]})
        if env.jax_env.distance(env.state) > 0:
            assert fewest_moves(env.jax_env.holding(env.state), env.state) == episode["optimal_steps"]
        if "ascii" in episode:
            assert env.render(mode="ansi") == episode["ascii"]

        for recorded in episode["steps"]:
            _, reward, terminated, _, info = env.step(recorded["action"])
            assert (info["outcome"], info["reason"]) == (recorded["outcome"], recorded.get("reason")), recorded
            assert (reward, terminated) == (recorded["reward"], recorded["terminated"])
            assert_matches(info["state"], recorded["state"])
            if "ascii" in recorded:
                assert env.render(mode="ansi") == recorded["ascii"]
