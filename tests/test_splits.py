"""With no flag, what is scored and what is learnt from never meet."""

import json
import os
import shutil

import pyarrow.parquet as pq
import pytest
from helpers import ROOT, assert_holds, make, noise_photo, photo_folder, resident_names, run
from samples import COMMANDS

import visgym_jax as vg
from visgym_jax.evaluation import distinct

pytestmark = pytest.mark.xdist_group("maze_2d")

MAZE = "maze_2d/easy"
SMALL = ["--option", "maze_width=5", "--option", "maze_height=5"]


def played(out):
    return [json.loads(path.read_text()) for path in sorted(out.glob("*/*/seed*.json"))]


def names_in(split, folder):
    return set(resident_names(vg.make("jigsaw/easy", sample_dir=folder, split=split, resolution=32)))


def demonstrated(out):
    return [text for path in out.glob("data/*.parquet") for text in pq.read_table(path)["init_state"].to_pylist()]


def test_evaluation_counts_each_test_instance_once_and_says_when_it_runs_out(tmp_path, monkeypatch):
    monkeypatch.setattr(distinct, "PATIENCE", 300)
    for _ in range(2):
        result = run("eval", MAZE, *SMALL, "--player", "oracle", "--out", tmp_path)
        states = [episode["init_state"] for episode in played(tmp_path)]
        assert result.exit_code == 0 and f"has only {len(states)} distinct instances" in result.stdout
    assert {episode["name"] for episode in played(tmp_path)} == {f"seed{number}" for number in range(len(states))}
    env = make(MAZE, maze_width=5, maze_height=5)
    assert 0 < len(set(map(json.dumps, states))) == len(states) < 16
    assert all(env.sieve.is_for_test(env.from_init_state(state).task) for state in states)
    assert run("report", tmp_path).exit_code == 0
    assert json.loads((tmp_path / "summary.json").read_text())["rows"][0]["missing"] == 0


def test_stored_evaluation_goes_on_with_the_seeds_that_it_began_with(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/evaluation", tmp_path / "run")
    before = played(folder)
    (folder / "maze_2d__easy/view=picture/seed0.json").unlink()
    assert run(*COMMANDS["evaluation"], "--out", folder).exit_code == 0
    assert_holds(played(folder), before, 0)


def test_folder_with_no_test_photo_names_the_flag(tmp_path):
    for name in names_in("test", photo_folder(tmp_path / "photos", 12)):
        (tmp_path / "photos" / name).unlink()
    command = ["eval", "jigsaw/easy", "--option", f"sample_dir={tmp_path / 'photos'}", "--player", "random"]
    assert "--option split=none" in run(*command, "--out", tmp_path / "run").stdout
    assert not played(tmp_path / "run")
    result = run(*command, MAZE, "--episodes", 1, "--out", tmp_path / "both")
    assert (
        result.exit_code == 0 and "nothing in the test split" in result.stdout and len(played(tmp_path / "both")) == 1
    )
    assert (
        run("demos", MAZE, "--episodes", 1, "--exclude", tmp_path / "both", "--out", tmp_path / "demos").exit_code == 0
    )
    assert run(*command, "--option", "split=none", "--episodes", 2, "--out", tmp_path / "run").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["*/*/seed*.json", "*/**/*.json"], ids=["unplayed", "not begun"])
def test_exclude_covers_what_an_evaluation_has_yet_to_play(lost, tmp_path):
    data = ["jigsaw/easy", "--option", f"sample_dir={photo_folder(tmp_path / 'photos', 30)}"]
    run("eval", *data, "--option", "split=train", "--player", "random", "--episodes", 4, "--out", tmp_path / "run")
    photos = {episode["item"] for episode in played(tmp_path / "run")}
    for path in list((tmp_path / "run").glob(lost)):
        path.unlink()
    command = ["demos", *data, "--episodes", 40, "--exclude", tmp_path / "run", "--out"]
    assert run(*command, tmp_path / "demos").exit_code == 0
    assert len(photos) > 1 and not any(name in text for text in demonstrated(tmp_path / "demos") for name in photos)
    if (tmp_path / "run/jigsaw__easy/task.json").exists():
        photo_folder(tmp_path / "photos", 31)
        assert "Cannot tell which episodes" in run(*command, tmp_path / "other").stderr


def test_exclude_knows_a_renamed_copy_in_another_folder(tmp_path):
    photos, copies = photo_folder(tmp_path / "photos", 8), tmp_path / "copies"
    copies.mkdir()
    for path in photos.iterdir():
        shutil.copy(path, copies / f"copy {path.name}")
    flags = ["--option", "split=none", "--player", "random", "--episodes", 5, "--out", tmp_path / "run"]
    run("eval", "jigsaw/easy", "--option", f"sample_dir={photos}", *flags)
    evaluation = (tmp_path / "run").rename(tmp_path / os.fsdecode(b"\xe9valuation"))
    held = {f"copy {episode['item']}" for episode in played(evaluation)}
    flags = ["--episodes", 20, "--exclude", evaluation, "--out", tmp_path / "demos"]
    run("demos", "jigsaw/easy", "--option", f"sample_dir={copies}", *flags)
    used = {json.loads(text)["image_name"] for text in demonstrated(tmp_path / "demos")}
    assert used and not used & held and held & names_in("train", copies)


@pytest.mark.parametrize("command", [["eval", "--player", "random"], ["demos"]])
def test_resuming_notices_other_photos_under_the_same_names(command, tmp_path):
    photos = photo_folder(tmp_path / os.fsdecode(b"caf\xe9"), 12)
    command = [*command, "jigsaw/easy", "--option", f"sample_dir={photos}", "--episodes", 2, "--out", tmp_path / "out"]
    assert run(*command).exit_code == 0
    (photos / "003.png").touch()
    assert run(*command).exit_code == 0
    noise_photo(photos / "003.png", 99)
    assert "contents was" in run(*command).stderr
