"""The tile kernel: a frame cut into rows and columns, each cell showing one sprite of an atlas."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, UInt8

from visgym_jax.kernels.dispatch import Kernels, Overlay, dispatch

BAND = 63
"""Rows of a sprite that one int64 has a bit for."""

Layout = tuple[Sequence[int], Sequence[int]]
"""The heights of the rows and the widths of the columns, in pixels."""


class TileSheet:
    """Sprites, and one or more ways of cutting a frame into cells.

    A cell shows the top left corner of its sprite, so no sprite may be smaller than a cell that shows it. All layouts
    give the same frame size. A layout with fewer rows or columns than `grid_shape` ignores the rest of the grid.
    """

    def __init__(self, sprites: Sequence[UInt8[np.ndarray, "_ _ 3"]], layouts: Sequence[Layout]) -> None:
        self._heights, self._widths = (_padded([layout[axis] for layout in layouts]) for axis in range(2))
        sizes = {(sum(heights), sum(widths), 3) for heights, widths in layouts}
        if len(sizes) != 1:
            raise ValueError(f"The layouts give frames of different sizes: {sorted(sizes)}.")
        self.frame_shape = sizes.pop()
        self.grid_shape = (self._heights.shape[1], self._widths.shape[1])

        height, width = self._heights.max(), self._widths.max()
        self._atlas = np.zeros((len(sprites), height, width, 3), np.uint8)
        for padded, sprite in zip(self._atlas, sprites, strict=True):
            padded[: sprite.shape[0], : sprite.shape[1]] = sprite[:height, :width]
        # A bit for each row of a sprite, past the first of its band, that differs from the row above.
        differs = np.zeros((len(sprites), -(-height // BAND) * BAND), np.int64)
        differs[:, 1:height] = (self._atlas[:, 1:] != self._atlas[:, :-1]).any(axis=(2, 3))
        # The bytes of a sprite's rows, first and last + 1, outside which all of its rows are the same.
        varies = (self._atlas != self._atlas[:, :1]).any(axis=1).reshape(len(sprites), -1)
        self._spans = np.stack([varies.argmax(axis=1), 3 * width - varies[:, ::-1].argmax(axis=1)], axis=1)
        self._changes = (differs.reshape(len(sprites), -1, BAND) << np.arange(BAND))[..., 1:].sum(axis=-1).T.copy()

    def draw(
        self,
        grid: Int[Array, "rows cols"],
        layout: Int[ArrayLike, ""] = 0,
        *,
        over: Overlay | None = None,
        kernels: Kernels = "auto",
    ) -> UInt8[Array, "height width 3"]:
        """Draws sprite `grid[row, col]` in each cell. An index out of range is clipped."""
        from visgym_jax.kernels.tiles_numba import draw_tiles

        if grid.shape != self.grid_shape:
            raise ValueError(f"The grid has shape {grid.shape}, but the layouts have {self.grid_shape} cells.")
        scene = (
            jnp.clip(grid.astype(jnp.int32), 0, len(self._atlas) - 1),
            jnp.clip(jnp.asarray(layout, jnp.int32), 0, len(self._heights) - 1),
        )

        def numba_body(*arrays: np.ndarray) -> None:
            draw_tiles(*arrays, self._atlas, self._changes, self._spans, self._heights, self._widths)

        frame = jax.ShapeDtypeStruct(self.frame_shape, jnp.uint8)
        return dispatch(numba_body, self._jax_body, frame, scene, over=over, kernels=kernels)

    def _jax_body(self, grid: Int[Array, "rows cols"], layout: Int[Array, ""]) -> UInt8[Array, "height width 3"]:
        (row, y), (col, x) = (jnp.asarray(_locate(sizes))[layout] for sizes in (self._heights, self._widths))
        return jnp.asarray(self._atlas)[grid[row[:, None], col], y[:, None], x]


def _padded(lists: Sequence[Sequence[int]]) -> Int[np.ndarray, "layouts cells"]:
    longest = max(map(len, lists))
    return np.array([[*sizes, *[0] * (longest - len(sizes))] for sizes in lists], np.int32)


def _locate(sizes: Int[np.ndarray, "layouts cells"]) -> Int[np.ndarray, "layouts 2 pixels"]:
    """For each pixel along one axis: its cell, and its offset in that cell."""
    located = [[(cell, offset) for cell, size in enumerate(layout) for offset in range(size)] for layout in sizes]
    return np.array(located, np.int32).transpose(0, 2, 1)
