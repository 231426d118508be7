"""Photos with a phrase that singles out one object: what a data set of them offers."""

import abc
import dataclasses
from typing import Annotated

import numpy as np
from jaxtyping import Bool, Int
from msgspec import Meta

from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import Chunk, Location, Source
from visgym_jax.data.images import Framing
from visgym_jax.support.captions import caption_table

MAX_EDGES = 8191
"""The most edges in a run-length encoded mask. An edge is a pixel at which the mask changes, read row by row."""

MAX_PHRASES = 16


@dataclasses.dataclass(frozen=True)
class PointingSource(Source):
    sample_dir: Location = None  # By default $VIS_GYM_REFCOCO_DIR, else generated.
    splitBy: Annotated[str, Meta(pattern=r"^\w+$")] = "unc"  # Picks the file `refs(<splitBy>).p`.
    dataset_split: str | None = None  # Keep only the records that the data set puts in this split, such as "testA".
    accept_any_same_category: bool = False
    data_chunk: Chunk = None


class PointingDataset(Dataset):
    """An item is an object, named by its `ref_id`. It has its photo's `pixels` and `size` (width, height), and:

    - `edges`: the places, counted row by row, at which its mask changes, and then padding.
    - `aim`: an (x, y) on the mask: its centroid or, if that misses, the point deepest inside.

    An item may also be a scene with a phrase for each thing. Then `aim` has an (x, y) for each phrase, and `edges`
    runs over a number of masks, `layers`, one below the other. Phrase n has mask n modulo that number.
    """

    kind = "ref_id"
    options: PointingSource
    frame: tuple[int, int]
    framing: Framing
    stamp: object  # What changes when the masks do.

    @property
    def form(self) -> object:
        return dataclasses.astuple(self.options), self.frame, self.framing

    @property
    def item_bytes(self) -> int:
        return 3 * self.frame[0] * self.frame[1] + 4 * MAX_EDGES

    @abc.abstractmethod
    def phrases(self, item: int) -> list[str]: ...

    @abc.abstractmethod
    def mask(self, item: int, sentence: int) -> Bool[np.ndarray, "height width"]:
        """The pixels on which a dot wins."""

    @abc.abstractmethod
    def photo(self, item: int) -> Arrays: ...

    def decode(self, item: int) -> Arrays:
        key = ("mask", self.source, self.options.splitBy, self.names[item], self.options.accept_any_same_category)
        return self.photo(item) | cache.fetch(key, self.stamp, lambda: describe_mask(self.mask(item, 0)))

    def annotate(self, item: int, arrays: Arrays) -> Arrays:
        """The first 16 phrases, and the share of the photo that each one's mask covers."""
        pixels, layers = int(arrays["size"].prod()), int(arrays.get("layers", 1))
        starts, ends = np.append(arrays["edges"], layers * pixels).reshape(-1, 2).T
        areas = np.bincount(starts // pixels, ends - starts, layers + 1)[:layers] / pixels
        phrases = caption_table(self.phrases(item)[:MAX_PHRASES], MAX_PHRASES)
        return {"phrases": phrases, "areas": np.resize(areas, MAX_PHRASES).astype(np.float32)}


def describe_mask(mask: Bool[np.ndarray, "height width"]) -> Arrays:
    return {"edges": padded_edges(np.flatnonzero(np.diff(mask.ravel(), prepend=False)), mask.size), "aim": aim_at(mask)}


def padded_edges(edges: Int[np.ndarray, " edges"], end: int) -> Int[np.ndarray, " most"]:
    if not 0 < len(edges) <= MAX_EDGES:
        raise ValueError(f"its mask has over {MAX_EDGES:,} runs" if len(edges) else "its mask is empty")
    return np.pad(edges, (0, MAX_EDGES - len(edges)), constant_values=end).astype(np.int32)


def aim_at(mask: Bool[np.ndarray, "height width"]) -> Int[np.ndarray, " 2"]:
    from scipy import ndimage

    aim = np.argwhere(mask).mean(axis=0).astype(int)
    if not mask[tuple(aim)]:
        aim = np.array(
            np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape)
        )
    return aim[::-1].astype(np.int32)
