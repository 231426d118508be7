"""Splits pictures by how they look, so that a renamed, resized or re-encoded copy goes with its original.

A picture's look is its perceptual hash: 8 x 8 bits, one for each of the lowest frequencies of its brightness. A copy
may differ in a few of the finer ones, so only the coarsest 3 x 3 decide the split. In the few copies that differ even
there, the rest of the hash finds the original, if that is in the same set.
"""

import itertools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Int, UInt64
from PIL import Image

from visgym_jax.data.files import cache
from visgym_jax.support.hashing import TEST_ONE_IN

_NEAR = 6  # Hashes that differ in at most this many bits are of one picture.
# A weighted sum of eight bits is nearly uniform modulo 5, even where some of them, such as a bright sky's, seldom vary.
_WEIGHTS = np.array([[0, 1, 2], [3, 4, 1], [2, 3, 4]])


def look_of(picture: Image.Image, area: int) -> str:
    """`area` is the number of pixels in the file, of which `picture` may be a smaller copy."""
    import imagehash

    return f"{imagehash.phash(picture)}{area:016x}"


def split_by_look(looks: Mapping[str, str]) -> dict[str, str]:
    """The split of each file, from its `look_of`."""
    packed = bytes.fromhex("".join(looks.values()))
    hashes, areas = np.frombuffer(packed, ">u8").reshape(-1, 2).T.astype(np.uint64)
    is_test = cache.fetch(("split", min(looks.values(), default="")), packed, lambda: {"": _is_test(hashes, areas)})[""]
    return {path: "test" if each else "train" for path, each in zip(looks, is_test.tolist(), strict=True)}


def _is_test(hashes: UInt64[np.ndarray, " files"], areas: UInt64[np.ndarray, " files"]) -> Bool[np.ndarray, " files"]:
    """Copies follow the largest of them. Among equals, one that would be trained on leads."""
    bits = np.unpackbits(hashes.astype(">u8").view(np.uint8)).reshape(-1, 8, 8)
    own, groups = (bits[:, :3, :3] * _WEIGHTS).sum(axis=(1, 2)) % TEST_ONE_IN == 0, _groups(hashes)
    order = np.lexsort((own, ~areas, groups))
    return own[order[np.searchsorted(groups[order], groups)]]


def _groups(hashes: UInt64[np.ndarray, " files"]) -> Int[np.ndarray, " files"]:
    """Numbers the connected groups of near hashes, without comparing all pairs.

    The hashes are sorted once for each choice of four leading bytes, and each is compared with the next. Two that
    agree in four bytes thus meet, unless another that is as alike comes between them.
    """
    from scipy import sparse

    distinct, places = np.unique(hashes, return_inverse=True)
    rows, links = distinct.view(np.uint8).reshape(-1, 8), []
    for leading in itertools.combinations(range(8), 4):
        columns = [*(column for column in range(8) if column not in leading), *leading]
        order = np.ascontiguousarray(rows[:, columns]).view("<u8").ravel().argsort()
        pairs = np.stack([order[:-1], order[1:]])
        links.append(pairs[:, np.bitwise_count(distinct[order[:-1]] ^ distinct[order[1:]]) <= _NEAR])
    ends = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(distinct),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1][places]
