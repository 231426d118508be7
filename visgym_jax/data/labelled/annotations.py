"""Annotation files: typed JSON, COCO's masks and photos, and long lists of texts kept in arrays."""

import collections
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from jaxtyping import Bool
from msgspec import Meta

from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.names import Finder
from visgym_jax.data.files.sources import require_folder
from visgym_jax.data.images import MAX_PIXELS, Framing, fitted, read_image
from visgym_jax.support.validation import import_extra

Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Side = Annotated[int, Meta(ge=1, le=1 << 15)]


class Image(msgspec.Struct):
    id: Id
    width: Side
    height: Side
    file_name: str | None = None
    coco_url: str | None = None  # LVIS v1 has only this. It is never fetched.
    not_exhaustive_category_ids: list[Id] = []

    @property
    def name(self) -> str:
        name = self.file_name or (self.coco_url or "").rpartition("/")[2]
        if not name or Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError(f"image {self.id} needs a file_name or coco_url that names a file inside the photo folder")
        return name

    @property
    def coco_path(self) -> str:
        """Where the photo lies in COCO's own layout, such as `val2017/000000000139.jpg`, or "" if it does not say."""
        match = re.search(r"(?:^|/)(\w+/[\w-]+\.\w+)\Z", self.coco_url or "")
        return match[1] if match else ""


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Id | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")  # Left as text until its mask is wanted.
    bbox: tuple[float, float, float, float] | None = None
    iscrowd: int | bool = 0


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Meta(ge=0)]]


def stamp_of(path: Path, kind: str) -> tuple[int, int, int]:
    if not path.is_file():
        raise ValueError(f"The {kind} {str(path)!r} {'is not a file' if path.exists() else 'does not exist'}.")
    return cache.file_stamp(path)


def index_by_id(kind: str, ids: Sequence[Any]) -> dict[Any, int]:
    """The place of each id in its list."""
    places = {id_: place for place, id_ in enumerate(ids)}
    if len(places) < len(ids):
        raise ValueError(f"the {kind} id {collections.Counter(ids).most_common(1)[0][0]!r} is used more than once")
    return places


def pack_texts(name: str, texts: Iterable[Any]) -> Arrays:
    """Packs strings or bytes into one byte array and an array of offsets, which the cache can hold."""
    encoded = [text.encode() if isinstance(text, str) else text for text in texts]
    edges = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return {name: np.frombuffer(b"".join(encoded), np.uint8), f"{name}_edges": edges}


def text_at(index: Arrays, name: str, place: int) -> str:
    start, stop = index[f"{name}_edges"][place : place + 2]
    return index[name][start:stop].tobytes().decode()


def all_texts(index: Arrays, name: str) -> list[str]:
    whole, edges = index[name].tobytes(), index[f"{name}_edges"].tolist()
    return [whole[start:stop].decode() for start, stop in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def _unpack_runs(text: str) -> list[int]:
    """Decodes COCO's compressed RLE string. pycocotools would pad a short one with uninitialised memory, unchecked."""
    counts: list[int] = []
    for number in re.findall("[P-o]{0,6}[0-O]", text):  # Five bits to a character, the lowest first.
        value = sum((ord(character) - 48 & 31) << 5 * place for place, character in enumerate(number))
        value -= (ord(number[-1]) - 48 >> 4) << 5 * len(number)
        counts.append(value + (counts[-2] if len(counts) > 2 else 0))
    return counts


def decode_mask(segmentation: str, width: int, height: int) -> Bool[np.ndarray, "height width"]:
    """Decodes a COCO segmentation: a union of polygons, or a run-length encoding as a list or as a string."""
    masks = import_extra("pycocotools.mask", "coco")
    form: Any = list[list[float]] | _Runs | None
    shape = msgspec.json.decode(segmentation, type=form, strict=False)
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
    if isinstance(shape, _Runs):
        counts = _unpack_runs(shape.counts) if isinstance(shape.counts, str) else shape.counts
        if shape.size != (height, width) or sum(counts) != width * height or min(counts) < 0:
            raise ValueError(f"its run lengths do not cover a photo of {width} x {height}")
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T
    # pycocotools mistakes four numbers for a box, so short polygons are dropped. Its memory grows with an outline's
    # length, so coordinates are clipped.
    reach = 2 * max(width, height)
    polygons = [np.clip(points, -reach, reach).tolist() for points in shape or () if len(points) >= 6]
    if not polygons:
        return np.zeros((height, width), bool)
    return masks.decode(masks.merge(masks.frPyObjects(polygons, height, width))) > 0


def find_listed(folder: Path, kind: str, choices: Iterable[Sequence[str]]) -> list[str | None]:
    """For each file that annotations list, the first of its possible paths that `folder` has, or None."""
    require_folder(folder, kind)
    finder = Finder(folder)
    return [next(filter(None, map(finder.find, paths)), None) for paths in choices]


def annotated_photo(path: Path, size: np.ndarray, frame: tuple[int, int], framing: Framing) -> Arrays:
    """Reads a photo that was annotated at `size`, (width, height). A rescaled copy of the photo is accepted too."""
    width, height = size.tolist()

    def decode() -> Arrays:
        image = read_image(path, upright=False)  # COCO's coordinates refer to the pixels as stored.
        if abs(image.width * height - image.height * width) > width + height or width * height > MAX_PIXELS:
            raise ValueError(f"it is {image.width} x {image.height}, but was annotated at {width} x {height}")
        return {"pixels": fitted(image.resize((width, height)), frame, framing)}

    pixels = cache.fetch((str(path), width, height, frame, framing), cache.file_stamp(path), decode)
    return pixels | {"size": size.astype(np.int32)}
