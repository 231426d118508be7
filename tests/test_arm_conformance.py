"""Replays the arm's recorded episodes on every engine. Contact physics never repeats exactly, hence the tolerances."""

import json

import jax
import numpy as np
import pytest
from arms import stepper
from every_task import sampled
from helpers import ROOT, make, one

import visgym_jax as vg


def stack(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


@pytest.mark.parametrize("physics", sampled(["mujoco", "jax", "warp"], ["mujoco"]))
@pytest.mark.parametrize("task", ["fetch_reach", "fetch_pick_and_place"])
def test_recorded_episodes_replay(task, physics):
    episodes = [json.loads(line) for line in (ROOT / f"tests/conformance/{task}.jsonl").read_text().splitlines()]
    assert len(episodes) == 24 and not any(episode["options"] for episode in episodes)
    env, advance = make(f"{task}/hard"), stepper(task, physics, 20)

    states = stack([env.from_init_state(episode["init_state"]) for episode in episodes])
    errors, same_reward = {name: np.zeros(24) for name in ("grip", "block", "opening")}, np.ones(24, bool)
    for number in range(max(len(episode["steps"]) for episode in episodes)):
        records = [episode["steps"][number : number + 1] for episode in episodes]
        actions = stack([env.text.parse(record[0]["action"] if record else "") for record in records])
        states, steps = advance(states, actions)
        for slot, (recorded,) in ((slot, record) for slot, record in enumerate(records) if record):
            state, step = env.task.progress(one(states.task, slot)), one(steps, slot)
            assert vg.Outcome(step.outcome).name.lower() == recorded["outcome"]
            assert step.terminated == recorded["terminated"]
            assert state.get("gripper_command") == recorded["state"].get("gripper_command")
            for name in errors.keys() & recorded["state"].keys():
                error = np.linalg.norm(np.subtract(state[name], recorded["state"][name]))
                errors[name][slot] = max(errors[name][slot], error)
            same_reward[slot] &= step.reward == recorded["reward"]
            away = np.linalg.norm(np.subtract(state.get("block", state["grip"]), states.task.goal[slot]))
            assert step.reward == (step.terminated and away < env.task.distance_threshold)

    assert 0 < errors["grip"].max() <= 0.003
    assert errors["block"].max() <= 0.02 and errors["opening"].max() <= 0.03
    assert same_reward.all()
