"""Cuts a board into connected pieces, by a breadth-first flood fill from several random cells.

The pieces take turns. Each takes the oldest cell off its queue, and claims that cell's free neighbours: down, up, right
and left.

The JAX version holds no queues. A set of cells is a bitboard, and a number for each cell is bit-sliced: it has one
bitboard, or plane, for each bit. So a few word operations find the oldest cell of the next piece, and a whole cut stays
in registers.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int8, UInt32

from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates
from visgym_jax.runtime.loops import unrolled
from visgym_jax.runtime.sealing import sealed

EMPTY = -1
OFF_BOARD = -2

Cells = list[Any]
"""A bitboard: words of 32 cells, in reading order."""

# The most steps in one kernel launch, on a board of up to two words. Past this, LLVM's compile time soars. For
# a CPU it soars sooner, and a launch costs nothing there, so each has one step.
_STEPS_AT_ONCE = 16


class _Growth(NamedTuple):
    """The state of the flood fill.

    `owners` and `ages` are bit-sliced, with the highest bit first. Their bits are inverted, so that `_least` finds a
    minimum by keeping, plane after plane, the cells whose bit is set.
    """

    free: Cells
    queued: Cells
    due: Cells  # The queued cells of the pieces that have yet to take their turn in this round.
    owners: list[Cells]
    ages: list[Cells]  # The step in which each cell was claimed, followed by two bits for the direction.
    step: Array


def cut(
    board: Bool[ArrayLike, "rows cols"], pieces: int, seed: UInt32[Array, " 2"], kernels: Kernels
) -> Int8[Array, "rows cols"]:
    """The piece of each cell of `board`, and `OFF_BOARD` for the others."""
    bodies = functools.partial(_cut, pieces), late(f"{__name__}_numba:cut", pieces)
    return dispatch(
        *bodies, jax.ShapeDtypeStruct(np.shape(board), jnp.int8), (seed, jnp.asarray(board)), kernels=kernels
    )


def _cut(pieces: int, scenes: tuple[Array, Array]) -> Int8[Array, "batch rows cols"]:
    seeds, boards = scenes
    size, cells = (boards.shape[1], boards.shape[2]), math.prod(boards.shape[1:])
    steps = max(cells - 1, 1)
    leaves, structure = jax.tree.flatten(_planted(boards.reshape(-1, cells), pieces, (steps - 1).bit_length(), seeds))
    grown = jax.jit(functools.partial(_grown, size))  # So that it is traced once.

    def advanced(length: int, *words: Array) -> list[Array]:
        growth = jax.tree.unflatten(structure, words)
        for _ in range(length):  # Steps past the last change nothing, since no cell is then free.
            growth = grown(growth)
        return jax.tree.leaves(growth)

    def advance(length: int, table: UInt32[Array, "leaves batch"], _: Array) -> Array:
        return sealed(functools.partial(advanced, length), *lax.optimization_barrier(table))

    def filled(most: int, table: Array) -> Array:
        rounds = math.ceil(steps / most)  # The optimization barriers make them one kernel, so it is compiled once.
        return unrolled(functools.partial(advance, math.ceil(steps / rounds)), table, np.arange(rounds), most=4)

    on_cpu, elsewhere = (functools.partial(filled, most) for most in (1, _STEPS_AT_ONCE // math.ceil(cells / 64)))
    growth = jax.tree.unflatten(
        structure, list(lax.platform_dependent(jnp.stack(leaves), cpu=on_cpu, default=elsewhere))
    )
    cell, owners = coordinates((len(seeds), cells), jnp.uint32)[1], jnp.zeros((len(seeds), cells), jnp.uint32)
    for plane in growth.owners:
        word = lax.select_n((cell >> 5).astype(jnp.int32), *(jnp.broadcast_to(x[:, None], cell.shape) for x in plane))
        owners = 2 * owners + (~word >> (cell & 31) & 1)
    return jnp.where(boards, owners.astype(jnp.int8).reshape(-1, *size), OFF_BOARD)


def _planted(is_board: Any, pieces: int, step_bits: int, seeds: Array) -> _Growth:
    """The initial state. Each cell draws a random sort key, and piece k starts at the cell whose key has rank k."""
    cells, bits = is_board.shape[1], (pieces - 1).bit_length()
    words, is_board = -(-cells // 32), jnp.pad(is_board, ((0, 0), (0, -cells % 32)))
    cell = coordinates((len(seeds), 32 * words), jnp.uint32)[1]
    sort_keys = Draws(seeds[:, :1], seeds[:, 1:]).word(cell) >> 9 << 8 | cell
    sort_keys = lax.optimization_barrier(jnp.where(is_board, sort_keys, np.uint32(0xFFFFFFFF)))
    ranks = (sort_keys[:, None, :cells] < sort_keys[..., None]).sum(axis=-1, dtype=jnp.uint32)
    flags = [
        is_board & (ranks >= pieces),
        ranks < pieces,
        *((ranks < pieces) & (~ranks >> bit & 1 == 1) for bit in reversed(range(bits))),
    ]
    boards = [(flag.astype(jnp.uint32) << (cell & 31)).reshape(-1, words, 32).sum(axis=-1) for flag in flags]
    free, queued, *owners = (list(jnp.unstack(board, axis=1)) for board in boards)
    return _Growth(free, queued, queued, owners, [queued] * (step_bits + 2), jnp.zeros_like(queued[0]))


def _each(function: Callable[..., Any], *boards: Cells) -> Cells:
    return list(map(function, *boards))


def _board(flags: np.ndarray) -> Cells:
    return list(np.packbits(np.pad(flags, (0, -len(flags) % 32)), bitorder="little").view("<u4"))


def _moved(cells: Cells, count: int) -> Cells:
    """Shifts a bitboard by `count` cells, carrying between words. `abs(count)` must be less than 32."""
    zero = np.uint32(0)
    if count > 0:
        return _each(lambda word, before: word << count | before >> 32 - count, cells, [zero, *cells])
    return _each(lambda word, after: word >> -count | after << 32 + count, cells, [*cells[1:], zero])


def _if_any(cells: Cells, otherwise: Cells) -> tuple[Cells, Array]:
    found = functools.reduce(operator.or_, cells) != 0
    return _each(functools.partial(jnp.where, found), cells, otherwise), found


def _least(among: Cells, planes: list[Cells]) -> tuple[Cells, list[Array]]:
    """Of the cells in `among`, those whose bit-sliced number is least; and that number's bits, as they are stored."""
    bits = []
    for plane in planes:
        among, bit = _if_any(_each(operator.and_, among, plane), among)
        bits.append(bit)
    return among, bits


def _grown(size: tuple[int, int], growth: _Growth) -> _Growth:
    """One step of the flood fill: the next piece claims the free neighbours of its oldest queued cell.

    Disjoint sets are joined with `+`. With `|`, LLVM spends minutes searching for simplifications.
    """
    due, _ = _if_any(growth.due, growth.queued)
    piece, owner = _least(due, growth.owners)
    cell, _ = _least(piece, growth.ages)

    col, cols = np.arange(size[0] * size[1]) % size[1], size[1]
    sideways = [_each(operator.and_, cell, _board(allowed)) for allowed in (col < cols - 1, col > 0)]
    ways = _moved(cell, cols), _moved(cell, -cols), _moved(sideways[0], 1), _moved(sideways[1], -1)
    down, up, right, left = (_each(operator.and_, way, growth.free) for way in ways)
    vertical = _each(operator.add, down, up)
    claimed = _each(lambda a, b, c: a + b + c, vertical, right, left)

    def written(plane: Cells, bit: Array) -> Cells:
        return _each(lambda old, new: old + new * bit.astype(jnp.uint32), plane, claimed)

    *steps, is_vertical, is_first = growth.ages
    step_bits = [~growth.step >> bit & 1 for bit in reversed(range(len(steps)))]
    way_bits = [_each(operator.add, is_vertical, vertical), _each(lambda a, b, c: a + b + c, is_first, down, right)]
    return _Growth(
        free=_each(operator.sub, growth.free, claimed),
        queued=_each(lambda queued, cell, new: queued - cell + new, growth.queued, cell, claimed),
        due=_each(operator.sub, due, piece),
        owners=list(map(written, growth.owners, owner)),
        ages=[*map(written, steps, step_bits), *way_bits],
        step=growth.step + 1,
    )
