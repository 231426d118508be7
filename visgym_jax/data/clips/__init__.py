"""Clips with a caption: what a catalog of them offers, and the generated default."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from PIL import Image, ImageDraw

from visgym_jax.captions import caption_table
from visgym_jax.data.banks.catalog import Catalog
from visgym_jax.data.banks.generated import Generated
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import GENERATED, Location, Source
from visgym_jax.data.images import fitted
from visgym_jax.data.labelled import figures
from visgym_jax.data.labelled.figures import Figure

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


class ClipCatalog(Catalog):
    """An item is a clip, with the `positions` of the frames chosen from it and their `pixels`, one above the other."""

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
        """Those of the first `items` ids that `video_label` keeps."""
        wanted = self.options.video_label
        kept = [item for item in range(items) if wanted is None or wanted in self.caption(item)]
        if not kept:
            raise ValueError(f"No caption in {source} contains {wanted!r}." if items else f"{source} lists no clips.")
        return kept

    def stacked(self, frames: Sequence[Image.Image], positions: Sequence[int]) -> Arrays:
        pixels = np.concatenate([fitted(frame, self.tile, "stretch") for frame in frames])
        return {"pixels": pixels, "positions": np.array(positions, np.int32)}


_LENGTH = 240  # Frames in a generated clip.
_MOTIONS = (
    ("the {} moves to the right", "the {} moves to the left"),
    ("the {} moves down", "the {} moves up"),
    ("the {} moves toward the {}", "the {} moves away from the {}"),
    ("the {} grows", "the {} shrinks"),
    ("the {} fills up", "the {} empties"),
)


class GeneratedClips(ClipCatalog, Generated):
    """One thing changes steadily among still figures. Each motion also runs backwards, so the caption is needed."""

    most_first_items = 512

    def __init__(self, options: ClipSource, count: int, tile: tuple[int, int], split: str | None) -> None:
        self.options, self.count, self.tile = options, count, tile
        self.list_items(split)

    def name(self, number: int) -> str:
        return f"clip-{number}"

    def admitted(self, count: int) -> list[int]:
        return self.with_caption(count, GENERATED)

    def _plot(self, item: int) -> tuple[int, bool, list[tuple[str, str]], np.random.RandomState]:
        """The motion, whether it runs backwards, the kinds of the actor and the still figures, and the RNG."""
        rng = np.random.RandomState([item, 2])
        colours = rng.permutation(list(figures.COLOURS))[: rng.randint(3, 6)].tolist()
        return (
            int(rng.randint(len(_MOTIONS))),
            rng.random() < 0.5,
            [(c, figures.random_kind(rng)[1]) for c in colours],
            rng,
        )

    def caption(self, item: int) -> str:
        motion, backwards, kinds, _ = self._plot(item)
        actor = f"{kinds[0][0]} bar" if motion == 4 else " ".join(kinds[0])
        return _MOTIONS[motion][backwards].format(actor, " ".join(kinds[1]))

    def frames(self, item: int, positions: Sequence[int] | None) -> Arrays:
        key = (self.names[item], self.count, self.tile, positions)
        return self.cached(item, key, figures.VERSION, lambda: self._draw(item, positions))

    def _draw(self, item: int, positions: Sequence[int] | None) -> Arrays:
        motion, backwards, (actor, *still), rng = self._plot(item)
        backdrop = figures.background((SIDE, SIDE), rng)
        heading = (1, 1j, 1j ** rng.randint(4), 1, 1j ** rng.randint(4))[motion]
        lane, radius, angle = rng.uniform(-22, 22), rng.uniform(16, 22), rng.uniform(0, 6.3)

        def at(along: float, across: float) -> tuple[float, float]:
            point = complex(along, across) * heading
            return SIDE / 2 + point.real, SIDE / 2 + point.imag

        spots = [(rng.uniform(-4, 4) + along, across) for along in (-60, 0, 60) for across in (-88, 88)]
        spots = [(90, lane)] * (motion == 2) + [spots[index] for index in rng.permutation(6)]
        scenery = [
            Figure(*kind, *at(*spot), rng.uniform(11, 17), rng.uniform(0, 6.3))
            for kind, spot in zip(still, spots, strict=False)
        ]
        backdrop = figures.painted(backdrop, scenery)

        def frame(time: float) -> Image.Image:
            if motion == 4:
                picture = backdrop.copy()
                for end, outline, fill in (
                    (-84 + 168 * time, None, figures.COLOURS[actor[0]]),
                    (84, (70, 70, 70), None),
                ):
                    corners = [
                        at(along, lane + across) for along, across in ((-84, -14), (end, -14), (end, 14), (-84, 14))
                    ]
                    ImageDraw.Draw(picture).polygon(corners, fill, outline, 2)
                return picture
            spot, size = (at(3 * lane / 2, 0), 10 + 56 * time) if motion == 3 else (at(-85 + 132 * time, lane), radius)
            return figures.painted(backdrop, [Figure(*actor, *spot, size, angle)])

        # Stratified sampling, away from the ends of each stratum, so that neighbouring frames always differ plainly.
        chosen = (
            ((np.arange(self.count) + rng.uniform(0.2, 0.8, self.count)) * _LENGTH / self.count).astype(int).tolist()
        )
        times = np.clip(positions or chosen, 0, _LENGTH - 1) / (_LENGTH - 1)
        return self.stacked([frame(1 - time if backwards else time) for time in times], positions or chosen)
