"""The bytes of a `.glb` or `.gltf` file, and of those that it names. None outside its folder is read."""

import base64
import contextlib
import json
import struct
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import msgspec
import numpy as np
from jaxtyping import Float, Shaped

from visgym_jax.data.files.names import Finder
from visgym_jax.data.meshes.gltf.schema import Document, Linked, Links

MAX_BYTES = 256_000_000

_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
_GLB_HEADER, _CHUNK_HEADER = 20, 8  # Bytes. The first includes the header of the JSON chunk.

T = TypeVar("T")


def _read_document(path: Path, kind: type[T]) -> tuple[T, int | None]:
    """The JSON and, in a GLB, where its binary data would start. The suffix does not matter."""
    if not 0 < path.stat().st_size <= MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes" if path.stat().st_size else "the file is empty")
    with path.open("rb") as file:
        start = file.read(_GLB_HEADER)
        try:
            is_glb = start.startswith(b"glTF")
            text = file.read(min(struct.unpack("<5I", start)[3], MAX_BYTES)) if is_glb else start + file.read()
            binary = file.tell() + _CHUNK_HEADER if is_glb else None
            return msgspec.convert(json.loads(text), kind, strict=False), binary
        except (ValueError, RecursionError, struct.error, msgspec.ValidationError) as error:
            raise ValueError(f"it is not a valid glTF 2 file ({error})") from None


def _linked(path: Path, links: Links, textures: bool) -> dict[str, Path]:
    """The local path for each of the document's URIs, whether or not a file is there."""
    found, finder = {}, Finder(path.parent)
    for uri in (link.uri for link in links.buffers + (links.images if textures else [])):
        if uri is not None and not uri.startswith("data:"):
            name = unquote(uri, errors="surrogateescape").replace("\\", "/")
            found[uri] = (path.parent / (finder.find(name) or name)).resolve()
    return found


def _is_inside(path: Path, uri: str, file: Path) -> bool:
    return not urlsplit(uri).scheme and file.is_relative_to(path.parent.resolve())


def _checked(path: Path, links: Links, textures: bool) -> dict[str, Path]:
    found = _linked(path, links, textures)
    for uri, file in found.items():
        if not _is_inside(path, uri, file):
            raise ValueError(f"it refers to {uri[:200]!r}, which is outside its folder")
        if not file.is_file():
            raise ValueError(f"it refers to {uri[:200]!r}, which is missing")
    return found


def files_of(path: Path, textures: bool) -> list[Path]:
    """The file, and those beside it that it is read from."""
    return [path, *_checked(path, _read_document(path, Links)[0], textures).values()]


def parts_of(path: Path) -> list[Path]:
    """Like `files_of`, but for a damaged or incomplete mesh it returns what it can instead of raising."""
    with contextlib.suppress(OSError, ValueError):
        linked = _linked(path, _read_document(path, Links)[0], textures=True)
        return [path, *(file for uri, file in linked.items() if _is_inside(path, uri, file))]
    return [path]


class Asset:
    """A document and its data, which is read when it is first wanted. A number out of range raises `LookupError`."""

    def __init__(self, path: Path, textures: bool) -> None:
        self.document, self._binary = _read_document(path, Document)
        self._path, self._files = path, _checked(path, self.document, textures)
        self._contents: dict[str | None, memoryview] = {}
        self._arrays: dict[int, np.ndarray] = {}
        sizes = (file.stat().st_size for file in (path, *self._files.values()))
        if max(sum(sizes), 4 * sum(array.count for array in self.document.accessors)) > MAX_BYTES:
            raise ValueError(f"its data is over the limit of {MAX_BYTES:,} bytes")

    def content(self, link: Linked) -> memoryview:
        """The bytes of an image."""
        return self._at(link.uri) if link.buffer_view is None else self._view(link.buffer_view)

    def array(self, number: int) -> Shaped[np.ndarray, "count width"]:
        """An accessor's numbers as they are stored."""
        if number not in self._arrays:
            own = self.document.accessors[number]
            kind, width = own.component_type, _WIDTHS[own.type]
            if own.buffer_view is None:
                array = np.broadcast_to(np.zeros((), _DTYPES[kind]), (own.count, width))
            else:
                array = self._rows(own.buffer_view, own.byte_offset, kind, own.count, width)
            if sparse := own.sparse:
                if array.nbytes > MAX_BYTES:
                    raise ValueError(f"its data is over the limit of {MAX_BYTES:,} bytes")
                at, new, array = sparse.indices, sparse.values, array.copy()
                rows = self._rows(at.buffer_view, at.byte_offset, at.component_type, sparse.count, 1)[:, 0]
                array[rows] = self._rows(new.buffer_view, new.byte_offset, kind, sparse.count, width)
            self._arrays[number] = array
        return self._arrays[number]

    def reals(self, number: int, rows: np.ndarray | slice, *, is_share: bool = False) -> Float[np.ndarray, "... width"]:
        """Some rows of an accessor. Integers that are marked as normalised, or that are shares, end at 1."""
        array = self.array(number)[rows]
        if array.dtype.kind != "f" and (is_share or self.document.accessors[number].normalized):
            return np.maximum(array / np.float32(np.iinfo(array.dtype).max), -1)
        return array.astype(np.float32, copy=False)

    def _rows(self, view: int, offset: int, kind: int, count: int, width: int) -> Shaped[np.ndarray, "count width"]:
        size = np.dtype(_DTYPES[kind]).itemsize
        stride, data = self.document.buffer_views[view].byte_stride or width * size, self._view(view)
        if count and offset + (count - 1) * stride + width * size > len(data):
            raise LookupError("an accessor runs past the end of its data")
        return np.ndarray((count, width), _DTYPES[kind], data, offset, (stride, size))

    def _view(self, number: int) -> memoryview:
        view = self.document.buffer_views[number]
        data = self._at(self.document.buffers[view.buffer].uri)[view.byte_offset :][: view.byte_length]
        if len(data) < view.byte_length:
            raise LookupError("its data is cut short")
        return data

    def _at(self, uri: str | None) -> memoryview:
        if uri not in self._contents:
            if uri is None:
                data = b"" if self._binary is None else memoryview(self._path.read_bytes())[self._binary :]
            elif uri.startswith("data:"):
                kind, _, text = uri.partition(",")
                data = base64.b64decode(unquote(text) + "==") if kind.endswith(";base64") else unquote_to_bytes(text)
            else:
                data = self._files[uri].read_bytes()
            self._contents[uri] = memoryview(data)
        return self._contents[uri]
