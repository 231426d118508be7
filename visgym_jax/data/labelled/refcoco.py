"""RefCOCO+ in its published layout: a pickle of phrases, COCO's `instances.json`, and a folder of photos."""

import io
import json
import pickle
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import numpy as np
from jaxtyping import Bool

from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.sources import chunk_of, locate
from visgym_jax.data.images import Framing, photo_look, pixels_digest
from visgym_jax.data.labelled import annotations
from visgym_jax.data.labelled.annotations import Annotation, Id, Image, all_texts, index_by_id, pack_texts, text_at
from visgym_jax.data.labelled.pointing import PointingDataset, PointingSource
from visgym_jax.support.files import decode_json
from visgym_jax.support.validation import import_extra, require_known

_INDEX_VERSION = 1
_UNANNOTATED = "it has no phrase, or no annotation in its photo"


class _Instances(msgspec.Struct):
    images: list[Image]
    annotations: list[Annotation]


class _Sentence(msgspec.Struct):
    sent: str


class _Ref(msgspec.Struct):
    ref_id: Id
    ann_id: Id
    image_id: Id
    sentences: list[_Sentence]
    split: str = ""


class _PlainUnpickler(pickle.Unpickler):
    """Builds lists, dictionaries, strings and numbers. A pickle can run code only by naming it, which this refuses."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names the Python object {module}.{name}, and only plain data is read")

    def persistent_load(self, pid: Any) -> NoReturn:
        raise pickle.UnpicklingError("it refers to outside objects, and only plain data is read")


def open_pointing(
    options: PointingSource, frame: tuple[int, int], framing: Framing, split: str | None
) -> PointingDataset | None:
    root = locate(options.sample_dir, "VIS_GYM_REFCOCO_DIR")
    if root is None:
        if options.dataset_split is not None:
            raise ValueError("dataset_split needs real data in sample_dir. For generated scenes, use `split`.")
        return None
    return RefCoco(root / "refcoco+", options, frame, framing, split)


def _read_refs(path: Path) -> list[_Ref]:
    try:
        records = _PlainUnpickler(io.BytesIO(path.read_bytes()), encoding="utf-8").load()  # For Python 2's strings.
        refs = sorted(msgspec.convert(records, list[_Ref]), key=lambda ref: ref.ref_id)
        index_by_id("ref", [ref.ref_id for ref in refs])
    except Exception as error:  # Unpickling raises all kinds on damaged files.
        raise ValueError(f"{path} is not a valid RefCOCO+ pickle: {error}") from None
    if not refs:
        raise ValueError(f"{path} holds no referred objects.")
    return refs


def _index(refs_file: Path, instances_file: Path) -> Arrays:
    refs = _read_refs(refs_file)
    try:
        instances = decode_json(instances_file, _Instances)
        images, objects = instances.images, instances.annotations
        if any(x.id is None for x in objects):
            raise ValueError("an annotation has no `id`")
        photos, places = (
            index_by_id("image", [x.id for x in images]),
            index_by_id("annotation", [x.id for x in objects]),
        )
        names = [image.name for image in images]
    except ValueError as error:
        raise ValueError(f"{instances_file} is not a valid COCO instances file: {error}") from None

    def place_of(ref: _Ref) -> int:
        place = places.get(ref.ann_id, -1)
        return place if place >= 0 and objects[place].image_id == ref.image_id in photos and ref.sentences else -1

    return {
        "ref_ids": np.array([ref.ref_id for ref in refs], np.int64),
        "ref_objects": np.array([place_of(ref) for ref in refs], np.int64),
        "objects": np.array(
            [(photos.get(x.image_id, -1), x.category_id, x.iscrowd) for x in objects], np.int64
        ).reshape(-1, 3),
        "sizes": np.array([(image.width, image.height) for image in images], np.int32).reshape(-1, 2),
        **pack_texts("names", names),
        **pack_texts("splits", (ref.split for ref in refs)),
        **pack_texts("phrases", (json.dumps([sentence.sent for sentence in ref.sentences]) for ref in refs)),
        **pack_texts("segmentations", (x.segmentation for x in objects)),
    }


class RefCoco(PointingDataset):
    def __init__(
        self, root: Path, options: PointingSource, frame: tuple[int, int], framing: Framing, split: str | None
    ) -> None:
        import_extra("pycocotools.mask", "coco")
        self.options, self.frame, self.framing = options, frame, framing
        folder = root / "images/mscoco/images/train2014"
        files = root / f"refs({options.splitBy}).p", root / "instances.json"
        self.stamp = _INDEX_VERSION, [annotations.stamp_of(file, "RefCOCO+ file") for file in files]
        self._index = index = cache.fetch(("refcoco", str(files[0])), self.stamp, lambda: _index(*files))

        splits, names = all_texts(index, "splits"), all_texts(index, "names")
        if options.dataset_split is not None:
            require_known("dataset_split", [options.dataset_split], sorted(set(splits)))
        pool = [item for item, name in enumerate(splits) if options.dataset_split in (None, name)]
        places = index["ref_objects"].tolist()
        photos = [names[index["objects"][place, 0]] if place >= 0 else "" for place in places]
        paths = annotations.find_listed(folder, "photo", ([photo] if photo else [] for photo in photos))
        found = Files(folder, paths, files, pixels=pixels_digest, look=photo_look)
        ref_ids, candidates = list(map(str, index["ref_ids"].tolist())), chunk_of(pool, options.data_chunk, files[0])
        super().__init__(str(root), ref_ids, split, found, candidates=candidates, origins=photos)

    def why_missing(self, item: int) -> str:
        return _UNANNOTATED if self._index["ref_objects"][item] < 0 else super().why_missing(item)

    def question(self, item: int) -> Hashable:
        return item

    def phrases(self, item: int) -> list[str]:
        return json.loads(text_at(self._index, "phrases", item))

    def photo(self, item: int) -> Arrays:
        size = self._size(item)
        return annotations.annotated_photo(self.files.path(item), size, self.frame, self.framing)

    def mask(self, item: int, sentence: int) -> Bool[np.ndarray, "height width"]:
        objects, places = self._index["objects"], [int(self._index["ref_objects"][item])]
        if self.options.accept_any_same_category:  # Crowd regions are left out, since they are not single objects.
            places += np.flatnonzero((objects == (*objects[places[0], :2], 0)).all(axis=1)).tolist()
        size = self._size(item).tolist()
        return np.logical_or.reduce(
            [annotations.decode_mask(text_at(self._index, "segmentations", x), *size) for x in places]
        )

    def _size(self, item: int) -> np.ndarray:
        if (place := self._index["ref_objects"][item]) < 0:
            raise ValueError(_UNANNOTATED)
        return self._index["sizes"][self._index["objects"][place, 0]]
