"""A file's split follows what it shows, and not what it is called."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_share, mesh_folder, resident_names
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import visgym_jax as vg
from visgym_jax.data import images, photos
from visgym_jax.data.files import splits

pytestmark = pytest.mark.xdist_group("jigsaw")


def photo(seed, size=(320, 240)):
    """Like a real one, it has more contrast at coarse scales than at fine ones."""
    rng = np.random.default_rng(seed)
    layers = (Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)) for side in (3, 6, 12, 24))
    scaled = [np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) for layer in layers]
    return Image.fromarray(np.average(scaled, axis=0, weights=[8, 4, 2, 1]).astype(np.uint8))


def number_of(name):
    return int(Path(name).stem.split("_")[-1])


def held_out(folder, task="jigsaw/easy"):
    env = vg.make(task, sample_dir=folder, split="test", resolution=64)
    return set(map(number_of, resident_names(env)))


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("photos") / "album").mkdir()
    for number in range(40):
        photo(number).save(folder / f"IMG_{number}.jpg", quality=92)
    return folder


def test_the_split_of_these_photos_is_pinned(album):
    assert held_out(album) == {4, 8, 13, 15, 33, 37, 39}


def test_a_folder_and_its_parent_agree(album):
    assert held_out(album.parent) == held_out(album)


@pytest.mark.filterwarnings("ignore::visgym_jax.SkippedItemWarning")
@pytest.mark.parametrize("beside", [False, True], ids=["elsewhere", "beside"])
@pytest.mark.parametrize(("suffix", "size"), [("png", (320, 240)), ("webp", (640, 480)), ("jpg", (128, 96))])
def test_copies_go_with_their_originals(album, tmp_path, suffix, size, beside):
    if beside:
        shutil.copytree(album, tmp_path, dirs_exist_ok=True)
    for number in range(40):
        Image.open(album / f"IMG_{number}.jpg").resize(size).save(tmp_path / f"{number}.{suffix}", quality=70)
    trained = resident_names(vg.make("jigsaw/easy", sample_dir=tmp_path, resolution=64))
    crossed = held_out(album) ^ held_out(tmp_path) | held_out(album) & set(map(number_of, trained))
    assert len(crossed) <= (not beside)  # Without its original, a copy at the very edge of a class can fall over it.


def test_meshes_keep_their_split_when_they_are_renamed(tmp_path):
    first = mesh_folder(tmp_path / "first", 10)
    (tmp_path / "second/deep").mkdir(parents=True)
    for path in first.iterdir():
        shutil.copy(path, tmp_path / f"second/deep/other_{path.name}")
    task = "mental_rotation_3d_objaverse/easy"
    assert held_out(first, task) == held_out(tmp_path / "second", task)


def test_photos_are_looked_at_once(album, monkeypatch):
    expected = held_out(album)
    monkeypatch.setattr(images, "look_of", None)
    monkeypatch.setattr(splits, "_groups", None)
    assert photos.photo_look is images.photo_look and held_out(album) == expected


def looks(hashes, areas):
    return {str(n): f"{own:016x}{area:016x}" for n, (own, area) in enumerate(zip(hashes, areas, strict=True))}


def test_a_fifth_of_many_unlike_photos_are_tests():
    hashes = np.random.default_rng(0).integers(0, 2**64, 30_000, np.uint64).tolist()
    assert_share(np.array([*splits.split_by_look(looks(hashes, [1] * len(hashes))).values()]) == "test", 1e6, 5e6)


@given(st.lists(st.integers(0, 2**32), min_size=1, max_size=20), st.sets(st.integers(0, 63), max_size=4))
def test_a_smaller_near_copy_follows_its_original_and_moves_nothing(seeds, flipped):
    hashes = [int(np.random.default_rng(seed).integers(0, 2**64, dtype=np.uint64)) for seed in seeds]
    before = splits.split_by_look(looks(hashes, [100] * len(hashes)))
    copy = hashes[0] ^ sum(1 << bit for bit in flipped)
    after = splits.split_by_look(looks([*hashes, copy], [100] * len(hashes) + [10]))
    assert after == before | {str(len(hashes)): before["0"]}
