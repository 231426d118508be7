"""The patch generator in Numba, for the CPU. It gives the same tilings as the JAX version in `patches`."""

import numpy as np
from jaxtyping import Bool, Int8, Int64, UInt32

from visgym_jax.core.draws_numba import bits
from visgym_jax.runtime.compiling import compiled
from visgym_jax.tasks.generators.patches import EMPTY, OFF_BOARD


def cut(pieces: int, out: Int8[np.ndarray, "batch rows cols"], scenes: tuple[np.ndarray, np.ndarray]) -> None:
    (_, rows, cols), (seeds, boards) = out.shape, scenes
    scratch = (
        np.empty(rows * cols, np.int64),
        np.empty((pieces, rows * cols), np.int64),
        np.empty((pieces, 2), np.int64),
    )
    _cut(out.reshape(len(out), -1), seeds, boards.reshape(len(out), -1), cols, *scratch)


@compiled
def _cut(
    out: Int8[np.ndarray, "batch cells"],
    seeds: UInt32[np.ndarray, "batch 2"],
    boards: Bool[np.ndarray, "batch cells"],
    cols: int,
    sort_keys: Int64[np.ndarray, " cells"],
    queues: Int64[np.ndarray, "pieces cells"],
    ends: Int64[np.ndarray, "pieces 2"],  # The head and the tail of each queue.
) -> None:
    pieces, cells = queues.shape
    for slot in range(len(out)):
        unowned = -pieces
        for cell in range(cells):
            key = bits(np.int64(seeds[slot, 0]), np.int64(seeds[slot, 1]), cell) >> 9 << 8 | cell
            out[slot, cell], sort_keys[cell] = (EMPTY, key) if boards[slot, cell] else (OFF_BOARD, 1 << 32)
            unowned += boards[slot, cell]
        for piece in range(pieces):
            lowest = 1 << 32
            for cell in range(cells):
                lowest = min(lowest, sort_keys[cell])
            cell = lowest & 255
            out[slot, cell], sort_keys[cell] = piece, 1 << 32
            queues[piece, 0], ends[piece, 0], ends[piece, 1] = cell, 0, 1

        while unowned:
            for piece in range(pieces):
                if ends[piece, 0] == ends[piece, 1]:
                    continue
                cell = queues[piece, ends[piece, 0]]
                ends[piece, 0] += 1
                col = cell % cols
                for neighbour in (cell + cols, cell - cols, cell + (col < cols - 1), cell - (col > 0)):
                    if 0 <= neighbour < cells and out[slot, neighbour] == EMPTY:
                        out[slot, neighbour], queues[piece, ends[piece, 1]] = piece, neighbour
                        ends[piece, 1] += 1
                        unowned -= 1
