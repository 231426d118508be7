"""Clips with a caption: what a data set of them offers."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from PIL import Image

from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import Location, Source
from visgym_jax.data.images import fitted
from visgym_jax.support.captions import caption_table

SIDE = 224
MAX_FRAMES = 10_000
Share = Annotated[float, Meta(ge=0, le=1)]


@dataclasses.dataclass(frozen=True)
class ClipSource(Source):
    root_dir: Location = None  # By default $VIS_GYM_VIDEO_DIR, else generated.
    video_label: str | None = None  # Keep only the clips whose caption contains this.
    sampling_strategy: Literal["distinct", "salient", "uniform"] = "distinct"
    min_frame_diff: Share = 0.1
    max_frames_to_analyze: Annotated[int, Meta(ge=2, le=MAX_FRAMES)] = MAX_FRAMES
    min_distinctness: Share = 0.0  # Leave out a clip in which two neighbouring chosen frames differ by less.


class ClipDataset(Dataset):
    """An item is a clip, with the `positions` of the frames chosen from it and their `pixels`, one above the other."""

    kind = "clip"
    options: ClipSource
    count: int
    tile: tuple[int, int]

    @property
    def form(self) -> object:
        return dataclasses.astuple(self.options), self.count, self.tile

    @property
    def item_bytes(self) -> int:
        return 3 * self.count * self.tile[0] * self.tile[1]

    @abc.abstractmethod
    def caption(self, item: int) -> str: ...

    @abc.abstractmethod
    def frames(self, item: int, positions: Sequence[int] | None) -> Arrays:
        """The item with the frames at these positions, or with those that the options choose."""

    def decode(self, item: int) -> Arrays:
        return self.frames(item, None)

    def annotate(self, item: int, arrays: Arrays) -> Arrays:
        return {"caption": caption_table([self.caption(item)])[0]}

    def with_caption(self, items: int, source: object) -> list[int]:
        """Those of the first `items` clips that `video_label` keeps."""
        wanted = self.options.video_label
        kept = [item for item in range(items) if wanted is None or wanted in self.caption(item)]
        if not kept:
            raise ValueError(f"No caption in {source} contains {wanted!r}." if items else f"{source} lists no clips.")
        return kept

    def stacked(self, frames: Sequence[Image.Image], positions: Sequence[int]) -> Arrays:
        pixels = np.concatenate([fitted(frame, self.tile, "stretch") for frame in frames])
        return {"pixels": pixels, "positions": np.array(positions, np.int32)}
