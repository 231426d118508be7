"""The symbols above their indices, a tile each: in one line, or in several in a square frame."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from PIL import Image, ImageDraw

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import TileSheet
from visgym_jax.kernels.tiles import Layout
from visgym_jax.renderers.sprites import BLACK, WHITE, Sprite, centred, flat, write, write_number
from visgym_jax.tasks.equations import BLANK, LENGTH, MATCHES
from visgym_jax.tasks.matchstick_equation import Matches, MatchstickEquation

# Each segment's head and tail, as (x, y) in a cell.
_ENDS = {
    0: (10, 5, 30, 5),
    1: (30, 5, 30, 25),
    2: (30, 25, 30, 45),
    3: (10, 45, 30, 45),
    4: (10, 25, 10, 45),
    5: (10, 5, 10, 25),
    6: (10, 25, 30, 25),
    7: (20, 5, 20, 45),
    8: (10, 10, 30, 40),
    9: (30, 10, 10, 40),
    11: (10, 15, 30, 15),
    12: (10, 35, 30, 35),
}
_CELL, _GLYPH_HEIGHT, _HEIGHT = 68, 55, 100
_WOOD, _EDGE, _HEAD = (235, 210, 150), (100, 80, 40), (200, 0, 0)
_NARROWEST = 5  # A shorter equation is not stretched any wider.


class MatchstickEquationRenderer(Renderer[MatchstickEquation, Matches]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or self.task.image_height, self.resolution or self.task.image_width, 3

    @property
    def min_resolution(self) -> int:
        return 80

    def draw(self, state: Matches) -> Frame:
        sheet, *tables = _sheet(*self.frame_shape[:2], self.resolution is not None)
        length = (state.equation != BLANK).sum()
        layout, sprites, places = (jnp.asarray(table)[length] for table in tables)
        return sheet.draw(
            sprites + jnp.where(places >= 0, state.equation[places], 0), layout, kernels=self.task.kernels
        )


@functools.cache
def _glyph(symbol: int) -> Image.Image:
    cell = Image.new("RGB", (_CELL, _GLYPH_HEIGHT), WHITE)
    draw = ImageDraw.Draw(cell)
    for segment in sorted(MATCHES[symbol]):
        ends = _ENDS[segment]
        draw.line(ends, _EDGE, 8)
        draw.line(ends, _WOOD, 6)
        draw.circle(ends[:2], 6, _HEAD)
        draw.circle(ends[2:], 4, _WOOD)
    return cell


@functools.cache
def _index(place: int) -> Image.Image:
    cell = flat(_HEIGHT - _GLYPH_HEIGHT, _CELL, WHITE)
    write(cell[-14:, :60], str(place), BLACK, 17, 0.5)
    return Image.fromarray(cell)


def _one_line(count: int, height: int, width: int) -> tuple[Layout, list[Sprite]]:
    """The reference's layout: cells 68 pixels wide, less 8 after the last, scaled to the frame's width."""
    scale, top = width / (_CELL * count - 8), round(height * _GLYPH_HEIGHT / _HEIGHT)
    widths = np.diff(np.minimum((np.arange(count + 1) * _CELL * scale).round(), width)).astype(int).tolist()
    cells = [(_glyph(symbol), top) for symbol in range(BLANK)] + [
        (_index(place), height - top) for place in range(count)
    ]
    span = math.floor(_CELL * scale)  # What a cell has beyond this is blank.
    squeezed = [
        cell.resize((span, rows), Image.Resampling.BICUBIC, (0, 0, min(span / scale, _CELL), cell.height))
        for cell, rows in cells
    ]
    sprites = [np.pad(picture, ((0, 0), (0, 2), (0, 0)), constant_values=255) for picture in map(np.asarray, squeezed)]
    return ([0, top, height - top, 0], [0, *widths, 0]), sprites


def _in_lines(columns: int, lines: int, side: int) -> tuple[Layout, list[Sprite]]:
    width = side // columns
    label = max(6, side // lines // 4)
    top = min(side // lines - label, round(1.4 * width))
    sprites = [
        np.asarray(_glyph(symbol).resize((width, top), Image.Resampling.BICUBIC, (0, 0, 41, 52)))
        for symbol in range(BLANK)
    ]
    for place in range(columns * lines):
        sprites.append(flat(label, width, WHITE))
        write_number(sprites[-1][:-1], place, BLACK, 0.9 * label)
    return (centred([top, label] * lines, side), centred([width] * columns, side)), sprites


@functools.lru_cache(maxsize=8)
def _sheet(height: int, width: int, square: bool) -> tuple[TileSheet, np.ndarray, np.ndarray, np.ndarray]:
    """The tile sheet, and three tables that are indexed by an equation's length.

    The first gives the layout. The second gives each cell's base sprite. The third gives the position in the equation
    of the symbol whose number is added to that base, or -1 for a cell that shows no symbol.
    """
    counts = [max(length, _NARROWEST) for length in range(LENGTH + 1)]
    columns = [math.ceil(math.sqrt(1.3 * count)) if square else count for count in counts]
    grids = [(across, math.ceil(count / across)) for across, count in zip(columns, counts, strict=True)]
    distinct = sorted(set(grids))
    made = [_in_lines(*grid, width) if square else _one_line(grid[0], height, width) for grid in distinct]
    sheet = TileSheet(
        [flat(height, width, WHITE), *(s for _, sprites in made for s in sprites)], [layout for layout, _ in made]
    )

    layouts = np.array([distinct.index(grid) for grid in grids], np.int32)
    firsts = np.cumsum([1] + [len(sprites) for _, sprites in made])
    sprites, places = (
        np.zeros((LENGTH + 1, *sheet.grid_shape), np.int32),
        np.full((LENGTH + 1, *sheet.grid_shape), -1, np.int32),
    )
    for length, layout in enumerate(layouts):
        for place in range(length):
            line, column = divmod(place, columns[length])
            sprites[length, 2 * line + 1 : 2 * line + 3, column + 1] = firsts[layout], firsts[layout] + BLANK + place
            places[length, 2 * line + 1, column + 1] = place
    return sheet, layouts, sprites, places
