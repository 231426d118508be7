"""TIFFs of more than 8 bits, as scientific tools and photo editors save them. Pillow reads some, tifffile the rest."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8
from PIL import Image
from PIL.ExifTags import Base as Tag

from visgym_jax.data.images.tones import eight_bits

_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The compressions that tifffile can read without extra codecs.
_NEED_NO_CODEC = ("raw", "packbits", "tiff_adobe_deflate", "tiff_deflate")
_UNSIGNED, _WHITE_IS_ZERO = 1, 0  # Values of tags.


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _STARTS


def _tag(file: Any, tag: int) -> int:
    """The first value of one of the tags that are 1 by default."""
    return int(np.ravel(file.tag_v2.get(tag, 1))[0])


def pillow_misreads(file: Any) -> bool:
    """Whether Pillow would decode this TIFF wrongly.

    It swaps the bytes of compressed big-endian numbers, and keeps only the high byte of 16-bit colours, which leaves a
    picture of 14 bits or fewer nearly black.
    """
    compression = file.info["compression"]
    if file.mode in ("I", "F"):
        return file.tag_v2.prefix == b"MM" and compression != "raw"
    is_deep = file.mode in ("RGB", "RGBA") and _tag(file, Tag.BitsPerSample) == 16
    return is_deep and compression in _NEED_NO_CODEC and np.asarray(file)[..., :3].max() < 64  # 14 bits or fewer.


def grey_levels(file: Any) -> UInt8[np.ndarray, "height width"]:
    """Converts a deep grey TIFF to 8 bits. Pillow takes all 32-bit integers as signed and 0 as black; this does not."""
    is_unsigned = file.mode == "I" and _tag(file, Tag.SampleFormat) == _UNSIGNED
    levels = eight_bits(np.asarray(file).view(np.uint32) if is_unsigned else np.asarray(file))
    return 255 - levels if _tag(file, Tag.PhotometricInterpretation) == _WHITE_IS_ZERO else levels


def read(path: Path, check_size: Callable[[int, int], None]) -> Image.Image:
    """The first page in 8 bits, with its profile and orientation noted but not applied."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        samples: dict[int, tuple[int, ...]] = {
            tifffile.PHOTOMETRIC.MINISBLACK: (1, 3),
            tifffile.PHOTOMETRIC.RGB: (3, 4),
        }
        if page.samplesperpixel not in samples.get(page.photometric, ()) or page.imagedepth > 1:
            raise ValueError("it is a TIFF that is neither a grey nor an RGB picture")
        levels = np.moveaxis(page.asarray(), page.axes.index("S"), -1) if "S" in page.axes else page.asarray()
        if page.samplesperpixel == 4:
            opacity = levels[..., 3] / (np.iinfo(levels.dtype).max if levels.dtype.kind in "iu" else 1)
            image = Image.fromarray(eight_bits(levels[..., :3]))
            image.putalpha(Image.fromarray((255 * opacity.clip(0, 1)).round().astype(np.uint8)))
        else:
            image = Image.fromarray(eight_bits(levels))
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[Tag.Orientation] = int(page.tags.valueof("Orientation", 1))
    return image
