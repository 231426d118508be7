"""Photos with a category to count: what a catalog of them offers, and the generated default."""

import abc
import collections
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int8

from visgym_jax.captions import caption_table
from visgym_jax.data.banks.catalog import Catalog
from visgym_jax.data.banks.generated import Generated
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import Chunk, Location, Source
from visgym_jax.data.images import Framing, fitted
from visgym_jax.data.labelled import figures, retired
from visgym_jax.hashing import digest
from visgym_jax.runtime.memory import aligned
from visgym_jax.validation import require_known

SCENE = (640, 480)
_MAX_COUNT = 48
_LARGEST_CELL = 80
_KINDS = 6  # The number of kinds of figure in a scene.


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

    The last two are arrays if there are several questions to choose from.

    Attributes:
        categories: The name of each category.
        category_ids: What the annotations call each category.
    """

    categories: list[str]
    category_ids: Sequence[int]
    options: CountingSource
    wanted: Wanted

    @property
    def form(self) -> object:
        return dataclasses.astuple(self.options), dataclasses.astuple(self.wanted)

    @property
    def item_bytes(self) -> int:
        return 3 * self.wanted.frame[0] * self.wanted.frame[1]

    @functools.cached_property
    def vocabulary(self) -> Int8[np.ndarray, "rows bytes"]:
        table = caption_table(map(self.spoken, range(len(self.categories))))
        shared = aligned(table.shape, table.dtype)  # On CPU, the banks of all conversations then use it without a copy.
        shared[:] = table
        return shared

    def spoken(self, category: int) -> str:
        return self.categories[category].replace("_", " ")

    @abc.abstractmethod
    def image_id(self, item: int) -> int:
        """What the annotations call a photo."""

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


class GeneratedCounting(CountingCatalog, Generated):
    """Six kinds of figure: two colours in three shapes, or three in two. Each has a cell of a grid, so none overlap.

    All six kinds are drawn alike, and have different counts where the range allows. So the picture says nothing of
    which is asked about, and neither the colour nor the shape alone settles it. Any of them may be asked about, so
    learning a scene by heart gives no answer.
    """

    most_first_items = 512

    def __init__(self, options: CountingSource, wanted: Wanted, split: str | None) -> None:
        if wanted.counts[1] > _MAX_COUNT:
            raise ValueError(f"Generated scenes hold up to {_MAX_COUNT} of a kind; lower max_count, or use real data.")
        self.options, self.wanted = options, wanted
        self.categories = [" ".join(kind) for kind in figures.KINDS]
        self.category_ids = range(len(figures.KINDS))
        self._chosen = self.chosen_categories()
        # A scene depends on the options too, so a stored name must not find another scene under other options.
        self._recipe = "{}-to-{}".format(*wanted.counts) + f"-{digest(self._chosen)[:8]}" * bool(options.categories)
        self.list_items(split)

    def name(self, number: int) -> str:
        return f"kinds-{self._recipe}-{number}"

    def retired_name(self, number: int) -> str:
        return f"figures-{self._recipe}-{number}"

    def image_id(self, item: int) -> int:
        return self.number(item)

    def scene(self, item: int) -> tuple[int, int, list[figures.Figure], np.random.RandomState]:
        """The category, its count, the figures (those to count come first), and the RNG for the rest of the picture."""
        if self.is_retired(item):
            return retired.counting_scene(self.number(item), self._chosen, self.wanted.counts)
        rng, (least, most) = np.random.RandomState([item, 5]), self.wanted.counts
        category, num_colours = int(rng.choice(self._chosen)), rng.randint(2, 4)
        colour, shape = figures.KINDS[category]
        colours = figures.with_others(colour, list(figures.COLOURS), num_colours, rng)
        kinds = list(itertools.product(colours, figures.with_others(shape, figures.SHAPES, 5 - num_colours, rng)))
        counts = rng.permutation(np.resize(least + rng.permutation(most - least + 1), len(kinds))).tolist()
        crowd = [kind for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]

        side = next(n for n in range(_LARGEST_CELL, 0, -1) if (SCENE[0] // n) * (SCENE[1] // n) >= len(crowd))
        cols, rows = SCENE[0] // side, SCENE[1] // side
        # Using whole pixels and only a few angles lets figures share their cached stencils.
        radii = np.floor((side / 2 - 2) * rng.uniform(0.7, 1, len(crowd)))
        row, col = np.divmod(rng.permutation(cols * rows)[: len(crowd)], cols)
        slack = np.floor(side / 2 - radii - 2)
        x, y = np.round((np.array([col, row]) + 0.5) * side - 0.5 + rng.uniform(-1, 1, (2, len(crowd))) * slack)
        poses = np.column_stack([x, y, radii, rng.randint(0, 7, len(crowd)) * 2 * np.pi / 7]).tolist()
        placed = [figures.Figure(*kind, *pose) for kind, pose in zip(crowd, poses, strict=True)]
        return category, counts[0], placed, rng

    def decode(self, item: int) -> Arrays:
        def draw() -> Arrays:
            category, count, placed, rng = self.scene(item)
            picture = figures.painted(figures.background(SCENE, rng), placed)
            labels: dict[str, Any] = {"size": SCENE, "category": category, "count": count}
            if not self.has_retired_pool:
                tally = collections.Counter(figures.KINDS.index((f.colour, f.shape)) for f in placed)
                asked = [category] * _KINDS if self.options.categories or self.is_retired(item) else list(tally)
                labels |= {"category": asked, "count": [tally[kind] for kind in asked]}
            pixels = fitted(picture, self.wanted.frame, self.wanted.framing)
            return {"pixels": pixels} | {name: np.array(value, np.int32) for name, value in labels.items()}

        key = self.names[item], dataclasses.astuple(self.wanted), self._chosen, self.has_retired_pool
        return self.cached(item, key, figures.VERSION, draw)

    def centres(self, item: int, category: int) -> Float[np.ndarray, "objects 2"]:
        return np.reshape([(f.x, f.y) for f in self.scene(item)[2] if f.name == self.categories[category]], (-1, 2))
