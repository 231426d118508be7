import errno
import io
import json
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest
from every_task import a_few_tasks
from helpers import COMMAND, ROOT, bank_flags, make, photo_folder, python, resident_names, run, stand_in
from PIL import Image
from scripted_server import serving

import visgym_jax as vg
from visgym_jax.adapters.trl import environment_factory
from visgym_jax.evaluation import distinct
from visgym_jax.text.reasoning import split

MAZE = "maze_2d/easy"
on_maze = pytest.mark.parametrize("task_id", [MAZE])


def rows_of(out):
    return [row for path in sorted(out.glob("data/*.parquet")) for row in pq.read_table(path).to_pylist()]


def counts_of(out, task_id=MAZE):
    return json.loads((out / "summary.json").read_text())["tasks"][task_id]


def files_of(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in out.glob("[!.]*/[!.]*") if path.is_file()}


def assert_replays(env, row):
    chat = vg.TextBatch(env)
    turn = chat.reset(init_states=[json.loads(row["init_state"])])[0]
    assert not (env.bank is None and env.sieve.is_for_test(turn.state.task))
    for reply in row["messages"][1::2]:
        turn = chat.step({0: reply["content"][0]["text"]})[0]
    assert turn.reward == 1 and [each.action for each in turn.trail()[1:]] == row["actions"]
    assert len(row["images"]) == len(row["actions"]) == row["step"] <= env.max_steps


@a_few_tasks
def test_demonstrations_replay_from_their_init_state(task_id, tmp_path):
    flags = [*bank_flags(task_id), "--episodes", 3, "--reasoning", "on"]
    assert run("demos", task_id, *flags, "--out", tmp_path).exit_code == 0
    rows = rows_of(tmp_path)
    assert len({row["init_state"] for row in rows}) == len(rows) == 3
    for row in rows:
        assert_replays(make(task_id), row)
    thoughts = [split(reply["content"][0]["text"])[0] for row in rows for reply in row["messages"][1::2]]
    assert all(20 < len(text) < 260 for text in thoughts) and len(set(thoughts)) > 3


@on_maze
def test_padding_past_the_cap_is_dropped_and_made_up_for(task_id, tmp_path):
    flags = ["--episodes", 30, "--shard-size", 8, "--workers", 1, "--option", "split=none"]
    assert run("demos", MAZE, *flags, "--num-steps", "14-26", "--out", tmp_path / "a").exit_code == 0
    counts, rows = counts_of(tmp_path / "a"), rows_of(tmp_path / "a")
    assert counts["written"] == len(rows) == 30 and counts["failed"] > 5 and counts["test_split"] > 2
    assert 14 <= min(row["step"] for row in rows) < max(row["step"] for row in rows) <= 20
    result = run("demos", MAZE, *flags, "--num-steps", 40, "--out", tmp_path / "b")
    assert result.exit_code == 1 and "No plan fits" in result.stdout


@on_maze
def test_with_a_window_each_decision_is_taught_once(task_id, tmp_path):
    run("demos", MAZE, "--episodes", 2, "--history", 3, "--system", "Hello.", "--out", tmp_path)
    rows = rows_of(tmp_path)
    taught = [
        (row["seed"], row["step"], vg.read_action(MAZE, x["content"][0]["text"]))
        for row in rows
        for x in row["completion"]
    ]
    assert taught == [(x["seed"], *each) for x in rows if x["step"] == 1 for each in enumerate(x["actions"], 1)]
    assert [x["role"] for x in rows[4]["prompt"]] == ["system", *["user", "assistant"] * 2, "user"]
    assert "messages" not in rows[4] and len(rows[4]["images"]) == 3


@pytest.mark.parametrize("task_id, view", [(MAZE, "ascii"), ("jigsaw/easy", "picture")])
def test_tool_calls_are_those_of_an_episode_in_trl(task_id, view, tmp_path):
    run("demos", task_id, "--episodes", 1, "--tools", "--view", view, "--reasoning", "on", "--out", tmp_path)
    (row,), env = rows_of(tmp_path), environment_factory(task_id, view=view, reasoning=True)()
    opening, *messages, last = map(json.loads, row["messages"])

    def words(content):
        return content if view == "ascii" else [part.get("text") for part in content]

    assert words(env.reset(**row)) == words(opening["content"]) and last["role"] == "assistant"
    for said, result in zip(messages[::2], messages[1::2], strict=True):
        (call,) = (each["function"] for each in said["tool_calls"])
        assert words(getattr(env, call["name"])(**call["arguments"])) == words(result["content"])
        assert split(said["content"])[0] and call["name"] in row["tools"]
    assert env.get_reward() == 1


@on_maze
def test_a_run_gives_its_wins_or_the_oracles_action_wherever_it_went(task_id, tmp_path):
    def demos(source, *flags):
        result = run(
            "demos", "--from-run", tmp_path / source, *flags, "--out", out := tmp_path / f"{source}{len(flags)}"
        )
        return result, rows_of(out)

    both = ["--episodes", 12, "--option", "split=none", "--samples", 2]
    run("eval", MAZE, "--player", "oracle", *both, "--out", tmp_path / "oracle")
    _, rows = demos("oracle")
    counts = counts_of(tmp_path / "oracle0")
    assert counts["written"] == counts["duplicate"] == len(rows) == 12 - counts["test_split"] // 2 < 12
    for row in rows:
        assert_replays(make(MAZE), row)

    with serving(lambda request: "move(0)" if len(request["messages"]) < 5 else "stop") as flags:
        run("eval", MAZE, *flags, "--episodes", 2, "--option", "split=train", "--out", tmp_path / "model")
    assert demos("model")[0].exit_code == 1
    rows, chat = demos("model", "--relabel")[1], vg.TextBatch(make(MAZE))
    assert [row["step"] for row in rows] == [1, 2, 3] * 2
    for row in rows:
        before = chat.reset(rows=[row])[0]
        for reply in row["prompt"][1::2]:
            before = chat.step({0: reply["content"][0]["text"]})[0]
        assert chat.step({0: row["completion"][0]["content"][0]["text"]})[0].distance == before.distance - 1

    run("eval", MAZE, "--player", "oracle", "--episodes", 1, "--out", tmp_path / "test")
    assert "played the test split" in demos("test")[0].stderr


def think(turn, action):
    return f"<image> {turn.steps}"


@on_maze
def test_sharegpt_with_a_window_the_goal_and_reasoning(task_id, tmp_path):
    knobs = ["--history", 2, "--goal", "on", "--think", "test_demos:think"]
    run("demos", MAZE, "--episodes", 2, "--format", "sharegpt", *knobs, "--out", tmp_path)
    entry = json.loads((tmp_path / "dataset_info.json").read_text())["visgym_jax"]
    records = [
        json.loads(x) for path in (tmp_path / entry["file_name"]).iterdir() for x in path.read_text().splitlines()
    ]
    assert len(records) == sum(record["stats"]["step"] for record in records if record["step"] == 1)
    for record in records:
        turns = record["conversations"]
        assert [turn["from"] for turn in turns] == ["human", "gpt"] * min(record["step"], 2)
        assert sum(turn["value"].count("<image>") for turn in turns) == len(record["images"]) == len(turns) // 2 + 1
        answer = record["actions"][record["step"] - 1]
        assert turns[-1]["value"] == f"<think>< image> {record['step'] - 1}</think><answer>{answer}</answer>"
        assert all(Image.open(tmp_path / path).size == (225, 225) for path in record["images"])


@on_maze
def test_evaluated_instances_are_left_out_and_running_dry_is_said(task_id, tmp_path, monkeypatch):
    monkeypatch.setattr(distinct, "PATIENCE", 600)
    small = ["--option", "maze_width=5", "--option", "maze_height=5"]
    run(
        "eval",
        MAZE,
        *small,
        "--option",
        "split=train",
        "--player",
        "oracle",
        "--episodes",
        2,
        "--out",
        tmp_path / "eval",
    )
    played = {json.dumps(json.loads(x.read_text())["init_state"]) for x in tmp_path.glob("eval/*/*/*.json")}
    made = []
    for name, flags in [("all", []), ("rest", ["--exclude", tmp_path / "eval"])]:
        result = run("demos", MAZE, *small, *flags, "--episodes", 400, "--out", tmp_path / name)
        assert result.exit_code == 1 and "no more instances" in result.stdout
        made.append({row["init_state"] for row in rows_of(tmp_path / name)})
        assert len(made[-1]) == counts_of(tmp_path / name)["written"] <= 16
    maps = [json.loads(text)["maze_map"] for text in played]  # A maze is known by its map, whatever the start.
    assert made[1] == {text for text in made[0] if json.loads(text)["maze_map"] not in maps}
    assert made[0] & played and made[1] and counts_of(tmp_path / "rest")["evaluation_set"]


def test_photos_of_the_test_split_and_of_any_evaluated_task_are_left_out(tmp_path):
    photos = photo_folder(tmp_path / "photos", 12, first_seed=12)
    allowed = resident_names(vg.make("jigsaw/easy", sample_dir=photos))
    (folder := tmp_path / "set/initial_states_easy/zoom_in_puzzle__easy/seed0_episode0").mkdir(parents=True)
    (folder / "initial_state.json").write_text(json.dumps({"image_name": f"elsewhere/{allowed[0]}"}))
    flags = ["--option", f"sample_dir={photos}", "--exclude", tmp_path / "set", "--strategy", "reorder"]
    run("demos", "jigsaw/easy", MAZE, *flags, "--episodes", 100, "--out", tmp_path / "out")
    rows = [row for row in rows_of(tmp_path / "out") if row["task"] != MAZE]
    assert {json.loads(row["init_state"])["image_name"] for row in rows} == set(allowed[1:]) and len(allowed) < 12
    assert len(rows) == 100 and all(row["actions"][0].startswith("('reorder'") for row in rows)
    assert Image.open(io.BytesIO(rows[0]["images"][0]["bytes"])).size == (336, 336)


@pytest.mark.slow
@on_maze
def test_result_survives_a_kill_and_a_full_disk_and_any_number_of_workers(task_id, tmp_path, monkeypatch):
    command = ["demos", MAZE, "--episodes", "400", "--shard-size", "20", "--out"]
    run(*command, tmp_path / "whole", "--workers", 1)
    whole, out = files_of(tmp_path / "whole"), tmp_path / "broken"
    process = subprocess.Popen([sys.executable, "-c", COMMAND, *command, out, "--workers", "2"])
    deadline = time.monotonic() + 600
    while len(list(out.glob("data/*.parquet"))) < 2:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    process.kill(), process.wait(), time.sleep(0.5)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetWriter, "write_table", full)
        assert "No space left" in run(*command, out, "--workers", 1).stderr
    assert 2 <= len(files_of(out)) < len(whole) and files_of(out).items() < whole.items()
    assert run(*command, out, "--workers", 1).exit_code == 0
    assert not list(out.glob("data/.*"))
    assert files_of(out) == whole and counts_of(out) == counts_of(tmp_path / "whole")
    assert "seed was 0" in run(*command, out, "--seed", 1).stderr


@pytest.mark.slow
def test_own_task_reaches_the_workers_and_no_process_starts_the_gpu(tmp_path):
    """This module starts JAX as soon as it is imported."""
    (tmp_path / "eager.py").write_text((ROOT / "examples/own_task.py").read_text() + "TABLE = jnp.arange(3)\n")
    flags = ["--import", "eager", "demos", "pouring/hard", "--episodes", "8", "--shard-size", "4", "--workers", "2"]
    python("-c", COMMAND, *flags, "--out", tmp_path, cwd=tmp_path, **stand_in("forbidden", "rocm"))
    assert len(rows_of(tmp_path)) == 8


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--tools", "--history", 2], "history"),
        (["--relabel"], "--from-run"),
        (["--view", "none", "--reasoning", "on"], "nothing to reason from"),
        (["--strategy", "swap"], "strategy"),
        (["--num-steps", "9-3"], "range"),
        (["--history", "1,2"], "several"),
    ],
)
def test_bad_flag_is_named(flags, message, tmp_path):
    result = run("demos", MAZE, "--episodes", 1, *flags, "--out", tmp_path)
    assert result.exit_code == 2 and message in result.stderr and not list(tmp_path.iterdir())
