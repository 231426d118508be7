"""Shuffles the sliding blocks, in three phases.

The first phase pushes the large block a random way if it can go there, and else makes a random move. The second makes
random moves, but undoes the last only when nothing else is legal. The third moves blocks that are still at their start.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int8, Int32, UInt32

from visgym_jax.runtime.dispatch import Kernels, dispatch, late
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import coordinates
from visgym_jax.runtime.loops import unrolled
from visgym_jax.runtime.sealing import sealed
from visgym_jax.tasks.sliding_boards import COLS, EDGES, SHAPES, SHIFTS, SIZES, START

Masks = list[UInt32[Array, " batch"]]
"""A bitboard for each block, of the cells that it covers."""

_MOVES, _NO_MOVE = 40, 63
_UNROLLED = 7  # The most steps in one kernel launch. More would save launches, but take long to compile.


def shuffle(
    phases: tuple[int, int, int], seed: UInt32[Array, " 2"], step: Int32[Array, ""], kernels: Kernels
) -> Int8[Array, "2 10"]:
    """Returns the shuffled board, and an intermediate board from which an easier episode can start.

    The second is the board just before the last move made at or before step number `step`, or the start if there was no
    such move. `phases` gives the most moves in each phase. The third phase has one step for each block.
    """
    bodies = functools.partial(_shuffle, phases), late(f"{__name__}_numba:shuffle", phases)
    return dispatch(*bodies, jax.ShapeDtypeStruct((2, *START.shape), START.dtype), (seed, step), kernels=kernels)


def _shuffle(phases: tuple[int, int, int], scenes: tuple[Array, Array]) -> Int8[Array, "batch 2 10"]:
    (pushes, wanders, budget), (seeds, wanted) = phases, scenes
    steps, start = (
        pushes + wanders,
        [np.uint32(shape << int(corner)) for shape, corner in zip(SHAPES, START, strict=True)],
    )
    # Each shuffle runs twice in parallel, and the second copy halts early to give the intermediate board. Carrying a
    # snapshot through the loop instead would add kernel launches.
    both = (2, len(seeds))
    board = _packed([jnp.full(both, mask) for mask in start], jnp.full(both, _NO_MOVE, jnp.uint32))
    if steps:
        rounds = math.ceil(steps / _UNROLLED)
        length = math.ceil(steps / rounds)

        def move(carry: tuple[Masks, Array], entry: tuple[Array, Array, Array]) -> tuple[Masks, Array]:
            priorities, bars_return, step = entry
            halts = (coordinates(both)[0] == 1) & (step >= jnp.minimum(wanted, steps - 1))
            masks, made = _best_move(*carry, priorities, halts)
            return masks, jnp.where(bars_return, made ^ 2, np.uint32(_NO_MOVE))

        def advance(board: tuple[Array, Array], entries: Any) -> tuple[tuple[Array, Array], None]:
            return _packed(*unrolled(move, _unpacked(board), entries)), None

        step = np.arange(rounds * length, dtype=np.int32).reshape(rounds, length)
        bars_return = (step >= pushes) & (step < steps - 1)  # Whether the next step is forbidden to undo this one.
        priorities = lax.optimization_barrier(_priorities(seeds, pushes, steps, rounds, length))
        board, _ = lax.scan(advance, board, (priorities, bars_return, step))

    def dislodged(wanted: Array, *words: Array) -> list[Array]:
        """The third phase, from the two words of the whole shuffle and those of the halted one."""
        masks, earlier = _unpacked((words[0], words[1]))[0], _unpacked((words[2], words[3]))[0]
        left = jnp.int32(budget)
        for block, first in enumerate(start):
            moved = own = masks[block]
            # The first legal direction wins.
            for shift, blocked in reversed(list(zip(SHIFTS, _blocked(masks), strict=True))):
                moved = jnp.where((left > 0) & (own == first) & (own & blocked == 0), _shifted(own, shift), moved)
            earlier = _either((moved != own) & (steps + block <= wanted), masks, earlier)
            masks, left = [*masks[:block], moved, *masks[block + 1 :]], left - (moved != own)
        return [word for each in (masks, earlier) for word in _packed(each, jnp.uint32(0))]

    words = sealed(dislodged, wanted, board[0][0], board[1][0], board[0][1], board[1][1]).reshape(2, 2, -1)
    _, which, block = coordinates((len(seeds), 2, len(start)), jnp.uint32)
    low, high = (jnp.where(which == 0, a[:, None, None], b[:, None, None]) for a, b in zip(*words, strict=True))
    return (jnp.where(block < 5, low, high) >> 5 * (block % 5) & 31).astype(jnp.int8)


def _either(condition: Array, first: Masks, second: Masks) -> Masks:
    return [jnp.where(condition, *pair) for pair in zip(first, second, strict=True)]


def _priorities(
    seeds: Array, pushes: int, steps: int, rounds: int, length: int
) -> UInt32[Array, "rounds length 40 batch"]:
    """Random priorities for every move in every step. The legal move with the highest priority is made.

    The low six bits hold the move's number, and the priority is 0 in the steps that pad the last round. The order is
    that of `Draws.choice`, except that the first phase's push outranks every other move. None of this depends on the
    board, so all steps are drawn in parallel.
    """
    round_, number, move, _ = coordinates((rounds, length, _MOVES, len(seeds)), jnp.uint32)
    step = round_ * length + number
    draws = Draws(seeds[None, None, None, :, 0], seeds[None, None, None, :, 1]).fork(step[:, :, :1])
    draws = Draws(*lax.optimization_barrier(draws.words))
    pushed = (step < pushes) & (move == draws.word(0) & 3)
    rank = jnp.where(pushed, np.uint32(1 << 25), draws.word(move + (step < pushes)) >> 7)
    return jnp.where(step < steps, rank + 1 << 6 | move, 0)


def _shifted(mask: Array, cells: int) -> Array:
    return mask << int(cells) if cells > 0 else mask >> -int(cells)


def _blocked(masks: Masks) -> Masks:
    """For each direction, a bitboard of the cells from which a step leaves the board or enters another block."""
    covered = sum(masks[1:], masks[0])
    # The cells whose right neighbour (`wide`), or lower neighbour (`tall`), is part of the same block.
    wide = sum(mask & mask >> 1 for mask, (_, cols) in zip(masks, SIZES, strict=True) if cols > 1)
    tall = sum(mask & mask >> COLS for mask, (rows, _) in zip(masks, SIZES, strict=True) if rows > 1)
    own = tall << COLS, wide, tall, wide << 1
    return [_shifted(covered, -shift) & ~same | int(edge) for shift, same, edge in zip(SHIFTS, own, EDGES, strict=True)]


def _best_move(masks: Masks, back: Array, priorities: UInt32[Array, "40 batch"], halts: Array) -> tuple[Masks, Array]:
    """Makes the legal move with the highest priority. `back`, the undo, is made only if no other move is legal."""
    last = sum(jnp.where(back >> 2 == block, mask, 0) for block, mask in enumerate(masks))
    blocked = [jnp.where(back & 3 == way, cells | last, cells) for way, cells in enumerate(_blocked(masks))]
    offers = [jnp.where(masks[move // 4] & blocked[move % 4] == 0, priorities[move], 0) for move in range(_MOVES)]
    best = functools.reduce(jnp.maximum, offers)
    move = jnp.where(halts, np.uint32(_NO_MOVE), jnp.where(best == 0, back, best & 63))
    up = jnp.where(move & 3 == 1, 1, jnp.where(move & 3 == 2, COLS, np.uint32(0)))
    down = jnp.where(move & 3 == 3, 1, jnp.where(move & 3 == 0, COLS, np.uint32(0)))
    return [jnp.where(move >> 2 == block, mask << up >> down, mask) for block, mask in enumerate(masks)], move


def _packed(masks: Masks, back: Array) -> tuple[Array, Array]:
    """Packs a board into two words, each with five 5-bit corners. The move `back` goes in the first, from bit 25."""
    corners = [31 - lax.clz(mask) - (int(shape).bit_length() - 1) for mask, shape in zip(masks, SHAPES, strict=True)]
    low, high = (sum(corner << 5 * k for k, corner in enumerate(corners[at : at + 5])) for at in (0, 5))
    return low | back << 25, jnp.asarray(high)


def _unpacked(board: tuple[Array, Array]) -> tuple[Masks, Array]:
    return [np.uint32(shape) << (board[k // 5] >> 5 * (k % 5) & 31) for k, shape in enumerate(SHAPES)], board[0] >> 25
