"""HEIC photos, as phones and cameras save them, through pillow-heif. It turns them upright as it decodes them."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageFilter

from visgym_jax.data.images.tones import from_linear, to_linear
from visgym_jax.support.validation import import_extra

_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")

# A file with no ICC profile names its colours by the codes of ITU-T H.273. Other codes are read as sRGB.
_SRGB = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # The x and y of red, green and blue.
_PRIMARIES = {9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046), 12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)}  # BT.2020, P3.
_PQ, _HLG = 16, 18
_D65 = (0.9505, 1.0, 1.0891)
_KNEE = 0.6  # The share of white above which a high dynamic range is compressed.


def is_heif(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(12)
    return start[4:8] == b"ftyp" and start[8:] in _BRANDS


def read(path: Path, check_size: Callable[[int, int], None]) -> Image.Image:
    """The primary picture in 8 bits. An ICC profile is noted but not applied."""
    try:
        file = import_extra("pillow_heif", "heic").HeifImageFile(path)
    except SyntaxError as error:  # Pillow's word for a file that is not of this format.
        raise ValueError(f"it is a damaged HEIC photo ({str(error).strip()})") from None
    with file:
        check_size(*file.size)
        image = Image.fromarray((np.asarray(file) >> 8).astype(np.uint8)) if file.mode == "I;16" else file.copy()
    image.info = {"icc_profile": file.info.get("icc_profile")}
    codes = {} if image.info["icc_profile"] else file.info.get("nclx_profile") or {}
    primaries, transfer = codes.get("color_primaries"), codes.get("transfer_characteristics")
    if primaries in _PRIMARIES or transfer in (_PQ, _HLG):
        return image.convert("RGBA" if image.has_transparency_data else "RGB").filter(_to_srgb(primaries, transfer))
    return image


@functools.cache
def _to_srgb(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    side = 65  # The most that Pillow takes.
    signal = np.indices((side,) * 3).reshape(3, -1)[::-1].T / (side - 1)
    matrix = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(_PRIMARIES.get(primaries, _SRGB)))
    if transfer in (_PQ, _HLG):
        light = _high_range(signal, transfer) @ matrix.T
        over = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(over)
    else:
        light = to_linear(signal) @ matrix.T
    return ImageFilter.Color3DLUT(side, from_linear(light.clip(0, 1)).astype(np.float32).ravel())


def _to_xyz(primaries: tuple[float, ...]) -> Float[np.ndarray, "3 3"]:
    x, y = np.reshape(primaries, (3, 2)).T
    columns = np.array([x, y, 1 - x - y])
    return columns * np.linalg.solve(columns, _D65)


def _high_range(signal: Float[np.ndarray, "colours 3"], transfer: int) -> Float[np.ndarray, "colours 3"]:
    """Light by the curves of ITU-R BT.2100, where 1 is the white of paper: 203 cd/m² for PQ, and 75% for HLG."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        return (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610) * 10_000 / 203
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.559911) / 0.178833) + 0.284669) / 12) / 0.265
