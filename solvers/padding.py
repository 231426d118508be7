"""Makes a demonstration longer without changing where it ends."""

from collections.abc import Sequence

import numpy as np

from visgym_jax.core.interfaces import Move

Detour = tuple[int, Move, Move]
"""A gap in a plan (0 is before its first move), a move that can be made there, and the move that undoes it."""


def with_detours(
    plan: list[Move], detours: Sequence[Detour], length: int | None, rng: np.random.Generator
) -> list[Move]:
    """Inserts uniformly drawn detours, with replacement, until the plan has `length` moves or one more."""
    count = max(0, ((length or 0) - len(plan) + 1) // 2)
    if not (count and detours):
        return plan
    padded = list(plan)
    drawn = [detours[index] for index in rng.integers(len(detours), size=count)]
    for gap, there, back in sorted(drawn, key=lambda detour: -detour[0]):
        padded[gap:gap] = there, back
    return padded


def in_parts(total: int, count: int, rng: np.random.Generator) -> list[int]:
    """`total` cut at distinct random points into `count` whole numbers of one sign; fewer if it is too small."""
    cuts = np.sort(1 + rng.choice(max(0, abs(total) - 1), max(0, min(count, abs(total)) - 1), replace=False))
    return (np.sign(total) * np.diff([0, *cuts, abs(total)])).tolist()
