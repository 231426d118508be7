"""A photo from a phone gives the same picture as a clean copy of it."""

import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from test_users_files import display_p3

import visgym_jax as vg
from visgym_jax.data.images import read_image

COLOURS = np.uint8([[(200, 60, 50), (90, 160, 60)], [(50, 70, 190), (128, 128, 128)]])
PICTURE = COLOURS.repeat(32, axis=0).repeat(48, axis=1)


def save(path, pixels=PICTURE, mode="RGB", **options):
    file = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    file.save(path, quality=95, chroma=444, **options)
    return path


def quarters(image):
    return np.asarray(image, int)[image.height // 4 :: image.height // 2, image.width // 4 :: image.width // 2]


def test_a_folder_from_a_phone_is_read_whatever_its_suffixes(tmp_path):
    for number, name in enumerate(["IMG_1.HEIC", "b.heif", "DSC.HIF", "renamed.jpg"]):
        save(tmp_path / name, np.roll(PICTURE, 20 * number, axis=1))
    Image.fromarray(PICTURE[::-1]).save(tmp_path / "web.AVIF")
    bank = vg.make("mental_rotation_2d/easy", sample_dir=tmp_path, resolution=48, split=None).bank
    assert len(bank.data.names) == 5 and not bank.skipped


@pytest.mark.parametrize("orientation", range(1, 9))
def test_it_is_turned_upright_once(tmp_path, orientation):
    stored = Image.fromarray(PICTURE)
    stored.getexif()[0x0112] = orientation
    found = read_image(save(tmp_path / "a.heic", exif=stored.getexif().tobytes()))
    expected = ImageOps.exif_transpose(stored)
    assert found.size == expected.size and abs(quarters(found) - quarters(expected)).max() <= 3


def test_ten_bits_grey_and_transparency(tmp_path):
    deep, clear = PICTURE.astype(np.uint16) * 257, np.dstack([PICTURE, 0 * PICTURE[..., 0]])
    assert abs(quarters(read_image(save(tmp_path / "a.heic", deep, "RGB;16"))) - COLOURS).max() <= 3
    dark = read_image(save(tmp_path / "b.heic", deep[..., 0] // 8, "I;16"))
    assert abs(quarters(dark) - COLOURS[..., :1] // 8).max() <= 3
    assert np.asarray(read_image(save(tmp_path / "c.heic", clear, "RGBA"))).min() == 255


def test_display_p3_is_converted_whether_a_profile_or_a_code_names_it(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.png", icc_profile=display_p3())
    expected = quarters(read_image(tmp_path / "a.png"))
    assert abs(expected - COLOURS).max() > 15
    for tags in ({"icc_profile": display_p3()}, {"color_primaries": 12, "transfer_characteristics": 13}):
        assert abs(quarters(read_image(save(tmp_path / "a.heic", **tags))) - expected).max() <= 5


@pytest.mark.parametrize(("transfer", "grey"), [(16, 0.42), (18, 0.38)])
def test_the_grey_card_of_a_high_dynamic_range_is_middle_grey(tmp_path, transfer, grey):
    """18% of the white of paper is 118 in sRGB."""
    card = np.full((64, 64, 3), grey * 65535, np.uint16)
    path = save(tmp_path / "a.hif", card, "RGB;16", color_primaries=9, transfer_characteristics=transfer)
    assert abs(quarters(read_image(path)) - 118).max() <= 6


@pytest.mark.filterwarnings("ignore:Skipped")
def test_what_stands_in_the_way_is_named(tmp_path, monkeypatch):
    whole = save(tmp_path / "a.heic").read_bytes()
    (tmp_path / "cut.heic").write_bytes(whole[:100])
    with pytest.raises(ValueError, match="damaged HEIC"):
        read_image(tmp_path / "cut.heic")
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="over the limit"):
        patch.setattr("visgym_jax.data.images.MAX_PIXELS", 1000)
        read_image(tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match=r"pip install '.\[heic\]'"):
        vg.make("mental_rotation_2d/easy", sample_dir=tmp_path, split=None)
