import errno
import shutil

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from helpers import assert_same, make, noise_photo, photo_folder, unsplit
from PIL import Image

import visgym_jax as vg


def jigsaws(folder, num_envs=4, **options):
    return vg.Batch(unsplit("jigsaw/easy", **{"sample_dir": folder, "resolution": 64, "window": 8} | options), num_envs)


def begin(batch):
    return {"state": batch.reset(jax.random.key(0))[0], "key": jax.random.key(1), "count": np.zeros(2)}


def advance(batch, loop):
    key, own = jax.random.split(loop["key"])
    batch, state = batch.refresh(loop["state"], own)
    for _ in range(4):
        state, step = batch.step(state, batch.oracle(state))
    return batch, {"state": state, "key": key, "count": loop["count"] + 1}, np.array(step.observation)


def test_loop_goes_on_with_its_window_from_a_moved_folder(tmp_path):
    batch = jigsaws(photo_folder(tmp_path / "photos", 20))
    loop = begin(batch)
    assert vg.restore_checkpoint(tmp_path / "saved", batch, loop) == (0, batch, loop)
    for step in (1, 2, 3):
        batch, loop, _ = advance(batch, loop)
        vg.save_checkpoint(tmp_path / "saved", step, batch, loop)
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["2", "3"]

    other = jigsaws(shutil.copytree(tmp_path / "photos", tmp_path / "moved"))
    step, other, restored = vg.restore_checkpoint(tmp_path / "saved", other, begin(other))
    (_, loop, frames), (_, restored, other_frames) = advance(batch, loop), advance(other, restored)
    assert step == 3 and loop.pop("key") == restored.pop("key")
    assert_same((loop, frames), (restored, other_frames))


def test_other_options_and_other_data_are_named(tmp_path):
    photos = photo_folder(tmp_path / "photos", 6)
    loop = begin(batch := jigsaws(photos))
    vg.save_checkpoint(tmp_path / "saved", 1, batch, loop)

    def refusal(batch, like=loop):
        with pytest.raises(ValueError, match="does not fit") as error:
            vg.restore_checkpoint(tmp_path / "saved", batch, like)
        return str(error.value)

    assert "max_steps was 20, and is now 21" in refusal(jigsaws(photos, max_steps=21))
    assert "num_envs was 4" in refusal(jigsaws(photos, 5))
    assert "task was 'jigsaw/easy'" in refusal(vg.Batch(make("maze_2d/easy"), 4))
    assert "extra" in refusal(batch, loop | {"extra": np.zeros(1)})
    noise_photo(photos / "001.png", 99)
    assert "other contents" in refusal(jigsaws(photos))
    assert "list of items" in refusal(jigsaws(photo_folder(photos, 7)))
    with pytest.raises(ValueError, match="already has step 1"):
        vg.save_checkpoint(tmp_path / "saved", 1, batch, loop)


def test_photos_that_decode_a_level_apart_are_the_same_data(tmp_path, monkeypatch):
    photos = photo_folder(tmp_path / "photos", 3)
    vg.save_checkpoint(tmp_path / "saved", 1, jigsaws(photos), np.ones(1))
    before = np.asarray(jigsaws(photos).env.bank.arrays["pixels"])
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "other machine"))
    monkeypatch.setattr(
        "visgym_jax.data.photos.read_image", lambda path: Image.open(path).point(lambda x: max(x - 1, 0))
    )
    batch = jigsaws(photos)
    assert (before != batch.env.bank.arrays["pixels"]).mean() > 0.9
    assert vg.restore_checkpoint(tmp_path / "saved", batch, np.ones(1))[0] == 1


def test_any_changed_photo_is_noticed_though_it_is_not_resident_or_keeps_its_colours(tmp_path):
    photos = photo_folder(tmp_path / "photos", 12)
    vg.save_checkpoint(tmp_path / "saved", 1, jigsaws(photos, window=2), np.ones(1))
    Image.open(photos / "005.png").transpose(Image.Transpose.ROTATE_180).save(photos / "005.png")
    with pytest.raises(ValueError, match="other contents"):
        vg.restore_checkpoint(tmp_path / "saved", jigsaws(photos, window=2), np.ones(1))


def test_options_that_choose_the_data_must_be_the_same(tmp_path):
    def toys(**options):
        return vg.Batch(unsplit("mental_rotation_3d_objaverse/easy", num_generated=2, **options), 1)

    vg.save_checkpoint(tmp_path, 1, toys(), np.ones(1))
    with pytest.raises(ValueError, match="use_textures was True"):
        vg.restore_checkpoint(tmp_path, toys(use_textures=False), np.ones(1))


@pytest.mark.parametrize(("step", "keep"), [(2, 0), (2, -1), (-1, 2)])
def test_save_that_would_lose_checkpoints_is_refused(step, keep, tmp_path):
    with pytest.raises(ValueError, match=f"not {step} and {keep}"):
        vg.save_checkpoint(tmp_path, step, vg.Batch(make("maze_2d/easy"), 4), np.ones(1), keep=keep)


def test_failed_save_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    batch = vg.Batch(make("maze_2d/easy"), 4)
    vg.save_checkpoint(tmp_path, 1, batch, np.ones(3), keep=1)

    def full(*_, **__):  # At the last stage, so that none of Orbax's threads is still writing when we try again.
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ocp.CompositeCheckpointHandler, "finalize", full)
        vg.save_checkpoint(tmp_path, 2, batch, np.zeros(3), keep=1)
    step, _, restored = vg.restore_checkpoint(tmp_path, batch, np.empty(3))
    assert step == 1 and restored.tolist() == [1, 1, 1]
    vg.save_checkpoint(tmp_path, 2, batch, np.zeros(3), keep=1)
    assert [path.name for path in tmp_path.iterdir()] == ["2"]


def test_any_whole_step_and_any_score_in_the_notes_can_be_restored(tmp_path):
    loop = begin(batch := vg.Batch(make("maze_2d/easy"), 4, pixels=False))
    for step, score in [(True, np.nan), (np.float32(2), -np.inf), (jax.numpy.int32(3), 0.5), (1e3, np.inf)]:
        vg.save_checkpoint(tmp_path, step, batch, loop, keep=1.0, notes={"best": score})
        assert vg.restore_checkpoint(tmp_path, batch, loop)[0] == step
        assert [path.name for path in tmp_path.iterdir()] == [str(int(step))]
    for step in (1000.5, np.nan, np.inf):
        with pytest.raises(ValueError, match="whole"):
            vg.save_checkpoint(tmp_path, step, batch, loop)
