"""A glTF's materials and textures, as a `Surface` holds them."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from visgym_jax.data.images import MAX_PIXELS
from visgym_jax.data.meshes.gltf import schema
from visgym_jax.data.meshes.gltf.files import Asset
from visgym_jax.data.meshes.surfaces import Material
from visgym_jax.data.meshes.textures import Map, Mipmaps

_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "GIF")
_OTHER_SOURCES = ("EXT_texture_webp", "EXT_texture_avif")


class Paint(NamedTuple):
    material: Material
    colour: schema.Four = (1, 1, 1, 1)  # Linear, with alpha.
    uv_sets: tuple[int, ...] = ()  # The file's number for each of the surface's sets of UVs.
    alpha_mode: str = "OPAQUE"
    alpha_cutoff: float = 0.5
    transmission: float = 0  # The share of light that passes through it, as through glass,
    transmission_map: Map | None = None  # times the red of this.


class Paints:
    """Converts each material, and decodes each image, once."""

    def __init__(self, asset: Asset) -> None:
        self._asset = asset
        self._paints: dict[int, Paint] = {}
        self._images: dict[tuple[int, bool], Mipmaps] = {}

    def __getitem__(self, number: int) -> Paint:
        if number not in self._paints:
            self._paints[number] = self._converted(self._asset.document.materials[number])
        return self._paints[number]

    def _converted(self, given: schema.Material) -> Paint:
        uv_sets: list[int] = []

        def mapped(use: schema.TextureUse | None, is_srgb: bool = False) -> Map | None:
            return self._map(use, is_srgb, uv_sets) if use else None

        pbr = given.pbr_metallic_roughness
        older = given.extension("KHR_materials_pbrSpecularGlossiness", schema.SpecularGlossiness)
        colour = older.diffuse_factor if older else pbr.base_color_factor
        colour_map = mapped(older.diffuse_texture if older else pbr.base_color_texture, is_srgb=True)
        material = Material(two_sided=given.double_sided, colour_map=colour_map)
        if "KHR_materials_unlit" in given.extensions:
            material = material._replace(is_unlit=True)
        else:
            boost = given.extension("KHR_materials_emissive_strength", schema.EmissiveStrength)
            glow = np.multiply(given.emissive_factor, boost.emissive_strength if boost else 1)
            finish_map = older.specular_glossiness_texture if older else pbr.metallic_roughness_texture
            material = material._replace(
                finish=(0, 1 - older.glossiness_factor) if older else (pbr.metallic_factor, pbr.roughness_factor),
                specular=older and older.specular_factor,
                finish_map=mapped(finish_map, is_srgb=bool(older)),
                glow=tuple(glow),
                glow_map=mapped(given.emissive_texture, is_srgb=True) if glow.any() else None,
                normal_map=mapped(given.normal_texture),
                occlusion_map=mapped(given.occlusion_texture),
            )
        glass = given.extension("KHR_materials_transmission", schema.Transmission) or schema.Transmission()
        passing = glass.transmission_factor, mapped(glass.transmission_texture)
        return Paint(material, colour, tuple(uv_sets), given.alpha_mode, given.alpha_cutoff, *passing)

    def _map(self, use: schema.TextureUse, is_srgb: bool, uv_sets: list[int]) -> Map:
        """Adds the set of UVs that it needs to `uv_sets`."""
        document = self._asset.document
        texture = document.textures[use.index]
        others = filter(None, (texture.extension(name, schema.Texture) for name in _OTHER_SOURCES))
        if (source := next(others, texture).source) is None:
            raise ValueError("a texture of it has no picture that can be read")
        if (source, is_srgb) not in self._images:
            self._images[source, is_srgb] = Mipmaps(_decoded(self._asset.content(document.images[source])), is_srgb)
        sampler = schema.Sampler() if texture.sampler is None else document.samplers[texture.sampler]
        moved = use.extension("KHR_texture_transform", schema.TextureTransform) or schema.TextureTransform()
        if (uv_set := use.tex_coord if moved.tex_coord is None else moved.tex_coord) not in uv_sets:
            uv_sets.append(uv_set)
        cos, sin = np.cos(moved.rotation), np.sin(moved.rotation)
        return Map(
            self._images[source, is_srgb],
            uv_sets.index(uv_set),
            np.column_stack([np.array([[cos, sin], [-sin, cos]]) * moved.scale, moved.offset]),
            (schema.WRAPS.get(sampler.wrap_s, "repeat"), schema.WRAPS.get(sampler.wrap_t, "repeat")),
            is_blocky=sampler.mag_filter == schema.NEAREST,
            strength=use.scale * use.strength,
        )


def _decoded(content: memoryview) -> Image.Image:
    """RGBA. As glTF asks, a colour profile or an orientation in the picture is ignored."""
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"a texture of it is over the limit of {MAX_PIXELS:,} pixels")
            grey = image.mode.startswith("I") and Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return (grey or image).convert("RGBA")
    except (OSError, SyntaxError):
        raise ValueError("a texture of it cannot be decoded") from None
