"""Photos from a folder, each brought to the one size that a task draws from."""

import dataclasses
from pathlib import Path
from typing import get_args

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.names import canonical_order
from visgym_jax.data.files.sources import Location, Source, find_files, find_name, locate
from visgym_jax.data.images import SUFFIXES, Framing, fitted, photo_look, pixels_digest, read_image
from visgym_jax.support.validation import require_known

FAINT = 8  # Levels of colour. Noise and compression leave this much in a blank photo.
THUMBNAIL_SIDE = 64  # A photo is shrunk to this side before it is judged, which averages out its noise.


@dataclasses.dataclass(frozen=True)
class PhotoSource(Source):
    sample_dir: Location = None  # By default $VIS_GYM_IMAGE_DIR, else generated.


@dataclasses.dataclass(frozen=True)
class PhotoFit:
    """What a task asks of its photos."""

    framing: Framing = "stretch"  #: `"stretch"`, `"crop"` (the central square), `"letterbox"` or `"pad"`.
    distinct_pieces: tuple[int, int] = (1, 1)  #: Cut into these rows and columns, no two pieces may be the same.
    min_side: int = 1  #: In the photo's own pixels.
    not_blank: bool = False  #: Whether to reject a blank photo.
    has_way_up: bool = False  #: Whether to reject a photo whose inscribed disc looks the same upside down.

    def __post_init__(self) -> None:
        require_known("framing", [self.framing], get_args(Framing))


class PhotoDataset(Dataset):
    """An item has `pixels`, uint8[height, width, 3], and `size`, the (width, height) of the upright original."""

    def __init__(self, source: PhotoSource, size: tuple[int, int], fit: PhotoFit) -> None:
        self.options, self._size, self._fit = source, size, fit

    @property
    def form(self) -> object:
        return self._size, dataclasses.astuple(self._fit)

    @property
    def item_bytes(self) -> int:
        return 3 * self._size[0] * self._size[1]

    def objection(self, arrays: Arrays) -> str | None:
        if arrays["size"].min() < self._fit.min_side:
            return f"this task needs sides of at least {self._fit.min_side} pixels"
        if self._fit.not_blank and np.ptp(_thumbnail(arrays["pixels"]), axis=(0, 1)).max() <= FAINT:
            return "it is blank, so there would be nothing to see; filter_instances=False keeps it"
        if self._fit.has_way_up and not _has_way_up(_thumbnail(arrays["pixels"])):
            return "its round cut-out is blank or looks the same upside down; filter_instances=False keeps it"
        rows, cols = self._fit.distinct_pieces
        if rows * cols > 1:
            pieces = [piece for band in np.split(arrays["pixels"], rows) for piece in np.split(band, cols, axis=1)]
            if len({piece.tobytes() for piece in pieces}) < len(pieces):
                return f"two of its {rows} x {cols} pieces are identical, so their order could not be seen"
        return None

    def _prepare(self, image: Image.Image, size: tuple[int, int] | None = None) -> Arrays:
        """`size` is that of the original, if `image` is a smaller copy."""
        pixels = fitted(image, self._size, self._fit.framing)
        return {"pixels": pixels, "size": np.array(size or image.size, np.int32)}


class PhotoFolder(PhotoDataset):
    def __init__(
        self, folder: Path, source: PhotoSource, size: tuple[int, int], fit: PhotoFit, split: str | None
    ) -> None:
        super().__init__(source, size, fit)
        self._folder = folder
        names, others = find_files(folder, SUFFIXES, "photo", "images")
        files = Files(folder, names, passed_over=others, pixels=pixels_digest, look=photo_look)
        Dataset.__init__(self, str(folder), names, split, files, candidates=canonical_order(names))

    def decode(self, item: int) -> Arrays:
        key, path = (self.source, self.names[item], self.form), self._folder / self.names[item]
        return cache.fetch(key, cache.file_stamp(path), lambda: self._prepare(read_image(path)))

    def find(self, name: str) -> int:
        return self.item(find_name(self.places, name, self._folder, self.kind))


class ThumbnailFolder(PhotoFolder):
    """An item also has a `thumbnail`, uint8[64, 64, 3], which is the same whatever the size of its `pixels`."""

    @property
    def form(self) -> object:
        return super().form, THUMBNAIL_SIDE

    @property
    def item_bytes(self) -> int:
        return super().item_bytes + 3 * THUMBNAIL_SIDE**2

    def _prepare(self, image: Image.Image, size: tuple[int, int] | None = None) -> Arrays:
        thumbnail = image.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
        return super()._prepare(image, size) | {"thumbnail": np.asarray(thumbnail)}


def photo_folder(source: PhotoSource) -> Path | None:
    return locate(source.sample_dir, "VIS_GYM_IMAGE_DIR")


def open_photos(source: PhotoSource, size: tuple[int, int], fit: PhotoFit, split: str | None) -> PhotoFolder | None:
    folder = photo_folder(source)
    return PhotoFolder(folder, source, size, fit, split) if folder else None


def _thumbnail(pixels: UInt8[np.ndarray, "height width 3"]) -> UInt8[np.ndarray, "side side 3"]:
    side = min(THUMBNAIL_SIDE, *pixels.shape[:2])
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR))


def _has_way_up(pixels: UInt8[np.ndarray, "side side 3"]) -> bool:
    y, x = np.indices(pixels.shape[:2]) - (len(pixels) - 1) / 2
    disc = np.hypot(x, y) <= len(pixels) / 2 - 1
    return abs(pixels.astype(int) - pixels[::-1, ::-1])[disc].max() > FAINT
