"""What the tasks on a photo share. Their states have a field `photo`, its global id in the bank."""

import dataclasses
from typing import Any, ClassVar, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Int32

from visgym_jax.core.draws import Draws
from visgym_jax.core.interfaces import Task
from visgym_jax.data.photos import PhotoCatalog, PhotoFit, PhotoSource
from visgym_jax.data.window import WindowedBank

S = TypeVar("S")


@dataclasses.dataclass(frozen=True)
class PhotoTask(Task[S]):
    Source: ClassVar[type] = PhotoSource

    @property
    def fit(self) -> PhotoFit:
        return PhotoFit()

    def open_bank(self, source: PhotoSource, size: Any, split: str | None) -> WindowedBank:
        return WindowedBank.open(PhotoCatalog(source, size, self.fit, split), source.window)

    def item(self, state: Any) -> Int32[Array, "..."]:
        return state.photo

    def choose_photo(self, draws: Draws) -> Int32[Array, ""]:
        return self.bank.choices[draws.integers(self.bank.num_choices)]

    def find_photo(self, name: str) -> Int32[Array, ""]:
        """On the host: the id of a photo that can be read."""
        photo = self.bank.catalog.find(name)
        self.bank.catalog.require(photo)
        return jnp.int32(photo)

    def photo_name(self, state: Any) -> str:
        return self.bank.catalog.names[state.photo]
