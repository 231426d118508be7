"""What the tasks on photos, clips and meshes share."""

import dataclasses
from typing import Annotated, Any, ClassVar, TypeVar, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.interfaces import Bank, Task
from visgym_jax.data.banks.lazy import LazyBank
from visgym_jax.data.files.names import escaped
from visgym_jax.data.photos import PhotoFit, PhotoSource, open_photos
from visgym_jax.runtime.draws import Draws
from visgym_jax.validation import convert

S = TypeVar("S")

_LARGEST_SIDE = 8192


@dataclasses.dataclass(frozen=True)
class BankTask(Task[S]):
    """A task whose instances are made from the items of a bank. By default, the state's `photo` is the item's id."""

    # It is None only in `Env.rules`, which is the task without its data.
    bank: Bank = dataclasses.field(default=cast(Bank, None), kw_only=True, compare=False, repr=False)

    def item(self, state: Any) -> Int32[Array, "..."]:
        return state.photo

    def is_resident(self, state: S) -> Bool[Array, ""]:
        return self.bank.slot(self.item(state)) >= 0

    def bank_for(self, states: S) -> Bank:
        return self.bank.holding(np.unique(self.item(states)))

    def item_name(self, state: S) -> str:
        """On the host: the name of the state's item, which is the same on any machine. Store it in `dump`."""
        return escaped(self.bank.catalog.names[self.item(state)])

    def choose_item(self, draws: Draws) -> Int32[Array, ""]:
        """The id of a random resident item of the split."""
        return self.bank.choices[draws.integers(self.bank.num_choices)]

    def lookup(self, name: str, item: Int32[Array, ""]) -> Array:
        """One of a resident item's arrays."""
        return self.bank.arrays[name][self.bank.slot(item)]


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
        return self.choose_item(Draws.from_key(key))

    def find_photo(self, name: str) -> tuple[Int32[Array, ""], list[int]]:
        """On the host, for `load`: the id of the photo with this `item_name`, and its own width and height."""
        photo = self.bank.catalog.find(name)
        return jnp.int32(photo), self.bank.catalog.require(photo)["size"].tolist()

    def open_bank(self, source: PhotoSource, view: Any, split: str | None) -> Bank:
        side: Any = Annotated[int, Meta(ge=1, le=_LARGEST_SIDE)]
        advice = f"The renderer of {type(self).__name__} must give the photos' (height, width) as its `bank_view`: "
        size = convert(view, tuple[side, side], advice)
        if any(length % pieces for length, pieces in zip(size, self.fit.distinct_pieces, strict=True)):
            raise ValueError(f"{advice}{size} cannot be cut into distinct_pieces={self.fit.distinct_pieces}.")
        return LazyBank.open(open_photos(source, size, self.fit, split))
