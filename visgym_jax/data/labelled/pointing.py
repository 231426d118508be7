"""Photos with a phrase that singles out one object: what a catalog of them offers, and the generated default."""

import abc
import dataclasses
import itertools
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from jaxtyping import Bool, Float, Int
from msgspec import Meta

from visgym_jax.captions import caption_table
from visgym_jax.data.banks.catalog import Catalog
from visgym_jax.data.banks.generated import Generated
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.sources import Chunk, Location, Source
from visgym_jax.data.images import Framing, fitted
from visgym_jax.data.labelled import figures, retired

MAX_EDGES = 8191
"""The most edges in a run-length encoded mask. An edge is a pixel at which the mask changes, read row by row."""

SCENE = (640, 480)
_RADII = {"large": (49, 60), "small": (20, 30)}
_FIGURES = 16
_GAP = 4  # The least gap in pixels between two figures, and between a figure and the edge of its place.
_FIRST_REF_ID = 1_000_000  # Lower ids belong to the retired items.

# A scene uses one pair of places. Each is (left, top, right, bottom).
_PLACES = (
    {"left half": (0, 0, 320, 480), "right half": (320, 0, 640, 480)},
    {"top third": (0, 0, 640, 160), "bottom third": (0, 320, 640, 480)},
)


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

    A generated item is a scene with a phrase for each figure. Then `aim` has an (x, y) for each phrase, and `edges`
    runs over a number of masks, `layers`, one below the other. Phrase n has mask n modulo that number.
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
    def mask(self, item: int, sentence: int) -> Bool[np.ndarray, "height width"]:
        """The pixels on which a dot wins."""

    @abc.abstractmethod
    def photo(self, item: int) -> Arrays: ...

    def decode(self, item: int) -> Arrays:
        key = ("mask", self.source, self.options.splitBy, self.names[item], self.options.accept_any_same_category)
        return self.photo(item) | cache.fetch(key, self.stamp, lambda: _describe(self.mask(item, 0)))

    def annotate(self, item: int, arrays: Arrays) -> Arrays:
        """The first 16 phrases, and the share of the photo that each one's mask covers."""
        pixels, layers = int(arrays["size"].prod()), int(arrays.get("layers", 1))
        starts, ends = np.append(arrays["edges"], layers * pixels).reshape(-1, 2).T
        areas = np.bincount(starts // pixels, ends - starts, layers + 1)[:layers] / pixels
        phrases = caption_table(self.phrases(item)[:_FIGURES], _FIGURES)
        return {"phrases": phrases, "areas": np.resize(areas, _FIGURES).astype(np.float32)}


def _describe(mask: Bool[np.ndarray, "height width"]) -> Arrays:
    return {"edges": _padded(np.flatnonzero(np.diff(mask.ravel(), prepend=False)), mask.size), "aim": _aim(mask)}


def _padded(edges: Int[np.ndarray, " edges"], end: int) -> Int[np.ndarray, " most"]:
    if not 0 < len(edges) <= MAX_EDGES:
        raise ValueError(f"its mask has over {MAX_EDGES:,} runs" if len(edges) else "its mask is empty")
    return np.pad(edges, (0, MAX_EDGES - len(edges)), constant_values=end).astype(np.int32)


def _aim(mask: Bool[np.ndarray, "height width"]) -> Int[np.ndarray, " 2"]:
    from scipy import ndimage

    aim = np.argwhere(mask).mean(axis=0).astype(int)
    if not mask[tuple(aim)]:
        aim = np.array(
            np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape)
        )
    return aim[::-1].astype(np.int32)


def _describe_figures(placed: list[figures.Figure], layers: int) -> Arrays:
    """Like `_describe` for a whole scene, but computed from each figure's small stencil instead of a full mask."""
    edges, aims = [], []
    for number, figure in enumerate(placed):
        stencil, (left, top) = figure.stencil()
        patch = np.asarray(stencil) >= 128
        y, x = np.nonzero(np.diff(patch, prepend=False, append=False))
        edges.append((number % layers * SCENE[1] + top + y) * SCENE[0] + left + x)
        aims.append(_aim(patch) + np.array([left, top], np.int32))
    padded = _padded(np.sort(np.concatenate(edges)), layers * SCENE[0] * SCENE[1])
    return {"edges": padded, "aim": np.resize(aims, (_FIGURES, 2)), "layers": np.array(layers, np.int32)}


def _scattered(
    radii: Float[np.ndarray, " discs"], box: tuple[int, ...], rng: np.random.RandomState
) -> Float[np.ndarray, "discs 2"]:
    """Places discs in a box without overlap, by rejection sampling. It starts over if a disc finds no room."""
    centres = np.zeros((0, 2))
    while len(centres) < len(radii):
        reach = radii[len(centres)] + _GAP
        tries = rng.uniform(np.add(box[:2], reach), np.subtract(box[2:], reach), (64, 2))
        is_free = (np.linalg.norm(tries[:, None] - centres, axis=-1) >= reach + radii[: len(centres)]).all(axis=1)
        centres = np.vstack([centres, tries[is_free.argmax()]]) if is_free.any() else centres[:0]
    return centres


def _plot(item: int) -> tuple[list[tuple[str, str, str]], Mapping[str, tuple[int, ...]], np.random.RandomState]:
    """A scene's looks (size, colour and shape), its two places, and the RNG for the rest of the picture."""
    rng = np.random.RandomState([item, 6])
    colours, shapes = (rng.permutation(list(values))[:2].tolist() for values in (figures.COLOURS, figures.SHAPES))
    looks = list(itertools.product(_RADII, colours, shapes))  # Large figures are placed first, while there is room.
    return looks, _PLACES[rng.randint(len(_PLACES))], rng


class GeneratedPointing(PointingCatalog, Generated):
    """Sixteen figures: each combination of two sizes, two colours, two shapes and two places.

    Any of them may be meant, so the picture says nothing of which, and each word of the phrase halves the rest.
    """

    stamp = figures.VERSION
    most_first_items = 256

    def __init__(self, options: PointingSource, frame: tuple[int, int], framing: Framing, split: str | None) -> None:
        if options.dataset_split is not None:
            raise ValueError("dataset_split needs real data in sample_dir. For generated scenes, use `split`.")
        self.options, self.frame, self.framing = options, frame, framing
        self.list_items(split)

    def name(self, number: int) -> str:
        return str(_FIRST_REF_ID + number)

    def retired_name(self, number: int) -> str:
        return str(number)

    def scene(self, item: int) -> tuple[list[str], list[figures.Figure], np.random.RandomState]:
        """The phrases, their figures (whose two shapes alternate), and the RNG for the rest of the picture."""
        if self.is_retired(item):
            phrase, *rest = retired.pointing_scene(self.number(item))
            return [phrase], *rest  # type: ignore[return-value]
        (looks, places, rng), placed = _plot(item), []
        for box in places.values():
            radii = np.array([rng.uniform(*_RADII[size]) for size, _, _ in looks])
            for (_, colour, shape), (x, y), radius in zip(looks, _scattered(radii, box, rng), radii, strict=True):
                placed.append(figures.Figure(colour, shape, x, y, radius, rng.uniform(0, 2 * np.pi)))
        return self.phrases(item), placed, rng

    def phrases(self, item: int) -> list[str]:
        if self.is_retired(item):
            return self.scene(item)[0]
        looks, places, _ = _plot(item)
        return [f"the {' '.join(look)} in the {place}" for place in places for look in looks]

    def mask(self, item: int, sentence: int) -> Bool[np.ndarray, "height width"]:
        """With `accept_any_same_category`, a figure's category is its shape."""
        placed = self.scene(item)[1]
        alike = [figure for figure in placed if figure.shape == placed[sentence].shape]
        winning = alike if self.options.accept_any_same_category else [placed[sentence]]
        return np.logical_or.reduce([figure.mask(SCENE) for figure in winning])

    def photo(self, item: int) -> Arrays:
        _, placed, rng = self.scene(item)
        picture = figures.painted(figures.background(SCENE, rng), placed)
        return {"pixels": fitted(picture, self.frame, self.framing), "size": np.array(SCENE, np.int32)}

    def decode(self, item: int) -> Arrays:
        any_alike = self.options.accept_any_same_category

        def labels() -> Arrays:
            if not self.is_retired(item):
                return _describe_figures(self.scene(item)[1], 2 if any_alike else _FIGURES)
            own = _describe(self.mask(item, 0))
            like_the_rest = {"aim": np.resize(own["aim"], (_FIGURES, 2)), "layers": np.array(1, np.int32)}
            return own if self.has_retired_pool else own | like_the_rest

        key = "pointing", self.names[item], self.frame, self.framing, any_alike, self.has_retired_pool
        return self.cached(item, key, self.stamp, lambda: self.photo(item) | labels())
