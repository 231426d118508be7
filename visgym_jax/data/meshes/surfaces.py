"""A mesh as it was modelled, before it is made ready to draw: triangles with normals, colours and materials."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from PIL import Image


class Material(NamedTuple):
    """The defaults are those of a mesh with no material."""

    finish: tuple[float, float] = (0.2, 0.8)  # Metalness and roughness.
    two_sided: bool = False
    colour_map: Image.Image | None = None  # In sRGB.
    finish_map: Image.Image | None = None  # Blue scales the metalness, and green the roughness.

    @property
    def is_mapped(self) -> bool:
        return self.colour_map is not None or self.finish_map is not None


@dataclasses.dataclass(frozen=True)
class Surface:
    corners: Float[np.ndarray, "faces 3 3"]  # Anticlockwise from the front.
    normals: Float[np.ndarray, "faces 3 3"]
    colours: Float[np.ndarray, "faces 3 3"]  # Linear, from 0 to 1.
    places: Float[np.ndarray, "faces 3 2"]  # UV coordinates, from the lower left corner of the material's maps.
    material: Int[np.ndarray, " faces"]
    materials: Sequence[Material]

    @classmethod
    def of(
        cls,
        faces: np.ndarray,
        points: np.ndarray,
        normals: np.ndarray,
        colours: np.ndarray,
        places: np.ndarray,
        material: Material,
    ) -> "Surface":
        """Builds a surface from indexed vertices. One colour, or one UV coordinate, may be given for all of them."""
        arrays = [
            np.broadcast_to(x, (len(points), x.shape[-1])).astype(np.float32)[faces] for x in (normals, colours, places)
        ]
        return cls(points[faces], arrays[0], arrays[1], arrays[2], np.zeros(len(faces), int), [material])

    @classmethod
    def joined(cls, parts: Sequence["Surface"]) -> "Surface":
        """Merges the parts, scales them to span -1 to 1 along the longest side, and drops degenerate faces."""
        corners = np.concatenate([part.corners for part in parts])
        if not np.isfinite(corners).all():
            raise ValueError("some of its coordinates are not finite")
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        corners = ((2 * corners - low - high) / ((high - low).max() or 1)).astype(np.float32)
        if not (kept := areas(corners) > 1e-14).any():
            raise ValueError("none of its triangles has any area")
        normals, colours, places = (
            np.nan_to_num(np.concatenate([getattr(part, name) for part in parts])[kept], posinf=0, neginf=0)
            for name in ("normals", "colours", "places")
        )
        material = np.repeat(np.arange(len(parts)), [len(part.corners) for part in parts])[kept]
        return cls(corners[kept], normals, colours, places, material, [part.materials[0] for part in parts])

    def look(
        self, face: Int[np.ndarray, " points"], weights: Float[np.ndarray, "points 3"], spacing: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The colour, finish and normal at barycentric `weights`. Maps are filtered for points `spacing` apart."""
        colours, normals = blend(self.colours[face], weights), unit(blend(self.normals[face], weights))
        finishes = np.array([material.finish for material in self.materials], np.float32)[self.material[face]]
        order = np.argsort(self.material[face], kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(self.material[face[order]])) + 1):
            if (material := self.materials[self.material[face[group[0]]]]).is_mapped:
                places = self.places[face[group]]
                stretch = areas(np.pad(places, ((0, 0), (0, 0), (0, 1)))) / areas(self.corners[face[group]])
                spots, footprints = blend(places, weights[group]), spacing * np.sqrt(stretch)
                if material.colour_map is not None:
                    colours[group] *= _linear(_sampled(material.colour_map, spots, footprints))
                if material.finish_map is not None:
                    finishes[group] *= _sampled(material.finish_map, spots, footprints)[:, [2, 1]]
        return colours, finishes, normals


def blend(values: Float[np.ndarray, "points 3 n"], weights: Float[np.ndarray, "points 3"]) -> np.ndarray:
    return np.einsum("pcn,pc->pn", values, weights.astype(values.dtype))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def facing(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, "faces 3"]:
    """Each face's normal, times twice its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def areas(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, " faces"]:
    return np.linalg.norm(facing(corners), axis=1) / 2


def _linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _sampled(image: Image.Image, spots: np.ndarray, footprints: np.ndarray) -> Float[np.ndarray, "points 3"]:
    """Samples a repeating texture at the UVs `spots`, each from the mipmap level that matches its footprint."""
    from scipy.ndimage import map_coordinates

    levels = np.log2((footprints * np.sqrt(image.width * image.height)).clip(1, min(image.size))).round().astype(int)
    values = np.empty((len(spots), 3), np.float32)
    for level in np.unique(levels).tolist():
        copy, chosen = np.asarray(image.reduce(1 << level)), levels == level
        at = [-spots[chosen, 1] % 1 * copy.shape[0] - 0.5, spots[chosen, 0] % 1 * copy.shape[1] - 0.5]
        for channel in range(3):
            values[chosen, channel] = map_coordinates(copy[..., channel], at, np.float32, order=1, mode="grid-wrap")
    return values / 255
