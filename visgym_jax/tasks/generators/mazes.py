"""Mazes as uniform spanning trees."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int16, Int32, UInt32

from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates, followed
from visgym_jax.tasks.sizes import Size

WAYS = np.array([(0, 1), (-1, 0), (0, -1), (1, 0)], np.int32)
"""(row, col) steps: right, up, left, down."""

WALL = -1

STEPS_PER_WORD = 16
"""Steps of the random walk that one 32-bit draw pays for."""

# The most words of steps in one round. With the start that makes 64 = 4^3 entries, or three levels of the prefix scan.
_MOST_WORDS = 63
_UNSEEN = -1

Progress = Int32[Array, "batch size"]
"""For each room, 1 + the direction in which it was first entered, or 0. Then the walker's offset, and words used."""


class _Plot(NamedTuple):
    """Where each maze lies in its array of `rows` x `cols` rooms."""

    rows: int
    cols: int
    start: Int32[Array, "batch 2"]  # The target's room.
    last_row: Int32[Array, "batch 1"]
    last_col: Int32[Array, "batch 1"]

    @classmethod
    def of(cls, shape: Size, targets: Array, heights: Array, widths: Array) -> "_Plot":
        return cls(shape[0] // 2, shape[1] // 2, targets >> 1, *((x[:, None] >> 1) - 1 for x in (heights, widths)))

    @property
    def is_outside(self) -> Bool[Array, "batch rooms"]:
        room = coordinates((len(self.start), self.rows * self.cols))[1]
        return (room >= (self.last_row + 1) * self.cols) | (lax.rem(room, np.int32(self.cols)) > self.last_col)

    @property
    def needs_no_door(self) -> Bool[Array, "batch rooms"]:
        room = coordinates((len(self.start), self.rows * self.cols))[1]
        return self.is_outside | (room == (self.start[:, 0] * self.cols + self.start[:, 1])[:, None])


def carve(
    shape: Size, size: Size, seed: UInt32[Array, " 2"], target: Int32[Array, " 2"], kernels: Kernels
) -> Int16[Array, "height width"]:
    """Generates a maze of `size` in the top left of `shape`, as each cell's distance to the target, or WALL."""
    bodies, result = (
        (functools.partial(_carve, shape), late(f"{__name__}_numba:carve")),
        jax.ShapeDtypeStruct(shape, jnp.int16),
    )
    return dispatch(*bodies, result, (seed, target, *map(jnp.int32, size)), kernels=kernels)


def progress_size(height: int, width: int) -> int:
    return (height // 2) * (width // 2) + 3


def carve_further(
    shape: Size, size: Size, seed: UInt32[Array, " 2"], target: Int32[Array, " 2"], progress: Int32[Array, " size"]
) -> tuple[Int16[Array, "height width"], Int32[Array, " size"], Bool[Array, ""]]:
    """One round of `carve`, as `Searching.search` describes."""
    plot = _Plot.of(shape, target[None], *(jnp.full(1, side, jnp.int32) for side in size))
    progress = _walk(plot, seed[None], progress[None])
    return _distances(plot, progress)[0], progress[0], _is_over(progress)


def _carve(shape: Size, scenes: tuple[Array, ...]) -> Int16[Array, "batch height width"]:
    plot, blank = _Plot.of(shape, *scenes[1:]), jnp.zeros((len(scenes[0]), progress_size(*shape)), jnp.int32)
    walk = functools.partial(_walk, plot, scenes[0])
    return _distances(plot, lax.while_loop(lambda progress: ~_is_over(progress), walk, blank))


def _walk(plot: _Plot, seeds: Array, progress: Progress) -> Progress:
    """Aldous-Broder: the edges by which a random walk first enters each room form a uniform spanning tree.

    The walk starts at the target, so depths in the tree are distances to it. A step into the outer wall stays put,
    which does not change the order of first visits. One round has so many steps that the presets seldom need two.
    """
    rooms, start = plot.rows * plot.cols, plot.start
    words = min(math.ceil(4 * rooms * math.log(rooms + 1) ** 2 / STEPS_PER_WORD), _MOST_WORDS)
    entries, offset, done = jnp.split(progress, [rooms, rooms + 2], axis=1)
    draws = Draws(seeds[:, :1], seeds[:, 1:]).fork(done + coordinates((len(seeds), words))[1])
    ways = lax.optimization_barrier(draws.bits())
    places = _places(ways, start + offset, plot)
    found = jnp.where(plot.needs_no_door, 0, _first_entries(ways, places[..., :-1], plot))
    return jnp.hstack([jnp.where(entries == 0, found - _UNSEEN, entries), places[..., -1] - start, done + words])


def _is_over(progress: Progress) -> Bool[Array, ""]:
    return progress[:, :-3].all()


def _distances(plot: _Plot, progress: Progress) -> Int16[Array, "batch height width"]:
    rows, cols, start, *_ = plot
    entries, room = progress[:, :-3] + _UNSEEN, coordinates((len(start), rows * cols))[1]
    (down, across), is_end = _step(entries), plot.needs_no_door | (entries == _UNSEEN)
    links = jnp.where(is_end, room, room - down * cols - across | 1 << 16)
    depths = jax.vmap(functools.partial(followed, most=rows * cols - 1))(links) >> 16
    entries = lax.optimization_barrier(jnp.where(plot.is_outside, WALL, 4 * depths + entries))
    return jax.vmap(_cell_distances)(entries.reshape(-1, rows, cols))


def _step(ways: Array, number: int = 0) -> tuple[Array, Array]:
    """The change of row and of column in step `number` of a word, which packs each step's direction in two bits."""
    way = (ways >> 2 * number & 3).astype(jnp.int32)
    return jnp.where(way & 1 == 1, way - 2, 0), jnp.where(way & 1 == 0, 1 - way, 0)


def _places(ways: UInt32[Array, "batch words"], start: Array, plot: _Plot) -> Int32[Array, "batch 2 words+1"]:
    """The walker's row and column before each word of steps, and after the last.

    Along one axis, any run of steps maps a position p to `clip(p + shift, low, high)`. Such maps are closed under
    composition, so each word's map is computed in parallel, and they are then composed by a radix-4 prefix scan.
    """
    axis = coordinates((len(ways), 2, ways.shape[1]))[1]
    last = jnp.where(axis == 0, plot.last_row[..., None], plot.last_col[..., None])
    ways = jnp.broadcast_to(ways[:, None], axis.shape)
    shift, low, high = jnp.zeros_like(axis), jnp.zeros_like(axis), last
    for number in range(STEPS_PER_WORD):
        change = jnp.where(axis == 0, *_step(ways, number))
        shift, low, high = shift + change, jnp.clip(low + change, 0, last), jnp.clip(high + change, 0, last)

    # The scan is padded on the left with the constant map to the start.
    reach = 1
    while reach < ways.shape[2] + 1:
        shifts, lows, highs = shift, low, high = lax.optimization_barrier((shift, low, high))
        for back in range(reach, 4 * reach, reach):
            earlier = [_delayed(*pair, back) for pair in ((shifts, 0 * start), (lows, start), (highs, start))]
            low, high, shift = *(jnp.clip(x + shift, low, high) for x in earlier[1:]), shift + earlier[0]
        reach *= 4
    return lax.optimization_barrier(jnp.concatenate([start[..., None], low], axis=-1))


def _delayed(values: Int32[Array, "batch 2 words"], before: Int32[Array, "batch 2"], count: int) -> Array:
    moved = lax.pad(values, np.int32(0), [(0, 0, 0), (0, 0, 0), (count, -count, 0)])
    return jnp.where(coordinates(values.shape)[2] < count, before[..., None], moved)


def _first_entries(ways: UInt32[Array, "batch words"], places: Array, plot: _Plot) -> Int32[Array, "batch rooms"]:
    """The direction in which these steps first enter each room, or `_UNSEEN`. Sets of rooms are bitboards."""
    rows, cols, last_row, last_col = plot.rows, plot.cols, plot.last_row[..., None], plot.last_col[..., None]
    shape = (len(ways), -(-rows * cols // 32), ways.shape[1])
    first_room = 32 * coordinates(shape)[1]
    row, col, ways = (jnp.broadcast_to(x[:, None], shape) for x in (places[:, 0], places[:, 1], ways))
    # The rooms entered, and the low and high bits of the direction of each entry.
    seen = odd = upper = jnp.zeros(shape, jnp.uint32)
    for number in range(STEPS_PER_WORD):
        down, across = _step(ways, number)
        row, col = jnp.clip(row + down, 0, last_row), jnp.clip(col + across, 0, last_col)
        # This is 0 for a room that belongs to another word of the bitboard, since the shift is then out of range.
        new = np.uint32(1) << (row * cols + col - first_room).astype(jnp.uint32) & ~seen
        seen, odd = seen | new, odd | new * (ways >> 2 * number & 1)
        upper |= new * (ways >> 2 * number + 1 & 1)

    _, _, bit, word = coordinates((*shape[:2], 32, shape[2]), jnp.uint32)
    seen, odd, upper = (x[:, :, None] >> bit & 1 for x in lax.optimization_barrier((seen, odd, upper)))
    earliest = jnp.where(seen == 1, 4 * word + 2 * upper + odd, 4 * _MOST_WORDS).min(axis=-1).astype(jnp.int32)
    return jnp.where(earliest < 4 * _MOST_WORDS, earliest & 3, _UNSEEN).reshape(len(ways), -1)[:, : rows * cols]


def _cell_distances(entries: Int32[Array, "rows cols"]) -> Int16[Array, "2*rows+1 2*cols+1"]:
    """Expands the tree of rooms to the grid of cells, with a door where each room was entered.

    `entries` holds 4 * depth + direction of entry for each room, or WALL. The result is as that of `carve`.
    """
    rows, cols = entries.shape
    row, col = np.indices((2 * rows + 1, 2 * cols + 1), np.int32)
    is_room, inner = row & col & 1 == 1, (row % (2 * rows) > 0) & (col % (2 * cols) > 0)
    is_door = inner & ((row ^ col) & 1 == 1)

    # A door lies between the room before it and the room after it. For a room, both are the room itself.
    before, after = (
        entries.ravel()[((row - k) // 2).clip(0, rows - 1) * cols + ((col - k) // 2).clip(0, cols - 1)] for k in (1, 0)
    )
    forward = np.where(row & 1, 0, 3).astype(np.int32)  # Right, or down.
    opens_after, opens_before = (after > 3) & (after & 3 == forward), (before > 3) & (before & 3 == forward ^ 2)
    door = jnp.where(opens_after, 2 * (after >> 2) - 1, jnp.where(opens_before, 2 * (before >> 2) - 1, WALL))
    return jnp.where(is_room, jnp.maximum(2 * (after >> 2), WALL), jnp.where(is_door, door, WALL)).astype(jnp.int16)
