"""The pieces in their present cells, each inside its own white margin."""

import functools

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import BACKDROP, Collage
from visgym_jax.renderers.sprites import WHITE, flat
from visgym_jax.tasks.jigsaw import Jigsaw, Pieces

PHOTO_SIDE = 336
_MIN_PIECE = 6


class JigsawRenderer(Renderer[Jigsaw, Pieces]):
    """All pieces have one size, so that no seam hints at the answer."""

    @property
    def _grid(self) -> tuple[int, int]:
        return self.task.num_rows, self.task.num_cols

    @property
    def _piece(self) -> tuple[int, int]:
        margins = 0 if self.resolution is None else 2 * self.task.border_width
        height, width = ((self.resolution or PHOTO_SIDE) // count - margins for count in self._grid)
        return height, width

    @property
    def bank_view(self) -> tuple[int, int]:
        return self._piece[0] * self._grid[0], self._piece[1] * self._grid[1]

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        height, width = (
            size + 2 * self.task.border_width * n for size, n in zip(self.bank_view, self._grid, strict=True)
        )
        return self.resolution or height, self.resolution or width, 3

    @property
    def min_resolution(self) -> int:
        return (_MIN_PIECE + 2 * self.task.border_width) * max(self._grid)

    def draw(self, state: Pieces) -> Frame:
        collage, corners = _collage(self._grid, self._piece, self.task.border_width, self.frame_shape[:2])
        row, col = jnp.divmod(state.parts.astype(jnp.int32), self.task.num_cols)
        gains = None
        if state.size is not None:  # A small puzzle is the middle of the photo, and its empty cells are black.
            down, across = (np.array(self._grid, np.int32) - state.size) // 2
            row, col, gains = row + down, col + across, jnp.append(self.task.is_filled(state), True).astype(jnp.float32)
        shifts = jnp.stack([col * self._piece[1], row * self._piece[0]], axis=1) - corners
        return self.task.draw_photo(collage, state.photo, shifts, gains=gains)


@functools.lru_cache(maxsize=16)
def _collage(
    grid: tuple[int, int], piece: tuple[int, int], border: int, size: tuple[int, int]
) -> tuple[Collage, np.ndarray]:
    """The collage, and the (x, y) at which each cell's piece begins."""
    pitch = np.array(piece) + 2 * border
    corners = (size - pitch * grid) // 2 + border + pitch * np.array(list(np.ndindex(grid)))
    panels = np.full(size, BACKDROP)
    for cell, (top, left) in enumerate(corners):
        panels[top : top + piece[0], left : left + piece[1]] = cell
    return Collage(panels, flat(*size, WHITE)), corners[:, ::-1].astype(np.int32)
