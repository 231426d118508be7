import itertools
import json
import subprocess
import sys
import threading

import jax
import pytest
from every_task import a_few_tasks
from helpers import bank_flags, make, photo_folder, run
from scripted_server import completion, rehearsed, serving

from visgym_jax.evaluation import runner
from visgym_jax.evaluation.estimates import paired_difference
from visgym_jax.support.hashing import EmptySplitError

MAZE = "maze_2d/easy"
on_maze = pytest.mark.parametrize("task_id", [MAZE])


def summary_of(*folders, flags=()):
    assert run("report", *folders, *flags).exit_code == 0
    return json.loads((folders[0] / "summary.json").read_text())


def evaluate(script, out, *flags, task=MAZE, episodes=3):
    with serving(script) as server:
        return run("eval", task, *server, *bank_flags(task), "--episodes", episodes, "--out", out, *flags)


def stored(out):
    return {path.name: path.read_bytes() for path in out.glob("*/*/*.json")}


@a_few_tasks
def test_oracle_scores_in_full_through_a_server(task_id, tmp_path):
    assert (
        evaluate(
            rehearsed(make(task_id, split="test"), 2), tmp_path, "--concurrency", 1, task=task_id, episodes=2
        ).exit_code
        == 0
    )
    (row,) = summary_of(tmp_path)["rows"]
    assert (row["won"], row["success"], row["errors"]) == (2, 1, 0) and row["mean_steps_over_optimal"] >= 0


@on_maze
@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error": "down"}),
        (429, {"error": "slow down"}),
        (400, {"error": {"message": "Something is wrong with SECRET\x1b[2J"}}),
        (402, {"error": {"code": 402, "message": "Insufficient credits"}}),
        (200, {"error": {"code": 502, "message": "The provider is down"}}),
        (200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}),
        completion("stop()", "content_filter: RECITATION"),
        (200, b"<html>"),
        (200, {"choices": []}),
        completion(None),
        completion("stop()", "abort"),
        completion(" \n"),
    ],
)
def test_servers_failure_is_not_scored_and_is_played_again(task_id, failure, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "SECRET")
    good, calls = rehearsed(make(MAZE, split="test"), 3), itertools.count()

    def flaky(request):
        assert request["key"] == "Bearer SECRET"
        return good(request) if next(calls) < first_length + 2 else failure

    first_length = len(make(MAZE).solve(make(MAZE, split="test").reset(jax.random.key(0))))
    result = evaluate(flaky, tmp_path, "--concurrency", 1, "--retries", 1)
    assert result.exit_code == 1 and "2 are not scored" in result.stdout and "\x1b" not in result.stdout
    (row,) = summary_of(tmp_path)["rows"]
    assert (row["episodes"], row["success"], row["errors"]) == (1, None, 2) and row["bounds"] == [1 / 3, 1]
    assert not any(b"SECRET" in path.read_bytes() for path in tmp_path.rglob("*.*"))
    asked = []
    assert evaluate(lambda x: asked.append(len(x["messages"])) or good(x), tmp_path).exit_code == 0
    assert (
        summary_of(tmp_path)["rows"][0]["won"] == 3 and asked.count(1) == 1
    )  # The second goes on from its third turn.


@on_maze
def test_passing_trouble_is_waited_out_and_lasting_trouble_ends_the_run(task_id, tmp_path):
    good, calls = rehearsed(make(MAZE, split="test"), 3), itertools.count()
    troubles = [(429, {}), completion(""), None]
    assert evaluate(lambda x: troubles[next(calls) % 3] or good(x), tmp_path / "a", "--concurrency", 1).exit_code == 0
    result = evaluate(lambda _: (503, {}), tmp_path / "b", "--retries", 0, "--concurrency", 1, episodes=500)
    assert result.exit_code == 1 and len(stored(tmp_path / "b")) == 11
    result = evaluate(lambda _: (401, {}), tmp_path / "c")
    assert result.exit_code == 2 and "the key" in result.stderr and not stored(tmp_path / "c")
    assert evaluate(lambda _: (400, {}), tmp_path / "c", "--concurrency", 1, episodes=99).exit_code == 1
    assert len(stored(tmp_path / "c")) == 11
    assert (
        evaluate(good, tmp_path / "c", "--max-tokens", 0).exit_code == 0
    )  # Nothing was scored, so settings may change.
    assert len(stored(tmp_path / "c")) == 3


def test_run_with_nothing_to_score_fails(tmp_path, monkeypatch):
    def no_test_photo(*_):
        raise EmptySplitError

    monkeypatch.setattr(runner, "open_task", no_test_photo)
    result = run("eval", "jigsaw/easy", "--player", "oracle", "--out", tmp_path)
    assert result.exit_code == 1 and "nothing in the test split" in result.stdout and "Won" not in result.stdout


@on_maze
def test_tool_calls_count_and_so_does_running_out_of_tokens(task_id, tmp_path):
    def script(request):
        assert [tool["function"]["name"] for tool in request["tools"]] == ["move", "stop"]
        assert (request["max_tokens"], request["temperature"]) == (8192, 0.5)
        call = {"function": {"name": "stop", "arguments": "{}"}}
        replies = [completion(None, "length"), "\ud800", completion(None, tool_calls=[call])]
        return replies[len(request["messages"]) // 2]

    evaluate(script, tmp_path, "--tools", "--param", "temperature=0.5")
    (row,) = summary_of(tmp_path)["rows"]
    assert (row["outcomes"], row["cut_off"], row["prompt_tokens"]) == ({"unparsable": 6, "ok": 3}, 3, 90)


@pytest.mark.slow
@on_maze
def test_killed_run_resumes_to_the_same_files(task_id, tmp_path):
    good, calls, stalled, release = (
        rehearsed(make(MAZE, split="test"), 8),
        itertools.count(),
        threading.Event(),
        threading.Event(),
    )

    def stalling(request):
        if next(calls) >= 50:
            stalled.set(), release.wait()
        return good(request)

    with serving(stalling) as server:
        flags = [*server, "--episodes", "8", "--concurrency", "2", "--out", tmp_path / "killed"]
        process = subprocess.Popen(
            [sys.executable, "-c", "from visgym_jax.cli import app; app()", "eval", MAZE, *flags]
        )
        assert stalled.wait(120)
        process.kill(), process.wait(), release.set()
    done, later, in_all = len(stored(tmp_path / "killed")), [], []
    evaluate(lambda x: later.append(x) or good(x), tmp_path / "killed", episodes=8)
    evaluate(lambda x: in_all.append(x) or good(x), tmp_path / "whole", episodes=8)
    assert 0 < done < 8 and stored(tmp_path / "killed") == stored(tmp_path / "whole")
    assert 49 <= len(in_all) - len(later) <= 50 and not list(
        tmp_path.rglob("*.replies")
    )  # One may have been on its way.


@on_maze
@pytest.mark.parametrize(
    "flags, message",
    [
        (["--history", 2], "history was None, and is now 2"),
        (["--option", "max_steps=25"], "max_steps was None"),
        (["--paper"], "reader was 'tolerant'"),
        (["--option", "max_stpes=25"], "Did you mean 'max_steps'"),
        (["--tools", "--paper"], "strict reader cannot"),
        (["--feedback", "perhaps"], "feedback"),
        (["--base-url", "http://127.0.0.1:1"], "or else --player"),
    ],
)
def test_other_or_bad_settings_are_refused(task_id, flags, message, tmp_path):
    command = ["eval", MAZE, "--player", "random", "--episodes", 2, "--out", tmp_path]
    assert run(*command).exit_code == 0
    assert all(json.loads(text)["protocol"]["reader"] == "tolerant" for text in stored(tmp_path).values())
    before, result = stored(tmp_path), run(*command, *flags)
    assert result.exit_code == 2 and message in result.stderr and stored(tmp_path) == before


@on_maze
def test_sweep_is_paired_on_the_same_instances(task_id, tmp_path):
    good = rehearsed(make(MAZE, split="test"), 6)
    evaluate(
        lambda x: good(x) if "'#'" not in str(x) else "stop", tmp_path / "a", "--view", "picture,ascii", episodes=6
    )
    (tmp_path / "words.toml").write_text('\ufeffstep = "Turn $number"\r\n', "utf-8")
    evaluate(lambda _: "stop", tmp_path / "b", "--templates", tmp_path / "words.toml", episodes=4)
    summary = summary_of(tmp_path / "a", tmp_path / "b", tmp_path / "a")
    assert [row["condition"] for row in summary["rows"]] == ["view=picture", "view=ascii", "default"]
    assert [(x["knob"], x["pairs"], x["difference"]) for x in summary["ablations"]] == [
        ("view", 6, -1),
        ("templates", 4, -1),
    ]
    assert summary["rows"][0]["interval"] == pytest.approx([0.6097, 1], abs=1e-4)
    assert summary["rows"][1]["not_comparable"] == [
        "other instances",
        "filtered instances",
        "view=ascii",
        "reader=tolerant",
    ]
    assert summary["rows"][0]["paper"]["GPT-5"] == 18.6


@on_maze
def test_ablation_is_against_the_run_that_shares_most_instances(task_id, tmp_path):
    for name, flags in [("pilot", ["--episodes", 2]), ("full", ["--episodes", 5, "--feedback", "on,off"])]:
        run("eval", MAZE, "--player", "random", *flags, "--out", tmp_path / name)
    assert [row["pairs"] for row in summary_of(tmp_path / "pilot", tmp_path / "full")["ablations"]] == [5]


@pytest.mark.slow
def test_runs_that_differ_in_an_option_of_the_data_are_not_paired(tmp_path):
    task = "referring_dot_pointing/easy"
    for name, flags in [("a", []), ("b", ["--feedback", "off", "--option", "accept_any_same_category=true"])]:
        run("eval", task, *bank_flags(task), "--player", "random", "--episodes", 1, *flags, "--out", tmp_path / name)
    summary = summary_of(tmp_path / "a", tmp_path / "b")
    assert not summary["ablations"] and "option accept_any_same_category" in summary["rows"][1]["not_comparable"]


def test_paired_interval():
    found = paired_difference([(False, True)] * 16 + [(True, False)] * 8 + [(True, True)] * 62)
    assert found["difference"] == 8 / 86 and found["interval"] == pytest.approx([-0.0188, 0.2006], abs=1e-4)


def test_published_layout_with_the_papers_protocol(tmp_path):
    root = tmp_path / "set/download"
    photo_folder(root / "partial_datasets/jigsaw", 3)
    (lists := root / "test_set_easy/jigsaw__easy/part").mkdir(parents=True)
    lines = [json.dumps({"env_id": "jigsaw/easy", "seed": 7, "episode_seed": n, "other": 0}) for n in (5.0, "6", 9)]
    (lists / "a.jsonl").write_text("\ufeff" + "\r\n\r\n".join(lines), "utf-8")
    init_state = {"image_name": "002.png", "current_state": [0, 1, 2, 3], "target_state": [1, 2, 3, 0]}
    for number in (5, 6):
        (folder := root / f"initial_states_easy/jigsaw__easy/seed7_episode{number}").mkdir(parents=True)
        (folder / "initial_state.json").write_text(json.dumps(init_state))

    command = [
        "eval",
        "all",
        "--player",
        "oracle",
        "--paper",
        "--instances",
        tmp_path / "set",
        "--out",
        tmp_path / "out",
    ]
    result = run(*command)
    assert result.exit_code == 1 and "no episodes of jigsaw/hard" in result.stdout and "seed7_episode9" in result.stdout
    (row,) = summary_of(tmp_path / "out")["rows"]
    assert (row["won"], row["errors"], row["not_comparable"], row["protocol"]["reader"]) == (2, 1, [], "strict")
    assert json.loads(stored(tmp_path / "out")["seed7_episode5.json"])["init_state"] == {"version": 1} | init_state
    photo_folder(root / "partial_datasets/jigsaw", 4)
    assert "data was" in run(*command).stderr


@on_maze
def test_judge_labels_lost_episodes_once(task_id, tmp_path):
    evaluate(lambda _: "I give up. stop()", tmp_path)
    verdict = {"false_belief": False, "gave_up": True, "believed_solved": False, "ignored_picture": False}
    answers = ["No idea.", *[f"```json\n{json.dumps(verdict)}\n```"] * 3]
    with serving(lambda request: answers.pop(0)) as (_, url, _, model):
        flags = ["--judge-base-url", url, "--judge-model", model, "--concurrency", 1]
        rows = [summary_of(tmp_path, flags=flags)["rows"][0] for _ in range(3)]
    assert [row["judged"] for row in rows] == [2, 3, 3]
    assert rows[-1]["judge_labels"] == {name: 3 * given for name, given in verdict.items()}
