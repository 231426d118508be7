"""What the tasks on photos, clips and meshes share."""

import dataclasses
from typing import Any, ClassVar, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Int32

from visgym_jax.core.draws import Draws
from visgym_jax.core.interfaces import Task
from visgym_jax.data.banks.lazy import LazyBank
from visgym_jax.data.files.names import escaped
from visgym_jax.data.photos import PhotoFit, PhotoSource, open_photos

S = TypeVar("S")


@dataclasses.dataclass(frozen=True)
class BankTask(Task[S]):
    """A task whose instances are made from the items of a bank. By default, `photo` is the item's id."""

    def item(self, state: Any) -> Int32[Array, "..."]:
        return state.photo

    def item_name(self, state: Any) -> str:
        return escaped(self.bank.catalog.names[self.item(state)])

    def choose_item(self, draws: Draws) -> Int32[Array, ""]:
        return self.bank.choices[draws.integers(self.bank.num_choices)]

    def lookup(self, name: str, item: Int32[Array, ""]) -> Array:
        """One of a resident item's arrays."""
        return self.bank.arrays[name][self.bank.slot(item)]


@dataclasses.dataclass(frozen=True)
class PhotoTask(BankTask[S]):
    """A task on a plain photo."""

    Source: ClassVar[type] = PhotoSource

    @property
    def fit(self) -> PhotoFit:
        return PhotoFit()

    def open_bank(self, source: PhotoSource, view: Any, split: str | None) -> LazyBank:
        return LazyBank.open(open_photos(source, view, self.fit, split))

    def find_photo(self, name: str) -> tuple[Int32[Array, ""], list[int]]:
        """On the host: the id of a photo that can be read, and its own width and height."""
        photo = self.bank.catalog.find(name)
        return jnp.int32(photo), self.bank.catalog.require(photo)["size"].tolist()
