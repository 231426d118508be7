"""Photos with a phrase that singles out one object: what a catalog of them offers, and the generated default."""

import abc
import dataclasses
from typing import Annotated, NamedTuple

import numpy as np
from jaxtyping import Bool
from msgspec import Meta

from visgym_jax.data import cache, figures
from visgym_jax.data.cache import Arrays
from visgym_jax.data.catalog import Catalog
from visgym_jax.data.images import Framing, fitted
from visgym_jax.data.sources import GENERATED, Chunk, Location, Source, chunk_of

MAX_EDGES = 8191
"""The most times that a mask may change, read row by row."""

SCENE = (640, 480)
_COLS, _ROWS, _CELL = 4, 3, 160
_RADII = {"small": (20, 35), "large": (55, 75)}
_PLACES = {
    "in the left half": (0, 1, 4, 5, 8, 9),
    "in the right half": (2, 3, 6, 7, 10, 11),
    "in the top third": (0, 1, 2, 3),
    "in the bottom third": (8, 9, 10, 11),
}


@dataclasses.dataclass(frozen=True)
class PointingSource(Source):
    sample_dir: Location = None  # By default $VIS_GYM_REFCOCO_DIR, else generated.
    splitBy: Annotated[str, Meta(pattern=r"^\w+$")] = "unc"  # Picks the file `refs(<splitBy>).p`.
    dataset_split: str | None = None  # Keep only the records that the data set puts in this split, such as "testA".
    accept_any_same_category: bool = False
    data_chunk: Chunk = None


class PointingCatalog(Catalog):
    """An item is an object, named by its `ref_id`. It has its photo's `pixels` and `size` (width, height), and:

    - `edges`: the places, counted row by row, at which its mask changes, and then padding.
    - `aim`: an (x, y) on the mask: its centroid or, if that misses, the point deepest inside.
    """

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
    def mask(self, item: int) -> Bool[np.ndarray, "height width"]:
        """The pixels on which a dot wins."""

    @abc.abstractmethod
    def photo(self, item: int) -> Arrays: ...

    def decode(self, item: int) -> Arrays:
        key = ("mask", self.source, self.options.splitBy, self.names[item], self.options.accept_any_same_category)
        return self.photo(item) | cache.fetch(key, self.stamp, lambda: _describe(self.mask(item)))


def _describe(mask: Bool[np.ndarray, "height width"]) -> Arrays:
    from scipy import ndimage

    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    if not 0 < len(edges) <= MAX_EDGES:
        raise ValueError(f"its mask has over {MAX_EDGES:,} runs" if len(edges) else "its mask is empty")
    aim = np.argwhere(mask).mean(axis=0).astype(int)
    if not mask[tuple(aim)]:
        aim = np.array(
            np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape)
        )
    padded = np.pad(edges, (0, MAX_EDGES - len(edges)), constant_values=mask.size)
    return {"edges": padded.astype(np.int32), "aim": aim[::-1].astype(np.int32)}


class _Look(NamedTuple):
    size: str
    colour: str
    shape: str


class GeneratedPointing(PointingCatalog):
    """One figure fits a size, a colour, a shape and a place. For each of the four, another fits all but that."""

    stamp = figures.VERSION

    def __init__(self, options: PointingSource, frame: tuple[int, int], framing: Framing, split: str | None) -> None:
        if options.dataset_split is not None:
            raise ValueError("dataset_split needs real data in sample_dir. For generated scenes, use `split`.")
        self.options, self.frame, self.framing = options, frame, framing
        pool = chunk_of(list(range(options.num_generated)), options.data_chunk, GENERATED)
        super().__init__(GENERATED, [str(item) for item in range(options.num_generated)], split, candidates=pool)

    def scene(self, item: int) -> tuple[str, list[figures.Figure], np.random.RandomState]:
        """The phrase, the figures with the one that it means first, and what draws the rest of the picture."""
        rng = np.random.RandomState([item, 1])
        values = (list(_RADII), list(figures.COLOURS), figures.SHAPES)

        def altered(look: _Look, field: int) -> _Look:
            return look._replace(**{look._fields[field]: figures.other_than(look[field], values[field], rng)})

        target, place = _Look(*(str(rng.choice(options)) for options in values)), str(rng.choice(list(_PLACES)))
        cells = rng.permutation(_COLS * _ROWS).tolist()
        inside, outside = ([cell for cell in cells if (cell in _PLACES[place]) == wanted] for wanted in (True, False))
        looks = {inside[0]: target, outside[0]: target} | {
            inside[1 + field]: altered(target, field) for field in range(3)
        }
        # The rest vary the others, so that the picture alone says less about which is meant.
        for cell in [cell for cell in cells if cell not in looks][: rng.randint(2, 6)]:
            look = altered(list(looks.values())[rng.randint(2, len(looks))], int(rng.randint(3)))
            looks |= {cell: look} if look != target else {}
        placed = [
            figures.in_cell((look.colour, look.shape), cell, _COLS, _CELL, rng.uniform(*_RADII[look.size]), rng)
            for cell, look in looks.items()
        ]
        return f"the {' '.join(target)} {place}", placed, rng

    def phrases(self, item: int) -> list[str]:
        return [self.scene(item)[0]]

    def mask(self, item: int) -> Bool[np.ndarray, "height width"]:
        """With `accept_any_same_category`, a figure's category is its shape."""
        target, *others = self.scene(item)[1]
        alike = [figure for figure in others if self.options.accept_any_same_category and figure.shape == target.shape]
        return np.logical_or.reduce([figure.mask(SCENE) for figure in (target, *alike)])

    def photo(self, item: int) -> Arrays:
        def draw() -> Arrays:
            _, placed, rng = self.scene(item)
            picture = figures.painted(figures.background(SCENE, rng), placed)
            return {"pixels": fitted(picture, self.frame, self.framing), "size": np.array(SCENE, np.int32)}

        return cache.fetch(("pointing", item, self.frame, self.framing), self.stamp, draw)
