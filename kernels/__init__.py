"""The drawing kernels, for renderers. Each entry draws one scene, works under `jit` and `vmap`, and is fast on a batch.

Each kernel has a folder. There `scene` names what is drawn, `jax_body` is the definition and the GPU's path,
`numba_body` is the CPU's path, and the package itself holds the entry, which picks a body. The names below are
public. `corridors`, `solids` and `triangles` each serve one built-in task, and need data that only it prepares.
"""

from visgym_jax.kernels.colours import packed
from visgym_jax.kernels.dots import dots
from visgym_jax.kernels.primitives import Boxes, Canvas, Light, Rods, View
from visgym_jax.kernels.shapes import SHARP, Shape, shapes
from visgym_jax.kernels.tiles import TileSheet
from visgym_jax.kernels.warp import BACKDROP, Collage

__all__ = [
    "BACKDROP",
    "SHARP",
    "Boxes",
    "Canvas",
    "Collage",
    "Light",
    "Rods",
    "Shape",
    "TileSheet",
    "View",
    "dots",
    "packed",
    "shapes",
]
