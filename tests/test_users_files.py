"""Files as users have them: other colour spaces and depths, copies, odd names, and a cache that was cut short."""

import json
import os
import pickle
import shutil
import struct
import unicodedata
import warnings

import av
import jax
import msgspec
import numpy as np
import pytest
import tifffile
import trimesh
from helpers import assert_same, difference, noise_photo, photo_folder, resident_names, unsplit
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from test_mental_rotation_3d_objaverse import card, save_gltf
from test_video_unshuffle import write_set

import visgym_jax as vg
from visgym_jax.data.clips.something import read_clip
from visgym_jax.data.files import cache, contents
from visgym_jax.data.files.names import canonical, escaped, origin_of
from visgym_jax.data.images import read_image
from visgym_jax.data.meshes import gltf
from visgym_jax.host.instances import origin

TURN, ZOOM, MESH = "mental_rotation_2d/easy", "zoom_in_puzzle/easy", "mental_rotation_3d_objaverse/hard"
COUNT, POINT, VIDEO = "counting/easy", "referring_dot_pointing/easy", "video_unshuffle/easy"

RAMP = np.broadcast_to(np.arange(5, 255, 50, dtype=np.uint8)[:, None, None, None], (5, 32, 48, 3)).copy()

pytestmark = pytest.mark.filterwarnings("ignore::visgym_jax.SkippedItemWarning")


def turn_state(name):
    return {"image_name": name, "secret_angle": 30.0, "agent_angle": 0.0}


@given(st.data())
def test_an_entry_damaged_anywhere_is_made_again(data):
    arrays = {"pixels": np.arange(1, 202, dtype=np.uint8), "none": np.ones((0, 3)), "count": np.array(-3)}
    cache.store("damaged", 1, arrays)
    assert_same(cache.fetch("damaged", 1, lambda: pytest.fail("A whole entry was not used.")), arrays)
    whole = cache._path("damaged").read_bytes()
    start = data.draw(st.integers(0, len(whole) - 1))
    zeros = bytes(data.draw(st.integers(1, len(whole) - start)))
    damaged = data.draw(st.sampled_from([whole[:start], whole[:start] + zeros + whole[start + len(zeros) :]]))
    cache._path("damaged").write_bytes(damaged)
    assert_same(cache.fetch("damaged", 1, lambda: arrays), arrays)
    assert cache._path("damaged").read_bytes() == whole


def fixed(*values):
    return b"".join(struct.pack(">i", round(x * 65536)) for x in values)


def icc_profile(kind, space, connection, tags):
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + fixed(0.9642, 1, 0.8249)}
    start, table, body = 132 + 12 * len(tags), b"", b""
    for tag, data in tags.items():
        table += tag + struct.pack(">II", start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    head = struct.pack(">I4x4s", start + len(body), b"\2\x10") + kind + space + connection + bytes(12) + b"acsp"
    return (head + bytes(28) + fixed(0.9642, 1, 0.8249)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def to_light(levels):
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def from_light(light):
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def display_p3():
    primaries = {b"r": (0.5151, 0.2412, -0.001), b"g": (0.292, 0.6922, 0.0419), b"b": (0.1571, 0.0666, 0.7841)}
    curve = b"curv\0\0\0\0" + struct.pack(">I", 256) + (65535 * to_light(np.arange(256) / 255)).astype(">u2").tobytes()
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz) for name, xyz in primaries.items()}
    return icc_profile(b"mntr", b"RGB ", b"XYZ ", tags | {name + b"TRC": curve for name in primaries})


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "RGB"), ("a.png", "RGBA"), ("a.png", "P"), *((f"a.{x}", "RGB") for x in ("jpg", "webp", "tif", "avif"))],
)
def test_display_p3_gives_the_colours_of_the_same_photo_in_srgb(tmp_path, name, mode):
    srgb_to_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    for colour in np.array([(70, 160, 60), (220, 50, 60)]):
        stored = tuple(from_light(srgb_to_p3 @ to_light(colour / 255)).round().astype(int).tolist())
        image = Image.new(mode, (16, 16), stored)
        if mode == "RGBA":
            image.putpixel((0, 0), (0, 0, 0, 0))
        image.save(tmp_path / name, icc_profile=display_p3(), quality=100 if name != "a.tif" else None)
        found = np.asarray(read_image(tmp_path / name))
        assert abs(found[8, 8] - colour).max() <= 5 < abs(stored - colour).max() / 3
        assert (found[0, 0] == 255).all() == (mode == "RGBA")


def test_grey_and_cmyk_profiles_are_applied(tmp_path):
    linear = icc_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": b"curv" + bytes(8)})
    Image.new("L", (8, 8), 55).save(tmp_path / "grey.png", icc_profile=linear)
    assert difference(read_image(tmp_path / "grey.png"), from_light(np.array(55 / 255))) < 1

    # A press whose cyan ink prints the grey with L* = 50, which is 119 in sRGB, and whose black ink prints black.
    lightness = [0 if black else 128 if cyan else 255 for cyan, _, _, black in np.ndindex(2, 2, 2, 2)]
    ramp, table = bytes(range(256)), b"".join(bytes([level, 128, 128]) for level in lightness)
    lut = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).ravel()) + 4 * ramp + table + 3 * ramp
    press = icc_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": lut})
    for name in ("ink.jpg", "ink.tif"):
        Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / name, icc_profile=press)
        assert difference(read_image(tmp_path / name), 119) < 3


def test_srgb_damaged_and_unsuited_profiles_change_nothing(tmp_path):
    plain = Image.open(noise_photo(tmp_path / "plain.png", 0))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for image, profile in [(plain, srgb), (plain, display_p3()[:150]), (plain.convert("L"), display_p3())]:
        image.save(tmp_path / "tagged.png", icc_profile=profile)
        assert difference(read_image(tmp_path / "tagged.png"), image.convert("RGB")) == 0


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        *((dtype, 0, 1) for dtype in ("f2", "f4", ">f4", "f8")),
        *(("f4", 0, white) for white in (255, 4095, 65535, 1e-3, 7)),
        *(("u2", 0, white) for white in (255, 1023, 4095, 16383, 65535)),
        *(("i4", 0, white) for white in (255, 65535, 2**31 - 1)),
        ("f4", -1, 1),
        (">u2", 0, 4095),
        ("i2", -1000, 3000),
        ("i2", -32768, 32767),
        (">i2", -1000, 3000),
        (">i4", 0, 65535),
        ("u4", 0, 2**32 - 1),
    ],
)
def test_deep_tiffs_look_like_their_8_bit_copies(tmp_path, dtype, black, white, channels):
    levels = np.random.default_rng(0).integers(0, 256, (12, 16, channels))
    levels[0, 0], levels[0, 1] = 0, 255
    stored = (black + levels / 255 * (white - black)).astype(dtype)
    stored[..., 3:] = 1 if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max
    turned = [(274, "H", 1, 6, True)]
    kind = "rgb" if channels > 1 else "minisblack"
    tifffile.imwrite(
        tmp_path / "a.tif", np.rot90(stored.squeeze()), photometric=kind, extratags=turned, compression="zlib"
    )
    assert abs(np.asarray(read_image(tmp_path / "a.tif")) - levels[..., :3]).max() <= 1


def test_gaps_overshoot_and_darkness_in_deep_files(tmp_path):
    Image.fromarray(np.array([[np.nan, -3.4e38, -0.02, 0.2, 1.03]], np.float32)).save(tmp_path / "map.tif")
    assert np.asarray(read_image(tmp_path / "map.tif"))[0, :, 0].tolist() == [0, 0, 0, 51, 255]
    Image.fromarray(257 * np.array([[0, 9, 40]], np.uint16)).save(tmp_path / "night.png")
    assert np.asarray(read_image(tmp_path / "night.png"))[0, :, 0].tolist() == [0, 9, 40]
    tifffile.imwrite(tmp_path / "x-ray.tif", np.array([[0, 4095]], np.uint16), photometric="miniswhite")
    assert np.asarray(read_image(tmp_path / "x-ray.tif"))[0, :, 0].tolist() == [255, 0]


def write_clip(path, pictures, *turn):
    with av.open(path, "w") as file:
        stream = file.add_stream("libvpx-vp9", 12, {"lossless": "1"}, width=48, height=32)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_clips_are_turned_as_a_player_turns_them(tmp_path, degrees, mirrored):
    pictures = (
        np.random.default_rng(0).integers(0, 256, (2, 2, 3, 1), np.uint8).repeat(16, 1).repeat(16, 2).repeat(3, 3)
    )
    plain = np.array(read_clip(write_clip(tmp_path / "plain.webm", pictures), 2))
    expected = np.rot90(plain, degrees // 90, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert difference(read_clip(write_clip(tmp_path / "turned.webm", pictures, degrees, mirrored), 2), expected) < 1


@pytest.mark.parametrize("mode", [0, 1, 2, 3])
@pytest.mark.parametrize("own_mesh", [False, True])
def test_lines_and_points_beside_triangles_are_not_resident_names(tmp_path, mode, own_mesh):
    def add_outline(header):
        (mesh,) = header["meshes"]
        outline = mesh["primitives"][0] | {"mode": mode}
        if own_mesh:
            header["meshes"].append({"primitives": [outline]})
            header["nodes"].append({"mesh": 1, "translation": [9, 0, 0]})
            header["scenes"][0]["nodes"].append(len(header["nodes"]) - 1)
        else:
            mesh["primitives"].insert(0, outline)

    plain, outlined = save_gltf(tmp_path / "a"), save_gltf(tmp_path / "b", add_outline)
    for textures in (True, False):
        expected, found = gltf.read_mesh(plain, textures), gltf.read_mesh(outlined, textures)
        assert_same(found.corners, expected.corners)
        assert found.materials[0].is_mapped == textures


def write_coco(root, photos):
    """`photos` are the records' names. Each has three boxes, of which RefCOCO+ refers to the first."""
    images = [{"id": n, "width": 64, "height": 48, **name} for n, name in enumerate(photos)]
    outlines = [[[x, 4, x + 9, 4, x + 9, 14, x, 14]] for x in (4, 24, 44)]
    objects = [
        {"id": 3 * n + k, "image_id": n, "category_id": 1, "segmentation": outline}
        for n in range(len(photos))
        for k, outline in enumerate(outlines)
    ]
    root.mkdir(parents=True, exist_ok=True)
    content = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cup"}]}
    (root / "instances.json").write_text(json.dumps(content))
    refs = [{"ref_id": n, "ann_id": 3 * n, "image_id": n, "sentences": [{"sent": "left"}]} for n in range(len(photos))]
    (root / "refs(unc).p").write_bytes(pickle.dumps(refs))
    return root / "instances.json"


@pytest.mark.parametrize("folder", ["", "train2017", "val2017"])
@pytest.mark.parametrize("old_names", [False, True])
def test_lvis_finds_photos_in_both_of_cocos_folders(tmp_path, folder, old_names):
    paths = [f"{part}/{n:012}.jpg" for n, part in enumerate(["train2017", "val2017"] * 2)]
    photos = [{"coco_url": f"http://photos.invalid/{path}"} for path in paths]
    for n, path in enumerate(paths):
        noise_photo(tmp_path / path, n)
        photos[n] |= {"file_name": f"COCO_val2014_{n:012}.jpg"} if old_names else {}
    env = unsplit(COUNT, annotation_file=write_coco(tmp_path, photos), sample_dir=tmp_path / folder, resolution=96)
    assert len(resident_names(env)) == 4 and not env.bank.skipped
    for n, path in enumerate(paths):
        assert difference(env.bank.arrays["pixels"][n].mean((0, 1)), np.mean(Image.open(tmp_path / path), (0, 1))) < 2


def test_a_coco_photo_has_one_split_in_every_data_set(tmp_path):
    old = tmp_path / "refcoco+/images/mscoco/images/train2014"
    for n in range(20):
        noise_photo(old / f"COCO_train2014_{n:012}.jpg", n), noise_photo(tmp_path / f"coco/train2017/{n:012}.jpg", n)
    write_coco(tmp_path / "refcoco+", [{"file_name": f"COCO_train2014_{n:012}.jpg"} for n in range(20)])
    file = write_coco(tmp_path, [{"coco_url": f"train2017/{n:012}.jpg"} for n in range(20)])
    banks = [
        unsplit(task, split="test", resolution=96, **options).bank
        for task, options in [
            (COUNT, {"annotation_file": file, "sample_dir": tmp_path / "coco/train2017"}),
            (POINT, {"sample_dir": tmp_path}),
            (TURN, {"sample_dir": old}),
            (TURN, {"sample_dir": tmp_path / "coco"}),
        ]
    ]
    (tests,) = {tuple(bank.entry(item).number for item in bank.choices.tolist()) for bank in banks}
    assert 0 < len(tests) < 20
    assert len({(bank.data.origin(n), bank.data.content(n)) for bank in banks for n in range(20)}) == 20


def test_copies_are_one_photo_in_the_split_of_the_original(tmp_path):
    names = [noise_photo(tmp_path / f"IMG_{n}.jpg", n, (160, 120)).name for n in range(20)]
    before = {split: resident_names(unsplit(TURN, sample_dir=tmp_path, split=split)) for split in ("train", "test")}
    assert before["test"] and sorted(before["test"] + before["train"]) == sorted(names)
    (tmp_path / "Backup").mkdir()
    for name in names:
        content = (tmp_path / name).read_bytes()
        (tmp_path / name.replace(".", " (1).")).write_bytes(content)
        Image.open(tmp_path / name).save((tmp_path / name).with_suffix(".png"))
        (tmp_path / "Backup" / name).symlink_to(tmp_path / name)
        (tmp_path / f"A tagged {name}").write_bytes(content[:2] + b"\xff\xfe\0\x09holiday" + content[2:])
    for split, originals in before.items():
        with pytest.warns(vg.SkippedItemWarning, match="it is a copy of 'IMG_"):
            env = unsplit(TURN, sample_dir=tmp_path, split=split)
        assert resident_names(env) == originals and len(env.bank.skipped) == 4 * len(originals)

    original, copy = (env.from_init_state(turn_state(f"{at}{originals[0]}")) for at in ("", "Backup/"))
    assert env.to_init_state(copy)["image_name"] == f"Backup/{originals[0]}"
    assert origin(env, copy) == originals[0] and env.is_resident(copy)
    assert_same(env.render(copy), env.render(original))


def test_photos_that_only_end_alike_are_not_copies(tmp_path):
    for n in range(3):
        image = Image.new("RGB", (64, 48), "white")
        image.paste(Image.open(noise_photo(tmp_path / f"{n}.bmp", n, (24, 24))), (20, 16))
        image.save(tmp_path / f"{n}.bmp")
    assert len({path.read_bytes()[-2000:] for path in tmp_path.iterdir()}) == 1
    assert len(resident_names(unsplit(TURN, sample_dir=tmp_path))) == 3


def test_a_copy_in_play_stays_resident_as_the_window_moves(tmp_path):
    for path in list(photo_folder(tmp_path, 12).iterdir()):
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
    env = unsplit(TURN, sample_dir=tmp_path, window=4)
    kept = env.from_init_state(turn_state(resident_names(env)[0].replace(".", " copy.")))
    batch, expected, seen = vg.Batch(env, 1), env.render(kept), set()
    for seed in range(12):
        batch, _ = batch.refresh(batch.blank(), jax.random.key(seed), keep=kept)
        assert batch.env.is_resident(kept)
        assert_same(batch.env.render(kept), expected)
        seen |= set(resident_names(batch.env))
        for item in batch.env.bank.items.tolist():
            items, number = env.bank.entry(item)
            assert_same(batch.env.bank.resident("pixels", item), items.decode(number)["pixels"])
    assert seen | set(resident_names(env)) == {f"{n:03}.png" for n in range(12)}


def test_copies_of_clips_meshes_and_annotated_photos(tmp_path):
    clips = write_set(tmp_path, {"1": range(0, 250, 25), "10": [0], "2": range(250, 0, -25)})
    shutil.copy(clips / "2.webm", clips / "10.webm")
    env = unsplit(VIDEO, root_dir=tmp_path)
    assert env.bank.skipped == {"10": "it is a copy of '2'"} and env.bank.data.origin(1) == "2"

    for name in ("a", "a copy", "repainted"):
        save_gltf(tmp_path / "meshes" / name)
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "meshes/repainted/skin.png")
    skipped = unsplit(MESH, sample_dir=tmp_path / "meshes").bank.skipped
    assert skipped == {"a copy/card.gltf": "it is a copy of 'a/card.gltf'"}

    photos, names = tmp_path / "refcoco+/images/mscoco/images/train2014", ["aa.png", "b.png", "c.png"]
    for name, seed in zip(names, (0, 0, 1), strict=True):
        noise_photo(photos / name, seed)
    file = write_coco(tmp_path / "refcoco+", [{"file_name": name} for name in names])
    assert resident_names(unsplit(COUNT, annotation_file=file, sample_dir=photos, resolution=96)) == names[1:]
    bank = unsplit(POINT, sample_dir=tmp_path, resolution=96).bank
    assert [bank.data.origin(bank.entry(item).number) for item in bank.choices.tolist()] == ["b.png", "b.png", "c.png"]


def test_a_first_checkpoint_with_copies_and_unconverted_colours_is_restored(tmp_path):
    """It is written as it was before those were mended: from files that differ only in what was then ignored."""
    then, now = photo_folder(tmp_path / "then", 4), photo_folder(tmp_path / "now", 4)
    for folder, tags in ((then, {}), (now, {"icc_profile": display_p3()})):
        Image.open(folder / "000.png").point(lambda x: x // 8).convert("RGB").save(folder / "000.png")
        Image.fromarray(np.asarray(Image.open(folder / "000.png")) + np.uint8([90, 160, 60])).save(
            folder / "000.png", **tags
        )
    Image.open(then / "001.png").save(then / "003.png", compress_level=0)
    shutil.copy(now / "001.png", now / "003.png")

    def batch_on(folder):
        return vg.Batch(unsplit(TURN, sample_dir=folder, num_generated=128), 1)

    old, record = batch_on(then), tmp_path / "saved/1/about/metadata"
    vg.save_checkpoint(tmp_path / "saved", 1, old, np.ones(1))
    described, pixels = json.loads(record.read_text())["batch"], np.asarray(old.env.bank.arrays["pixels"])
    window = {"slots": [0, 1, 2, 3], "choices": [0, 1, 2, 3], "num_choices": 4, "served": [True] * 4}
    window["sketches"] = {"pixels": pixels[:, ::4, ::4].mean(axis=(1, 2)).round().tolist()}

    def restored(**more):
        record.write_text(json.dumps({"version": 1, "batch": described, "windows": [window | more]}))
        return vg.restore_checkpoint(tmp_path / "saved", batch_on(now), np.ones(1))[1].env

    assert (len(resident_names(old.env)), len(resident_names(batch_on(now).env))) == (4, 3)
    with pytest.raises(ValueError, match=r"'000\.png'.*other contents"):
        restored(decoding=2)
    env = restored()
    assert resident_names(env) == resident_names(old.env)
    assert_same(np.asarray(env.bank.arrays["pixels"][1:]), pixels[1:])
    noise_photo(now / "002.png", 9)
    with pytest.raises(ValueError, match=r"'002\.png'.*other contents"):
        restored()


def test_photos_that_sight_cannot_solve_are_left_out_unless_the_filter_is_off(tmp_path):
    rng, (y, x) = np.random.default_rng(0), np.indices((240, 320))
    radius = np.hypot((y - 119.5) / 120, (x - 159.5) / 160)
    blank = {"black.jpg": 0 * x, "white.png": 255 + 0 * x, "lens cap.jpg": rng.normal(12, 2, x.shape)}
    no_way_up = {"rings.png": 127 + 127 * np.cos(9 * radius), "corner.png": 255 * (x + y < 40)}
    fine = {"dim.png": x // 12, "moon.png": 255 * (np.hypot(x - 99, y - 70) < 6)}
    for name, levels in (blank | no_way_up | fine).items():
        Image.fromarray(levels.astype(np.uint8)).save(tmp_path / name)
    for task, expected in ((TURN, fine), (ZOOM, fine | no_way_up)):
        with pytest.warns(vg.SkippedItemWarning, match="filter_instances=False keeps it"):
            env = unsplit(task, sample_dir=tmp_path)
        assert resident_names(env) == sorted(expected)
        assert len(resident_names(unsplit(task, sample_dir=tmp_path, filter_instances=False))) == 7
    assert env.bank.resident("pixels", env.bank.data.find("black.jpg")).max() == 0


@given(st.binary().map(os.fsdecode) | st.text())
def test_any_name_has_one_spelling_that_json_can_hold(name):
    assert msgspec.json.decode(msgspec.json.encode(escaped(name))) == escaped(name)
    forms = [name, escaped(name), *(unicodedata.normalize(form, escaped(name)) for form in ("NFC", "NFD"))]
    assert len(set(map(canonical, forms))) == len(set(map(origin_of, forms))) == 1


def test_a_folder_gives_the_same_episodes_in_either_unicode_form(tmp_path):
    names, envs = [f"{start}{n}.png" for start in ("é", "f", "été/한") for n in range(4)], []
    for form in ("NFC", "NFD"):
        for seed, name in enumerate(names):
            noise_photo(tmp_path / form / unicodedata.normalize(form, name), seed)
        envs.append(unsplit(TURN, sample_dir=tmp_path / form, split="train"))
    assert_same(*(env.bank.arrays["pixels"] for env in envs))
    assert envs[0].bank.content_fingerprint == envs[1].bank.content_fingerprint
    for writer, reader in (envs, envs[::-1]):
        for name in resident_names(writer):
            for stored in (name, name.rpartition("/")[2]):
                assert_same(*(env.render(env.from_init_state(turn_state(stored))) for env in (writer, reader)))


def test_names_that_are_not_utf_8_can_be_stored_and_opened(tmp_path):
    folder, name = tmp_path / os.fsdecode(b"\xe9t\xe9"), os.fsdecode(b"caf\xe9.png")
    noise_photo(folder / name, 0), (folder / os.fsdecode(b"\xff.txt")).touch()
    env = unsplit(TURN, sample_dir=folder)
    state = env.reset(jax.random.key(0))
    record = [env.to_init_state(state), origin(env, state), env.bank.source, env.bank.skipped]
    stored, *_, skipped = msgspec.json.decode(msgspec.json.encode(record))
    assert stored["image_name"] == r"caf\xe9.png" and list(skipped) == [r"\xff.txt"]
    assert resident_names(unsplit(TURN, sample_dir=env.bank.source)) == [name]
    for spelt in (stored["image_name"], name, str(folder / name)):
        assert_same(env.from_init_state(stored | {"image_name": spelt}), state)


@pytest.mark.parametrize(("listed", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_files_that_other_files_name_are_found_in_either_form(tmp_path, listed, on_disk):
    named, saved = (unicodedata.normalize(form, "café") for form in (listed, on_disk))
    noise_photo(tmp_path / f"{saved}/{saved}.png", 0)
    file = write_coco(tmp_path, [{"file_name": f"{named}/{named}.png"}])
    env = unsplit(COUNT, annotation_file=file, sample_dir=tmp_path, resolution=96)
    state = env.from_init_state({"file_name": f"{saved}/{saved}.png", "category_name": "cup", "true_count": 3})
    assert env.is_resident(state)

    write_set(tmp_path, {saved: range(0, 250, 25)}, [{"id": named, "label": "brighter"}])
    assert resident_names(unsplit(VIDEO, root_dir=tmp_path)) == [named]

    mesh = save_gltf(tmp_path / "mesh", lambda header: header["images"][0].update(uri=f"{named}.png"))
    mesh.with_name("skin.png").rename(mesh.with_name(f"{saved}.png"))
    assert gltf.read_mesh(mesh, textures=True).materials[0].is_mapped


def test_whatever_is_passed_over_is_reported(tmp_path):
    photos = photo_folder(tmp_path / "photos", 2)
    (photos / ".DS_Store").touch(), (photos / "._000.png").touch()
    with warnings.catch_warnings(action="error"):
        assert not unsplit(TURN, sample_dir=photos).bank.skipped
    others = ["raw.CR2", "live.mov", "no suffix", ".secret.png", "iphone.heic"]
    for name in others:
        (photos / name).write_text(name)
    noise_photo(photos / ".thumbnails/a.png", 5), os.mkfifo(photos / "pipe.png")
    with pytest.warns(vg.SkippedItemWarning) as caught:
        skipped = unsplit(TURN, sample_dir=photos).bank.skipped
    assert skipped.keys() == {*others, ".thumbnails/", "pipe.png"} and "Passed over 5 " in str(caught[0].message)

    save_gltf(tmp_path / "meshes/card"), trimesh.creation.box().export(tmp_path / "meshes/card/box.stl")
    assert list(unsplit(MESH, sample_dir=tmp_path / "meshes").bank.skipped) == ["card/box.stl"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    home, work = tmp_path / "home", tmp_path / "work"
    photos = photo_folder(home / "refcoco+/images/mscoco/images/train2014", 1).relative_to(home)
    write_coco(home / "refcoco+", [{"file_name": "000.png"}]), write_set(home, {"1": range(0, 250, 25)})
    card().export(home / "card.glb"), work.mkdir()
    monkeypatch.chdir(work), monkeypatch.setenv("HOME", str(home)), monkeypatch.setenv("VISGYM_JAX_CACHE", "~/cache")
    for task, paths in {
        TURN: [("sample_dir", "IMAGE_DIR", f"~/{photos}")],
        COUNT: [
            ("sample_dir", "LVIS_DIR", f"~/{photos}"),
            ("annotation_file", "LVIS_ANNOTATION_FILE", "~/refcoco+/instances.json"),
        ],
        POINT: [("sample_dir", "REFCOCO_DIR", "~")],
        VIDEO: [("root_dir", "VIDEO_DIR", "~")],
        MESH: [("sample_dir", "3D_DIR", "~")],
    }.items():
        source = unsplit(task, **{option: path for option, _, path in paths}).bank.source
        for _, variable, path in paths:
            monkeypatch.setenv(f"VIS_GYM_{variable}", path)
        assert unsplit(task).bank.source == source and source.startswith(str(home.resolve()))
    assert not os.listdir(work) and os.listdir(home / "cache")
    with pytest.raises(ValueError, match="does not exist"):
        unsplit(TURN, sample_dir="~nobody-by-this-name/photos")


def test_content_fingerprint_follows_the_bytes_of_the_whole_set_and_nothing_else(tmp_path, monkeypatch):
    def fingerprint(folder, **options):
        return unsplit(TURN, sample_dir=folder, window=2, **options).bank.content_fingerprint

    folder = photo_folder(tmp_path / "photos", 12)
    first = fingerprint(folder)
    with monkeypatch.context() as patch:
        patch.delattr(contents.hashlib, "file_digest")  # The files are not read again.
        assert fingerprint(folder, split="test") == fingerprint(folder, resolution=96) == first
    (folder / "003.png").touch()
    assert fingerprint(folder) == fingerprint(shutil.copytree(folder, tmp_path / "moved")) == first

    seen = {first}
    for n in range(12):
        times = os.stat(path := folder / f"{n:03}.png")
        os.utime(noise_photo(path, 50 + n), ns=(times.st_atime_ns, times.st_mtime_ns))
        seen.add(fingerprint(folder))
    for old, new in (("000", "spare"), ("001", "000"), ("spare", "001")):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    assert len(seen | {fingerprint(folder)}) == 14


def test_content_fingerprint_covers_annotations_and_textures(tmp_path):
    def edit(path, old, new):
        path.write_bytes(path.read_bytes().replace(old, new))

    photos = photo_folder(tmp_path / "refcoco+/images/mscoco/images/train2014", 1)
    file = write_coco(tmp_path / "refcoco+", [{"file_name": "000.png"}])
    write_set(tmp_path, {"1": range(0, 250, 25)})
    skin = save_gltf(tmp_path / "meshes").with_name("skin.png")
    counting = {"annotation_file": file, "sample_dir": photos}
    for task, options, change in [
        (COUNT, counting, lambda: edit(file, b"cup", b"mug")),
        (COUNT, counting, lambda: noise_photo(photos / "000.png", 7)),
        (POINT, {"sample_dir": tmp_path}, lambda: edit(file.with_name("refs(unc).p"), b"left", b"near")),
        (POINT, {"sample_dir": tmp_path}, lambda: noise_photo(photos / "000.png", 8)),
        (VIDEO, {"root_dir": tmp_path}, lambda: edit(tmp_path / "labels/train.json", b"clip", b"film")),
        (VIDEO, {"root_dir": tmp_path}, lambda: write_clip(next(tmp_path.glob("20bn*/1.webm")), RAMP)),
        (MESH, {"sample_dir": skin.parent}, lambda: noise_photo(skin, 0)),
    ]:
        before = unsplit(task, **options).bank.content_fingerprint
        change()
        assert unsplit(task, **options).bank.content_fingerprint != before
