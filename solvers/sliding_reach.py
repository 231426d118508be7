"""The boards near the start of the sliding-block puzzle, as a hash table that a reset can look its target up in."""

import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Int8, Int32, Int64, UInt32

from visgym_jax.runtime.draws import mix
from visgym_jax.runtime.indexing import take
from visgym_jax.tasks.sliding_boards import SHIFTS, START, Corners, legal_moves, pack

_HALF = 25  # Bits of a packed board in each of two words.


def boards_within(start: Int8[np.ndarray, " 10"], depth: int) -> Int64[np.ndarray, " boards"]:
    """Every packed board that `depth` moves or fewer lead to, by a breadth-first search."""
    places = np.arange(0, 2 * _HALF, 5)
    changes = (SHIFTS.astype(np.int64) << places[:, None]).ravel()
    layers = [np.empty(0, np.int64), pack(start[None])]
    while len(layers) < depth + 2 and len(layers[-1]):
        board, move = np.nonzero(legal_moves(layers[-1][:, None] >> places & 31).reshape(-1, len(changes)))
        reached = np.sort(layers[-1][board] + changes[move])
        # Each move changes the parity of a block's row + column, so a board that was seen is in the layer before last.
        layers.append(np.setdiff1d(reached[np.diff(reached, prepend=-1) > 0], layers[-2], assume_unique=True))
    return np.concatenate(layers)


class Reach(NamedTuple):
    """A static hash set of packed boards. Each is split into a low and a high word, and they are sorted by bucket."""

    lows: UInt32[np.ndarray, " boards"]
    highs: UInt32[np.ndarray, " boards"]
    # Where to start reading each bucket. A look-up always reads `fullest` boards, which covers any bucket, and checks
    # no bounds. So the last starts are moved back until those reads end within the arrays.
    starts: Int32[np.ndarray, " buckets"]
    fullest: int  # The size of the largest bucket.

    def holds(self, corners: Corners) -> Bool[Array, ""]:
        low, high = (sum(corners[first + k].astype(np.uint32) << 5 * k for k in range(5)) for first in (0, 5))
        bucket = _bucket(low, high, len(self.starts))
        places = take(self.starts, bucket) + np.arange(self.fullest, dtype=np.int32)
        return ((take(self.lows, places) == low) & (take(self.highs, places) == high)).any()


def _bucket(low: Any, high: Any, buckets: int) -> Any:
    return (mix(mix(low) ^ high) & buckets - 1).astype(np.int32)


@functools.lru_cache(maxsize=4)
def near_start(depth: int) -> Reach:
    boards = boards_within(START, depth)
    lows, highs = (boards & (1 << _HALF) - 1).astype(np.uint32), (boards >> _HALF).astype(np.uint32)
    count = 1 << len(boards).bit_length() - 1
    buckets = _bucket(lows, highs, count)
    order, sizes = buckets.argsort(), np.bincount(buckets, minlength=count)
    starts = np.minimum(sizes.cumsum() - sizes, len(boards) - sizes.max()).astype(np.int32)
    return Reach(lows[order], highs[order], starts, int(sizes.max()))
