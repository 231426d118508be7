"""The maze from above, a tile per cell."""

import functools

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import TileSheet
from visgym_jax.renderers.sprites import WHITE, centred, flat
from visgym_jax.runtime.draws import fingerprint
from visgym_jax.tasks.maze_2d import Maze2D
from visgym_jax.tasks.mazes import Maze

CELL = 25
_MIN_CELL = 3
_GREY, _RED, _BLUE = (169, 169, 169), (255, 0, 0), (0, 0, 255)
_FLOOR, _TARGET, _AGENT, _WALL = 0, 1, 2, 4  # The agent's number is added to that of the cell it stands on.


class Maze2DRenderer(Renderer[Maze2D, Maze]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or CELL * self.task.maze_height, self.resolution or CELL * self.task.maze_width, 3

    @property
    def min_resolution(self) -> int:
        return _MIN_CELL * max(self.task.maze_height, self.task.maze_width)

    def draw(self, state: Maze) -> Frame:
        rows, cols = np.indices(state.distances.shape, np.int32, sparse=True)
        agent = (rows == state.agent[0]) & (cols == state.agent[1])
        grid = jnp.where(state.walls, _WALL, jnp.where(state.distances == 0, _TARGET, _FLOOR) + _AGENT * agent)
        if self.task.min_size:  # A small maze lies anywhere in the frame, so that a learner sees floor in every place.
            spare, word = np.add(grid.shape, 2) - jnp.stack(self.task.size_of(state)), fingerprint(state.walls)
            shift = 2 * (jnp.stack([word & 0xFFFF, word >> 16]).astype(jnp.int32) % (spare // 2))
            grid = grid[(rows - shift[0]) % grid.shape[0], (cols - shift[1]) % grid.shape[1]]
        sheet = _sheet(*state.distances.shape, *self.frame_shape[:2])
        return sheet.draw(jnp.pad(grid, 1, constant_values=_WALL), kernels=self.task.kernels)


@functools.lru_cache(maxsize=16)
def _sheet(rows: int, cols: int, height: int, width: int) -> TileSheet:
    """Cells fill the frame, and what is left over thickens the outer wall."""
    cell_height, cell_width = height // rows, width // cols
    sprites = [flat(cell_height, cell_width, colour) for colour in (WHITE, _RED, WHITE, _RED)]
    for sprite in sprites[_AGENT:]:
        sprite[_dot(cell_height, cell_width)] = _BLUE
    heights, widths = centred([cell_height] * rows, height), centred([cell_width] * cols, width)
    return TileSheet([*sprites, flat(max(heights), max(widths), _GREY)], [(heights, widths)])


def _dot(height: int, width: int) -> np.ndarray:
    """The agent's dot: the reference's 104 pixels in a cell of 25, and larger in proportion in a small one."""
    y, x = np.indices((height, width), sparse=True)
    if height == width == CELL:
        return np.maximum(abs(y - 11.5), 1.5) + np.maximum(abs(x - 11.5), 1.5) <= 7
    side = min(height, width)
    return np.hypot(y - (height - 1) / 2, x - (width - 1) / 2) <= max(0.23 * side, min(0.36 * side, 5))
