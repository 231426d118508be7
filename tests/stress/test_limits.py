"""Each limit of `docs/limits.md`: at it the job is done, and past it refused, under caps on time and memory."""

import json
import multiprocessing
import time
import warnings
from functools import partial

import av
import jax
import numpy as np
import psutil
import pytest
import trimesh
from helpers import TASKS, one, play, small_bank, unsplit
from PIL import Image

import visgym_jax as vg

AT_A_LIMIT, PAST_A_LIMIT = (120, 4e9), (10, 1e9)  # Seconds and bytes, with the start of Python.


def capped(caps, job, *args):
    """Runs the job in a process of its own, which is killed at either cap."""
    process, started, peak = multiprocessing.get_context("spawn").Process(target=job, args=args), time.monotonic(), 0
    process.start()
    watched = psutil.Process(process.pid)
    while process.is_alive() and (seconds := time.monotonic() - started) < caps[0] and peak < caps[1]:
        peak = max(peak, watched.memory_info().rss)
        process.join(0.01)
    process.kill()
    print(f"{seconds:.1f} s, {peak / 1e9:.2f} GB")
    assert process.exitcode == 0


def refuses(words, job, *args):
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=words):
        job(*args)


def draw_and_win(task_id, options):
    env = unsplit(task_id, **options)
    state, step = vg.Batch(env, 4).reset(jax.random.key(0))
    assert np.asarray(step.observation).std() > 1
    start = env.from_init_state(env.to_init_state(one(state.episodes, 0)))
    assert play(env, start, env.solve(start))[1].reward == 1


LARGEST = [
    ("colorization", {"img_size": 1024, "circle_size": 100, "accuracy_radius": 50, "region_radius": 300}),
    ("counting", {"max_count": 48, "max_steps": 1_000_000}),
    ("jigsaw", {"num_rows": 16, "num_cols": 16, "border_width": 32}),
    ("jigsaw", {"num_generated": 1_000_000, "resolution": 1024}),
    ("matchstick_equation", {"break_moves": 4, "image_width": 2048, "image_height": 1024}),
    ("maze_2d", {"maze_width": 63, "maze_height": 63, "max_steps": 1_000_000}),
    ("maze_3d", {"maze_width": 63, "maze_height": 63, "max_steps": 1_000_000, "render_size": (2048, 2048)}),
    ("mental_rotation_2d", {"image_size": 1024}),
    ("mental_rotation_3d_cube", {"num_segments": 24, "length_range": (16, 16), "image_size": (512, 512)}),
    ("mental_rotation_3d_objaverse", {"render_size": 512, "downsample_faces": 200_000}),
    ("patch_reassembly", {"grid_size": (16, 16), "num_patches": 64, "max_steps": 100}),
    ("sliding_block", {"num_shuffle_moves": 10_000, "max_steps": 200}),
    ("sliding_block", {"num_shuffle_moves": 10_000, "max_steps": 199}),
    ("video_unshuffle", {"num_frames": 16}),
    ("zoom_in_puzzle", {"num_zoom_views": 16}),
    *[(task, {"resolution": 1024}) for task in TASKS],
]


@pytest.mark.parametrize(("task", "options"), LARGEST, ids=str)
def test_largest_options(task, options):
    capped(AT_A_LIMIT, draw_and_win, f"{task}/hard", small_bank(f"{task}/hard") | options)


@pytest.mark.parametrize(
    ("task", "name", "value"),
    [
        ("maze_2d", "max_steps", 1_000_001),
        ("maze_2d", "resolution", 1025),
        ("maze_3d", "maze_width", 65),
        ("jigsaw", "num_generated", 1_000_001),
        ("jigsaw", "num_rows", 17),
        ("matchstick_equation", "break_moves", 5),
        ("mental_rotation_3d_cube", "num_segments", 25),
        ("mental_rotation_3d_objaverse", "downsample_faces", 200_001),
        ("patch_reassembly", "num_patches", 65),
        ("sliding_block", "num_shuffle_moves", 10_001),
        ("video_unshuffle", "num_frames", 17),
        ("zoom_in_puzzle", "num_zoom_views", 17),
    ],
)
def test_larger_options(task, name, value):
    capped(PAST_A_LIMIT, refuses, name, draw_and_win, f"{task}/hard", {name: value})


def start_batch(num_envs, pixels):
    jax.block_until_ready(vg.Batch(vg.make("maze_2d/easy"), num_envs, pixels=pixels).reset(jax.random.key(0)))


def test_batch_is_bound_by_memory():
    capped(AT_A_LIMIT, start_batch, 1_000_000, False)
    capped(PAST_A_LIMIT, refuses, "memory", start_batch, 10_000_000, True)
    capped(PAST_A_LIMIT, refuses, "num_envs", start_batch, 2**31, False)


def pad(task_id, num_steps):
    env = vg.make(task_id, max_steps=10_000, **small_bank(task_id))
    state = env.reset(jax.random.key(0))
    for strategy in env.solver.strategies[:3] or [None]:
        assert play(env, state, env.solve(state, strategy=strategy, num_steps=num_steps))[1].reward == 1


@pytest.mark.parametrize("task", TASKS)
def test_longest_demonstration(task):
    capped(AT_A_LIMIT, pad, f"{task}/hard", 1000)


def test_longer_demonstration():
    capped(PAST_A_LIMIT, refuses, "num_steps", pad, "maze_2d/easy", 1001)


def read_replies(length, expected):
    for unit in ["(", "('move', ", "move(", '{"action": "', "('a', 1) ", "[1,", "stop \n", "'", "<answer>", "9"]:
        for reader in ("tolerant", "strict"):
            vg.read_action("maze_2d", (unit * length)[:length], reader)
    assert vg.read_action("maze_2d", "('move', 1)".rjust(length, "x")) == expected


def test_longest_reply():
    capped(AT_A_LIMIT, read_replies, 262_144, "('move', 1)")
    capped(PAST_A_LIMIT, read_replies, 2_621_440, None)


def load(task_id, options, init_state):
    env = vg.make(task_id, **options)
    env.solve(env.from_init_state(init_state))


@pytest.mark.parametrize(
    ("caps", "moves", "text"),
    [
        (AT_A_LIMIT, 2, "9+9+9+9+9+9+9+9+9+9+9+9=999999"),
        (AT_A_LIMIT, 4, "9=9999999+99"),
        (PAST_A_LIMIT, 3, "9+9=9999999+9"),
    ],
)
def test_equation_that_cannot_be_mended(caps, moves, text):
    capped(caps, refuses, "break_moves", load, "matchstick_equation/hard", {"break_moves": moves}, {"broken": [*text]})


def test_sliding_target_that_cannot_be_reached():
    env = vg.make("sliding_block/easy")
    stored = env.to_init_state(env.reset(jax.random.key(0)))
    stored["target_blocks"] = target = json.loads(json.dumps(stored["current_blocks"]))
    target["7"], target["8"] = target["8"], target["7"]
    capped(AT_A_LIMIT, search, stored)


def search(stored):
    env = vg.make("sliding_block/easy")
    assert env.distance(env.from_init_state(stored)) > 0


def test_huge_init_state():
    huge = {"maze_map": [[1] * 1000] * 5000, "agent_location": [1, 1], "target_location": [1, 1]}
    capped(PAST_A_LIMIT, refuses, "maze_map", load, "maze_2d/easy", {}, huge)


def write_photos(folder, width):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 10, 4), np.uint8))
    noise.resize((width, 8000), Image.Resampling.NEAREST).save(folder / "0.png", compress_level=1)
    for number in range(1, 8):
        (folder / f"{number}.png").hardlink_to(folder / "0.png")
    return "jigsaw/easy", {"sample_dir": folder}


def write_mesh(folder, count):
    sphere = trimesh.creation.icosphere(8)
    trimesh.Trimesh(sphere.vertices, np.resize(sphere.faces, (count, 3)), process=False).export(folder / "ball.glb")
    return "mental_rotation_3d_objaverse/easy", {"sample_dir": folder}


def write_clip(folder, side, frames=6, **options):
    for name in ("labels", "20bn-something-something-v2"):
        (folder / name).mkdir()
    (folder / "labels/train.json").write_text('[{"id": "1", "label": "the light comes on"}]')
    with av.open(folder / "20bn-something-something-v2/1.webm", "w") as clip:
        stream = clip.add_stream("libvpx", 12, width=side, height=side, options={"deadline": "realtime"})
        for number in range(frames):
            shade = np.full((side, side, 3), 255 * number // frames, np.uint8)
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(shade, "rgb24")))
        clip.mux(stream.encode())
    return "video_unshuffle/easy", {"root_dir": folder, **options}


@pytest.mark.parametrize(
    ("write", "most", "words"),
    [(write_photos, 10_000, "80,000,000"), (write_mesh, 2_000_000, "2,000,000"), (write_clip, 4096, "4096")],
)
def test_largest_file(write, most, words, tmp_path_factory):
    capped(AT_A_LIMIT, draw_and_win, *write(tmp_path_factory.mktemp("at"), most))
    capped(PAST_A_LIMIT, refuses, words, draw_and_win, *write(tmp_path_factory.mktemp("past"), most + 2))


def test_longest_clip(tmp_path_factory):
    write = partial(write_clip, side=32, sampling_strategy="distinct", max_frames_to_analyze=10_000)
    capped(AT_A_LIMIT, draw_and_win, *write(tmp_path_factory.mktemp("at"), frames=1000))
    capped(PAST_A_LIMIT, refuses, "1,000 frames", draw_and_win, *write(tmp_path_factory.mktemp("past"), frames=10_000))
