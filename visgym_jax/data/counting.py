"""Photos with a category to count: what a catalog of them offers, and the generated default."""

import abc
import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from visgym_jax.data import cache, figures
from visgym_jax.data.cache import Arrays
from visgym_jax.data.catalog import Catalog
from visgym_jax.data.images import Framing, fitted
from visgym_jax.data.sources import GENERATED, Chunk, Location, Source, chunk_of
from visgym_jax.hashing import digest
from visgym_jax.validation import require_known

SCENE = (640, 480)
_COLS, _ROWS, _CELL = 8, 6, 80


@dataclasses.dataclass(frozen=True)
class CountingSource(Source):
    annotation_file: Location = None  # By default $VIS_GYM_LVIS_ANNOTATION_FILE, else generated.
    sample_dir: Location = None  # By default $VIS_GYM_LVIS_DIR.
    require_exhaustive: bool = True
    categories: list[str] | None = None
    data_chunk: Chunk = None


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What the task asks of the items."""

    counts: tuple[int, int]  # The least and the most.
    frame: tuple[int, int]
    framing: Framing


class CountingCatalog(Catalog):
    """An item is a photo. It has `pixels`, `size` (width, height), and the `category` to count with its `count`.

    Attributes:
        categories: The name of each category.
        category_ids, image_ids: What the annotations call each category and each photo.
    """

    categories: list[str]
    category_ids: Sequence[int]
    image_ids: Sequence[int]
    options: CountingSource
    wanted: Wanted

    @property
    def form(self) -> object:
        return dataclasses.astuple(self.options), dataclasses.astuple(self.wanted)

    @property
    def item_bytes(self) -> int:
        return 3 * self.wanted.frame[0] * self.wanted.frame[1]

    @abc.abstractmethod
    def centres(self, item: int, category: int) -> Float[np.ndarray, "objects 2"]:
        """The (x, y) of each object of a category in a photo."""

    def chosen_categories(self) -> list[int]:
        if self.options.categories is None:
            return list(range(len(self.categories)))
        if not self.options.categories:
            raise ValueError("`categories` is empty; leave it out to use them all.")
        require_known("category", self.options.categories, self.categories)
        return [place for place, name in enumerate(self.categories) if name in self.options.categories]


class GeneratedCounting(CountingCatalog):
    """Figures of one colour and shape among others. Each has a cell of a grid to itself, so none overlap."""

    def __init__(self, options: CountingSource, wanted: Wanted, split: str | None) -> None:
        if wanted.counts[1] > _COLS * _ROWS:
            raise ValueError(f"Generated scenes hold up to {_COLS * _ROWS} objects; lower max_count, or use real data.")
        self.options, self.wanted = options, wanted
        self._kinds = list(itertools.product(figures.COLOURS, figures.SHAPES))
        self.categories = [" ".join(kind) for kind in self._kinds]
        self.category_ids, self.image_ids = range(len(self._kinds)), range(options.num_generated)
        self._chosen = self.chosen_categories()
        pool = chunk_of(list(self.image_ids), options.data_chunk, GENERATED)
        # A scene depends on the options too, so a stored name must not find another scene under other options.
        recipe = "{}-to-{}".format(*wanted.counts) + (f"-{digest(self._chosen)[:8]}" if options.categories else "")
        super().__init__(GENERATED, [f"figures-{recipe}-{item}" for item in self.image_ids], split, candidates=pool)

    def scene(self, item: int) -> tuple[int, int, list[figures.Figure], np.random.RandomState]:
        """The category, its count, the figures with those to count first, and what draws the rest of the picture."""
        rng = np.random.RandomState([item, 3])
        least, most = self.wanted.counts
        category, count = int(rng.choice(self._chosen)), rng.randint(least, most + 1)
        colour, shape = self._kinds[category]
        kinds = [(colour, shape)] * count
        decoys = min(rng.randint(16), _COLS * _ROWS - count)
        for index in range(decoys):  # Every other one shares a colour or a shape.
            other = (
                figures.other_than(colour, list(figures.COLOURS), rng),
                figures.other_than(shape, figures.SHAPES, rng),
            )
            kinds.append(other if index % 2 else ((colour, other[1]), (other[0], shape))[rng.randint(2)])
        cells = rng.permutation(_COLS * _ROWS)
        placed = [
            figures.in_cell(kind, cell, _COLS, _CELL, rng.uniform(12, 32), rng)
            for kind, cell in zip(kinds, cells, strict=False)
        ]
        return category, count, placed, rng

    def decode(self, item: int) -> Arrays:
        def draw() -> Arrays:
            category, count, placed, rng = self.scene(item)
            picture = figures.painted(figures.background(SCENE, rng), placed)
            labels = {"size": SCENE, "category": category, "count": count}
            pixels = fitted(picture, self.wanted.frame, self.wanted.framing)
            return {"pixels": pixels} | {name: np.array(value, np.int32) for name, value in labels.items()}

        return cache.fetch((self.names[item], dataclasses.astuple(self.wanted), self._chosen), figures.VERSION, draw)

    def centres(self, item: int, category: int) -> Float[np.ndarray, "objects 2"]:
        return np.reshape([(f.x, f.y) for f in self.scene(item)[2] if f.name == self.categories[category]], (-1, 2))
