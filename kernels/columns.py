"""Scenes whose many small fields travel as one table, since each operand of a callback costs microseconds.

A `NamedTuple` names the fields. One instance of it gives their widths, from which the columns follow.
"""

import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Float32

Row = TypeVar("Row", bound=tuple[Any, ...])


def starts(widths: Row) -> Row:
    """The first column of each field."""
    named: Any = type(widths)
    return named(*itertools.accumulate(widths[:-1], initial=0))


def tabled(fields: Sequence[Any], rows: tuple[int, ...]) -> Float32[Array, "*rows columns"]:
    """Stacks fields into a table. A field is a list of columns: numbers, or arrays that broadcast to `rows`."""
    return jnp.stack([jnp.broadcast_to(jnp.asarray(x, jnp.float32), rows) for field in fields for x in field], axis=-1)
