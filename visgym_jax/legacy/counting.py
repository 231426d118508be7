"""The scenes to count that earlier releases generated."""

import collections
import itertools
from typing import Any

import numpy as np
from jaxtyping import Float

from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.images import fitted
from visgym_jax.data.labelled.counting import CountingDataset, CountingSource, Wanted
from visgym_jax.legacy.earlier import EarlierItems
from visgym_jax.legacy.generators import figures, first_figures
from visgym_jax.support.hashing import digest

SCENE = (640, 480)
_LARGEST_CELL = 80
_KINDS = 6  # The number of kinds of figure in a scene.


class EarlierCounting(EarlierItems, CountingDataset):
    """Six kinds of figure: two colours in three shapes, or three in two. Each has a cell of a grid."""

    def __init__(self, options: CountingSource, wanted: Wanted) -> None:
        super().__init__()
        self.options, self.wanted = options, wanted
        self.categories = [" ".join(kind) for kind in figures.KINDS]
        self.category_ids = range(len(figures.KINDS))
        wanted_names = options.categories or self.categories
        self._chosen = [place for place, name in enumerate(self.categories) if name in wanted_names]
        # A scene depends on the options too, so a stored name must not find another scene under other options.
        self._recipe = "{}-to-{}".format(*wanted.counts) + f"-{digest(self._chosen)[:8]}" * bool(options.categories)

    def name_in(self, revision: int, seed: int) -> str:
        return f"{'figures' if revision == 1 else 'kinds'}-{self._recipe}-{seed}"

    def image_id(self, item: int) -> int:
        return self.revision_and_seed(item)[1]

    def scene(self, item: int) -> tuple[int, int, list[figures.Figure], np.random.RandomState]:
        """The category, its count, the figures (those to count come first), and the RNG for the rest of the picture."""
        revision, seed = self.revision_and_seed(item)
        if revision == 1:
            return first_figures.counting_scene(seed, self._chosen, self.wanted.counts)
        rng, (least, most) = np.random.RandomState([seed, 5]), self.wanted.counts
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
        category, _, placed, rng = self.scene(item)
        picture = figures.painted(figures.background(SCENE, rng), placed)
        tally = collections.Counter(figures.KINDS.index((f.colour, f.shape)) for f in placed)
        asked = [category] * _KINDS if self.options.categories or self.revision_and_seed(item)[0] == 1 else list(tally)
        labels: dict[str, Any] = {"size": SCENE, "category": asked, "count": [tally[kind] for kind in asked]}
        pixels = fitted(picture, self.wanted.frame, self.wanted.framing)
        return {"pixels": pixels} | {name: np.array(value, np.int32) for name, value in labels.items()}

    def centres(self, item: int, category: int) -> Float[np.ndarray, "objects 2"]:
        return np.reshape([(f.x, f.y) for f in self.scene(item)[2] if f.name == self.categories[category]], (-1, 2))
