"""The limits of a container and of a GPU. Control groups are written out as files, since a test may not join one."""

import contextlib
import dataclasses
import math
import os
import tempfile
import types
from pathlib import Path
from unittest import mock

import jax
import psutil
import pytest
from helpers import make, photo_folder, unsplit
from hypothesis import given
from hypothesis import strategies as st
from proclimits import _cgroup, clear_cache

import visgym_jax as vg
from visgym_jax.core import batch as batch_module
from visgym_jax.data.banks import opening
from visgym_jax.runtime import limits

MB = 10**6


def group_files(version, memory, cores):
    quota = cores and round(cores * 100_000)
    if version == 2:
        usage = {"memory.current": 0, "memory.stat": "inactive_file 0"}
        return usage | {"memory.max": memory or "max", "cpu.max": f"{quota or 'max'} 100000"}
    usage = {"memory.usage_in_bytes": 0, "memory.stat": "total_inactive_file 0", "cpu.cfs_period_us": 100_000}
    return usage | {"memory.limit_in_bytes": memory or 2**63 - 4096, "cpu.cfs_quota_us": quota or -1}


@contextlib.contextmanager
def container(version, levels):
    """On a machine of 64 cores. `levels` has the bytes and cores of each nested group, from the outermost in."""

    def forget():
        for clear in (clear_cache, limits._quota.cache_clear, limits.host_memory.cache_clear):
            clear()

    with tempfile.TemporaryDirectory() as folder:
        root, own = Path(folder), "/group" * (len(levels) - 1) or "/"
        for depth, level in enumerate(levels):
            (group := root.joinpath("mount", *["group"] * depth)).mkdir()
            for name, value in group_files(version, *level).items():
                (group / name).write_text(f"{value}\n")
        kind, member = ("cgroup2 none rw", "0:") if version == 2 else ("cgroup none rw,cpu,memory", "1:cpu,memory")
        texts = {
            "_PROC_SELF_MOUNTINFO": f"1 1 0:1 / {root}/mount rw - {kind}",
            "_PROC_SELF_CGROUP": f"{member}:{own}",
            "_SYS_CPU_ONLINE": "0-63",
        }
        for name, text in texts.items():
            (root / name).write_text(f"{text}\n")
        with mock.patch.multiple(_cgroup, **{name: root / name for name in texts}):
            forget()
            try:
                yield
            finally:
                forget()


@given(
    version=st.sampled_from([1, 2]),
    levels=st.lists(
        st.tuples(st.none() | st.integers(MB, 900 * MB), st.sampled_from([None, 0.25, 1, 2.5, 12])),
        min_size=1,
        max_size=4,
    ),
    affinities=st.tuples(st.integers(1, 64), st.integers(1, 64)),
)
def test_the_tightest_limit_of_any_group_counts(version, levels, affinities):
    sizes, quotas = ([value for value in values if value] for values in zip(*levels, strict=True))
    with container(version, levels):
        assert limits.host_memory().size == min(sizes, default=psutil.virtual_memory().total)
        for count in affinities:  # The affinity may change while a program runs.
            with mock.patch.object(os, "sched_getaffinity", return_value=set(range(count))):
                assert limits.num_cores() == min([count, *map(math.ceil, quotas)])


def test_a_container_refuses_what_the_machine_could_hold(tmp_path):
    batch = vg.Batch(make("maze_2d/easy"), 1000)
    with container(2, [(200 * MB, None), (None, None)]):
        for key in (jax.random.key(0), jax.device_put(jax.random.PRNGKey(0), jax.devices()[1])):
            with pytest.raises(ValueError, match="1,000 needs 304 MB, but this container's memory is 200 MB"):
                batch.reset(key)
        with pytest.raises(ValueError, match=r"container's memory is 200 MB\. Pass window=46 to make"):
            unsplit("mental_rotation_2d/easy", sample_dir=photo_folder(tmp_path, 70), image_size=1000)


def gpu(size):
    stats = size and {"bytes_limit": size}
    return types.SimpleNamespace(platform="gpu", device_kind="Tiny GPU", memory_stats=lambda: stats)


def test_a_gpu_must_hold_the_bank_two_steps_and_what_drawing_needs(monkeypatch):
    env = make("jigsaw/easy", resolution=64, kernels="jax")

    class Wasteful(env.parts.renderer):
        def draw(self, state):
            return super().draw(state).astype(float).sort(axis=0).astype("uint8")

    env = dataclasses.replace(env, parts=dataclasses.replace(env.parts, renderer=Wasteful))
    batch, key = vg.Batch(env, 8), jax.random.key(0)
    state, step = batch.reset(key)
    plan = jax.jit(vg.Batch.render).lower(batch, state.episodes).compile().memory_analysis()
    held = sum(leaf.nbytes for leaf in jax.tree.leaves((batch, [state.episodes, step.observation] * 2)))
    assert plan.temp_size_in_bytes > step.observation.nbytes

    def reset_within(size):
        monkeypatch.setattr(batch_module, "memory_of", lambda _: limits.memory_of(gpu(size)))
        batch.reset(key)

    for size in (held + plan.temp_size_in_bytes, None):  # Some allocators state no limit.
        reset_within(size)
    for size in (held + plan.temp_size_in_bytes - 1, held - 1):
        with pytest.raises(ValueError, match="JAX's share of the memory of the Tiny GPU is"):
            reset_within(size)


def test_a_window_must_fit_the_gpu_too(monkeypatch, tmp_path):
    monkeypatch.setattr(opening, "default_device", lambda: gpu(10 * MB))
    with pytest.raises(ValueError, match=r"60 items needs 20 MB, but JAX's share .* is 10 MB\. Lower the option"):
        unsplit("jigsaw/easy", sample_dir=photo_folder(tmp_path, 70), window=60)
