"""Meshes from a folder, each baked for panels of one size."""

import abc
import dataclasses
import os
import warnings
from pathlib import Path, PurePosixPath
from typing import Annotated

import numpy as np
from msgspec import Meta

from visgym_jax.data.banks.dataset import Dataset, SkippedItemWarning
from visgym_jax.data.files import cache
from visgym_jax.data.files.cache import Arrays
from visgym_jax.data.files.contents import Files
from visgym_jax.data.files.names import canonical_order
from visgym_jax.data.files.sources import Location, Source, find_files, find_name, locate
from visgym_jax.data.meshes import baking, gltf
from visgym_jax.data.meshes.surfaces import Surface
from visgym_jax.kernels.triangles import BACKGROUND, portrait
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.support.validation import import_extra

MIN_FACES = 50

_FLAW_BYTES = 128


@dataclasses.dataclass(frozen=True)
class MeshSource(Source):
    sample_dir: Location = None  # By default $VIS_GYM_3D_DIR, else generated.
    use_textures: bool = True
    downsample_faces: Annotated[int, Meta(ge=0, le=200_000)] = 0  # With 0, the budget follows from the next option.
    max_output_long_side: Annotated[int, Meta(ge=1)] = 336

    def __post_init__(self) -> None:
        if 0 < self.downsample_faces < MIN_FACES:
            raise ValueError(f"downsample_faces must be 0, for the default, or at least {MIN_FACES}")

    @property
    def max_faces(self) -> int:
        return self.downsample_faces or min(max(3 * self.max_output_long_side, 250), 900)


def _unused(folder: Path, meshes: list[str], others: dict[str, str]) -> dict[str, str]:
    """Those of the `others` that are no mesh's buffer or texture. A mesh can refer only to what is below its folder."""
    holders = {parent for name in others for parent in PurePosixPath(name).parents}
    used = {part for name in meshes if PurePosixPath(name).parent in holders for part in gltf.parts_of(folder / name)}
    return {name: reason for name, reason in others.items() if Path(os.path.realpath(folder / name)) not in used}


class MeshDataset(Dataset):
    """An item has the arrays of the triangle kernel's `Meshes`, and its surface's `flaw` as padded text."""

    kind = "mesh"

    def __init__(self, source: MeshSource, panel: tuple[int, int], kernels: Kernels) -> None:
        self.options, self._kernels = source, kernels
        self._panel, self._max_faces, self._textures = panel, source.max_faces, source.use_textures

    @property
    def form(self) -> object:
        return self._panel, self._max_faces, self._textures

    @property
    def item_bytes(self) -> int:
        faces, texels = baking.capacities(self._max_faces, self._panel)
        return 52 * faces + 8 * texels + 3 * self._panel[0] * self._panel[1]

    @abc.abstractmethod
    def stamp(self, item: int) -> object:
        """What changes when the mesh does."""

    @abc.abstractmethod
    def surface(self, item: int) -> Surface: ...

    def decode(self, item: int) -> Arrays:
        key, stamp = (self.source, self.name(item), self.form), (baking.VERSION, self.stamp(item))
        mesh = dict(cache.fetch(key, stamp, lambda: self._baked(self.surface(item))))
        if mesh.pop("has_lines"):
            message = f"Left out the lines and points of {self.name(item)!r} in {self.source}: only faces are drawn."
            warnings.warn(message, SkippedItemWarning, stacklevel=1)
        spare = baking.capacities(self._max_faces, self._panel)[1] - len(mesh["texels"])
        mesh = mesh | {"texels": np.pad(mesh["texels"], ((0, spare), (0, 0)))}
        return mesh | {"portrait": np.asarray(portrait(mesh, self._panel, self._kernels))}

    def _baked(self, surface: Surface) -> Arrays:
        flaw = np.frombuffer(surface.flaw.encode(errors="replace")[:_FLAW_BYTES].ljust(_FLAW_BYTES), np.uint8)
        notes = {"flaw": flaw, "has_lines": np.array(surface.has_lines)}
        return baking.bake(surface, self._max_faces, self._panel) | notes

    def objection(self, arrays: Arrays) -> str | None:
        if flaw := arrays["flaw"].tobytes().decode(errors="ignore").strip():
            return flaw
        if (arrays["portrait"] == BACKGROUND & 0xFF).all():
            return "nothing of it can be seen from the front, so there would be no model to match"
        return None


class MeshFolder(MeshDataset):
    def __init__(
        self, folder: Path, source: MeshSource, panel: tuple[int, int], kernels: Kernels, split: str | None
    ) -> None:
        super().__init__(source, panel, kernels)
        self._folder = folder
        names, others = find_files(folder, gltf.SUFFIXES, "mesh", "meshes")
        files = Files(folder, names, passed_over=_unused(folder, names, others), parts=gltf.parts_of)
        Dataset.__init__(self, str(folder), names, split, files, candidates=canonical_order(names))
        import_extra("fast_simplification", "meshes")

    def stamp(self, item: int) -> object:
        return [cache.file_stamp(file) for file in gltf.files_of(self._folder / self.names[item], self._textures)]

    def surface(self, item: int) -> Surface:
        return gltf.read_mesh(self._folder / self.names[item], self._textures)

    def find(self, name: str) -> int:
        return self.item(find_name(self.places, name, self._folder, self.kind))


def open_meshes(source: MeshSource, panel: tuple[int, int], kernels: Kernels, split: str | None) -> MeshFolder | None:
    folder = locate(source.sample_dir, "VIS_GYM_3D_DIR")
    return MeshFolder(folder, source, panel, kernels, split) if folder else None
