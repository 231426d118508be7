import os
import pickle
import shutil
import struct
import zlib

import gymnasium
import jax
import numpy as np
import pytest
from helpers import assert_same, difference, fresh, make, noise_photo, one, photo_folder, reference_file, unsplit
from PIL import Image

import visgym_jax as vg
from visgym_jax.data import photos
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.files import cache
from visgym_jax.data.files.sources import find_files
from visgym_jax.data.images import SUFFIXES, read_image

TASK = "mental_rotation_2d/easy"


def pixels(folder, **options):
    return np.asarray(unsplit(TASK, sample_dir=folder, **options).bank.arrays["pixels"])


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("plain.png", 0),
        ("IMG_0042.JPG", 2.9),
        ("saved photo (1).jpeg", 0),
        ("lossy.webp", 3.0),
        ("exif_rotated_6.jpg", 2.9),
        ("exif_mirrored_2.jpg", 2.8),
        ("cmyk.jpg", 1.2),
        ("palette.png", 2.4),
        ("rgb16.png", 0.1),
        ("grey.jpg", 1.2),
        ("grey16.png", 0.1),
    ],
)
def test_awkward_files_decode_to_the_plain_photo(name, error):
    folder = reference_file("data/awkward_images")
    plain = Image.open(folder / "plain.png").convert("L" if "grey" in name else "RGB").convert("RGB")
    assert difference(read_image(folder / name), plain) <= error + 0.06


def test_the_other_awkward_files():
    folder = reference_file("data/awkward_images")
    plain, rgba = (np.asarray(read_image(folder / name)) for name in ("plain.png", "rgba.png"))
    assert (rgba[:, :40] == 255).all() and (rgba[:, 40:200] == plain[:, 40:200]).all()
    assert difference(rgba[:, 200:], plain[:, 200:] / 2 + 127.5) < 1
    assert_same(np.asarray(read_image(folder / "Portrait_8.jpg")), np.rot90(Image.open(folder / "Portrait_8.jpg")))
    with pytest.warns(SkippedItemWarning, match="grey"):
        assert sorted(unsplit("colorization/easy", sample_dir=folder).bank.skipped) == ["grey.jpg", "grey16.png"]
    for task_id in (TASK, "jigsaw/hard", "zoom_in_puzzle/hard"):
        assert len(set(fresh(unsplit(task_id, sample_dir=folder), 1024).task.photo.tolist())) == 14


def test_orientation_depth_and_transparency(tmp_path):
    plain = Image.open(noise_photo(tmp_path / "plain.png", 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    plain.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    assert difference(read_image(tmp_path / "turned.png"), plain) == 0
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(np.asarray(plain.convert("L")).astype(np.uint16) * 257).save(tmp_path / name)
        assert difference(read_image(tmp_path / name), plain.convert("L").convert("RGB")) == 0
    Image.new("P", (4, 4)).save(tmp_path / "clear.gif", transparency=0)
    assert np.asarray(read_image(tmp_path / "clear.gif")).min() == 255


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "avif"])
def test_each_orientation_in_each_format(tmp_path, suffix):
    stored = np.random.default_rng(0).integers(0, 256, (2, 3, 1), np.uint8).repeat(16, 0).repeat(16, 1).repeat(3, 2)
    turned = stored.swapaxes(0, 1)
    views = [view for x in (stored, turned) for view in (x, x[:, ::-1], x[::-1, ::-1], x[::-1])]
    for orientation, upright in enumerate(views, 1):
        exif, path = Image.Exif(), tmp_path / f"{orientation}.{suffix}"
        exif[0x0112] = orientation
        Image.fromarray(stored).save(path, exif=exif)
        assert difference(read_image(path), upright) < 2


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_every_shade_at_every_opacity_is_laid_over_white(tmp_path, mode):
    shade, opacity = np.indices((256, 256))
    Image.fromarray(np.dstack([shade, opacity]).astype(np.uint8)).convert(mode).save(tmp_path / "veil.png")
    expected = (255 + (shade - 255) * opacity / 255).round()
    assert (np.asarray(read_image(tmp_path / "veil.png")) == expected[..., None]).all()


def test_folder_is_searched_through_links_but_not_hidden_files(tmp_path):
    for name in ("a/B.PNG", "a/._B.png", ".trash/c.png", "é [1].jpg", "../elsewhere/d.png"):
        noise_photo(tmp_path / "root" / name, 0)
    (tmp_path / "root/notes.txt").write_text("no photo")
    (tmp_path / "root/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/a/loop").symlink_to(tmp_path / "root")
    names, passed_over = find_files(tmp_path / "root", SUFFIXES, "photo", "images")
    assert names == ["a/B.PNG", "linked/d.png", "é [1].jpg"]
    assert list(passed_over) == [".trash/", "a/loop/", "notes.txt"]


def test_missing_empty_and_useless_folders_are_errors(tmp_path):
    with pytest.raises(ValueError, match="nowhere' does not exist"):
        pixels(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="holds no images"):
        pixels(tmp_path)
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(ValueError, match="is not a folder"):
        pixels(tmp_path / "empty.jpg")
    with pytest.warns(SkippedItemWarning), pytest.raises(ValueError, match=r"Nothing in .* can be used.*empty\.jpg"):
        pixels(tmp_path)


def png_claiming(width, height, original):
    header = b"IHDR" + struct.pack(">II", width, height) + original[24:29]
    return original[:12] + header + struct.pack(">I", zlib.crc32(header)) + original[33:]


def test_corrupt_and_oversized_photos_are_skipped_by_name(tmp_path):
    good = noise_photo(tmp_path / "good.png", 0).read_bytes()
    bad = {
        "cut.png": good[:200],
        "text.jpg": b"<html>",
        "large.png": png_claiming(10_000, 10_000, good),
        "bomb.png": png_claiming(90_000, 90_000, good),
    }
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "gone.png").symlink_to(tmp_path / "nothing")
    with pytest.warns(UserWarning) as caught:
        env = unsplit(TASK, sample_dir=tmp_path)
    skipped = {str(w.message).split("'")[1]: str(w.message) for w in caught if w.category is SkippedItemWarning}
    assert sorted(skipped) == sorted([*bad, "gone.png"]) and "80,000,000" in skipped["large.png"]
    assert {env.task.item_name(one(fresh(env, 16).task, index)) for index in range(16)} == {"good.png"}
    with pytest.raises(ValueError, match=r"cannot read 'cut\.png'"):
        env.from_init_state({"image_name": "cut.png", "secret_angle": 0, "agent_angle": 0})


@pytest.mark.filterwarnings("ignore::visgym_jax.SkippedItemWarning")
def test_a_bare_name_must_be_unique(tmp_path):
    for name in ("a/same.png", "b/same.png", "b/only.png"):
        noise_photo(tmp_path / name, 0)
    (tmp_path / "link.png").symlink_to(noise_photo(tmp_path / ".hidden/photo.png", 0))
    data = unsplit(TASK, sample_dir=tmp_path).bank.data
    assert data.find(str(tmp_path / "link.png")) == data.find("link.png") != data.find("only.png")
    assert data.find("only.png") == data.find("b/only.png")
    for name, message in [("same.png", "give the relative path"), ("../a/same.png", "there is no photo")]:
        with pytest.raises(ValueError, match=message):
            data.find(name)


def test_cache_is_used_until_it_is_stale_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "cache"))
    folder, decoded = photo_folder(tmp_path / "photos", 3), []
    monkeypatch.setattr(photos, "read_image", lambda path: decoded.append(path.name) or read_image(path))
    first = pixels(folder)
    assert_same(pixels(folder), first)
    assert len(decoded) == 3

    times, others = os.stat(folder / "001.png"), photo_folder(tmp_path / "others", 3)
    shutil.copyfile(noise_photo(others / "001.png", 9), folder / "001.png")
    os.utime(folder / "001.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    second = pixels(folder)
    assert decoded[3:] == ["001.png"]

    for entry, keep in zip(sorted(cache.folder().glob("*/*")), [0, 40, 100, 150], strict=True):
        entry.write_bytes(entry.read_bytes()[:keep])
    assert_same(pixels(folder), second)
    assert len(decoded) == 7
    assert_same(second, pixels(others))


def test_an_interrupted_load_resumes_where_it_stopped(tmp_path, monkeypatch):
    folder, decoded = photo_folder(tmp_path, 12), []

    def read_until_interrupted(path):
        if path.name == "007.png" and not interrupted:
            interrupted.append(path)
            raise KeyboardInterrupt
        decoded.append(path.name)
        return read_image(path)

    interrupted = []
    monkeypatch.setattr(photos, "read_image", read_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        pixels(folder)
    assert len(decoded) >= 7 and pixels(folder).any(axis=(1, 2, 3)).all()
    assert sorted(decoded) == sorted(os.listdir(folder))


def test_a_flood_of_bad_photos_is_counted(tmp_path):
    for index in range(60):
        (photo_folder(tmp_path, 1) / f"bad{index}.png").touch()
    with pytest.warns(SkippedItemWarning) as caught:
        assert len(unsplit(TASK, sample_dir=tmp_path).bank.skipped) == 60
    assert len(caught) == 51 and "Skipped 10 of the items" in str(caught[-1].message)


def test_an_unwritable_cache_only_warns_and_only_once(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VISGYM_JAX_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="Cannot write the cache") as caught:
        assert pixels(photo_folder(tmp_path / "photos", 5)).any() and pixels(tmp_path / "photos").any()
    assert len(caught) == 1


def test_folder_comes_from_the_environment_by_default(tmp_path, monkeypatch):
    assert make(TASK).bank.source == "generated"
    monkeypatch.setenv("VIS_GYM_IMAGE_DIR", str(photo_folder(tmp_path, 1)))
    assert unsplit(TASK).bank.source == str(tmp_path.resolve())


def test_swapping_the_bank_does_not_recompile(tmp_path):
    envs = [unsplit(TASK, sample_dir=photo_folder(tmp_path / str(seed), 2, seed)) for seed in (0, 9)]
    traces = []

    @jax.jit
    def draw(env):
        traces.append(None)
        return env, env.render(env.reset(jax.random.key(0)))

    (_, first), (returned, second) = map(draw, envs)
    assert len(traces) == 1 and (first != second).any()
    assert draw(envs[0])[0].bank.source == envs[0].bank.source
    with pytest.raises(ValueError, match="compiled for another data set"):  # It never names the other folder's photos.
        returned.to_init_state(returned.reset(jax.random.key(0)))


def test_gymnasium_draws_from_the_whole_set(tmp_path):
    env = gymnasium.make(TASK, sample_dir=photo_folder(tmp_path, 12), window=2, split=None)
    names = set()
    for seed in range(80):
        frame, _ = env.reset(seed=seed)
        names.add(env.get_init_state()["image_name"])
    assert len(names) == 12
    assert_same(env.reset(init_state=env.get_init_state())[0], frame)


def test_a_pickled_environment_finds_its_photos(tmp_path):
    env = unsplit(TASK, sample_dir=photo_folder(tmp_path, 6), window=2)
    state = env.reset(jax.random.key(0))
    batch, _ = vg.Batch(env, 1).refresh(vg.Batch(env, 1).blank(), jax.random.key(0))  # Its loader is now at work.
    assert_same(pickle.loads(pickle.dumps(batch.env)).holding(state).render(state), env.render(state))
