"""Episodes through verifiers' own command, against a model on loopback."""

import itertools
import json
import os
import subprocess

import pytest

pytest.importorskip("verifiers", reason="has an environment of its own, so `make example-verifiers` runs it")

from helpers import ROOT
from scripted_server import rehearsed, serving

import visgym_jax as vg
from visgym_jax.evaluation.instances import distinct_seeds

OPTIONS = {"maze_width": 5, "maze_height": 5}


def test_a_model_gets_what_a_chat_would_send_and_wins(tmp_path):
    test = vg.make("maze_2d/easy", split="test", **OPTIONS)
    rows = [
        {"seed": seed, "split": "test", "options": OPTIONS} for seed in itertools.islice(distinct_seeds(test, 0), 2)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with serving(rehearsed(test, 2, system="Be brief.")) as flags:
        command = ["vf-eval", "visgym-taskset", "--no-push", "--no-rich", "--model", "scripted", "-o", tmp_path]
        command += ["--client.base-url", flags[1], "--client.api-key-var", "KEY"]
        command += ["--env.taskset.rows", tmp_path / "rows.jsonl"]
        command += ["--env.taskset.chat", json.dumps({"system": "Be brief.", "shaping": 0.5})]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "examples"), "KEY": "none"}, check=True)
    episodes = [json.loads(line) for path in tmp_path.glob("*/traces.jsonl") for line in path.read_text().splitlines()]
    traces = [trace for episode in episodes for trace in episode["traces"]]
    assert [trace["metrics"]["success"] for trace in traces] == [1, 1]
    assert [trace["rewards"]["reward"]["score"] for trace in traces] == pytest.approx([1.5, 1.5])
