"""Photos from a folder, or generated ones, each brought to the one size that a task draws from."""

import dataclasses

import numpy as np
from PIL import Image

from visgym_jax.data import cache, scenes
from visgym_jax.data.cache import Arrays
from visgym_jax.data.catalog import Catalog
from visgym_jax.data.images import Framing, find_images, fitted, read_image
from visgym_jax.data.sources import GENERATED, Location, Source, find_name, locate


@dataclasses.dataclass(frozen=True)
class PhotoSource(Source):
    sample_dir: Location = None  # By default $VIS_GYM_IMAGE_DIR, else generated.


@dataclasses.dataclass(frozen=True)
class PhotoFit:
    """What a task asks of its photos."""

    framing: Framing = "stretch"
    distinct_pieces: tuple[int, int] = (1, 1)  # Cut into these rows and columns, no two pieces may be the same.
    min_side: int = 1  # In the photo's own pixels.


class PhotoCatalog(Catalog):
    """An item has `pixels`, uint8[height, width, 3], and `size`, the (width, height) of the upright original."""

    def __init__(self, source: PhotoSource, size: tuple[int, int], fit: PhotoFit, split: str | None) -> None:
        self.options, self._size, self._fit = source, size, fit
        self._folder = locate(source.sample_dir, "VIS_GYM_IMAGE_DIR")
        if self._folder is None:
            super().__init__(GENERATED, [f"scene-{seed}" for seed in range(source.num_generated)], split)
        else:
            super().__init__(str(self._folder), find_images(self._folder), split)

    @property
    def form(self) -> object:
        return self._size, dataclasses.astuple(self._fit)

    @property
    def item_bytes(self) -> int:
        return 3 * self._size[0] * self._size[1]

    def find(self, name: str) -> int:
        return find_name(self.ids, name, self._folder, "photo", "photos")

    def decode(self, item: int) -> Arrays:
        key = (self.source, self.names[item], self.form)
        if self._folder is None:
            return cache.fetch(key, scenes.VERSION, lambda: self._prepare(scenes.draw_scene(item)))
        path = self._folder / self.names[item]
        return cache.fetch(key, cache.file_stamp(path), lambda: self._prepare(read_image(path)))

    def objection(self, arrays: Arrays) -> str | None:
        if arrays["size"].min() < self._fit.min_side:
            return f"this task needs sides of at least {self._fit.min_side} pixels"
        rows, cols = self._fit.distinct_pieces
        if rows * cols > 1:
            pieces = [piece for band in np.split(arrays["pixels"], rows) for piece in np.split(band, cols, axis=1)]
            if len({piece.tobytes() for piece in pieces}) < len(pieces):
                return f"two of its {rows} x {cols} pieces are identical, so their order could not be seen"
        return None

    def _prepare(self, image: Image.Image) -> Arrays:
        return {"pixels": fitted(image, self._size, self._fit.framing), "size": np.array(image.size, np.int32)}
