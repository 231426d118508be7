"""Arithmetic for formulas that serve both bodies of a kernel.

A formula written with Python's operators and these functions works on whole arrays in JAX, and on eight numbers at a
time in Numba, where `lanes` gives each function its meaning. Numbers are float32 or int32.
"""

from typing import Any

import jax.numpy as jnp

Values = Any
"""An array, eight lanes, or one number that stands for all of them."""


def where(condition: Values, if_true: Values, if_false: Values) -> Values:
    return jnp.where(condition, if_true, if_false)


def minimum(first: Values, second: Values) -> Values:
    return jnp.minimum(first, second)


def maximum(first: Values, second: Values) -> Values:
    return jnp.maximum(first, second)


def sqrt(values: Values) -> Values:
    return jnp.sqrt(values)


def floor(values: Values) -> Values:
    return jnp.floor(values)


def rint(values: Values) -> Values:
    return jnp.rint(values)


def to_int(values: Values) -> Values:
    """Rounds toward zero."""
    return jnp.asarray(values).astype(jnp.int32)


def to_float(values: Values) -> Values:
    return jnp.asarray(values).astype(jnp.float32)


def to_bits(values: Values) -> Values:
    """The int32 that has a float's bits. Positive floats sort as these do."""
    return values.view(jnp.int32)


def from_bits(values: Values) -> Values:
    return values.view(jnp.float32)
