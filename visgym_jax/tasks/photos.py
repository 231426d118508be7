"""What the tasks on photos, clips and meshes share."""

import dataclasses
import functools
import pkgutil
from typing import Annotated, Any, ClassVar, TypeVar, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.interfaces import Frame, Task
from visgym_jax.data.banks.bank import Bank, Items
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.banks.opening import holding, open_bank
from visgym_jax.data.files.names import escaped
from visgym_jax.data.photos import PhotoFit, PhotoSource, open_photos
from visgym_jax.data.scenes.bank import Generated, SceneBank
from visgym_jax.data.scenes.landscapes import PHOTO_SIDE, Landscapes
from visgym_jax.data.scenes.recipe import Recipe
from visgym_jax.kernels import Collage
from visgym_jax.kernels.overlays import Overlay
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert

S = TypeVar("S")

_LARGEST_SIDE = 8192


@dataclasses.dataclass(frozen=True)
class BankTask(Task[S]):
    """A task whose instances are made from the items of a bank. By default, the state's `photo` is the item's id."""

    # It is None only in `Env.rules`, which is the task without its data.
    bank: Bank = dataclasses.field(default=cast(Bank, None), kw_only=True, compare=False, repr=False)

    def dataset(self, source: Any, view: Any, split: str | None) -> Dataset | None:
        """The files that `source` names, for the renderer's `bank_view`. None if it names none."""
        raise NotImplementedError

    def recipe(self, source: Any, view: Any) -> Recipe:
        """How items are generated when `source` names no files."""
        raise NotImplementedError

    def form(self, view: Any) -> object:
        """What two banks must share for one to take the other's place."""
        return view

    def open_bank(self, source: Any, view: Any, split: str | None) -> Bank:
        purpose = f"{type(source).__name__.removesuffix('Source').lower()} data for the view {self.form(view)}"
        if (dataset := self.dataset(source, view, split)) is not None:
            dataset.purpose = purpose
            return open_bank(dataset)
        earlier = functools.partial(_open_earlier, dataclasses.replace(self, bank=cast(Bank, None)), source, view)
        try:
            recipe = self.recipe(source, view)
        except ValueError:
            if (widened := pkgutil.resolve_name("visgym_jax.legacy.filters:without_filter")(earlier())) is None:
                raise
            recipe = self.recipe(widened, view)
        return SceneBank.open(Generated(recipe, source, split, purpose, earlier), self.kernels)

    def item(self, state: Any) -> Int32[Array, "..."]:
        """The id of the state's item. Override it if that is not the field `photo`."""
        return state.photo

    def is_resident(self, state: S) -> Bool[Array, ""]:
        return self.bank.slot(self.item(state)) >= 0

    def holds(self, states: S) -> Bool[np.ndarray, "..."]:
        return self.bank.holds(np.asarray(self.item(states)))

    def bank_for(self, states: S) -> Bank | None:
        return holding(self.bank, np.unique(self.item(states)).tolist())

    def item_name(self, state: S) -> str:
        """On the host: the name of the state's item, which is the same on any machine. Store it in `dump`."""
        items, number = self.bank.entry(self.item(state))
        return escaped(items.name(number))

    def lookup(self, name: str, item: Int32[Array, ""]) -> Array:
        """One of a resident item's arrays: for a photo, `"size"` or `"pixels"`.

        A generated photo is drawn whole at each look-up of its pixels. If `apply` or `solved` reads the bank, set
        `steps_read_bank = True` on the class.
        """
        return self.bank.arrays[name][self.bank.slot(item)]

    def draw_photo(
        self,
        collage: Collage,
        photo: Int32[Array, ""],
        maps: Float[Array, "panels 2 3"] | Int[Array, "panels 2"],
        *,
        gains: Float[ArrayLike, " panels+1"] | None = None,
        over: Overlay | None = None,
    ) -> Frame:
        """`collage.draw` of the photo with this id, whether it is generated or comes from a file."""
        pixels, slot = self.bank.arrays["pixels"], self.bank.slot(photo)
        return collage.draw(pixels, slot, maps, gains=gains, over=over, kernels=self.kernels)


@dataclasses.dataclass(frozen=True)
class PhotoTask(BankTask[S]):
    """A task on a plain photo. It gets the options `sample_dir`, `num_generated` and `window`, and is split by photo.

    Its state has a field `photo`, which holds the photo's id. Its renderer's `bank_view` is the (height, width) to
    which all photos are resized.
    """

    Source: ClassVar[type] = PhotoSource

    @property
    def fit(self) -> PhotoFit:
        """How photos are resized, and which of them do not suit the task."""
        return PhotoFit()

    def choose_photo(self, key: PRNGKeyArray) -> Int32[Array, ""]:
        """For `generate`: the id of a random resident photo of the split."""
        return self.bank.choose(Draws.from_key(key))

    def find_photo(self, name: str) -> tuple[Int32[Array, ""], list[int]]:
        """On the host, for `load`: the id of the photo with this `item_name`, and its own width and height."""
        photo = self.bank.data.find(name)
        return jnp.int32(photo), self.bank.resident("size", photo).tolist()

    def dataset(self, source: PhotoSource, view: Any, split: str | None) -> Dataset | None:
        return open_photos(source, view, self.fit, split)

    def recipe(self, source: PhotoSource, view: Any) -> Landscapes:
        """No landscape is blank or lacks a way up, so of the fit only the framing and the least side matter."""
        if self.fit.min_side > PHOTO_SIDE:
            raise ValueError(
                f"{type(self).__name__} needs photos with sides of at least {self.fit.min_side} pixels, but generated "
                f"ones have {PHOTO_SIDE}. Pass sample_dir."
            )
        return Landscapes(view, self.fit.framing)

    def open_bank(self, source: PhotoSource, view: Any, split: str | None) -> Bank:
        side: Any = Annotated[int, Meta(ge=1, le=_LARGEST_SIDE)]
        advice = f"The renderer of {type(self).__name__} must give the photos' (height, width) as its `bank_view`: "
        size = convert(view, tuple[side, side], advice)
        if any(length % pieces for length, pieces in zip(size, self.fit.distinct_pieces, strict=True)):
            raise ValueError(f"{advice}{size} cannot be cut into distinct_pieces={self.fit.distinct_pieces}.")
        return super().open_bank(source, size, split)


def _open_earlier(task: BankTask[Any], source: Any, view: Any) -> Items:
    """It is called only for a name or an id that the present recipe does not know."""
    return pkgutil.resolve_name("visgym_jax.legacy.items:earlier_items")(task, source, view)
