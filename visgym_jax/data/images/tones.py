"""Converts a picture's bit depth and colour profile to 8-bit sRGB."""

import functools
import io

import numpy as np
from jaxtyping import Float, Shaped, UInt8
from PIL import Image, ImageCms

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
_OVERSHOOT = 0.1  # Filters and resampling leave real numbers a little outside their range.
_NO_DATA = 1e30  # Geographic rasters mark missing data with the largest floats.
_WITHOUT_ALPHA = {"RGB": "RGB", "RGBA": "RGB", "P": "RGB", "PA": "RGB", "L": "L", "LA": "L", "CMYK": "CMYK"}


def eight_bits(levels: Shaped[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """Scales levels to 8 bits. Files do not state their white level, so it is the lowest of `_WHITES` not exceeded.

    Levels that fit no such range, because they are negative or far below its top, are stretched from black to white.
    """
    is_real = levels.dtype.kind == "f"
    if levels.dtype.itemsize == 2 and levels.dtype.kind == "u" and not (levels % 257).any():
        return (levels >> 8).astype(np.uint8)  # Multiples of 257 were widened from 8 bits, however dark they are.
    values = levels.astype(np.float64 if levels.dtype.itemsize > 2 else np.float32)
    known = np.abs(values) < _NO_DATA
    low, high = float(values.min(where=known, initial=0)), float(values.max(where=known, initial=0))
    slack = _OVERSHOOT if is_real else 0
    black, white = 0.0, next((white for white in _WHITES if high <= white * (1 + slack)), high)
    if low < -slack * white or high < white / 16:
        black, white = low, high
    elif not is_real and white > 255:
        return (levels // ((int(white) + 1) >> 8)).astype(np.uint8)
    shares = (np.where(known, values, black) - black) / (white - black or 1)
    return (255 * shares.clip(0, 1)).round().astype(np.uint8)


def to_linear(srgb: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def from_linear(light: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The picture with the colours that its ICC profile gives it. As in viewers, an unusable profile is ignored."""
    mode = _WITHOUT_ALPHA.get(image.mode)
    if not isinstance(profile, bytes) or mode is None or (transform := _to_srgb(profile, mode)) is None:
        return image
    if not image.has_transparency_data:
        return transform.apply(image.convert(mode))
    layer = image.convert("RGBA")
    converted = transform.apply(layer.convert(mode))
    converted.putalpha(layer.getchannel("A"))
    return converted


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The transform from this profile to sRGB, or None if the profile is unusable or is sRGB in effect.

    Many profiles are the latter, and their pictures are then read exactly and at no cost.
    """
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    grid = 51 * np.indices((6,) * len(mode), np.uint8).reshape(len(mode), -1).T
    probe = Image.frombytes(mode, (len(grid), 1), grid.tobytes())
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if abs(change).max() > 1 else None
