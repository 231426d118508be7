"""No writer deletes or replaces what it did not write, or a finished run, and two never share a folder."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, make, run, unsplit
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from samples import COMMANDS as STORED

import visgym_jax as vg
from visgym_jax.support.folders import claimed

pytestmark = pytest.mark.xdist_group("maze_2d")

MAZE = "maze_2d/easy"
COMMANDS = STORED | {
    "play": ["play", MAZE],
    "check": ["check", MAZE],
    "report": ["report", ROOT / "tests/formats/v1/evaluation"],
}
WRITTEN = {
    "evaluation": ["run.json", "maze_2d__easy/task.json", "maze_2d__easy/view=ascii/seed0.json"],
    "parquet": ["summary.json", "data/train-00000-maze_2d__easy.parquet", "data/own.parquet"],
    "sharegpt": ["dataset_info.json", "images/train-00000-maze_2d__easy/a.jpg"],
    "training": ["train.json", "curve.png", "curve.json", "checkpoints/1/weights"],
    "rollout": ["summary.json", "contact_sheet.png", "episodes.gif"],
    "play": ["frame.png"],
    "check": ["check.json", "check.md"],
    "report": ["summary.json", "report.html"],
}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def put(path, text='{"version": 1}'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(("command", "name"), [(command, name) for command in WRITTEN for name in WRITTEN[command]])
def test_users_file_is_never_replaced(command, name, tmp_path):
    put(tmp_path / name)
    before, result = contents(tmp_path), run(*COMMANDS[command], "--out", tmp_path, input="")
    assert result.exit_code == 2 and f"{name} is in the way" in result.stderr and contents(tmp_path) == before


@pytest.mark.parametrize(
    ("first", "second"), [("parquet", "rollout"), ("rollout", "report"), ("evaluation", "parquet")]
)
def test_one_commands_summary_is_not_replaced_by_anothers(first, second, tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1" / first, tmp_path / "out")
    before, result = contents(folder), run(*COMMANDS[second], "--out", folder)
    assert "summary.json is in the way" in result.stderr and contents(folder) == before


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"report"}))
def test_folder_in_use_is_refused(command, tmp_path):
    with claimed(tmp_path):
        result = run(*COMMANDS[command], "--out", tmp_path, input="")
    assert result.exit_code == 2 and "Another run is writing" in result.stderr and not contents(tmp_path)


def test_report_runs_beside_its_evaluation_and_play_replaces_its_own_picture(tmp_path):
    with claimed(tmp_path):
        assert [run(*COMMANDS["report"], "--out", tmp_path).exit_code for _ in range(2)] == [0, 0]
    assert [run("play", MAZE, "--out", tmp_path, input="").exit_code for _ in range(2)] == [0, 0]
    Image.new("RGB", (4, 4)).save(tmp_path / "frame.png")
    assert run("play", MAZE, "--out", tmp_path, input="").exit_code == 2


def test_finished_demonstrations_outlast_their_progress_folder(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/sharegpt", tmp_path / "out")
    shutil.rmtree(folder / ".progress")
    before = contents(folder)
    assert "seed was 0" in run(*COMMANDS["sharegpt"], "--seed", 1, "--out", folder).stderr
    assert "wrote 1." in run(*COMMANDS["sharegpt"], "--out", folder).stdout and contents(folder) == before


def test_resuming_keeps_what_the_user_added_to_the_index(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/sharegpt", tmp_path / "out")
    put(folder / "dataset_info.json", '{"visgym_jax": {}, "own": {}}')
    next((folder / "data").iterdir()).unlink()
    assert run(*COMMANDS["sharegpt"], "--out", folder).exit_code == 0 and any((folder / "data").iterdir())
    assert "own" in json.loads((folder / "dataset_info.json").read_text())


@settings(max_examples=6)
@given(st.sets(st.sampled_from(["0", "1", "007", "42", "2026", "notes", "3.orbax-checkpoint-tmp"]), min_size=2))
def test_checkpoints_share_a_folder_with_the_users_numbered_ones(names):
    batch = vg.Batch(make(MAZE), 2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for own in names:
            put(folder / own / "results.csv")
        before = contents(folder)
        assert vg.restore_checkpoint(folder, batch, np.zeros(1))[0] == 0
        for step in (7, 100):
            vg.save_checkpoint(folder, step, batch, np.full(1, step), keep=1)
        assert {path.name for path in folder.glob("[!.]*")} == names | {"100"}
        assert before.items() <= contents(folder).items()
        assert vg.restore_checkpoint(folder, batch, np.zeros(1, int))[::2] == (100, [100])


def test_only_the_same_batchs_untouched_checkpoints_are_pruned(tmp_path):
    small, large = (vg.Batch(make(MAZE), size) for size in (2, 3))
    for step, batch in enumerate([large, small, small, small]):
        vg.save_checkpoint(tmp_path, step, batch, np.ones(1), keep=1)
        if step == 1:
            put(tmp_path / "1/notes.txt")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["0", "1", "3"]
    put(tmp_path / "4/results.csv")
    with pytest.raises(ValueError, match="is not a checkpoint"):
        vg.save_checkpoint(tmp_path, 4, small, np.ones(1))
    with claimed(tmp_path), pytest.raises(ValueError, match="Another run"):
        vg.save_checkpoint(tmp_path, 5, small, np.ones(1))


def test_tilde_is_the_home_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("HOME", str(tmp_path))
    put(tmp_path / "words.toml", "")
    for command in (
        [*COMMANDS["evaluation"], "--templates=~/words.toml", "--out=~/run"],
        ["report", "~/run", "--out=~/report"],
        [*COMMANDS["parquet"], "--exclude=~/run", "--out=~/demos"],
    ):
        assert run(*command).exit_code == 0
    batch = vg.Batch(make(MAZE), 2)
    vg.save_checkpoint("~/saved", 3, batch, np.ones(1))
    assert vg.restore_checkpoint("~/saved", batch, np.ones(1))[0] == 3
    assert not list(Path().iterdir()) and {"run", "report", "demos", "saved"} < {x.name for x in tmp_path.iterdir()}


def test_url_is_refused_wherever_a_local_folder_is_needed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = "memory://bucket/run"
    for command in [*([*each, "--out", url] for each in COMMANDS.values()), ["report", url]]:
        result = run(*command, input="")
        assert result.exit_code == 2 and "is a URL" in result.stderr
    with pytest.raises(ValueError, match="is a URL"):
        vg.load_policy(url)
    with pytest.raises(ValueError, match="is a URL"):
        unsplit("jigsaw/easy", sample_dir=url)
    monkeypatch.setenv("VISGYM_JAX_CACHE", url)
    with pytest.raises(ValueError, match="is a URL"):
        unsplit("jigsaw/easy", sample_dir=ROOT / "tests/formats/second_set/photos")
    assert not list(tmp_path.iterdir())
    assert run(*COMMANDS["report"], "--out", (tmp_path / "my report").as_uri()).exit_code == 0
    assert (tmp_path / "my report/report.html").exists()
