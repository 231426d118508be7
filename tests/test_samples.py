"""Several tries at an instance, scores from inside a training loop, and the published set by its name."""

import itertools
import json

import huggingface_hub.constants
import pytest
from helpers import make, run
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from scripted_server import rehearsed, serving

import visgym_jax as vg
from visgym_jax.evaluation.estimates import Tally, pass_at, success

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE = "maze_2d/easy"


@given(st.lists(st.booleans(), min_size=1, max_size=7))
def test_pass_at_k_is_the_share_of_the_subsets_with_a_win(tries):
    for k, share in pass_at([sum(tries)], len(tries)).items():
        subsets = list(itertools.combinations(tries, int(k)))
        assert share == pytest.approx(sum(map(any, subsets)) / len(subsets))


@given(st.integers(0, 30), st.integers(1, 30), st.integers(1, 8))
def test_samples_that_all_agree_give_wilsons_interval_over_the_instances(won, lost, samples):
    expected = binomtest(won, won + lost).proportion_ci(method="wilson")
    assert success(Tally(won * samples, (won + lost) * samples, 0, samples))["interval"] == pytest.approx(expected)


def test_samples_and_tokens_are_reported(tmp_path):
    script, openings = rehearsed(make(MAZE, split="test"), 2), itertools.count()

    def every_other_try(request):
        return "stop" if len(request["messages"]) == 1 and next(openings) % 2 else script(request)

    with serving(every_other_try) as flags:
        run("eval", MAZE, *flags, "--episodes", 2, "--samples", 4, "--concurrency", 1, "--out", tmp_path)
    printed = run("report", tmp_path).stdout
    (row,) = json.loads((tmp_path / "summary.json").read_text())["rows"]
    assert (row["episodes"], row["success"], row["pass_at"]) == (8, 0.5, pytest.approx({"1": 0.5, "2": 5 / 6, "4": 1}))
    assert "pass@4" in printed and f"{10 * sum(row['outcomes'].values()):,}" in printed


def test_evaluate_gives_what_the_commands_give(tmp_path):
    script, sizes = rehearsed(make(MAZE, split="test"), 3, history=2), []

    def scripted(requests):
        sizes.append(len(requests))
        return [script({"messages": messages}) for messages in requests]

    with serving(script) as flags:
        run("eval", MAZE, *flags, "--episodes", 3, "--history", 2, "--out", tmp_path)
    run("report", tmp_path)
    expected = json.loads((tmp_path / "summary.json").read_text())
    expected["rows"][0] |= {"prompt_tokens": 0, "completion_tokens": 0}
    assert vg.evaluate([MAZE], scripted, episodes=3, history=2, batch_size=2) == expected
    assert max(sizes) == 2 and expected["rows"][0]["won"] == 3
    with pytest.raises(ValueError, match="got 2 requests, and returned 1 replies"):
        vg.evaluate(MAZE, lambda requests: ["stop"], 2, view="none")
    with pytest.raises(ValueError, match="holds an evaluation already"):
        vg.evaluate(MAZE, scripted, out=tmp_path)


def test_the_published_set_is_taken_from_the_hubs_cache(tmp_path, monkeypatch):
    """The cache is laid out as the library leaves it after a download, with a link for each file."""
    repo, turn = tmp_path / "datasets--Some--set", vg.TextBatch(make(MAZE)).reset([0])[0]
    files = {
        "test_set_easy/maze_2d__easy/a.jsonl": {"env_id": MAZE, "seed": 0, "episode_seed": 1},
        "initial_states_easy/maze_2d__easy/seed0_episode1/initial_state.json": turn.env.to_init_state(turn.state),
    }
    (repo / "refs").mkdir(parents=True), (repo / "blobs").mkdir(), (repo / "refs/main").write_text("a" * 40)
    for number, (name, value) in enumerate(files.items()):
        (blob := repo / f"blobs/{number}").write_text(json.dumps(value))
        (path := repo / "snapshots" / ("a" * 40) / name).parent.mkdir(parents=True)
        path.symlink_to(blob)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    command = ["eval", MAZE, "--player", "oracle", "--out", tmp_path / "run", "--instances"]
    assert "Won 1 of 1" in run(*command, "Some/set").stdout
    assert "Hub did not give it" in run(*command, "Some/other").stderr


def test_runs_of_different_versions_are_marked_and_not_resumed(tmp_path, monkeypatch):
    command = ["eval", MAZE, "--player", "oracle", "--episodes", 1, "--out"]
    run(*command, tmp_path / "old")
    assert "Versions" not in run("report", tmp_path / "old").stdout
    monkeypatch.setattr(type(make(MAZE).rules), "version", 2)
    run(*command, tmp_path / "new")
    assert "different versions" in run("report", tmp_path / "old", tmp_path / "new").stdout
    assert "task_version was 1, and is now 2" in run(*command, tmp_path / "old").stderr
