"""The figures of a report: bounds while episodes are unscored, the blind floor, and differences between players."""

import json
import shutil
import statistics

import msgspec
import pytest
from helpers import run
from hypothesis import given
from hypothesis import strategies as st

from visgym_jax.chat.protocol import Protocol
from visgym_jax.evaluation.blind import floors
from visgym_jax.evaluation.blind.effort import Effort
from visgym_jax.evaluation.groups import find_groups
from visgym_jax.evaluation.records import Episode, Run, TaskFacts, slug
from visgym_jax.evaluation.summary import summarise
from visgym_jax.evaluation.tables import tables

MAZE = "maze_2d/easy"
TASKS = [MAZE, "maze_3d/easy"]
in_maze_group = pytest.mark.xdist_group("maze_2d")

# For each of two models and two tasks: whether each episode would be won, and what has become of it so far.
episode = st.tuples(st.booleans(), st.sampled_from(["scored", "scored", "error", "missing"]))
four = st.lists(episode, min_size=4, max_size=4)
fates = st.lists(st.lists(four, min_size=2, max_size=2), min_size=2, max_size=2)


def write_run(folder, model, fates, last_is_begun):
    def write(path, value):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(value))

    write(folder / "run.json", Run(player="model", model=model, tasks=TASKS, episodes=4, protocols=[Protocol()]))
    for task, own in list(zip(TASKS, fates, strict=True))[: 1 + last_is_begun]:
        options = {"filter_instances": True}
        facts = TaskFacts(task=task, options=options, source=None, data=None, episodes=4, conditions=["default"])
        write(folder / slug(task) / "task.json", facts)
        for number, (won, fate) in enumerate(own):
            result = {"reward": float(won)} if fate == "scored" else {"error": "down"}
            stored = Episode(task=task, name="", protocol=Protocol(), max_steps=9, init_state={"n": number}, **result)
            if fate != "missing":
                write(folder / slug(task) / f"default/seed{number}.json", stored)
    return folder


@given(fates, st.booleans())
def test_true_score_is_within_the_bounds_for_any_pattern_of_errors(tmp_path_factory, fates, last_is_begun):
    folders = [
        write_run(tmp_path_factory.mktemp("run"), x, own, last_is_begun) for x, own in zip("ab", fates, strict=True)
    ]
    summary = summarise(*find_groups(folders))

    def truth(player, task=None):
        own = [x for name, x in zip(TASKS, fates["ab".index(player)], strict=True) if task in (None, name)]
        is_whole = all(fate == "scored" for x in own for _, fate in x) and (last_is_begun or task == MAZE)
        return statistics.fmean(won for x in own for won, _ in x), is_whole

    def assert_bounded(row, name, value, is_whole):
        ends = [row["interval"][0], row["bounds"][0], value, row["bounds"][1], row["interval"][1]]
        assert ends == pytest.approx(sorted(ends))
        assert row[name] == (pytest.approx(value) if is_whole else None)

    assert len(summary["means"]) == 2
    for row in summary["rows"] + summary["means"]:
        assert_bounded(row, "success", *truth(row["player"], row.get("task")))
    for row in summary["comparisons"]:
        (second, is_whole), (first, so_is_this) = (truth(row[x], row["task"]) for x in ("player", "against"))
        assert_bounded(row, "difference", second - first, is_whole and so_is_this)
    shown = zip(tables(summary)[0].rows, summary["rows"] + summary["means"], strict=True)
    assert all((" to " in cells["Success"]) == (row["success"] is None) for cells, row in shown)


@in_maze_group
def test_report_marks_scores_that_do_not_clear_the_floor_and_compares_players(tmp_path):
    for player in ("blind", "oracle"):
        assert run("eval", MAZE, "--player", player, "--episodes", 20, "--out", tmp_path / player).exit_code == 0
    result, floor = run("report", tmp_path / "blind", tmp_path / "oracle"), floors.stored_floors()[MAZE][True]
    summary = json.loads((tmp_path / "blind/summary.json").read_text())
    blind, oracle = summary["rows"]
    assert blind["floor"] == oracle["floor"] == floor.share and result.stdout.count(" !") == 2
    assert (blind["clears_floor"], oracle["clears_floor"]) == (False, True)
    (pair,) = summary["comparisons"]
    assert (pair["against"], pair["pairs"], pair["gained"], pair["lost"]) == ("blind", 20, 20 - blind["won"], 0)


@pytest.mark.slow
@in_maze_group
def test_other_options_get_a_search_and_a_floor_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(floors, "effort_for", lambda _: Effort(19, 5, 24, 512, 512, 512, 1))
    small = [MAZE, "--option", "maze_width=7", "--option", "maze_height=5", "--episodes", 8]
    for player in ("random", "blind"):
        assert run("eval", *small, "--player", player, "--out", tmp_path / player).exit_code == 0
    assert "~" in run("report", tmp_path / "random").stdout.split("Floor")[1]
    random, blind = summarise(*find_groups([tmp_path / "random", tmp_path / "blind"]))["rows"]
    assert (random["floor"], random["floor_from"]) == (blind["success"], "run")
    assert blind["success"] > floors.stored_floors()[MAZE].with_feedback.share
    shutil.rmtree(tmp_path / "blind/maze_2d__easy/default")
    assert (
        summarise(*find_groups([tmp_path / "random", tmp_path / "blind"]))["rows"][0]["floor_from"] == "other options"
    )
