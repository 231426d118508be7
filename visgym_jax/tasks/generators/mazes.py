"""Mazes as uniform spanning trees."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int16, Int32, UInt32

from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates, followed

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


def carve(
    height: int, width: int, seed: UInt32[Array, " 2"], target: Int32[Array, " 2"], kernels: Kernels
) -> Int16[Array, "height width"]:
    """Generates a maze, as each cell's distance in moves to the target, or WALL."""
    jax_body, result = (
        functools.partial(_carve, height // 2, width // 2),
        jax.ShapeDtypeStruct((height, width), jnp.int16),
    )
    return dispatch(jax_body, late(f"{__name__}_numba:carve"), result, (seed, target), kernels=kernels)


def progress_size(height: int, width: int) -> int:
    return (height // 2) * (width // 2) + 3


def carve_further(
    height: int, width: int, seed: UInt32[Array, " 2"], target: Int32[Array, " 2"], progress: Int32[Array, " size"]
) -> tuple[Int16[Array, "height width"], Int32[Array, " size"], Bool[Array, ""]]:
    """One round of `carve`, as `Searching.search` describes."""
    rows, cols, start = height // 2, width // 2, target[None] >> 1
    progress = _walk(rows, cols, seed[None], start, progress[None])
    return _distances(rows, cols, start, progress)[0], progress[0], _is_over(progress)


def _carve(rows: int, cols: int, scenes: tuple[Array, Array]) -> Int16[Array, "batch height width"]:
    (seeds, targets), blank = scenes, jnp.zeros((len(scenes[0]), progress_size(2 * rows + 1, 2 * cols + 1)), jnp.int32)
    walk = functools.partial(_walk, rows, cols, seeds, targets >> 1)
    return _distances(rows, cols, targets >> 1, lax.while_loop(lambda progress: ~_is_over(progress), walk, blank))


def _walk(rows: int, cols: int, seeds: Array, start: Int32[Array, "batch 2"], progress: Progress) -> Progress:
    """Aldous-Broder: the edges by which a random walk first enters each room form a uniform spanning tree.

    The walk starts at the target, so depths in the tree are distances to it. A step into the outer wall stays put,
    which does not change the order of first visits. One round has so many steps that the presets seldom need two.
    """
    rooms = rows * cols
    words = min(math.ceil(4 * rooms * math.log(rooms + 1) ** 2 / STEPS_PER_WORD), _MOST_WORDS)
    entries, offset, done = jnp.split(progress, [rooms, rooms + 2], axis=1)
    draws = Draws(seeds[:, :1], seeds[:, 1:]).fork(done + coordinates((len(seeds), words))[1])
    ways = lax.optimization_barrier(draws.bits())
    places = _places(ways, start + offset, rows, cols)
    found = jnp.where(_is_root(rooms, cols, start), 0, _first_entries(ways, places[..., :-1], rows, cols))
    return jnp.hstack([jnp.where(entries == 0, found - _UNSEEN, entries), places[..., -1] - start, done + words])


def _is_root(rooms: int, cols: int, start: Int32[Array, "batch 2"]) -> Bool[Array, "batch rooms"]:
    return coordinates((len(start), rooms))[1] == (start[:, 0] * cols + start[:, 1])[:, None]


def _is_over(progress: Progress) -> Bool[Array, ""]:
    return progress[:, :-3].all()


def _distances(rows: int, cols: int, start: Array, progress: Progress) -> Int16[Array, "batch height width"]:
    entries, room = progress[:, :-3] + _UNSEEN, coordinates((len(start), rows * cols))[1]
    (down, across), is_end = _step(entries), _is_root(rows * cols, cols, start) | (entries == _UNSEEN)
    links = jnp.where(is_end, room, room - down * cols - across | 1 << 16)
    depths = jax.vmap(functools.partial(followed, most=rows * cols - 1))(links) >> 16
    return jax.vmap(_cell_distances)(lax.optimization_barrier(4 * depths + entries).reshape(-1, rows, cols))


def _step(ways: Array, number: int = 0) -> tuple[Array, Array]:
    """The change of row and of column in step `number` of a word, which packs each step's direction in two bits."""
    way = (ways >> 2 * number & 3).astype(jnp.int32)
    return jnp.where(way & 1 == 1, way - 2, 0), jnp.where(way & 1 == 0, 1 - way, 0)


def _places(ways: UInt32[Array, "batch words"], start: Array, rows: int, cols: int) -> Int32[Array, "batch 2 words+1"]:
    """The walker's row and column before each word of steps, and after the last.

    Along one axis, any run of steps maps a position p to `clip(p + shift, low, high)`. Such maps are closed under
    composition, so each word's map is computed in parallel, and they are then composed by a radix-4 prefix scan.
    """
    axis = coordinates((len(ways), 2, ways.shape[1]))[1]
    last, ways = jnp.where(axis == 0, rows - 1, cols - 1), jnp.broadcast_to(ways[:, None], axis.shape)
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


def _first_entries(
    ways: UInt32[Array, "batch words"], places: Array, rows: int, cols: int
) -> Int32[Array, "batch rooms"]:
    """The direction in which these steps first enter each room, or `_UNSEEN`. Sets of rooms are bitboards."""
    shape = (len(ways), -(-rows * cols // 32), ways.shape[1])
    first_room = 32 * coordinates(shape)[1]
    row, col, ways = (jnp.broadcast_to(x[:, None], shape) for x in (places[:, 0], places[:, 1], ways))
    # The rooms entered, and the low and high bits of the direction of each entry.
    seen = odd = upper = jnp.zeros(shape, jnp.uint32)
    for number in range(STEPS_PER_WORD):
        down, across = _step(ways, number)
        row, col = jnp.clip(row + down, 0, rows - 1), jnp.clip(col + across, 0, cols - 1)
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

    `entries` holds 4 * depth + direction of entry for each room. The result holds distances to the target, or WALL.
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
    return jnp.where(is_room, 2 * (after >> 2), jnp.where(is_door, door, WALL)).astype(jnp.int16)
