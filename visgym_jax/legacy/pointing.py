"""The scenes to point at that earlier releases generated."""

import itertools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float

from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.images import Framing, fitted
from visgym_jax.data.labelled.pointing import PointingDataset, PointingSource, aim_at, describe_mask, padded_edges
from visgym_jax.legacy.earlier import EarlierItems
from visgym_jax.legacy.generators import figures, first_figures

SCENE = (640, 480)
_RADII = {"large": (49, 60), "small": (20, 30)}
_FIGURES = 16
_GAP = 4  # The least gap in pixels between two figures, and between a figure and the edge of its place.
_FIRST_REF_ID = 1_000_000  # Lower ids belong to revision 1.

# A scene uses one pair of places. Each is (left, top, right, bottom).
_PLACES = (
    {"left half": (0, 0, 320, 480), "right half": (320, 0, 640, 480)},
    {"top third": (0, 0, 640, 160), "bottom third": (0, 320, 640, 480)},
)


def _describe_figures(placed: list[figures.Figure], layers: int) -> Arrays:
    """Like `describe_mask` for a whole scene, but computed from each figure's small stencil instead of a full mask."""
    edges, aims = [], []
    for number, figure in enumerate(placed):
        stencil, (left, top) = figure.stencil()
        patch = np.asarray(stencil) >= 128
        y, x = np.nonzero(np.diff(patch, prepend=False, append=False))
        edges.append((number % layers * SCENE[1] + top + y) * SCENE[0] + left + x)
        aims.append(aim_at(patch) + np.array([left, top], np.int32))
    padded = padded_edges(np.sort(np.concatenate(edges)), layers * SCENE[0] * SCENE[1])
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


def _plot(seed: int) -> tuple[list[tuple[str, str, str]], Mapping[str, tuple[int, ...]], np.random.RandomState]:
    """A scene's looks (size, colour and shape), its two places, and the RNG for the rest of the picture."""
    rng = np.random.RandomState([seed, 6])
    colours, shapes = (rng.permutation(list(values))[:2].tolist() for values in (figures.COLOURS, figures.SHAPES))
    looks = list(itertools.product(_RADII, colours, shapes))  # Large figures are placed first, while there is room.
    return looks, _PLACES[rng.randint(len(_PLACES))], rng


class EarlierPointing(EarlierItems, PointingDataset):
    """Sixteen figures: each combination of two sizes, two colours, two shapes and two places."""

    def __init__(self, options: PointingSource, frame: tuple[int, int], framing: Framing) -> None:
        super().__init__()
        self.options, self.frame, self.framing = options, frame, framing

    def name_in(self, revision: int, seed: int) -> str:
        return str(seed if revision == 1 else _FIRST_REF_ID + seed)

    def scene(self, item: int) -> tuple[list[str], list[figures.Figure], np.random.RandomState]:
        """The phrases, their figures (whose two shapes alternate), and the RNG for the rest of the picture."""
        revision, seed = self.revision_and_seed(item)
        if revision == 1:
            phrase, *rest = first_figures.pointing_scene(seed)
            return [phrase], *rest  # type: ignore[return-value]
        (looks, places, rng), placed = _plot(seed), []
        for box in places.values():
            radii = np.array([rng.uniform(*_RADII[size]) for size, _, _ in looks])
            for (_, colour, shape), (x, y), radius in zip(looks, _scattered(radii, box, rng), radii, strict=True):
                placed.append(figures.Figure(colour, shape, x, y, radius, rng.uniform(0, 2 * np.pi)))
        return self.phrases(item), placed, rng

    def phrases(self, item: int) -> list[str]:
        revision, seed = self.revision_and_seed(item)
        if revision == 1:
            return self.scene(item)[0]
        looks, places, _ = _plot(seed)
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
        if self.revision_and_seed(item)[0] == 2:
            layers = 2 if self.options.accept_any_same_category else _FIGURES
            return self.photo(item) | _describe_figures(self.scene(item)[1], layers)
        own = describe_mask(self.mask(item, 0))
        return self.photo(item) | own | {"aim": np.resize(own["aim"], (_FIGURES, 2)), "layers": np.array(1, np.int32)}
