"""A checkpoint of version 1 or 2 has no record of its leaves, so one is made from what Orbax knows of them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def recorded(metadata: dict[str, Any], likes: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Both hold their leaves by name. What Orbax did not keep, such as a scalar's class, is taken from the like."""
    return {name: _leaf(each, likes.get(name)) for name, each in metadata.items()}


def _leaf(stored: Any, like: Any) -> dict[str, Any]:
    import orbax.checkpoint as ocp

    dtype, shape = str(stored.dtype), tuple(stored.shape)
    if isinstance(stored, ocp.metadata.ScalarMetadata) or (not shape and not stored.sharding and np.isscalar(like)):
        is_python = dtype in ("bool", "int64", "float64") and not isinstance(like, np.generic)
        return {"kind": "python" if is_python else "numpy scalar", "dtype": dtype}
    if dtype == "uint32" and jax.dtypes.issubdtype(getattr(like, "dtype", float), jax.dtypes.prng_key):
        key = jnp.zeros((), like.dtype)
        if shape == like.shape + jax.random.key_data(key).shape:
            return {"kind": "jax", "dtype": str(like.dtype), "shape": like.shape, "key": str(jax.random.key_impl(key))}
    weak = getattr(like, "weak_type", False) and str(like.dtype) == dtype
    return {"kind": "jax" if stored.sharding else "numpy", "dtype": dtype, "shape": shape, "weak": weak}
