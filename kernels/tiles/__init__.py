"""The tile kernel: a frame cut into rows and columns, each cell showing one sprite of an atlas."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, UInt8

from visgym_jax.kernels import overlays
from visgym_jax.kernels.overlays import Frame, Overlay
from visgym_jax.kernels.tiles import jax_body
from visgym_jax.kernels.tiles.scene import Sheet, Tiles
from visgym_jax.runtime.dispatch import Kernels, late

Layout = tuple[Sequence[int], Sequence[int]]
"""The heights of the rows and the widths of the columns, in pixels."""


class TileSheet:
    """Sprites, and one or more ways of cutting a frame into cells.

    A cell shows the top left corner of its sprite, so no sprite may be smaller than a cell that shows it. All layouts
    give the same frame size. A layout with fewer rows or columns than `grid_shape` ignores the rest of the grid.
    """

    def __init__(self, sprites: Sequence[UInt8[np.ndarray, "_ _ 3"]], layouts: Sequence[Layout]) -> None:
        heights, widths = (_padded([layout[axis] for layout in layouts]) for axis in range(2))
        sizes = {(sum(rows), sum(cols), 3) for rows, cols in layouts}
        if not len(sprites) or any(np.ndim(sprite) != 3 or np.shape(sprite)[2] != 3 for sprite in sprites):
            raise ValueError("A tile sheet needs one or more sprites, each of the shape (height, width, 3).")
        if min(heights.min(), widths.min()) < 0 or not all(map(all, sizes)):
            raise ValueError("No row or column of a layout may have a negative size, and the frame may not be empty.")
        if len(sizes) != 1:
            raise ValueError(f"The layouts give frames of different sizes: {sorted(sizes)}.")
        self.frame_shape = sizes.pop()
        self.grid_shape = (heights.shape[1], widths.shape[1])

        height, width = heights.max(), widths.max()
        atlas = np.zeros((len(sprites), height, width, 3), np.uint8)
        for padded, sprite in zip(atlas, sprites, strict=True):
            padded[: sprite.shape[0], : sprite.shape[1]] = sprite[:height, :width]
        self.sheet = Sheet.of(atlas, heights, widths)

    def draw(
        self,
        grid: Int[Array, "rows cols"],
        layout: Int[ArrayLike, ""] = 0,
        *,
        over: Overlay | None = None,
        kernels: Kernels = "auto",
    ) -> Frame:
        """Draws sprite `grid[row, col]` in each cell. An index out of range is clipped."""
        if grid.shape != self.grid_shape:
            raise ValueError(f"The grid has shape {grid.shape}, but the layouts have {self.grid_shape} cells.")
        scene = Tiles(
            jnp.clip(grid.astype(jnp.int32), 0, len(self.sheet.atlas) - 1),
            jnp.clip(jnp.asarray(layout, jnp.int32), 0, len(self.sheet.heights) - 1),
        )
        bodies = functools.partial(jax_body.picture, self.sheet), late(f"{__name__}.numba_body:draw", self.sheet)
        return overlays.draw(*bodies, self.frame_shape, scene, over=over, kernels=kernels)


def _padded(lists: Sequence[Sequence[int]]) -> Int[np.ndarray, "layouts cells"]:
    longest = max(map(len, lists))
    return np.array([[*sizes, *[0] * (longest - len(sizes))] for sizes in lists], np.int32)
