"""The CPU bodies run unchecked machine code on XLA's own buffers. Nothing that a user does may let it stray."""

import functools
import os
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import make, mesh_folder, python

import visgym_jax as vg
from visgym_jax import kernels
from visgym_jax.kernels.triangles import draw_mesh
from visgym_jax.runtime import threads
from visgym_jax.runtime.dispatch import dispatch

MESHES = "mental_rotation_3d_objaverse/easy"


def test_guards_see_a_stray_write():
    from guarded import guarding, guards

    def stray(out):
        np.lib.stride_tricks.as_strided(out, (len(out) + 1,))[:] = 1

    stray.py_func = stray
    with pytest.raises(AssertionError, match="wrote outside"):
        guarding(stray)(np.zeros(8, np.uint8))
    guards.clear()


@pytest.mark.parametrize(
    ("own", "other"), [(MESHES, MESHES), ("jigsaw/easy", "jigsaw/easy"), ("jigsaw/easy", MESHES)], ids=str
)
def test_bank_for_another_frame_or_task_is_refused(own, other):
    env, bank = make(own, resolution=64, num_generated=2), make(other, resolution=96, num_generated=2).bank
    for swap in (env.with_bank, jax.jit(env.with_bank)):
        with pytest.raises(ValueError, match="another task or frame"):
            swap(bank)


@pytest.mark.parametrize("name", ["corners", "patches", "texels", "portrait"])
def test_triangle_kernel_refuses_arrays_that_do_not_fit(name, tmp_path):
    arrays = dict(vg.make(MESHES, resolution=64, sample_dir=mesh_folder(tmp_path, 1)).bank.arrays)
    arrays[name] = arrays[name][:, :, :1]
    with pytest.raises(ValueError, match="not made for a frame"):
        draw_mesh(arrays, jnp.int32(0), jnp.eye(3), 64, kernels="auto")


def on_the_host(body, cost=1 << 30):
    result = jax.ShapeDtypeStruct((), np.int32)
    return jax.jit(jax.vmap(lambda x: dispatch(None, lambda: body, result, x, kernels="auto", cost=cost)))


@pytest.mark.parametrize("failing", [0, 1, 3])
def test_when_a_worker_raises_the_others_are_awaited(failing, monkeypatch):
    monkeypatch.setattr(threads, "num_cores", lambda: 4)
    pool = threads.ThreadPoolExecutor(4)
    monkeypatch.setattr(threads, "_pool", lambda _: pool)
    all_at_work, finished = threading.Barrier(4, timeout=60), []

    def body(out, scenes):
        all_at_work.wait()
        if scenes[0] == failing:
            raise MemoryError("in a worker")
        time.sleep(0.2)
        finished.append(scenes[0])

    with pytest.raises(Exception, match="in a worker"):
        on_the_host(body)(jnp.arange(4)).block_until_ready()
    assert len(finished) == 3


def test_slow_slots_do_not_hold_up_the_rest(monkeypatch):
    """The first part cannot end until all others have, which fixed shares would never allow."""
    monkeypatch.setattr(threads, "num_cores", lambda: 2)
    others_are_done, sizes = threading.Event(), []

    def body(out, scenes):
        out[:] = scenes
        sizes.append(len(out))
        if sum(sizes) == 100:
            others_are_done.set()
        assert scenes[0] or others_are_done.wait(60)

    assert on_the_host(body)(jnp.arange(100)).tolist() == list(range(100)) and max(sizes) <= 25


CACHED = """
import resource, sys
import numpy as np
from visgym_jax.tasks.equations_numba import truth_of_each
if sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
truth_of_each(out := np.zeros(1, bool), np.zeros((1, 1), np.int8))
print(out[0], sum(truth_of_each.stats.cache_hits.values()))
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_kernel_cache_that_is_full_or_damaged_costs_one_recompile(tmp_path):
    def hits(*args):
        result, count = python("-c", CACHED, *args, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).split()
        assert result == "True"
        return int(count)

    assert [hits("full"), hits(), hits()] == [0, 0, 1]
    for pattern, damage in (("*.nbc", lambda x: x[:900] + bytes(64) + x[964:]), ("*.nbi", lambda x: x[:100])):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert [hits(), hits()] == [0, 1]


def test_donated_frames_are_reused_but_no_frames_that_are_still_held():
    batch = vg.Batch(make("maze_2d/easy"), 16)  # Large enough for `batch.step` to recycle its own buffers.

    @functools.partial(jax.jit, donate_argnames="frames", keep_unused=True)
    def advance(state, frames):
        return batch.step(state, batch.oracle(state))

    state, step = batch.reset(jax.random.key(0))
    state, step = advance(state, step.observation)
    expected = np.array(step.observation)
    others = [batch.reset(jax.random.key(seed))[1].observation for seed in (1, 2)]
    assert (step.observation == expected).all() and not (others[0] == expected).all()

    place = step.observation.unsafe_buffer_pointer()
    state, step = advance(state, step.observation)
    assert step.observation.unsafe_buffer_pointer() == place
    view, expected = np.asarray(step.observation), np.array(step.observation)
    jax.block_until_ready(advance(state, step.observation))
    assert (view == expected).all()


PORTABLE = """
import jax, numpy as np, visgym_jax as vg
for task in ("zoom_in_puzzle/easy", "mental_rotation_2d/easy"):
    batches = [vg.Batch(vg.make(task, resolution=96, num_generated=2, kernels=x), 4) for x in ("auto", "jax")]
    print(np.array_equal(*(batch.reset(jax.random.key(0))[1].observation for batch in batches)))
"""


@pytest.mark.slow
def test_blending_gives_the_same_bytes_without_avx2(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python("-c", PORTABLE, cwd=tmp_path, **plain).split() == ["True", "True"]


def test_many_views_that_do_not_divide_the_width_stay_in_the_row_buffer(monkeypatch):
    from guarded import guarding
    from test_kernels_3d import random_view

    from visgym_jax.kernels.primitives import Canvas, numba_body

    monkeypatch.setattr(numba_body, "_draw", guarding(numba_body._draw))
    views = jax.tree.map(lambda leaf: np.stack([leaf] * 80), random_view(np.random.default_rng(0)))
    assert np.asarray(Canvas(8, 81, (1, 2, 3)).draw(views, kernels="auto")).shape == (8, 81, 3)


PANELS, COLOURS = np.zeros((4, 4), int), np.zeros((4, 4, 3), np.uint8)


@pytest.mark.parametrize(
    "misuse, words",
    [
        (lambda: kernels.Collage(PANELS - 2, COLOURS), "panel numbers"),
        (lambda: kernels.Collage(PANELS + 0.5, COLOURS), "panel numbers"),
        (lambda: kernels.Collage(PANELS, COLOURS[..., 0]), "backdrop must have"),
        (lambda: kernels.Collage(PANELS, COLOURS).draw(COLOURS[None], np.zeros(2, int), PANELS[:1, :2]), "one photo"),
        (lambda: kernels.Collage(PANELS, COLOURS).draw(COLOURS[None], 0, PANELS[:1, :2], gains=np.ones(1)), "2 gains"),
        (lambda: kernels.TileSheet([COLOURS[..., 0]], [([4], [4])]), "sprites, each of the shape"),
        (lambda: kernels.TileSheet([COLOURS], [([4, -2], [4])]), "negative size"),
        (lambda: kernels.dots(PANELS, 1, 0, PANELS[0, :2]), "Dots take"),
        (
            lambda: kernels.Canvas(4, 4, (0, 0, 0)).draw(kernels.View(np.zeros(3), *[None] * 3), kernels="auto"),
            "leading axis",
        ),
    ],
)
def test_published_kernels_refuse_arrays_that_do_not_fit(misuse, words):
    with pytest.raises(ValueError, match=words):
        misuse()
