"""Turn a textured mesh until it matches its model."""

import dataclasses
import math
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float32, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.meshes import MeshSource, open_meshes
from visgym_jax.data.scenes.toys import Toys
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.easing import Difficulty
from visgym_jax.tasks.photos import BankTask
from visgym_jax.tasks.rotations import Entry, RotationTask, from_angles, read_rotation, secrets_of

Radians = Annotated[float, Meta(ge=-1e6, le=1e6)]


class Exhibit(NamedTuple):
    mesh: Int32[Array, ""]
    rotation: Float32[Array, "3 3"]


@dataclasses.dataclass(frozen=True)
class _Stored:
    object_path: str
    current_rot: list[list[Entry]] | None = None


@dataclasses.dataclass(frozen=True)
class _StoredAngles:
    secret_yaw: Radians
    secret_pitch: Radians
    secret_roll: Radians


@dataclasses.dataclass(frozen=True)
class MentalRotation3DObjaverse(BankTask[Exhibit], RotationTask[Exhibit]):
    tolerance: Annotated[float, Meta(ge=0.25, le=180)] = 15.0  # Degrees.
    render_size: Annotated[int, Meta(ge=16, le=512)] = 128

    Source: ClassVar[type] = MeshSource
    slots = ((1, 1), (2, 1), (0, -1))

    @property
    def tolerance_radians(self) -> float:
        return math.radians(self.tolerance)

    def dataset(self, source: MeshSource, view: Any, split: str | None) -> Dataset | None:
        return open_meshes(source, view, self.kernels, split)

    def recipe(self, source: MeshSource, view: Any) -> Toys:
        return Toys(coloured=source.use_textures)

    def item(self, state: Exhibit) -> Int32[Array, "..."]:
        return state.mesh

    def generate_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> Exhibit:
        draws = Draws.from_key(key)
        return Exhibit(self.bank.choose(draws), self.draw_rotation(draws, difficulty))

    def load(self, init_state: dict[str, Any]) -> Exhibit:
        stored = convert(init_state, _Stored)
        if stored.current_rot is None:
            rotation = from_angles(np.array(dataclasses.astuple(convert(init_state, _StoredAngles))))
        else:
            rotation = read_rotation(stored.current_rot)
        items, number = self.bank.entry(mesh := self.bank.data.find(stored.object_path))
        if isinstance(items, Dataset):
            items.require(number)  # A damaged file is refused now.
        return Exhibit(jnp.int32(mesh), rotation)

    def dump(self, state: Exhibit) -> dict[str, Any]:
        whole = np.eye(4)
        whole[:3, :3] = state.rotation
        return {"object_path": self.item_name(state), **secrets_of(state.rotation), "current_rot": whole.tolist()}
