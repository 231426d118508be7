"""The target board and the present one, side by side under their titles, a tile per cell."""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import TileSheet
from visgym_jax.renderers.sprites import BLACK, WHITE, Sprite, centred, flat, write, write_number
from visgym_jax.tasks.sliding_block import Boards, SlidingBlock
from visgym_jax.tasks.sliding_boards import COLOURS, COLS, ROWS, SIZES, Corners, board_of

_FILLS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
_SIDES = (np.s_[:1], np.s_[:, -1:], np.s_[-1:], np.s_[:, :1])  # Up, right, down, left.

# The sprites, in order: 16 empty cells, indexed by a bit for each side on which a neighbouring block's outline reaches
# in; the four quarters of each block; the margin; and the strip of titles, cut at the columns.
_BLOCKS = 16
_MARGIN = _BLOCKS + 4 * len(SIZES)
_TITLES = _MARGIN + 1


class SlidingBlockRenderer(Renderer[SlidingBlock, Boards]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or 290, self.resolution or 420, 3

    @property
    def min_resolution(self) -> int:
        return 76  # Cells 9 pixels wide, for the two digits of block 10.

    def draw(self, state: Boards) -> Frame:
        margin = jnp.full((ROWS, 1), _MARGIN)
        boards = jnp.hstack([margin, _tiles(state.target), margin, _tiles(state.current), margin])
        grid = jnp.vstack([_TITLES + np.arange(boards.shape[1]), boards])
        return _sheet(self.resolution).draw(grid, kernels=self.task.kernels)


def _tiles(corners: Corners) -> Int[Array, "5 4"]:
    board = board_of(corners)
    around = jnp.pad(board, 1)
    up, right, down, left = around[:-2, 1:-1], around[1:-1, 2:], around[2:, 1:-1], around[1:-1, :-2]
    empty = (up > 0) + 2 * (right > 0) + 4 * (down > 0) + 8 * (left > 0)
    return jnp.where(board == 0, empty, _BLOCKS + 4 * (board - 1) + 2 * (up == board) + (left == board))


@functools.lru_cache(maxsize=16)
def _sheet(resolution: int | None) -> TileSheet:
    """In a square frame, the cells are taller than wide."""
    if resolution is None:
        height, width, title, widths = 50, 50, 40, [0, *[50] * COLS, 20, *[50] * COLS, 0]
    else:
        height, width = resolution * 7 // 8 // ROWS, resolution * 20 // 21 // (2 * COLS)
        gap = min(resolution - 2 * COLS * width, max(4, width // 2))
        title, widths = resolution - ROWS * height, centred([*[width] * COLS, gap, *[width] * COLS], resolution)
    large = width >= 30

    sprites = [flat(height, width, WHITE) for _ in range(_BLOCKS)]
    for (sides, sprite), (bit, side) in itertools.product(enumerate(sprites), enumerate(_SIDES)):
        if large and sides >> bit & 1:
            sprite[side] = BLACK
    for block, (rows, cols) in enumerate(SIZES):
        whole = flat(2 * height, 2 * width, BLACK)
        line = 2 if large else 1
        face = whole[line : rows * height - line, line : cols * width - line]
        face[:] = _FILLS[COLOURS[block]]
        ink = WHITE if COLOURS[block] == "blue" and not large else BLACK  # Thin black strokes are lost on blue.
        write_number(face, block + 1, ink, *((0.52 * width, width / 80) if large else (0.8 * width, 0)))
        sprites += [quarter for half in np.split(whole, 2) for quarter in np.split(half, 2, axis=1)]
    sprites.append(flat(height, max(widths), WHITE))
    return TileSheet(sprites + _titles(title, widths, large), [([title, *[height] * ROWS], widths)])


def _titles(height: int, widths: list[int], large: bool) -> list[Sprite]:
    strip, edges, cell = flat(height, sum(widths), WHITE), np.cumsum(widths), widths[1]
    for name, left in (("target", edges[0]), ("current", edges[COLS + 1])):
        text, size, weight = (f"{name} board", 0.54 * cell, cell / 100) if large else (name, 0.9 * cell, 0)
        write(strip[:, left : left + COLS * cell], text, BLACK, size, weight)
    return np.split(strip, edges[:-1], axis=1)
