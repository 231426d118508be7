"""The maze generator in Numba, for the CPU. It gives the same mazes as the JAX version in `mazes`."""

import numpy as np
from jaxtyping import Int16, Int32, UInt32

from visgym_jax.core.draws_numba import bits, fork
from visgym_jax.runtime.compiling import compiled
from visgym_jax.tasks.generators.mazes import STEPS_PER_WORD, WALL, WAYS


def carve(out: np.ndarray, scenes: tuple[np.ndarray, ...]) -> None:
    _carve(out, *scenes)


@compiled
def _carve(
    out: Int16[np.ndarray, "batch rows cols"],
    seeds: UInt32[np.ndarray, "batch 2"],
    targets: Int32[np.ndarray, "batch 2"],
    heights: Int32[np.ndarray, " batch"],
    widths: Int32[np.ndarray, " batch"],
) -> None:
    for slot in range(len(out)):
        height, width = heights[slot], widths[slot]
        for row in range(out.shape[1]):
            for col in range(out.shape[2]):
                out[slot, row, col] = WALL
        row, col = int(targets[slot, 0]), int(targets[slot, 1])
        out[slot, row, col] = 0
        unvisited, word = (height // 2) * (width // 2) - 1, 0
        while unvisited:
            low, high = fork(np.int64(seeds[slot, 0]), np.int64(seeds[slot, 1]), word)
            ways = bits(low, high, 0)
            for step in range(STEPS_PER_WORD):
                way = ways >> 2 * step & 3
                next_row = min(max(row + 2 * WAYS[way, 0], 1), height - 2)
                next_col = min(max(col + 2 * WAYS[way, 1], 1), width - 2)
                if out[slot, next_row, next_col] == WALL:
                    out[slot, row + WAYS[way, 0], col + WAYS[way, 1]] = out[slot, row, col] + 1
                    out[slot, next_row, next_col] = out[slot, row, col] + 2
                    unvisited -= 1
                row, col = next_row, next_col
            word += 1
