"""Wherever a write fails for want of room, the error names the folder, and the same call then goes on."""

import contextlib
import os
import resource

import numpy as np
import pytest
from helpers import assert_same, make, photo_folder, run, unsplit

import visgym_jax as vg
from visgym_jax.training.history import Log


@contextlib.contextmanager
def room_for(size):
    """No file may grow beyond `size` bytes. Unlike a small disk, this needs no privileges."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_training_log_raises_and_does_not_wait(tmp_path):
    with room_for(500), pytest.raises(OSError), contextlib.closing(Log(tmp_path, [], 0)) as log:
        for step in range(1000):
            log.scalars(step, {"loss": 1.0})


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Of the writes that Orbax abandons.
@pytest.mark.parametrize("size", [10, 400, 20_000])
def test_a_checkpoint_that_does_not_fit_leaves_the_last_one(size, tmp_path):
    batch, (old, new) = vg.Batch(make("maze_2d/easy"), 4), np.random.default_rng(size).random((2, 8000))
    vg.save_checkpoint(tmp_path, 1, batch, old, keep=1)
    with room_for(size), pytest.raises(OSError, match=f"Cannot write to {tmp_path}: "):
        vg.save_checkpoint(tmp_path, 2, batch, new, keep=1)
    assert_same(vg.restore_checkpoint(tmp_path, batch, new)[2], old)
    vg.save_checkpoint(tmp_path, 3, batch, new, keep=1)
    assert_same(vg.restore_checkpoint(tmp_path, batch, old)[2], new)
    assert [path.name for path in tmp_path.iterdir()] == ["3"]


def test_a_late_write_of_a_failed_save_does_not_fail_the_next(tmp_path, monkeypatch):
    batch, remove = vg.Batch(make("maze_2d/easy"), 4), os.rmdir
    vg.save_checkpoint(tmp_path, 1, batch, np.zeros(3), keep=1)
    (left := tmp_path / "2.orbax-checkpoint-tmp/tree.orbax-checkpoint-tmp").mkdir(parents=True)

    def with_a_late_write(*args, **kwargs):
        monkeypatch.undo()
        (left / "late").touch()
        remove(*args, **kwargs)

    monkeypatch.setattr(os, "rmdir", with_a_late_write)
    vg.save_checkpoint(tmp_path, 3, batch, np.ones(3), keep=1)
    assert [path.name for path in tmp_path.iterdir()] == ["3"]


@pytest.mark.parametrize(
    "command", ["eval --player oracle", "demos --workers 1", "demos --workers 1 --format sharegpt"]
)
def test_a_command_goes_on_as_room_is_made(command, tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    flags = [*command.split(), "maze_2d/easy", "--episodes=2", "--option=resolution=48", "--out"]
    assert run(*flags, tmp_path / "whole").exit_code == 0
    whole, out = files(tmp_path / "whole"), tmp_path / "out"
    for size in np.geomspace(10, max(map(len, whole.values())) // 2, 4).astype(int).tolist():
        with room_for(size):
            result = run(*flags, out)
        assert result.exit_code == 2 and f"Cannot write to {out}: " in result.stderr
    assert run(*flags, out).exit_code == 0 and files(out).keys() == whole.keys()
    assert command.startswith("eval") or files(out) == whole  # An evaluation records its times.


def test_photos_load_without_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "cache"))
    options = {"sample_dir": photo_folder(tmp_path / "photos", 3), "resolution": 64}
    with room_for(100), pytest.warns(UserWarning, match="Cannot write the cache"):
        cramped = unsplit("jigsaw/easy", **options).bank
    assert not cramped.skipped and not list((tmp_path / "cache").rglob(".*"))
    assert_same(cramped.arrays, unsplit("jigsaw/easy", **options).bank.arrays)
