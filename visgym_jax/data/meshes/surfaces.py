"""A mesh as it was modelled, before it is made ready to draw: triangles with normals, colours and materials."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from visgym_jax.data.meshes.textures import Map

_DIELECTRIC = 0.04  # The share of light that what is not metal reflects.
_AMBIENT = 0.3  # The share of a lit face's brightness that is ambient light, which is all that occlusion dims.


class Material(NamedTuple):
    """The defaults are those of a mesh with no material."""

    finish: tuple[float, float] = (0.2, 0.8)  # Metalness and roughness.
    two_sided: bool = False
    is_unlit: bool = False
    glow: tuple[float, ...] = (0, 0, 0)  # The light that it emits.
    specular: tuple[float, ...] | None = None  # If it is given, it and the colour decide the metalness.
    colour_map: Map | None = None
    finish_map: Map | None = None  # Blue scales the metalness and green the roughness; or else, with alpha, `specular`.
    glow_map: Map | None = None
    normal_map: Map | None = None
    occlusion_map: Map | None = None

    @property
    def is_mapped(self) -> bool:
        return any(isinstance(field, Map) for field in self)

    @property
    def glows(self) -> bool:
        return self.is_unlit or any(self.glow)


class Look(NamedTuple):
    """Points of a surface. Colours are linear."""

    colours: Float[np.ndarray, "points 3"]
    finishes: Float[np.ndarray, "points 2"]
    normals: Float[np.ndarray, "points 3"]
    glows: Float[np.ndarray, "points 3"]


@dataclasses.dataclass(frozen=True)
class Surface:
    corners: Float[np.ndarray, "faces 3 3"]  # Anticlockwise from the front.
    normals: Float[np.ndarray, "faces 3 3"]
    colours: Float[np.ndarray, "faces 3 3"]  # Linear, from 0 to 1.
    places: Float[np.ndarray, "faces 3 sets 2"]  # UV coordinates.
    material: Int[np.ndarray, " faces"]
    materials: Sequence[Material]
    flaw: str = ""  # Why it cannot be drawn as it was modelled.
    has_lines: bool = False  # Whether lines or points were left out.

    @classmethod
    def of(
        cls, faces: np.ndarray, points: np.ndarray, normals: np.ndarray, colour: np.ndarray, material: Material
    ) -> "Surface":
        """Builds a surface of one colour from indexed vertices."""
        colours, places = np.tile(colour.astype(np.float32), (*faces.shape, 1)), np.zeros((*faces.shape, 0, 2))
        return cls(points[faces], normals.astype(np.float32)[faces], colours, places, 0 * faces[:, 0], [material])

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
        normals, colours = (
            np.nan_to_num(np.concatenate([getattr(part, name) for part in parts]), copy=False, posinf=0, neginf=0)
            for name in ("normals", "colours")
        )
        sets = max(part.places.shape[2] for part in parts)
        places = np.concatenate(
            [np.pad(x.places, [(0, 0), (0, 0), (0, sets - x.places.shape[2]), (0, 0)]) for x in parts]
        )
        materials = {id(part.materials[0]): part.materials[0] for part in parts}
        numbers = {key: number for number, key in enumerate(materials)}
        material = np.repeat([numbers[id(part.materials[0])] for part in parts], [len(part.corners) for part in parts])
        return cls(corners, normals, colours, places, material, list(materials.values())).only(kept)

    def only(self, kept: Bool[np.ndarray, " faces"]) -> "Surface":
        names = () if kept.all() else ("corners", "normals", "colours", "places", "material")
        return dataclasses.replace(self, **{name: getattr(self, name)[kept] for name in names})

    def look(self, face: Int[np.ndarray, " points"], weights: Float[np.ndarray, "points 3"], spacing: float) -> Look:
        """The surface at barycentric `weights`. Maps are filtered for points `spacing` apart."""
        whole = Look(*(np.empty((len(face), width), np.float32) for width in (3, 2, 3, 3)))
        order = np.argsort(self.material[face], kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(self.material[face[order]])) + 1):
            for array, values in zip(whole, self._look_of_one(face[group], weights[group], spacing), strict=True):
                array[group] = np.nan_to_num(values)
        return whole

    def sampled(self, own: Map, face: np.ndarray, weights: np.ndarray, spacing: float) -> Float[np.ndarray, "points 4"]:
        uvs = own.uvs(self.places[face])
        stretch = areas(np.pad(uvs, ((0, 0), (0, 0), (0, 1)))) / areas(self.corners[face])
        return own.at(blend(uvs, weights), spacing * np.sqrt(stretch))

    def _look_of_one(self, face: np.ndarray, weights: np.ndarray, spacing: float) -> Look:
        """`look`, for faces that have one material. An array may have one row, which stands for all."""
        material = self.materials[self.material[face[0]]]

        def values(own: Map | None) -> Float[np.ndarray, "points 4"]:
            return self.sampled(own, face, weights, spacing) if own else np.ones((1, 4), np.float32)

        colours = blend(self.colours[face], weights) * values(material.colour_map)[:, :3]
        normals, finish = unit(blend(self.normals[face], weights)), values(material.finish_map)
        if material.is_unlit:  # Black metal reflects nothing.
            return Look(np.zeros((1, 3)), np.ones((1, 2)), normals, colours)
        if material.specular is None:
            finishes = finish[:, [2, 1]] * material.finish
        else:
            colours, metal = _as_metal(colours, finish[:, :3] * material.specular)
            finishes = np.hstack(np.broadcast_arrays(metal, 1 - (1 - material.finish[1]) * finish[:, 3:]))
        if own := material.occlusion_map:
            colours = colours * (1 - _AMBIENT * own.strength * (1 - values(own)[:, :1]))
        if own := material.normal_map:
            tilts = (2 * values(own)[:, :3] - 1) * [own.strength, own.strength, 1]
            normals = _tilted(normals, tilts, self.corners[face], own.uvs(self.places[face]))
        return Look(colours, finishes, normals, values(material.glow_map)[:, :3] * material.glow)


def blend(values: Float[np.ndarray, "points 3 n"], weights: Float[np.ndarray, "points 3"]) -> np.ndarray:
    return np.einsum("pcn,pc->pn", values, weights.astype(values.dtype))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def facing(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, "faces 3"]:
    """Each face's normal, times twice its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def areas(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, " faces"]:
    return np.linalg.norm(facing(corners), axis=1) / 2


def _as_metal(diffuse: np.ndarray, specular: np.ndarray) -> tuple[np.ndarray, Float[np.ndarray, "points 1"]]:
    """The base colour and the metalness that reflect as much as these diffuse and specular colours do."""
    shine = specular.max(axis=1, keepdims=True)
    matte = diffuse * (1 - shine) / (1 - _DIELECTRIC)  # The base colour, times 1 - metalness.
    half = (matte.max(axis=1, keepdims=True) + shine - 2 * _DIELECTRIC) / 2
    metal = ((np.sqrt(np.maximum(half**2 + _DIELECTRIC * (shine - _DIELECTRIC), 0)) - half) / _DIELECTRIC).clip(0, 1)
    metal = np.where(shine > _DIELECTRIC, metal, 0)
    return matte + np.maximum(specular - _DIELECTRIC * (1 - metal), 0), metal


def _tilted(normals: np.ndarray, tilts: np.ndarray, corners: np.ndarray, uvs: np.ndarray) -> np.ndarray:
    """Applies a normal map, whose x points to the right in its picture and whose y points up."""
    sides, steps = corners[:, 1:] - corners[:, :1], uvs[:, 1:] - uvs[:, :1]
    sign = np.sign(np.linalg.det(steps))[:, None]
    right = sign * (sides[:, 0] * steps[:, 1, 1:] - sides[:, 1] * steps[:, 0, 1:])
    right = unit(right - normals * (right * normals).sum(axis=1, keepdims=True))
    up = -sign * np.cross(normals, right)
    return unit(tilts[:, :1] * right + tilts[:, 1:2] * up + tilts[:, 2:] * normals)
