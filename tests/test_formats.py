"""What users stored with an earlier release must still open. Never write `formats/v1` again: add a folder beside it."""

import json
import shutil

import jax
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, assert_same, make, run

import visgym_jax as vg

pytestmark = pytest.mark.xdist_group("maze_2d")
SMALL = ["maze_2d/easy", "--option", "maze_width=5", "--option", "maze_height=5", "--picture-size", 32, "--episodes", 1]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")


def test_evaluation_resumes_and_is_reported(stored):
    flags = ["--player", "random", "--option", "max_steps=6", "--view", "picture,ascii", "--out", stored / "evaluation"]
    assert run("eval", *SMALL, *flags).exit_code == run("report", stored / "evaluation").exit_code == 0
    rows = json.loads((stored / "evaluation/summary.json").read_text())["rows"]
    assert [(row["episodes"], sum(row["outcomes"].values())) for row in rows] == [(1, 6), (1, 6)]


@pytest.mark.parametrize("form", ["parquet", "sharegpt"])
def test_demonstrations_resume_and_replay(stored, form):
    assert run("demos", *SMALL, "--format", form, "--out", stored / form).exit_code == 0
    (shard,) = (stored / form / "data").iterdir()
    row = pq.read_table(shard).to_pylist()[0] if form == "parquet" else json.loads(shard.read_text())
    chat = vg.TextBatch(make("maze_2d/easy", maze_width=5, maze_height=5))
    chat.reset(init_states=[json.loads(row["init_state"])])
    assert [chat.step({0: action})[0].reward for action in row["actions"]][-1] == 1


def test_checkpoint_is_restored(stored):
    batch = vg.Batch(make("maze_2d/easy"), 4, pixels=False)
    state, _ = batch.reset(jax.random.key(0))
    step, _, tree = vg.restore_checkpoint(stored / "checkpoint", batch, {"state": state, "key": jax.random.key(0)})
    assert step == 7 and tree["key"] == jax.random.key(1)
    assert_same(tree["state"], batch.step(state, batch.oracle(state))[0])
