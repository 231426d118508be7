"""Photos with a category to count: what a data set of them offers."""

import abc
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import Chunk, Location, Source
from visgym_jax.data.images import Framing
from visgym_jax.runtime.memory import aligned
from visgym_jax.support.captions import caption_table
from visgym_jax.support.validation import require_known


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


class CountingDataset(Dataset):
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
    def atlas(self) -> Arrays:
        table = caption_table(map(self.spoken, range(len(self.categories))))
        shared = aligned(table.shape, table.dtype)  # On CPU, the banks of all conversations then use it without a copy.
        shared[:] = table
        return {"vocabulary": shared}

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
