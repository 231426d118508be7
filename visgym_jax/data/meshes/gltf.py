"""Reads `.glb` and `.gltf` files, through trimesh.

trimesh allocates whatever a header asks for, and passes over textures that it cannot read. So the header is checked
first, and trimesh is handed the files that it names, and no way to reach any other.
"""

import contextlib
import io
import json
import struct
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import msgspec
import numpy as np
from PIL import Image

from visgym_jax.data.files.names import Finder
from visgym_jax.data.images import MAX_PIXELS, as_rgb
from visgym_jax.data.meshes.surfaces import Material, Surface
from visgym_jax.validation import import_extra

SUFFIXES = (".glb", ".gltf")
MAX_BYTES, MAX_TRIANGLES, MAX_NODES = 256_000_000, 2_000_000, 10_000

_MAX_MAP_SIDE = 1024
_PLAIN_GREY = 0.3
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_UNREAD = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_texture_basisu")

Count = Annotated[int, msgspec.Meta(ge=0)]


class _Linked(msgspec.Struct):
    uri: str = "data:"


class _Extent(msgspec.Struct, rename="camel"):
    count: Count = 0
    byte_length: Count = 0
    sparse: Any = None


class _Primitive(msgspec.Struct):
    attributes: dict[str, Count]
    indices: Count | None = None
    material: Count | None = None
    mode: int = _TRIANGLES


class _Mesh(msgspec.Struct):
    primitives: list[_Primitive]


class _Node(msgspec.Struct):
    mesh: Count | None = None
    children: list[Count] = []


class _Paint(msgspec.Struct, rename="camel"):
    base_color_texture: Any = None


class _Material(msgspec.Struct, rename="camel"):
    pbr_metallic_roughness: _Paint = msgspec.field(default_factory=_Paint)


class _Header(msgspec.Struct, rename="camel"):
    buffers: list[_Linked] = []
    images: list[_Linked] = []
    buffer_views: list[_Extent] = []
    accessors: list[_Extent] = []
    materials: list[_Material] = []
    meshes: list[_Mesh] = []
    nodes: list[_Node] = []
    extensions_required: list[str] = []


def _read_header(path: Path) -> tuple[_Header, str]:
    """The header, and whether the file is a "glb" or a "gltf", whatever its suffix."""
    if not 0 < path.stat().st_size <= MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes" if path.stat().st_size else "the file is empty")
    with path.open("rb") as file:
        start = file.read(20)
        try:
            if start.startswith(b"glTF"):
                return msgspec.convert(
                    json.loads(file.read(min(struct.unpack("<5I", start)[3], MAX_BYTES))), _Header
                ), "glb"
            return msgspec.convert(json.loads(start + file.read()), _Header), "gltf"
        except (ValueError, RecursionError, struct.error, msgspec.ValidationError) as error:
            raise ValueError(f"it is not a valid glTF 2 file ({error})") from None


def _linked(path: Path, header: _Header, textures: bool) -> dict[str, Path]:
    """The local path for each of the header's URIs, whether or not a file is there."""
    found, finder = {}, Finder(path.parent)
    for uri in (link.uri for link in header.buffers + (header.images if textures else [])):
        if not uri.startswith("data:"):
            name = unquote(uri, errors="surrogateescape").replace("\\", "/")
            found[uri] = (path.parent / (finder.find(name) or name)).resolve()
    return found


def _is_inside(path: Path, uri: str, file: Path) -> bool:
    return not urlsplit(uri).scheme and file.is_relative_to(path.parent.resolve())


def _links(path: Path, header: _Header, textures: bool) -> dict[str, Path]:
    found = _linked(path, header, textures)
    for uri, file in found.items():
        if not _is_inside(path, uri, file):
            raise ValueError(f"it refers to {uri[:200]!r}, which is outside its folder")
        if not file.is_file():
            raise ValueError(f"it refers to {uri[:200]!r}, which is missing")
    return found


def files_of(path: Path, textures: bool) -> list[Path]:
    """The file, and those beside it that it is read from."""
    return [path, *_links(path, _read_header(path)[0], textures).values()]


def parts_of(path: Path) -> list[Path]:
    """Like `files_of`, but for a damaged or incomplete mesh it returns what it can instead of raising."""
    with contextlib.suppress(OSError, ValueError):
        linked = _linked(path, _read_header(path)[0], textures=True)
        return [path, *(file for uri, file in linked.items() if _is_inside(path, uri, file))]
    return [path]


def _require_modest(header: _Header, files: list[Path]) -> None:
    if unread := [name for name in header.extensions_required if name in _UNREAD]:
        raise ValueError(f"it is compressed with {unread[0]}; export it without")
    children = [child for node in header.nodes for child in node.children]
    if len(header.nodes) > MAX_NODES or len(set(children)) < len(children):
        raise ValueError(f"its nodes must form a tree of at most {MAX_NODES:,}")

    def triangles(primitive: _Primitive) -> int:
        if primitive.mode not in (_TRIANGLES, _STRIP, _FAN) or "POSITION" not in primitive.attributes:
            return 0
        if primitive.mode == _FAN or header.accessors[primitive.attributes["POSITION"]].sparse:
            raise ValueError("it has triangle fans or sparse positions, which cannot be read")
        count = header.accessors[
            primitive.attributes["POSITION"] if primitive.indices is None else primitive.indices
        ].count
        return count // 3 if primitive.mode == _TRIANGLES else count

    try:
        in_mesh = [sum(map(triangles, mesh.primitives)) for mesh in header.meshes]
        count = max(sum(in_mesh), sum(in_mesh[node.mesh] for node in header.nodes if node.mesh is not None))
    except IndexError:
        raise ValueError("it is damaged: it names a mesh or an accessor that it does not have") from None
    if count > MAX_TRIANGLES:
        raise ValueError(f"its {count:,} triangles are over the limit of {MAX_TRIANGLES:,}")
    stated = sum(view.byte_length for view in header.buffer_views), 4 * sum(array.count for array in header.accessors)
    if max(sum(file.stat().st_size for file in files), *stated) > MAX_BYTES:
        raise ValueError(f"its data is over the limit of {MAX_BYTES:,} bytes")


def _has_faces(geometry: Any) -> bool:
    """False for lines and points, which are not drawn."""
    return len(getattr(geometry, "faces", ())) > 0


def _require_textures(header: _Header, scene: Any) -> None:
    textured = [material.pbr_metallic_roughness.base_color_texture is not None for material in header.materials]
    primitives = [primitive for mesh in header.meshes for primitive in mesh.primitives]
    wanted = sum(textured[p.material] for p in primitives if p.material is not None and p.mode in (_TRIANGLES, _STRIP))
    materials = [getattr(mesh.visual, "material", None) for mesh in scene.geometry.values() if _has_faces(mesh)]
    if sum(getattr(material, "baseColorTexture", None) is not None for material in materials) < wanted:
        raise ValueError("a texture of it cannot be decoded")


def read_mesh(path: Path, textures: bool) -> Surface:
    """The triangles of the file's scene, where its nodes put them. Without `textures`, its materials are left out."""
    trimesh = import_extra("trimesh", "meshes")
    header, kind = _read_header(path)
    links = _links(path, header, textures)
    _require_modest(header, [path, *links.values()])
    beside = {uri: file.read_bytes() for uri, file in links.items()}
    content = path.read_bytes() if kind == "glb" else json.dumps(json.loads(path.read_bytes())).encode()  # In UTF-8.
    try:
        scene = trimesh.load_scene(io.BytesIO(content), kind, beside, process=False, skip_materials=not textures)
        if textures:
            _require_textures(header, scene)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        meshes = [(scene.geometry[name], matrix) for matrix, name in placed]
        maps: dict[int, Image.Image] = {}
        parts = [_part(mesh, matrix, maps) for mesh, matrix in meshes if _has_faces(mesh)]
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from None
    if not parts:
        raise ValueError("it has no triangles")
    return Surface.joined(parts)


def _part(mesh: Any, matrix: np.ndarray, maps: dict[int, Image.Image]) -> Surface:
    def fraction(values: np.ndarray) -> np.ndarray:
        return values / np.iinfo(values.dtype).max if values.dtype.kind in "iu" else values

    def decoded(image: Image.Image | None) -> Image.Image | None:
        if image is not None and id(image) not in maps:
            if image.format not in (None, "PNG", "JPEG", "WEBP") or image.width * image.height > MAX_PIXELS:
                raise ValueError(f"a texture is not a PNG, JPEG or WebP picture of at most {MAX_PIXELS:,} pixels")
            maps[id(image)] = as_rgb(image).reduce(-(-max(image.size) // _MAX_MAP_SIDE))
        return None if image is None else maps[id(image)]

    visual, material, places, colours = mesh.visual, Material(), np.zeros(2), np.full(3, _PLAIN_GREY)
    if visual.kind == "vertex":
        colours = fraction(visual.vertex_colors[:, :3])
    elif visual.kind == "texture":
        given = visual.material
        colours = fraction(np.asarray(visual.vertex_attributes.get("color", np.ones(3)))[..., :3])
        colours = colours * (1 if given.baseColorFactor is None else fraction(given.baseColorFactor[:3]))
        metal, rough = (1 if factor is None else factor for factor in (given.metallicFactor, given.roughnessFactor))
        material = Material((metal, rough), bool(given.doubleSided))
        if visual.uv is not None:
            places = visual.uv
            material = material._replace(
                colour_map=decoded(given.baseColorTexture), finish_map=decoded(given.metallicRoughnessTexture)
            )
    linear = matrix[:3, :3]
    handedness = -1 if np.linalg.det(linear) < 0 else 1  # A mirroring transform reverses the winding order.
    cofactors = np.cross(np.roll(linear, -1, axis=0), np.roll(linear, -2, axis=0)) * handedness
    normals = mesh.vertex_normals @ cofactors.T / (abs(cofactors).max() or 1)
    points = np.asarray(mesh.vertices) @ linear.T + matrix[:3, 3]
    return Surface.of(np.asarray(mesh.faces)[:, ::handedness], points, normals, colours, np.asarray(places), material)
