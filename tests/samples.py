"""How the samples in `formats/` were made.

`python tests/samples.py tests/formats/v2` writes those of the formats that have version 2. With
`tests/formats/mended` it writes the pins of the tasks whose data or filter has been mended since version 1. With
`tests/formats/second_set` it writes what users stored on the second set of generated data, and with `tests/formats/v3`
the checkpoints of version 3, and the pins and pictures of the third set. With `tests/formats/held_out` it writes the
pins that the split by sight has moved, and a training run of version 3. Each was run by the release that it samples.
"""

import json
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
from every_task import small_batch, stops
from helpers import TASK_IDS, TASKS, fresh, make, one, photo_folder, run, small_bank, unsplit
from PIL import Image

import visgym_jax as vg
from visgym_jax.runtime.draws import fingerprint

MAZE = ["maze_2d/easy", "--option", "maze_width=5", "--option", "maze_height=5"]
CHAT = [*MAZE, "--picture-size", 32, "--episodes", 1]
TINY = ["num_envs=4", "horizon=2", "minibatches=1", "width=2", "channels=1", "blocks=0", "reports=1", "test_episodes=2"]
COMMANDS = {
    "evaluation": ["eval", *CHAT, "--player", "random", "--option", "max_steps=6", "--view", "picture,ascii"],
    "parquet": ["demos", *CHAT, "--format", "parquet"],
    "sharegpt": ["demos", *CHAT, "--format", "sharegpt"],
    "training": ["train", "maze_2d/easy", "--option", "resolution=32", "--steps", 8, *(f"--set={x}" for x in TINY)],
    "rollout": ["rollout", *MAZE, "--num-envs", 1, "--num-steps", 1],
}
TEACHING = {
    "tools": ["demos", *CHAT, "--tools"],
    "windows": ["demos", *CHAT, "--history", 2, "--system", "Be brief."],
    "evaluation": ["eval", *CHAT, "--player", "oracle", "--samples", 2, "--system", "Be brief.", "--view", "none"],
}
for _command in TEACHING.values():
    _command += ["--templates", Path(__file__).parent / "formats/teaching/wording.toml"]
BEGUN = {  # Runs on the default data. `formats/mended` has the start of each, as the first release wrote it.
    "evaluation": ["eval", "counting/easy", "jigsaw/easy", "--player", "oracle", "--picture-size", 32, "--episodes", 2],
    "sharegpt": [
        "demos",
        "jigsaw/easy",
        "--picture-size",
        32,
        "--episodes",
        2,
        "--shard-size",
        1,
        "--format",
        "sharegpt",
    ],
}
REVISED = (  # Their generated items have new names.
    "colorization",
    "counting",
    "jigsaw",
    "mental_rotation_2d",
    "mental_rotation_3d_objaverse",
    "referring_dot_pointing",
    "zoom_in_puzzle",
)
MENDED = (*REVISED, "fetch_pick_and_place", "fetch_reach", "mental_rotation_3d_cube")


def pin(states):
    """A hash of the first eight states, with real numbers rounded to whole ones."""
    leaves = jax.tree.leaves(one(states, slice(8)))
    return int(fingerprint([np.round(leaf.astype(float)).astype(np.int32) for leaf in leaves]))


def pins(task_id):
    """The instances that keys give: alone, and for a hard preset also in the test split and after a batch's reset."""
    found = {"keys": pin(fresh(make(task_id), 1024))}
    if task_id.endswith("hard"):
        batch = small_batch(task_id)
        state, _ = batch.step(batch.reset(jax.random.key(0))[0], stops(batch.env))
        found |= {"test": pin(fresh(make(task_id, split="test"), 1024)), "batch": pin(state.episodes)}
    return found


def episode(task_id, **options):
    """The instance of a seed, the same after a random action and one of the oracle's, and the way on from there."""
    chat = vg.TextBatch(make(task_id, **options))
    start = turn = chat.reset([7])[0]
    env, text = turn.env, turn.env.text
    actions = [text.format(env.sample_action(jax.random.key(0), turn.state))]
    turn = chat.step({0: actions[0]})[0]
    actions.append(text.format(env.oracle(turn.state)))
    turn = chat.step({0: actions[1]})[0]
    states = {"start": env.to_init_state(start.state), "actions": actions, "played": env.to_init_state(turn.state)}
    solution = list(map(text.format, env.solve(env.from_init_state(states["played"]))))
    return {"task": task_id, "options": small_bank(task_id) | options, "seed": 7, **states, "solution": solution}


def every_task_batch():
    few = {"num_generated": 3, "window": 2}
    envs = [unsplit(f"{task}/hard", resolution=128, **few if small_bank(f"{task}/hard") else {}) for task in TASKS]
    return vg.MixedBatch(envs, [1] * len(envs), pixels=False)


def dumped(batch, state):
    return [env.to_init_state(one(own, 0)) for env, own in zip(batch.envs, state.episodes, strict=True)]


def write_pins(folder, task_ids, episodes):
    (folder / "init_states.jsonl").write_text("".join(json.dumps(each) + "\n" for each in episodes))
    (folder / "seeds.json").write_text(json.dumps({task_id: pins(task_id) for task_id in task_ids}, indent=1) + "\n")


def write_mended(folder):
    """What release 1 wrote there stays: the runs of `BEGUN`, and `revised_pictures` of its own in `version_1.png`.

    So does `policy`, a short run on colorization, with the likeliest actions that release 1 took in `policy.json`.
    """
    task_ids = [task_id for task_id in TASK_IDS if task_id.split("/")[0] in MENDED]
    write_pins(folder, task_ids, [episode(task_id) for task_id in task_ids if task_id.split("/")[0] in REVISED])


def revised_pictures(episodes):
    """The stored episodes of the tasks with revised data, side by side."""
    frames = []
    for row in episodes:
        if row["task"].split("/")[0] in REVISED:
            env = make(row["task"], resolution=128)
            state = env.from_init_state(row["played"])
            frames.append(env.holding(state).render(state))
    return np.hstack(frames)


def eased_batch():
    return vg.MixedBatch([make("maze_2d/easy"), make("jigsaw/easy", window=2, resolution=32)], [2, 1], pixels=False)


def write_version_2(folder):
    folder.mkdir()
    batch = eased_batch()
    state, _ = batch.reset(jax.random.key(0), difficulty=np.array([0.25, 0.5, 0]))
    vg.save_checkpoint(folder / "checkpoint", 7, batch, {"state": state})
    (folder / "checkpoint.json").write_text(json.dumps(dumped(batch, state)) + "\n")

    assert run(*COMMANDS["training"], "--set=memory=1", "--curriculum", "--out", folder / "training").exit_code == 0


WITH_DATA = (*REVISED, "video_unshuffle")
TRAINING_ON_DATA = ["train", "jigsaw/easy", "--option", "resolution=32", "--steps", 8, *(f"--set={x}" for x in TINY)]
SHAPED_TRAINING = [*COMMANDS["training"], "--shaping", 0.5]
COMPARING_TRAINING = [*SHAPED_TRAINING, "--set=comparisons=1"]


def data_batch():
    envs = [unsplit(f"{task}/hard", resolution=128, num_generated=6, window=4) for task in WITH_DATA]
    return vg.MixedBatch(envs, [2] * len(envs))


def folder_batch(photos):
    return vg.Batch(unsplit("jigsaw/easy", resolution=32, sample_dir=photos, window=4), 4)


def write_episodes_and_checkpoints(folder, photos):
    episodes = [episode(f"{task}/{level}", num_generated=None) for task in WITH_DATA for level in ("easy", "hard")]
    frames = []
    for row in episodes:
        env = make(row["task"], resolution=128, num_generated=None)
        state = env.from_init_state(row["played"])
        row["caption"] = bytes(env.caption(state)).rstrip(b"\0").decode()
        frames.append(env.render(state))
    (folder / "init_states.jsonl").write_text("".join(json.dumps(each) + "\n" for each in episodes))
    Image.fromarray(np.hstack(frames)).save(folder / "init_states.png")

    for name, batch in (("checkpoint", data_batch()), ("checkpoint_on_photos", folder_batch(photos))):
        batch, state = batch.refresh(batch.reset(jax.random.key(0))[0], jax.random.key(1))
        state, _ = batch.reset(jax.random.key(2), state, np.arange(batch.num_envs) % 2 == 0)
        vg.save_checkpoint(folder / name, 7, batch, {"state": state})
        Image.fromarray(np.hstack(batch.render(state.episodes))).save(folder / f"{name}.png")
        if name == "checkpoint":
            (folder / "checkpoint.json").write_text(json.dumps(dumped(batch, state)) + "\n")


def write_version_3(folder):
    folder.mkdir()
    write_pins(folder, [task_id for task_id in TASK_IDS if task_id.split("/")[0] in WITH_DATA], [])
    write_episodes_and_checkpoints(folder, folder.with_name("second_set") / "photos")


def write_second_set(folder):
    folder.mkdir()
    write_episodes_and_checkpoints(folder, photo_folder(folder / "photos", 9))
    for name, command in (*BEGUN.items(), ("training", TRAINING_ON_DATA)):
        assert run(*command, "--out", folder / name).exit_code == 0


def write_held_out(folder):
    folder.mkdir()
    (folder / "seeds.json").write_text(json.dumps({"maze_3d/hard": pins("maze_3d/hard")}, indent=1) + "\n")
    assert run(*SHAPED_TRAINING, "--out", folder / "training").exit_code == 0


def sized_batch():
    envs = [
        vg.make(f"{task}/hard", min_size=least)
        for task, least in [("jigsaw", 2), ("patch_reassembly", 4), ("maze_2d", 5)]
    ]
    return vg.MixedBatch(envs, [2, 2, 2], pixels=False, group_size=2, shaping=0.5)


def write_version_4(folder):
    folder.mkdir()
    state, _ = (batch := sized_batch()).reset(jax.random.key(0), difficulty=0)
    state, _ = batch.step(state, batch.oracle(state))
    vg.save_checkpoint(folder / "checkpoint", 1, batch, state)
    (folder / "checkpoint.json").write_text(json.dumps(dumped(batch, state)) + "\n")
    assert run(*COMPARING_TRAINING, "--out", folder / "training").exit_code == 0


def write_teaching(folder):
    folder.mkdir()
    (folder / "wording.toml").write_text('[maze_2d]\ninstructions = "$maze_width wide."\n')
    for name, command in TEACHING.items():
        assert run(*command, "--out", folder / name).exit_code == 0


def write_task_versions(folder):
    for name in ("training", "parquet"):
        assert run(*COMMANDS[name], "--out", folder / name).exit_code == 0


def tidy(folder):
    """Removes what is drawn from the rest, and this machine's path, which Orbax writes into its marker."""
    shutil.rmtree(folder / "training/tensorboard", ignore_errors=True)
    for pattern in ("training/*.png", "training/*.gif", "evaluation/*.*ml", "evaluation/*.md", "**/*.lock"):
        for path in folder.glob(pattern):
            path.unlink()
    for path in folder.rglob("commit_success.txt"):
        path.write_text("")


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)  # As in the tests.
    target = Path(sys.argv[1])
    writers = {"mended": write_mended, "v2": write_version_2, "second_set": write_second_set, "v3": write_version_3}
    writers |= {"held_out": write_held_out, "v4": write_version_4, "teaching": write_teaching}
    (writers | {"task_versions": write_task_versions})[target.name](target)
    tidy(target)
