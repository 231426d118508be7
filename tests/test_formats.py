"""What users stored with an earlier release must still open. Never write `formats/v1` again: add a folder beside it."""

import json
import shutil

import jax
import jax.flatten_util
import numpy as np
import pyarrow.parquet as pq
import pytest
from every_task import sampled
from helpers import ROOT, TASK_IDS, assert_holds, assert_same, keys, make, noise_photo, one, resident_names, run
from PIL import Image
from samples import (
    BEGUN,
    COMMANDS,
    COMPARING_TRAINING,
    REVISED,
    SHAPED_TRAINING,
    TEACHING,
    TRAINING_ON_DATA,
    WITH_DATA,
    data_batch,
    dumped,
    eased_batch,
    every_task_batch,
    folder_batch,
    pins,
    revised_pictures,
    sized_batch,
)

import visgym_jax as vg
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.legacy.revisions import as_it_was
from visgym_jax.registry import describe
from visgym_jax.support.hashing import split_of

V1, V2, V3, V4, MENDED, SECOND, HELD_OUT = (
    ROOT / "tests/formats" / name for name in ("v1", "v2", "v3", "v4", "mended", "second_set", "held_out")
)
OLD_EPISODES, MENDED_EPISODES, SECOND_EPISODES, NEW_EPISODES = (
    list(map(json.loads, (folder / "init_states.jsonl").read_text().splitlines()))
    for folder in (V1, MENDED, SECOND, V3)
)
EPISODES = OLD_EPISODES + MENDED_EPISODES + SECOND_EPISODES + NEW_EPISODES


def read(path):
    return json.loads(path.read_text())


def assert_drawn_as(frames, path):
    assert (abs(np.hstack(frames) - np.asarray(Image.open(path), int)) > 2).mean() < 1e-4


def resumed(name, tmp_path):
    """A copy of a stored folder, once its command has been given again."""
    folder = shutil.copytree(V1 / name, tmp_path / name)
    assert run(*COMMANDS[name], "--out", folder).exit_code == 0
    return folder


@pytest.mark.parametrize("task_id", [x if x.endswith("easy") else sampled([x])[0] for x in TASK_IDS])
def test_keys_give_the_pinned_instances(task_id):
    stored = (read(folder / "seeds.json") for folder in (HELD_OUT, V3, MENDED, V1))
    assert pins(task_id) == next(each[task_id] for each in stored if task_id in each)


@pytest.mark.parametrize(
    ("task_id", "row"), [(row["task"], row) for row in EPISODES], ids=[x["task"] for x in EPISODES]
)
def test_seed_gives_its_init_state_which_plays_as_it_did(task_id, row):
    options = {name: value for name, value in row["options"].items() if name != "num_generated" or row in NEW_EPISODES}
    env = make(task_id, **options)
    env, seeded = vg.host.instances.start(env, row["seed"])
    if row in NEW_EPISODES or task_id.split("/")[0] not in WITH_DATA:
        assert_holds(env.to_init_state(seeded), row["start"])

    def after(init_state, actions):
        state = env.from_init_state(init_state)
        for action in actions:
            state, step = env.step(state, env.text.parse(action))
        return env.to_init_state(state), step.reward

    played, _ = after(row["start"], row["actions"])
    expected = {name: value for name, value in row["played"].items() if name != "motion"}  # The engine's own numbers.
    assert_holds(played, expected, 1e-3)
    assert after(row["played"], row["solution"])[1] == 1


def test_checkpoint_of_every_task_is_restored(tmp_path):
    batch = every_task_batch()
    like = {"state": jax.eval_shape(batch.reset, jax.random.key(0))[0], "key": jax.random.key(0)}
    step, batch, tree = vg.restore_checkpoint(V1 / "checkpoint", batch, like)
    assert step == 7 and tree["key"] == jax.random.key(1)
    assert_holds(dumped(batch, tree["state"]), read(V1 / "checkpoint.json"))
    assert all(env.is_resident(one(own, 0)) for env, own in zip(batch.envs, tree["state"].episodes, strict=True))
    assert all(own.difficulty.tolist() == [1] and own.difficulty.dtype == np.float32 for own in tree["state"].groups)

    vg.save_checkpoint(tmp_path, 8, batch, tree)  # The run goes on with the data that it began with.
    _, batch, tree = vg.restore_checkpoint(tmp_path, every_task_batch(), like)
    assert_holds(dumped(batch, tree["state"]), read(V1 / "checkpoint.json"))


@pytest.mark.parametrize("task", REVISED)
def test_retired_items_are_played_in_chat(task):
    row = next(row for row in OLD_EPISODES if row["task"] == f"{task}/hard")
    chat = vg.TextBatch(make(row["task"]))
    chat.reset(init_states=[row["played"]])
    assert [chat.step({0: action})[0].reward for action in row["solution"]][-1] == 1


@pytest.mark.slow
def test_retired_items_are_drawn_as_they_were():
    assert_drawn_as([revised_pictures(OLD_EPISODES)], MENDED / "version_1.png")


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "episodes"), [(SECOND, SECOND_EPISODES), (V3, NEW_EPISODES)], ids=["second", "v3"])
def test_generated_items_keep_their_pictures_and_captions(folder, episodes):
    frames = []
    for row in episodes:
        env = make(row["task"], resolution=128)
        state = env.from_init_state(row["played"])
        assert bytes(env.caption(state)).rstrip(b"\0").decode() == row["caption"]
        frames.append(env.render(state))
    assert_drawn_as(frames, folder / "init_states.png")


@pytest.mark.slow
@pytest.mark.parametrize("folder", [SECOND, V3], ids=["second", "v3"])
def test_checkpoint_on_generated_items_is_drawn_as_it_was_and_goes_on_with_the_present_ones(folder):
    batch = data_batch()
    like = {"state": jax.eval_shape(batch.reset, jax.random.key(0))[0]}
    _, restored, tree = vg.restore_checkpoint(folder / "checkpoint", batch, like)
    assert_holds(dumped(restored, tree["state"]), read(folder / "checkpoint.json"))
    assert_drawn_as(jax.jit(vg.MixedBatch.render)(restored, tree["state"].episodes), folder / "checkpoint.png")
    for env, own in zip(restored.envs, batch.envs, strict=True):
        assert_same(env.reset(jax.random.key(0)), own.reset(jax.random.key(0)))


@pytest.mark.xdist_group("jigsaw")
@pytest.mark.parametrize("folder", [SECOND, V3], ids=["second", "v3"])
def test_checkpoint_on_photos_is_drawn_as_it_was_and_its_window_moves_on(folder):
    batch = folder_batch(SECOND / "photos")
    like = {"state": batch.reset(jax.random.key(0))[0]}
    _, batch, tree = vg.restore_checkpoint(folder / "checkpoint_on_photos", batch, like)
    state, seen = tree["state"], set()
    assert batch.env.holds(state.episodes) and batch.env.guests is None
    assert_drawn_as(batch.render(state.episodes), folder / "checkpoint_on_photos.png")
    for key in keys(8):
        batch, state = batch.refresh(batch.reset(key)[0], key)
        seen |= set(resident_names(batch.env))
    assert len(seen) == 9


def test_old_states_that_fit_no_task_of_the_batch_are_warned_of(tmp_path):
    folder, batch = SECOND / "checkpoint_on_photos", folder_batch(SECOND / "photos")
    tree = {"other": make("jigsaw/hard").reset(jax.random.key(0))}
    vg.save_checkpoint(tmp_path / "new", 7, batch, tree)
    shutil.copy(folder / "7/about/metadata", tmp_path / "new/7/about/metadata")
    with pytest.warns(UserWarning, match="Pieces states fit none of the batch's tasks"):
        vg.restore_checkpoint(tmp_path / "new", batch, tree)


def test_counting_scene_that_was_made_for_earlier_categories_opens_with_them():
    stored = {
        "version": 1,
        "file_name": "kinds-2-to-20-46c2fdb2-0",
        "category_name": "green disc",
        "true_count": 12,
        "cat_id": 6,
        "img_id": 0,
    }
    with pytest.warns(UserWarning, match="earlier releases"):
        env = vg.make("counting/easy", categories=["green disc", "blue star"], resolution=96)
    marks = [move for move in env.solve(env.from_init_state(stored), strategy="mark_all") if move[0] == "mark"]
    assert len(marks) == stored["true_count"]


def test_run_on_photos_goes_on_with_the_split_the_copies_and_the_blanks_that_it_had(tmp_path):
    names = [f"COCO_train2014_{number:012}.png" for number in range(20)]
    for number, name in enumerate(names):
        noise_photo(tmp_path / name, number // 2)
    Image.new("RGB", (64, 48)).save(tmp_path / "blank.png")
    with pytest.warns(SkippedItemWarning):
        env = as_it_was(vg.make("mental_rotation_2d/easy", sample_dir=tmp_path, split="train"), 1)
    drawn = set(resident_names(env))
    assert drawn == {name for name in [*names, "blank.png"] if split_of(name) == "train"} and "blank.png" in drawn


@pytest.mark.slow
@pytest.mark.xdist_group("jigsaw")
@pytest.mark.parametrize("stored", [MENDED, SECOND], ids=["first", "second"])
@pytest.mark.parametrize(("name", "lost"), [("evaluation", "*/*/seed1.json"), ("sharegpt", "data/*00001*")])
def test_run_on_replaced_data_opens_and_says_why_it_cannot_go_on(stored, name, lost, tmp_path):
    folder = shutil.copytree(stored / name, tmp_path / name)
    before = {path: path.read_bytes() for path in folder.glob("*/**/*.json*")}
    assert run(*BEGUN[name], "--out", folder).exit_code == 0
    assert {path: path.read_bytes() for path in folder.glob("*/**/*.json*")} == before

    for path in [*folder.glob(lost)]:
        del before[path]
        path.unlink()
    refused = run(*BEGUN[name], "--out", folder)
    assert refused.exit_code and "generated data of an earlier release" in " ".join(refused.output.split())
    assert {path: path.read_bytes() for path in folder.glob("*/**/*.json*")} == before
    if name == "evaluation":
        assert run("report", folder).exit_code == 0
        assert [row["floor_from"] for row in read(folder / "summary.json")["rows"]] == ["other options"] * 2
        assert run(*BEGUN["sharegpt"], "--exclude", folder, "--out", tmp_path / "demos").exit_code == 0


@pytest.mark.xdist_group("maze_2d")
def test_evaluation_resumes_and_is_reported_with_its_judges_labels(tmp_path):
    folder = resumed("evaluation", tmp_path)
    (folder / "summary.json").unlink()
    assert run("report", folder, "--judge-model", "scripted").exit_code == 0
    stored = read(V1 / "evaluation/summary.json")
    for row in stored["rows"]:
        del row["failure_modes"]["not_using_picture"]  # Its rule has been mended.
    assert_holds(summary := read(folder / "summary.json"), stored)
    assert [row["judge_labels"]["gave_up"] for row in summary["rows"]] == [1, 1]


@pytest.mark.xdist_group("maze_2d")
@pytest.mark.parametrize("name", TEACHING)
def test_tool_calls_windows_and_samples_resume(name, tmp_path):
    """One file is lost, and comes back with all that it had."""
    folder = shutil.copytree(ROOT / "tests/formats/teaching" / name, tmp_path / name)
    (lost,) = folder.glob("*/*/*-sample1.json" if name == "evaluation" else "data/*")
    contents = read if name == "evaluation" else lambda path: pq.read_table(path).to_pylist()
    stored = contents(lost)
    lost.unlink()
    assert run(*TEACHING[name], "--out", folder).exit_code == 0
    assert_holds(contents(lost), stored)


@pytest.mark.xdist_group("maze_2d")
def test_set_with_a_window_from_before_prompts_is_kept_but_not_added_to(tmp_path):
    folder = shutil.copytree(V1 / "parquet", tmp_path / "set")
    for path in (folder / ".progress/recipe.json", folder / "summary.json"):
        path.write_text(path.read_text().replace('"history": null', '"history": 2'))
    command = [*COMMANDS["parquet"], "--history", 2, "--out", folder]
    assert run(*command).exit_code == 0
    (folder / "summary.json").unlink()
    assert "wrote other rows for --history" in run(*command).stderr


@pytest.mark.xdist_group("maze_2d")
@pytest.mark.parametrize("form", ["parquet", "sharegpt"])
def test_demonstrations_resume_and_replay_and_new_ones_have_their_fields(form, tmp_path):
    def only_row(folder):
        (shard,) = (folder / "data").iterdir()
        return pq.read_table(shard).to_pylist()[0] if form == "parquet" else read(shard)

    folder = resumed(form, tmp_path)
    assert_holds(read(folder / "summary.json"), read(V1 / form / "summary.json"))
    row, chat = only_row(folder), vg.TextBatch(make("maze_2d/easy", maze_width=5, maze_height=5))
    chat.reset(init_states=[json.loads(row["init_state"])])
    assert [chat.step({0: action})[0].reward for action in row["actions"]][-1] == 1

    assert run(*COMMANDS[form], "--option", "split=none", "--out", tmp_path / "new").exit_code == 0
    new = only_row(tmp_path / "new")
    assert all(type(new[name]) is type(value) for name, value in row.items()) and new["seed"] == row["seed"]


@pytest.mark.xdist_group("maze_2d")
def test_demonstrations_resume_under_their_version_of_a_task_and_no_other(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/formats/task_versions/parquet", tmp_path / "set")
    (lost,) = folder.glob("data/*")
    stored = pq.read_table(lost).to_pylist()
    lost.unlink()
    with monkeypatch.context() as later:
        later.setattr(type(make("maze_2d/easy").rules), "version", 2)
        refused = run(*COMMANDS["parquet"], "--out", folder)
    assert "task_version was 1, and is now 2" in " ".join(refused.stderr.split()) and not lost.exists()
    assert run(*COMMANDS["parquet"], "--out", folder).exit_code == 0
    assert_holds(pq.read_table(lost).to_pylist(), stored)


def test_checkpoint_with_difficulties_is_restored():
    batch = eased_batch()
    _, batch, tree = vg.restore_checkpoint(V2 / "checkpoint", batch, {"state": batch.reset(jax.random.key(1))[0]})
    assert [own.difficulty.tolist() for own in tree["state"].groups] == [[0.25, 0.5], [0]]
    assert_holds(dumped(batch, tree["state"]), read(V2 / "checkpoint.json"))


@pytest.mark.parametrize(
    ("stored", "command"),
    [
        (V1 / "training", COMMANDS["training"]),
        pytest.param(
            V2 / "training", [*COMMANDS["training"], "--set=memory=1", "--curriculum"], marks=pytest.mark.slow
        ),
        pytest.param(SECOND / "training", TRAINING_ON_DATA, marks=pytest.mark.slow),
        pytest.param(HELD_OUT / "training", SHAPED_TRAINING, marks=pytest.mark.slow),
        pytest.param(V4 / "training", COMPARING_TRAINING, marks=pytest.mark.slow),
        pytest.param(ROOT / "tests/formats/task_versions/training", COMMANDS["training"], marks=pytest.mark.slow),
    ],
    ids=["v1", "v2", "second", "v3", "v4", "task_versions"],
)
def test_training_run_resumes_is_extended_and_gives_its_policy(stored, command, tmp_path):
    folder, curve = shutil.copytree(stored, tmp_path / "run"), read(stored / "curve.json")
    (folder / "curve.json").unlink()
    assert run(*command, "--steps", 24, "--out", folder).exit_code == 0
    extended = read(folder / "curve.json")
    assert extended["steps"] == [*curve["steps"], 24]
    assert_holds(extended["seconds"][:-1], curve["seconds"])  # They are the stored run's own.
    for task_id, versions in extended["task_versions"].items():
        recorded = curve.get("task_versions", {}).get(task_id, [None] * len(curve["steps"]))
        assert versions == [*recorded, describe(task_id).version]
    assert run(*command, "--steps", 24, "--out", folder).exit_code == 0
    assert read(folder / "curve.json") == extended

    # Two more steps of the optimiser have moved the stored parameters a little.
    old, new = (jax.flatten_util.ravel_pytree(vg.load_policy(each).params)[0] for each in (stored, folder))
    assert 0 < abs(new - old).max() < 0.02


@pytest.mark.slow
def test_checkpoint_with_sizes_groups_and_shaping_opens_and_goes_on():
    _, batch, state = vg.restore_checkpoint(V4 / "checkpoint", batch := sized_batch(), batch.reset(keys(1)[0])[0])
    assert_holds(dumped(batch, state), read(V4 / "checkpoint.json"))
    # The oracle has placed one of six pieces, and made one of four moves in the maze.
    assert batch.step(state, batch.oracle(state))[1].shaped_reward[2:] == pytest.approx([0.5 / 6] * 2 + [0.5 / 4] * 2)


def test_run_with_a_setting_past_a_later_limit_gives_its_policy(tmp_path):
    folder, record = shutil.copytree(V2 / "training", tmp_path / "run"), read(V2 / "training/train.json")
    record["hyperparameters"] |= {"steps": 10**15, "learning_rate": 2}
    (folder / "train.json").write_text(json.dumps(record))
    assert_same(vg.load_policy(folder).params, vg.load_policy(V2 / "training").params)


@pytest.mark.slow
def test_first_releases_policy_takes_the_actions_that_it_took():
    policy, env = vg.load_policy(MENDED / "policy"), make("colorization/easy", resolution=80, num_generated=4)
    stored = read(MENDED / "policy.json")
    batch = vg.Batch(env, len(stored))
    levels = jax.tree.map(lambda *leaves: np.stack(leaves), *(env.from_init_state(row["init_state"]) for row in stored))
    actions = vg.rollout(batch, policy, batch.reset(jax.random.key(0), levels=levels)[0], jax.random.key(0), 1)[
        2
    ].actions
    assert actions.name[0].tolist() == [row["name"] for row in stored]
    assert np.allclose(actions.args[0], [row["args"] for row in stored], atol=2)  # Its arguments are now binned.


@pytest.mark.xdist_group("maze_2d")
def test_rollouts_summary_has_its_fields(tmp_path):
    stored = read(V1 / "rollout/summary.json")
    same = {name: value for name, value in stored.items() if not name.endswith(("second", "seconds"))}
    same["options"] = same["options"] | {"split": "train"}  # The command names none, and the default has changed.
    assert_holds(summary := read(resumed("rollout", tmp_path) / "summary.json"), same)
    assert summary.keys() >= stored.keys()
