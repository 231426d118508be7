"""LVIS in its published layout: one JSON file, and one or two folders of photos."""

import functools
import warnings
from collections.abc import Hashable
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float

from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.sources import chunk_of, locate
from visgym_jax.data.images import photo_look, pixels_digest
from visgym_jax.data.labelled import annotations
from visgym_jax.data.labelled.annotations import Annotation, Id, Image, all_texts, index_by_id, pack_texts, text_at
from visgym_jax.data.labelled.counting import CountingDataset, CountingSource, Wanted
from visgym_jax.support.files import decode_json

_INDEX_VERSION = 2
_COCO_FOLDERS = ("train2017", "val2017", "test2017")


class _Category(msgspec.Struct):
    id: Id
    name: str


class _File(msgspec.Struct):
    images: list[Image]
    annotations: list[Annotation]
    categories: list[_Category]


def open_counting(options: CountingSource, wanted: Wanted, split: str | None) -> CountingDataset | None:
    file = locate(options.annotation_file, "VIS_GYM_LVIS_ANNOTATION_FILE")
    folder = locate(options.sample_dir, "VIS_GYM_LVIS_DIR")
    if file is None and folder is None:
        return None
    if file is None or folder is None:
        raise ValueError("Counting on real data needs both annotation_file, the LVIS JSON, and sample_dir, its photos.")
    return Lvis(file, folder, options, wanted, split)


def read_index(file: Path) -> Arrays:
    """The file as arrays, with its photos in order of id. It is parsed once, and then read from the cache."""
    stamp = _INDEX_VERSION, annotations.stamp_of(file, "annotation file")
    try:
        return cache.fetch(("lvis", str(file)), stamp, lambda: _index(decode_json(file, _File)))
    except ValueError as error:
        raise ValueError(f"{file} is not a valid LVIS annotation file: {error}") from None


def _index(file: _File) -> Arrays:
    images = sorted(file.images, key=lambda image: image.id)
    photos, categories = (
        index_by_id("image", [x.id for x in images]),
        index_by_id("category", [x.id for x in file.categories]),
    )
    index_by_id("annotation", [x.id for x in file.annotations if x.id is not None])
    index_by_id("image file", [image.name for image in images])
    try:
        pairs = np.array(
            [photos[x.image_id] * len(categories) + categories[x.category_id] for x in file.annotations], np.int64
        )
    except KeyError as error:
        raise ValueError(f"an annotation has the image_id or category_id {error}, which is not listed") from None
    # COCO's crowd regions, whose objects are not annotated one by one.
    crowds = np.array([bool(x.iscrowd) for x in file.annotations], bool)
    partial = [
        photos[image.id] * len(categories) + categories[id_]
        for image in images
        for id_ in image.not_exhaustive_category_ids
        if id_ in categories
    ]
    return {
        "image_ids": np.array(list(photos), np.int64),
        "sizes": np.array([(image.width, image.height) for image in images], np.int32).reshape(-1, 2),
        "category_ids": np.array(list(categories), np.int64),
        "pairs": np.where(crowds, -1, pairs),  # For each annotation, photo * len(categories) + category.
        "partial": np.concatenate([np.array(partial, np.int64), pairs[crowds]]),
        "boxes": np.array([x.bbox or (np.nan,) * 4 for x in file.annotations], np.float32).reshape(-1, 4),
        **pack_texts("names", (image.name for image in images)),
        **pack_texts("coco_paths", (image.coco_path for image in images)),
        **pack_texts("categories", (category.name for category in file.categories)),
        **pack_texts("segmentations", (x.segmentation for x in file.annotations)),
    }


def questions(index: Arrays, counts: tuple[int, int], categories: list[int], exhaustive: bool) -> np.ndarray:
    """For each photo, the (category, count) to ask about: the first qualifying one in the file, or (0, 0) if none."""
    pairs, first, count = np.unique(index["pairs"], return_index=True, return_counts=True)
    photo, category = np.divmod(pairs, max(1, len(index["category_ids"])))
    qualifies = (pairs >= 0) & (count >= counts[0]) & (count <= counts[1]) & np.isin(category, categories)
    if exhaustive:
        qualifies &= ~np.isin(pairs, index["partial"])
    in_file_order = np.flatnonzero(qualifies)[np.argsort(first[qualifies])]
    chosen = in_file_order[np.unique(photo[in_file_order], return_index=True)[1]]
    asked = np.zeros((len(index["image_ids"]), 2), np.int32)
    asked[photo[chosen]] = np.stack([category[chosen], count[chosen]], axis=1)
    return asked


def _possible_paths(folder: Path, name: str, coco_path: str) -> list[str]:
    """One file's photos may be in both `train2017` and `val2017`. The folder may be either, or the one above them."""
    if not coco_path:
        return [name]
    part, _, coco_name = coco_path.partition("/")
    beside = [f"../{coco_path}"] if folder.name != part and folder.name in _COCO_FOLDERS else []
    return [name, coco_path, coco_name, *beside]


class Lvis(CountingDataset):
    def __init__(self, file: Path, folder: Path, options: CountingSource, wanted: Wanted, split: str | None) -> None:
        self.options, self.wanted, self._index = options, wanted, read_index(file)
        self.categories = all_texts(self._index, "categories")
        self.category_ids = self._index["category_ids"].tolist()
        self._questions = questions(self._index, wanted.counts, self.chosen_categories(), options.require_exhaustive)
        pool = np.flatnonzero(self._questions[:, 1]).tolist()
        if not pool:
            raise ValueError(
                "No photo in {} has from {} to {} objects of one category that passes `categories` and "
                "`require_exhaustive`.".format(file, *wanted.counts)
            )
        names = all_texts(self._index, "names")
        choices = map(functools.partial(_possible_paths, folder), names, all_texts(self._index, "coco_paths"))
        paths = annotations.find_listed(folder, "photo", choices)
        files = Files(folder, paths, [file], pixels=pixels_digest, look=photo_look)
        candidates = chunk_of(pool, options.data_chunk, file)
        super().__init__(str(file), names, split, files, candidates=candidates)

    def question(self, item: int) -> Hashable:
        return *self._questions[item].tolist(), *self._index["sizes"][item].tolist()

    def decode(self, item: int) -> Arrays:
        path, size = self.files.path(item), self._index["sizes"][item]
        category, count = map(np.asarray, self._questions[item])
        photo = annotations.annotated_photo(path, size, self.wanted.frame, self.wanted.framing)
        return photo | {"category": category, "count": count}

    def image_id(self, item: int) -> int:
        return int(self._index["image_ids"][item])

    def centres(self, item: int, category: int) -> Float[np.ndarray, "objects 2"]:
        """The mean of each mask's pixels, or else the centre of its box, or else that of the photo."""
        size, centres = self._index["sizes"][item], []
        for place in np.flatnonzero(self._index["pairs"] == item * len(self.categories) + category).tolist():
            box = self._index["boxes"][place]
            centre = box[:2] + box[2:] / 2 if np.isfinite(box).all() else size / 2
            try:
                mask = annotations.decode_mask(text_at(self._index, "segmentations", place), *size.tolist())
                centre = np.argwhere(mask).mean(axis=0)[::-1] if mask.any() else centre
            except ValueError as error:
                warnings.warn(
                    f"A mask of {self.names[item]!r} in {self.source} is marked at its box: {error}", stacklevel=1
                )
            centres.append(centre)
        return np.reshape(centres, (-1, 2))
