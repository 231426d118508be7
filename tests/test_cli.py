import json

import jax
import pytest
from helpers import TASK_IDS, make, photo_folder, run
from PIL import Image

from visgym_jax.cli.arguments import read_options


def test_list_names_every_task():
    result = run("list")
    assert result.exit_code == 0 and all(task_id in result.stdout for task_id in TASK_IDS)


def test_oracle_rollout_writes_its_three_files(tmp_path):
    folder, out = photo_folder(tmp_path / "2024", 5), tmp_path / "new/[out]"
    (folder / "[bold]bad.png").touch()
    result = run("rollout", "jigsaw/easy", "--option", f"sample_dir={folder}", "--num-envs", 7, "--out", out)
    assert result.exit_code == 0 and "Warning: Skipped '[bold]bad.png'" in result.stderr
    summary = json.loads((out / "summary.json").read_text())
    assert summary["success_rate"] == 1 and summary["episodes"] >= 7 * 5 and summary["steps_per_second"] > 0
    assert (summary["version"], summary["kernels"], summary["source"]) == (1, "numba", str(folder.resolve()))
    assert Image.open(out / "episodes.gif").n_frames > 10 and Image.open(out / "contact_sheet.png").width > 900


def test_random_rollout_depends_on_the_seed_alone(tmp_path):
    def results(seed):
        run(
            "rollout",
            "maze_2d/easy",
            "--player",
            "random",
            "--option",
            "resolution=32",
            "--seed",
            seed,
            "--out",
            tmp_path,
        )
        summary = json.loads((tmp_path / "summary.json").read_text())
        assert summary["success_rate"] < 0.05 and 0 < summary["truncated"] < summary["episodes"]
        return summary["episodes"], summary["truncated"], (tmp_path / "episodes.gif").read_bytes()

    assert results(1) == results(1) != results(2)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["maze2d/easy"], "Did you mean 'maze_2d/easy'"),
        (["maze_2d/easy", "--option", "resolution"], "NAME=VALUE"),
        (["maze_2d/easy", "--option", "task_id=3"], "Unknown maze_2d/easy option 'task_id'"),
        (["maze_2d/easy", "--option", "resolution=9"], "needs 27 or more"),
        (["jigsaw/easy", "--option", "sample_dir=no/such"], "does not exist"),
        (["maze_2d/easy", "--num-envs", 10**9], "Take fewer episodes"),
        (["maze_2d/easy", "--out", __file__], "File exists"),
    ],
)
def test_bad_input_gives_one_line(tmp_path, args, message):
    result = run("rollout", "--out", tmp_path / "out", *args)
    assert result.exit_code == 2 and message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_option_values_are_read_as_typed():
    texts = ["grid_size=6,7", "nested=false", "tolerance=7.5", "split=test", "sample_dir=2024", "resolution=None"]
    assert list(read_options(texts).values()) == [(6, 7), False, 7.5, "test", "2024", None]


def test_person_plays_with_a_picture_or_characters(tmp_path):
    env = make("maze_2d/easy", split="train")
    moves = [" ".join(map(str, move)) for move in env.solve(env.reset(jax.random.key(3)))]
    result = run("play", env.id, "--seed", 3, "--out", tmp_path, input="\n".join(["", "hint", *moves, ""]))
    assert result.stdout.endswith("You won.\n") and result.stdout.count("carried out") == len(moves)
    assert "█" in result.stdout and Image.open(tmp_path / "frame.png").size == (225, 225)
    result = run("play", env.id, "--ascii", input=",\nmove 7\n")
    assert result.exit_code == 0 and "#####" in result.stdout and "does not take 7" in result.stdout
    assert "Step 2" not in result.stdout


def test_person_may_group_numbers_in_any_way_and_slips_cost_no_step():
    slips = ["help", "?", "swop 0 0 1 1", "swap 0 0 1", "((("]
    moves = [
        "swap (0, 0) (1, 1)",
        "reorder [1, 0, 2, 3]",
        "SWAP\uff080\uff0c0\uff0c0\uff0c1\uff09",
        "('swap', ((0, 0), (1, 0)))",
    ]
    result = run("play", "jigsaw/easy", "--option", "num_generated=24", input="\n".join([*slips, *moves]))
    assert result.stdout.count("carried out") == 4 and result.stdout.count("cost no step") == 3
    assert "Step 5 of" in result.stdout and "Step 6" not in result.stdout and result.stdout.count("Actions:") == 3
