"""The board and the parked pieces, a tile per cell, at the largest scale at which the episode fits the frame.

With `min_size`, all episodes have the smallest scale, at which any fits.

A tile holds its cell's top and left lines. The other two belong to its neighbours, so pieces share their outlines.
"""

import functools
import itertools

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import TileSheet
from visgym_jax.renderers.sprites import BLACK, WHITE, Colour, Sprite, centred, flat, write_number
from visgym_jax.tasks.patch_reassembly import OFF_BOARD, Patches, PatchReassembly

CELL = 40
_MIN_CELL, _MIN_OWN_CELL = 4, 8  # In a square frame, and in the task's own.
_MAX_SCALES = 10
_GREY, _BLUE = (200, 200, 200), (0, 120, 255)

# What a cell without a piece shows: the board's top line (1), its left line (2), both, only their corner, or a label.
_CORNER, _LABELS = 4, 5
# Each comes in eight forms, by whether a piece lies above it (1), to its left (2) or diagonally between those (4).
_FORMS = 8
_PARTS = (np.s_[:1, :], np.s_[:, :1], np.s_[:1, :1])  # The pixels that go with each of those three bits.


class PatchReassemblyRenderer(Renderer[PatchReassembly, Patches]):
    @property
    def _extents(self) -> tuple[int, int]:
        """The most rows and columns that the board, its labels and the parked pieces can span."""
        rows, cols = self.task.grid_size
        top, right, bottom, left = (len(range(side, self.task.num_patches, 4)) for side in range(4))
        below = max(2 * rows + 1, right * (rows + 1) - 1, left * (rows + 2) - 2)
        beyond = max(2 * cols + 1, top * (cols + 2) - 2, bottom * (cols + 1) - 1)
        return rows + 1 + below, cols + 1 + beyond

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """For the presets, the task's own frame has the median size of the reference's frames, which vary."""
        (rows, cols), (most_rows, most_cols) = self.task.grid_size, self._extents
        height = max(CELL * (2 * rows + 5), _MIN_OWN_CELL * (most_rows + 2))
        width = max(CELL * (2 * cols + 4), _MIN_OWN_CELL * (most_cols + 2))
        return self.resolution or height, self.resolution or width, 3

    @property
    def min_resolution(self) -> int:
        return _MIN_CELL * max(self._extents) + 1

    def draw(self, state: Patches) -> Frame:
        (rows, cols), pieces, is_board = self.task.size_of(state), self.task.num_patches, state.tiling != OFF_BOARD
        sheet, capacities = _sheet(
            self.task.grid_size, pieces, self._extents, self.frame_shape, self.resolution is None
        )

        parked = jnp.where(is_board[..., None], state.cells(state.parking), 0).reshape(-1, 2).astype(jnp.int32)
        low = jnp.minimum(parked.min(axis=0), -1)
        extent = jnp.maximum(parked.max(axis=0) + 1, jnp.array([rows, cols], jnp.int32)) - low
        scale = jnp.int32(len(capacities) - 1) if self.task.min_size else (extent <= capacities).all(axis=1).argmax()
        origin = 1 + (self.resolution is None) + (jnp.asarray(capacities)[scale] - extent) // 2 - low

        at = state.cells(state.anchors) + origin
        is_anchor = (state.cells(jnp.zeros_like(state.homes)) == 0).all(axis=-1)
        shown = jnp.full(sheet.grid_shape, -1, jnp.int16)  # Where parked pieces overlap, the higher id is on top.
        shown = shown.at[at[..., 0], at[..., 1]].max(2 * state.tiling.astype(jnp.int16) + is_anchor)

        row, col = (
            jnp.asarray(index) - origin[axis] for axis, index in enumerate(np.indices(shown.shape, np.int32, True))
        )
        in_rows, in_cols = (row >= 0) & (row < rows), (col >= 0) & (col < cols)
        kind = (in_cols & (in_rows | (row == rows))) + 2 * (in_rows & (in_cols | (col == cols)))
        kind = jnp.where((row == rows) & (col == cols), _CORNER, kind)
        kind = jnp.where((row == -1) & in_cols, _LABELS + col, jnp.where((col == -1) & in_rows, _LABELS + row, kind))
        covered = jnp.pad(shown >= 0, ((1, 0), (1, 0)))
        form = covered[:-1, 1:] + 2 * covered[1:, :-1] + 4 * covered[:-1, :-1]

        plain = _FORMS * (_LABELS + max(self.task.grid_size))
        tile = jnp.where(shown >= 0, plain + shown.astype(jnp.int32), _FORMS * kind + form)
        return sheet.draw(scale * (plain + 2 * pieces) + tile, scale, kernels=self.task.kernels)


@functools.lru_cache(maxsize=8)
def _sheet(
    grid_size: tuple[int, int],
    pieces: int,
    extents: tuple[int, int],
    frame_shape: tuple[int, int, int],
    own_frame: bool,
) -> tuple[TileSheet, np.ndarray]:
    """The sheet, with a layout per scale from the largest down, and the rows and columns that each has room for."""
    border = 2 if own_frame else 0  # The reference leaves a cell free on each side.
    # A square frame has no free border, so it keeps one pixel for the last line.
    room = np.array(frame_shape[:2]) - (not own_frame)
    smallest = (room // (np.array(extents) + border)).min()
    largest = CELL if own_frame else max(smallest, room.min() // (2 * max(grid_size)))
    cells = sorted({round(cell) for cell in np.geomspace(min(smallest, largest), largest, _MAX_SCALES)}, reverse=True)

    layouts = [[centred([cell] * (room[axis] // cell), frame_shape[axis]) for axis in range(2)] for cell in cells]
    sprites = [sprite for cell in cells for sprite in _sprites(cell, max(grid_size), pieces)]
    capacities = np.array([room // cell - border for cell in cells], np.int32)
    return TileSheet(sprites, [(heights, widths) for heights, widths in layouts]), capacities


def _sprites(cell: int, labels: int, pieces: int) -> list[Sprite]:
    outline = BLACK if cell >= 10 else (110, 110, 110)  # Small digits touch the outline, and must stand out from it.

    def number(sprite: Sprite, value: int, colour: Colour) -> None:
        write_number(sprite[1:, 1:] if cell > 5 else sprite[:, 1:], value, colour, 0.8 * cell)

    sprites = []
    for kind in range(_LABELS + labels):
        plain = flat(cell, cell, WHITE)
        if kind >= _LABELS:
            number(plain, kind - _LABELS, _BLUE)
        for bit, part in enumerate(_PARTS):
            if kind < _LABELS and kind >> bit & 1:
                plain[part] = _GREY
        forms = [plain.copy() for _ in range(_FORMS)]
        for form, (bit, part) in itertools.product(range(_FORMS), enumerate(_PARTS)):
            if form >> bit & 1:
                forms[form][part] = outline
        sprites += forms

    for piece, (red, green, blue) in enumerate(np.random.default_rng(42).integers(50, 230, (pieces, 3)).tolist()):
        body = flat(cell, cell, (red, green, blue))
        body[0] = body[:, 0] = outline
        anchor = body.copy()
        number(anchor, piece, BLACK if red + green + blue > 3 * 128 else WHITE)
        sprites += body, anchor
    return sprites
