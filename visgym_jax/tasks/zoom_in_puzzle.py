"""Sort magnified views of a photo from the widest to the closest. Views count from 0 and slots, in actions, from 1."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float32, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.photos import FAINT, THUMBNAIL_SIDE, PhotoFit, PhotoSource, ThumbnailFolder, photo_folder
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import divided
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.permutations import Order, is_sorted, partly_sorted, read_order, rearrange_slots, slot_moves
from visgym_jax.tasks.photos import PhotoTask

MIN_RATIO = 1.02
"""The least ratio of magnification between neighbouring views. Closer ones cannot be told apart."""

_SPOTS = 7  # Views are compared at this many by this many points.

Factor = Annotated[float, Meta(ge=0, le=100)]


class Views(NamedTuple):
    photo: Int32[Array, ""]
    levels: Float32[Array, " views"]  # Magnifications, ascending.
    boxes: Int32[Array, "views 4"]  # Left, top, right, bottom in the photo's own pixels; the last two exclusive.
    order: Order  # The view in each slot.


@dataclasses.dataclass(frozen=True)
class _Stored:
    image_name: str
    zoom_levels: list[Annotated[float, Meta(ge=2**-10, le=1e6)]]
    crop_boxes: list[tuple[int, int, int, int]]
    current_view_order: list[int]


@dataclasses.dataclass(frozen=True)
class ZoomInPuzzle(PhotoTask[Views]):
    num_zoom_views: Annotated[int, Meta(ge=2, le=16)] = 4
    min_zoom_level: Factor = 2.0
    zoom_gap: Factor = 1.0
    zoom_std: Factor = 0.3
    nested: bool = False

    @property
    def fit(self) -> PhotoFit:
        return PhotoFit(min_side=16, not_blank=self.filter_instances)

    def dataset(self, source: PhotoSource, view: Any, split: str | None) -> Dataset | None:
        return ThumbnailFolder(folder, source, view, self.fit, split) if (folder := photo_folder(source)) else None

    def form(self, view: Any) -> object:
        return view, "with thumbnails"

    @property
    def moves(self) -> list[ActionSpec]:
        return slot_moves(self.num_zoom_views)

    def generate(self, key: PRNGKeyArray) -> Views:
        draws, count = Draws.from_key(key), self.num_zoom_views
        photo = self.bank.choose(draws)
        means = self.min_zoom_level + self.zoom_gap * np.arange(1, count + 1, dtype=np.float32)
        levels = jnp.sort(jnp.maximum(means + self.zoom_std * draws.normal((count,)), max(self.min_zoom_level, 1.0)))

        whole = self.lookup("size", photo)
        # A GPU's quotient may fall just short of a whole number, so a product decides which way it is rounded.
        nearest = jnp.rint(whole / levels[:, None])
        sizes = jnp.clip(nearest.astype(jnp.int32) - (nearest * levels[:, None] > whole), 1, whole)
        parents = jnp.concatenate([whole[None], sizes[:-1]]) if self.nested else whole
        offsets = draws.integers(parents - sizes + 1, (count, 2))
        corners = jnp.cumsum(offsets, axis=0) if self.nested else offsets
        boxes = jnp.concatenate([corners, corners + sizes], axis=1)
        return Views(photo, levels, boxes, draws.permutation(count).astype(jnp.int16))

    def admits(self, state: Views) -> Bool[Array, ""]:
        sizes = state.boxes[:, 2:] - state.boxes[:, :2]
        return ((state.levels[1:] >= MIN_RATIO * state.levels[:-1]) & (sizes[1:] != sizes[:-1]).any(axis=1)).all()

    def sight_suffices(self, state: Views) -> Bool[ArrayLike, ""]:
        """Whether every two views differ at some point. Generated landscapes have detail everywhere, and all pass."""
        if "thumbnail" not in self.bank.arrays:
            return True
        starts, stops, shares = state.boxes[:, :2, None], state.boxes[:, 2:, None], np.arange(1, _SPOTS + 1, dtype="i4")
        spots = (starts * (_SPOTS + 1) + (stops - starts) * shares) * THUMBNAIL_SIDE
        x, y = jnp.unstack(divided(spots, (_SPOTS + 1) * self.lookup("size", state.photo)[None, :, None])[0], axis=1)
        seen = self.bank.arrays["thumbnail"][self.bank.slot(state.photo), y[:, :, None], x[:, None]].astype(jnp.int16)
        first, second = np.triu_indices(self.num_zoom_views, 1)
        return (abs(seen[first] - seen[second]).max(axis=(1, 2, 3)) > FAINT).all()

    def ease(self, state: Views, difficulty: Difficulty, key: PRNGKeyArray) -> Views:
        """Leaves fewer views shuffled."""
        return state._replace(order=partly_sorted(state.order, difficulty, key))

    def apply(self, state: Views, action: Action) -> tuple[Views, int]:
        return state._replace(order=rearrange_slots(state.order, action)), 0

    def solved(self, state: Views) -> Bool[Array, ""]:
        return is_sorted(state.order)

    def load(self, init_state: dict[str, Any]) -> Views:
        stored, count = convert(init_state, _Stored), self.num_zoom_views
        if len(stored.zoom_levels) != count or len(stored.crop_boxes) != count:
            raise ValueError(f"zoom_levels and crop_boxes must have {count} entries each, as num_zoom_views says")
        if stored.zoom_levels != sorted(stored.zoom_levels):
            raise ValueError("zoom_levels must be ascending")
        photo, (width, height) = self.find_photo(stored.image_name)
        for left, top, right, bottom in stored.crop_boxes:
            # Each of the reference's boxes may stick out of the one before by a pixel.
            if not (-count <= left < right <= width + count and -count <= top < bottom <= height + count):
                raise ValueError(
                    f"{[left, top, right, bottom]} in crop_boxes is not a box in a {width} x {height} photo"
                )
        order = read_order("current_view_order", stored.current_view_order, count)
        return Views(photo, jnp.array(stored.zoom_levels), jnp.array(stored.crop_boxes), order)

    def dump(self, state: Views) -> dict[str, Any]:
        return vars(_Stored(self.item_name(state), state.levels.tolist(), state.boxes.tolist(), state.order.tolist()))

    def progress(self, state: Views) -> dict[str, Any]:
        return {"order": state.order.tolist()}

    def info(self, state: Views) -> dict[str, Any]:
        slots = np.argsort(state.order).tolist()
        return {"zoom_levels": state.levels.tolist(), "crop_boxes": state.boxes.tolist(), "original_view_order": slots}
