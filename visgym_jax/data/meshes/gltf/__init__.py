"""Reads `.glb` and `.gltf` files by the glTF 2.0 specification, and says what of them cannot be drawn.

No library serves. trimesh drops samplers, texture transforms, further sets of UVs, morphs and skins without a word, and
allocates whatever a header asks for. pygltflib parses the JSON, as msgspec does here, and leaves the rest to its user.
"""

import dataclasses
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float

from visgym_jax.data.meshes.gltf.files import MAX_BYTES, Asset, files_of, parts_of
from visgym_jax.data.meshes.gltf.geometry import MAX_TRIANGLES, Layout, Placed
from visgym_jax.data.meshes.gltf.materials import Paint, Paints
from visgym_jax.data.meshes.surfaces import Material, Surface, areas, blend
from visgym_jax.data.meshes.textures import Map

__all__ = ["MAX_BYTES", "MAX_TRIANGLES", "SUFFIXES", "files_of", "parts_of", "read_mesh"]

SUFFIXES = (".glb", ".gltf")

_PLAIN_GREY = 0.3
_COMPRESSED = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_UNDERSTOOD = {
    *("EXT_texture_avif", "EXT_texture_webp", "KHR_mesh_quantization", "KHR_node_visibility", "KHR_texture_transform"),
    *("KHR_materials_emissive_strength", "KHR_materials_pbrSpecularGlossiness", "KHR_materials_unlit"),
    *("KHR_lights_punctual", "KHR_materials_variants"),  # The task has its own light, and shows the default variant.
}
_INSTANCING = "EXT_mesh_gpu_instancing"  # Even where it is optional, leaving it out changes the shape.
_INVISIBLE = 0.01  # The most alpha that a face may have and be left out.
_MOST_SEE_THROUGH = 0.01  # The share of the light from behind that a mesh may let through, and be drawn as solid.
_ALPHA_SAMPLES = 16_384  # For one primitive, but each face gets from 4 to 1,024.


def read_mesh(path: Path, textures: bool) -> Surface:
    """The triangles of the file's scene, where its nodes put them. Without `textures`, its materials are left out."""
    asset = Asset(path, textures)
    if compressions := [name for name in asset.document.extensions_required if name in _COMPRESSED]:
        raise ValueError(f"it is compressed with {compressions[0]}; export it without")
    try:
        with np.errstate(all="ignore"):  # What is not finite is refused at the end.
            return _surface(asset, textures)
    except (LookupError, TypeError, msgspec.ValidationError) as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from None


def _surface(asset: Asset, textures: bool) -> Surface:
    document, layout, paints = asset.document, Layout(asset), Paints(asset)
    needed = document.extensions_required + [_INSTANCING for node in document.nodes if _INSTANCING in node.extensions]
    flaws = [f"it needs the extension {name}, which is not supported" for name in needed if name not in _UNDERSTOOD]
    parts, clear_area = [], 0.0
    for placed in (each for each in layout.placed if each.has_faces):
        number = placed.primitive.material
        if number is not None and textures:
            paint = paints[number]
        else:
            grey = 1 if "COLOR_0" in placed.primitive.attributes else _PLAIN_GREY
            two_sided = number is not None and document.materials[number].double_sided
            paint = Paint(Material(two_sided=two_sided), (grey, grey, grey, 1))
        if any(f"TEXCOORD_{uv_set}" not in placed.primitive.attributes for uv_set in paint.uv_sets):
            flaws.append("it is damaged: a part of it has a texture, and no UVs for it")
        part, alphas = _part(layout, placed, paint)
        if (paint.alpha_mode != "OPAQUE" or paint.transmission) and len(alphas):
            coverage, passed = _opacity(part, alphas, paint)
            shown = coverage.max(axis=1) > _INVISIBLE
            clear_area += (areas(part.corners) * (1 - (coverage * (1 - passed)).mean(axis=1)))[shown].sum()
            part = part.only(shown)
        parts.append(part)
    if not any(len(part.corners) for part in parts):
        raise ValueError("it has no triangles that can be seen")
    if clear_area > _MOST_SEE_THROUGH * sum(areas(part.corners).sum() for part in parts):
        flaws.append("parts of it are see-through or cut out by a texture, and only solid faces can be drawn")
    has_lines = not all(each.has_faces for each in layout.placed)
    return dataclasses.replace(Surface.joined(parts), flaw=next(iter(flaws), ""), has_lines=has_lines)


def _part(layout: Layout, placed: Placed, paint: Paint) -> tuple[Surface, Float[np.ndarray, "faces 3 1"]]:
    """A primitive's triangles, and the alpha at their corners."""
    faces, points, normals = layout.corners(placed)
    colours = np.tile(np.array(paint.colour, np.float32), (*faces.shape, 1))
    if "COLOR_0" in placed.primitive.attributes:
        own = layout.attribute(placed, "COLOR_0", faces)
        colours[..., : own.shape[-1]] *= own
    places = np.zeros((*faces.shape, len(paint.uv_sets), 2), np.float32)
    for place, uv_set in enumerate(paint.uv_sets):
        if (name := f"TEXCOORD_{uv_set}") in placed.primitive.attributes:
            places[:, :, place] = np.nan_to_num(layout.attribute(placed, name, faces), posinf=0, neginf=0)
    numbers = np.zeros(len(faces), int)
    part = Surface(points, normals.astype(np.float32), colours[..., :3], places, numbers, [paint.material])
    return part, colours[..., 3:]


def _opacity(part: Surface, alphas: np.ndarray, paint: Paint) -> Float[np.ndarray, "2 faces samples"]:
    """At some points of each face: how far it is there at all, and the share of light that passes through it."""
    is_even = not (paint.material.colour_map or paint.transmission_map) and (alphas == alphas[:, :1]).all()
    count = 1 if is_even else int(np.clip(_ALPHA_SAMPLES // len(alphas), 4, 1024))
    face = np.arange(len(alphas)).repeat(count)
    weights = np.tile(np.random.RandomState(0).dirichlet((1, 1, 1), count), (len(alphas), 1))

    def channel(own: Map | None, number: int) -> Float[np.ndarray, " points"]:
        return part.sampled(own, face, weights, spacing=0)[:, number] if own else np.ones(len(face))

    alpha = blend(alphas[face], weights)[:, 0] * channel(paint.material.colour_map, 3)
    coverage = {"OPAQUE": np.ones(len(face)), "MASK": alpha >= paint.alpha_cutoff, "BLEND": alpha}[paint.alpha_mode]
    return (
        np.stack([coverage, paint.transmission * channel(paint.transmission_map, 0)]).clip(0, 1).reshape(2, -1, count)
    )
