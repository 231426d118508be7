"""Image files as people save them, read as upright 8-bit RGB."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

MAX_PIXELS = 80_000_000

# HEIC is listed, although Pillow cannot read it, so that such photos are reported and not passed over in silence.
SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF")  # Told apart by content, whatever the suffix.


def find_images(folder: Path) -> list[str]:
    """The sorted relative paths of the images under `folder`, leaving out hidden files and folders."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise ValueError(f"The photo folder {str(folder)!r} {problem}.")
    names, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = Path(parent).relative_to(folder)
        names += [(inside / name).as_posix() for name in files if name.lower().endswith(SUFFIXES) and name[0] != "."]
    if not names:
        raise ValueError(f"The photo folder {str(folder)!r} holds no images ({', '.join(SUFFIXES)}).")
    return sorted(names)


def read_image(path: Path) -> Image.Image:
    """Decodes a file, applies its EXIF orientation, scales 16 bits to 8, and lays transparency over white."""
    with Image.open(path, formats=_FORMATS) as file:
        if file.width * file.height > MAX_PIXELS:
            raise ValueError(f"{file.width} x {file.height} is over the limit of {MAX_PIXELS:,} pixels")
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip these to white.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
