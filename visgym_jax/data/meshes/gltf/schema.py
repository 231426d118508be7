"""The parts of a glTF 2.0 document that decide how its default scene looks, with the specification's defaults."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import field

Count = Annotated[int, msgspec.Meta(ge=0)]
Pair = tuple[float, float]
Triple = tuple[float, float, float]
Four = tuple[float, float, float, float]

TRIANGLES, STRIP, FAN = 4, 5, 6
NEAREST = 9728
WRAPS: dict[int, Literal["repeat", "clamp", "mirror"]] = {10497: "repeat", 33071: "clamp", 33648: "mirror"}


class _Part(msgspec.Struct, rename="camel", kw_only=True):
    extensions: dict[str, Any] = {}

    def extension(self, name: str, kind: Any) -> Any:
        return msgspec.convert(self.extensions[name], kind, strict=False) if name in self.extensions else None


class Linked(_Part):
    """A buffer or an image."""

    uri: str | None = None
    buffer_view: Count | None = None


class View(_Part):
    buffer: Count
    byte_length: Count
    byte_offset: Count = 0
    byte_stride: Count = 0


class SparsePart(_Part):
    buffer_view: Count
    byte_offset: Count = 0
    component_type: int = 0


class Sparse(_Part):
    count: Count
    indices: SparsePart
    values: SparsePart


class Accessor(_Part):
    component_type: int
    count: Count
    type: str
    buffer_view: Count | None = None
    byte_offset: Count = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Primitive(_Part):
    attributes: dict[str, Count]
    indices: Count | None = None
    material: Count | None = None
    mode: int = TRIANGLES
    targets: list[dict[str, Count]] = []


class Mesh(_Part):
    primitives: list[Primitive]
    weights: list[float] = []


class Node(_Part):
    mesh: Count | None = None
    skin: Count | None = None
    children: list[Count] = []
    matrix: Annotated[list[float], msgspec.Meta(min_length=16, max_length=16)] | None = None  # Column by column.
    translation: Triple = (0, 0, 0)
    rotation: Four = (0, 0, 0, 1)
    scale: Triple = (1, 1, 1)
    weights: list[float] = []


class Skin(_Part):
    joints: list[Count]
    inverse_bind_matrices: Count | None = None


class Scene(_Part):
    nodes: list[Count] = []


class Sampler(_Part):
    mag_filter: int | None = None
    wrap_s: int = 10497
    wrap_t: int = 10497


class Texture(_Part):
    source: Count | None = None
    sampler: Count | None = None


class TextureUse(_Part):
    index: Count
    tex_coord: Count = 0
    scale: float = 1  # Of a normal map.
    strength: float = 1  # Of an occlusion map.


class TextureTransform(_Part):
    offset: Pair = (0, 0)
    rotation: float = 0
    scale: Pair = (1, 1)
    tex_coord: Count | None = None


class MetallicRoughness(_Part):
    base_color_factor: Four = (1, 1, 1, 1)
    base_color_texture: TextureUse | None = None
    metallic_factor: float = 1
    roughness_factor: float = 1
    metallic_roughness_texture: TextureUse | None = None


class SpecularGlossiness(_Part):
    diffuse_factor: Four = (1, 1, 1, 1)
    diffuse_texture: TextureUse | None = None
    specular_factor: Triple = (1, 1, 1)
    glossiness_factor: float = 1
    specular_glossiness_texture: TextureUse | None = None


class EmissiveStrength(_Part):
    emissive_strength: float = 1


class Transmission(_Part):
    transmission_factor: float = 0
    transmission_texture: TextureUse | None = None


class Visibility(_Part):
    visible: bool = True


class Material(_Part):
    pbr_metallic_roughness: MetallicRoughness = field(default_factory=MetallicRoughness)
    normal_texture: TextureUse | None = None
    occlusion_texture: TextureUse | None = None
    emissive_texture: TextureUse | None = None
    emissive_factor: Triple = (0, 0, 0)
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: float = 0.5
    double_sided: bool = False


class Links(_Part):
    """Enough of a document to find its other files."""

    buffers: list[Linked] = []
    images: list[Linked] = []


class Document(Links):
    buffer_views: list[View] = []
    accessors: list[Accessor] = []
    samplers: list[Sampler] = []
    textures: list[Texture] = []
    materials: list[Material] = []
    meshes: list[Mesh] = []
    skins: list[Skin] = []
    nodes: list[Node] = []
    scenes: list[Scene] = []
    scene: Count = 0
    extensions_required: list[str] = []
