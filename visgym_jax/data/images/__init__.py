"""Image files as people save them, read as upright 8-bit sRGB."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from visgym_jax.data.files.splits import look_of
from visgym_jax.data.images import heifs, tiffs
from visgym_jax.data.images.tones import eight_bits, in_srgb

MAX_PIXELS = 80_000_000
_LOOK_SIDE = 256

Framing = Literal["stretch", "crop", "letterbox", "pad"]
"""How a photo is resized to a frame.

"stretch" ignores the aspect ratio, and "crop" stretches the central square. "letterbox" scales the photo to fit, at the
top left on black. "pad" does the same, but never enlarges it.
"""

SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    ".heic",
    ".heif",
    ".hif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
)
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF")  # Told apart by content, whatever the suffix.


def read_image(path: Path, *, upright: bool = True) -> Image.Image:
    """Decodes a file, and applies its colour profile and its EXIF orientation."""
    with _opened(path) as file:
        _require_modest(*file.size)
        return _shown(file, upright)


def _shown(file: Image.Image, upright: bool) -> Image.Image:
    if upright:
        ImageOps.exif_transpose(file, in_place=True)
    image = file
    if file.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these.
        image = Image.fromarray(tiffs.grey_levels(file) if file.format == "TIFF" else eight_bits(np.asarray(file)))
    return as_rgb(in_srgb(image, file.info.get("icc_profile")))


def pixels_digest(path: Path) -> str:
    image = read_image(path)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:32]


def photo_look(path: Path) -> str:
    with _opened(path) as file:
        _require_modest(*(size := file.size))
        if isinstance(file, JpegImageFile):  # Decoded at a smaller scale, it takes a fraction of the time.
            file.thumbnail((_LOOK_SIDE, _LOOK_SIDE), reducing_gap=1)
        return look_of(_shown(file, True), size[0] * size[1])


def has_own_tones(path: Path) -> bool:
    """Whether a photo has a colour profile or more than 8 bits."""
    with _opened(path) as file:
        return "icc_profile" in file.info or file.mode.startswith(("I", "F")) or file.format is None


def _require_modest(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def _opened(path: Path) -> Image.Image:
    try:
        file = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        if heifs.is_heif(path):
            return heifs.read(path, _require_modest)
        if not tiffs.is_tiff(path):
            raise ValueError(
                "it is damaged, or is not a JPEG, HEIC, PNG, WebP, AVIF, BMP, GIF or TIFF picture"
            ) from None
        return tiffs.read(path, _require_modest)
    if file.format != "TIFF":
        return file
    with file:
        _require_modest(*file.size)
        is_misread = tiffs.pillow_misreads(file)
    return tiffs.read(path, _require_modest) if is_misread else Image.open(path, formats=_FORMATS)


def as_rgb(image: Image.Image) -> Image.Image:
    """A new image, with 16 bits scaled to 8 and transparency laid over white."""
    if image.mode.startswith("I"):  # Pillow's own conversion would clip these to white.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")  # Converting always copies.
    backed = Image.new("RGB", image.size, "white")
    backed.paste(layer, mask=layer)
    return backed


def shown_size(size: Any, frame: tuple[int, int], framing: Framing) -> Any:
    """The (width, height) that a photo of this (width, height) takes up in a frame of (height, width).

    It takes and gives NumPy or JAX integers, and both agree.
    """
    whole = np.array(frame[::-1], np.int32)
    if framing in ("stretch", "crop"):
        return whole + 0 * size
    xp = size.__array_namespace__()
    scaled = xp.clip((size * whole[::-1] + size[::-1] // 2) // size[::-1], 1, whole)
    return xp.where((size <= whole).all(), size, scaled) if framing == "pad" else scaled


def fitted(image: Image.Image, frame: tuple[int, int], framing: Framing) -> UInt8[np.ndarray, "height width 3"]:
    if framing == "crop":
        image = ImageOps.fit(image, (min(image.size),) * 2, Image.Resampling.NEAREST)
    width, height = shown_size(np.array(image.size), frame, framing).tolist()
    pixels = np.asarray(image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3))
    return np.pad(pixels, ((0, frame[0] - height), (0, frame[1] - width), (0, 0)))
