"""Typed random keys inside trees of arrays. NumPy cannot hold them, and they have no bytes to hash or to pack."""

import functools
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

T = TypeVar("T")


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def bare(tree: T) -> T:
    """The tree with each key's words in its place."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if is_key(leaf) else leaf, tree)


def typed(words: Any, dtype: Any) -> Any:
    """The keys of this dtype that have these words."""
    return jax.random.wrap_key_data(words, impl=_implementation(dtype))


@functools.cache
def _implementation(dtype: Any) -> Any:
    with jax.ensure_compile_time_eval():
        return jax.random.key_impl(jnp.zeros((), dtype))


def as_dtype(value: Any, dtype: Any) -> Any:
    """A NumPy array of this dtype. For a key's dtype it gives keys, and takes those or their words."""
    if not jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
        return np.asarray(value, dtype)
    return value if is_key(value) else typed(np.asarray(value, np.uint32), dtype)


def in_numpy(tree: T) -> T:
    """The tree in NumPy arrays, but for its keys."""
    return jax.tree.map(lambda leaf: leaf if is_key(leaf) else np.asarray(leaf), tree)
