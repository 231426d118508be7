"""Ten blocks on a 5 x 4 board, and the moves between boards.

Cells are numbered row by row, and a set of cells is a 20-bit bitboard. Block ids count from 1, block indices from 0. A
way is a direction, as an index into `SHIFTS`.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Int8, Int64

ROWS, COLS = 5, 4
SIZES = ((2, 2), (1, 2), *[(2, 1)] * 4, *[(1, 1)] * 4)
COLOURS = ("red", "green", *["blue"] * 4, *["yellow"] * 4)
START = np.array([1, 9, 0, 3, 8, 11, 16, 19, 13, 14], np.int8)

SHAPES = np.array([sum(1 << COLS * r + c for r in range(rows) for c in range(cols)) for rows, cols in SIZES], np.int32)
SHIFTS = np.array([-COLS, 1, COLS, -1], np.int8)  # Up, right, down, left.
EDGES = np.array([0x0000F, 0x88888, 0xF0000, 0x11111], np.int32)  # The cells from which each way leaves the board.

Corners = Int8[Array, " 10"]
"""Each block's top left cell."""


def legal_moves(corners: Any) -> Any:
    """Whether each of the 10 blocks can go each of the 4 ways. It takes and gives NumPy or JAX arrays."""
    masks = (SHAPES << corners.astype(jnp.int32))[..., None]
    moved = masks << np.maximum(SHIFTS, 0) >> np.maximum(-SHIFTS, 0)
    return (masks & EDGES | moved & (masks.sum(axis=-2, keepdims=True, dtype=jnp.int32) - masks)) == 0


def pack(corners: Int8[np.ndarray, "*batch 10"]) -> Int64[np.ndarray, "*batch"]:
    """On the host: a board as one number, with five bits for each block."""
    return (corners.astype(np.int64) << np.arange(0, 50, 5)).sum(axis=-1)


def slide(corners: Corners, move: Int[Array, ""]) -> Corners:
    """Makes move number 4 x block + way. A negative number moves nothing."""
    return corners + jnp.where(np.arange(10) == move >> 2, jnp.asarray(SHIFTS)[move & 3], 0)


def board_of(corners: Any) -> Any:
    """The id on each of the 5 x 4 cells, or 0. It takes and gives NumPy or JAX arrays."""
    covers = ((SHAPES << corners.astype(np.int32))[:, None] >> np.arange(ROWS * COLS, dtype=np.int32)) & 1
    return (covers * np.arange(1, 11, dtype=np.int32)[:, None]).sum(axis=0, dtype=np.int32).reshape(ROWS, COLS)
