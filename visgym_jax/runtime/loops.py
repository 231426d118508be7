"""Loops of a known length."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from jax import lax

T = TypeVar("T")


def unrolled(body: Callable[[T, Any], T], carry: T, inputs: Any, most: int | None = None) -> T:
    """Folds `body` over the leading axis of `inputs`, unrolling up to `most` iterations at a time.

    On an accelerator the loop is unrolled, since each iteration would be a kernel launch, and the iterations then fuse
    into one. On CPU it stays a loop: there an iteration costs next to nothing, and XLA compiles long chains of
    arithmetic very slowly.
    """

    def fold(unroll: int | bool) -> T:
        return lax.scan(step, carry, inputs, unroll=unroll)[0]

    def step(carry: T, entry: Any) -> tuple[T, None]:
        return body(carry, entry), None

    return lax.platform_dependent(cpu=functools.partial(fold, False), default=functools.partial(fold, most or True))
