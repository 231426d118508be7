"""A tree of small arrays as one array of bytes.

With one episode at a time, handing an array to or from a jitted function costs more than the step itself.
"""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8

from visgym_jax.runtime.keys import bare, is_key, typed

_NUMPYS = (np.ndarray, np.generic)


def pack(tree: Any) -> UInt8[Array, " bytes"]:
    return jnp.concatenate([jnp.ravel(leaf).view(jnp.uint8) for leaf in jax.tree.leaves(bare(tree))])


def pack_on_host(tree: Any) -> UInt8[np.ndarray, " bytes"]:
    leaves = (leaf if isinstance(leaf, _NUMPYS) else np.asarray(bare(leaf)) for leaf in jax.tree.leaves(tree))
    return np.frombuffer(b"".join([leaf.tobytes() for leaf in leaves]), np.uint8)


class Packing:
    """The byte layout that `pack` gives to trees like `example`, whose leaves need only a shape and a dtype."""

    def __init__(self, example: Any) -> None:
        self._structure: Any
        leaves, self._structure = jax.tree.flatten(example)
        self._keys = {place: leaf.dtype for place, leaf in enumerate(leaves) if is_key(leaf)}
        leaves = jax.eval_shape(bare, leaves) if self._keys else leaves
        edges = itertools.accumulate((leaf.size * leaf.dtype.itemsize for leaf in leaves), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(edges))
        self._fields = [(span, leaf.dtype, leaf.shape) for span, leaf in zip(spans, leaves, strict=True)]

    def unpack(self, packed: UInt8[Array | np.ndarray, " bytes"]) -> Any:
        """Gives NumPy arrays for a NumPy array, but for keys, and JAX arrays for a JAX one."""
        if isinstance(packed, np.ndarray):
            leaves: list[Any] = [np.ndarray(shape, dtype, packed, span.start) for span, dtype, shape in self._fields]
        else:
            leaves = [packed[span].view(dtype).reshape(shape) for span, dtype, shape in self._fields]
        for place, dtype in self._keys.items():
            leaves[place] = typed(leaves[place], dtype)
        return self._structure.unflatten(leaves)
