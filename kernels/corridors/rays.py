"""Rays through a grid of walls."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int32

from visgym_jax.runtime.indexing import take


class Rays(NamedTuple):
    """The cell borders that rays cross, nearest first. Lengths are in cells."""

    depths: Float[np.ndarray, "rays crossings"]  # From the eye, along the heading.
    cells: Int[np.ndarray, "rays crossings 2"]  # The cell entered: how far ahead of the viewer, how far to the right.

    @classmethod
    def through(cls, slopes: Float[np.ndarray, " rays"], reach: int) -> "Rays":
        """Traverses the grid along rays that go `slopes` to the right per cell ahead, for at least `reach` cells.

        This gives the order that a DDA would, by sorting each ray's crossings of the two families of grid lines.
        """
        count = reach + math.ceil(abs(slopes).max() * (reach + 0.5))
        ahead = np.broadcast_to(np.arange(count) + 1.5, (len(slopes), count))
        depths = np.hstack([ahead, (ahead - 1) / np.maximum(abs(slopes), 1e-9)[:, None]])
        order = depths.argsort(axis=1, kind="stable")[:, :count]
        cells = [(order < count).cumsum(axis=1), (order >= count).cumsum(axis=1) * np.sign(slopes)[:, None]]
        return cls(np.take_along_axis(depths, order, 1), np.stack(cells, axis=-1).astype(np.int32))


def cast(
    cells: Int[Array | np.ndarray, "rays crossings 2"], walls: Bool[Array, "rows cols"], pose: Int32[Array, "3 2"]
) -> tuple[Int32[Array, " rays"], Bool[Array, " rays"]]:
    """The crossing at which each ray meets a wall, and whether it has been through the ball's cell by then.

    `pose` holds the viewer's (row, col), the step of one cell ahead, and the ball's (row, col).
    """
    here, (down, across), ball = pose
    row = here[0] + cells[..., 0] * down + cells[..., 1] * across
    col = here[1] + cells[..., 0] * across - cells[..., 1] * down
    blocked = take(walls, row.clip(0, walls.shape[0] - 1), col.clip(0, walls.shape[1] - 1))
    at_ball = (row == ball[0]) & (col == ball[1])
    count = cells.shape[1]
    ends, meets = (
        jnp.where(hit, np.arange(count, dtype=np.int32), count - 1).min(axis=1) for hit in (blocked, at_ball)
    )
    return ends, (meets < ends) | (here[0] == ball[0]) & (here[1] == ball[1])


def ball_cell(pose: Int32[Array, "3 2"]) -> tuple[Int32[Array, ""], Int32[Array, ""]]:
    """How far ahead of the viewer the ball is, and how far to the right."""
    (down, across), (rows, cols) = pose[1], pose[2] - pose[0]
    return rows * down + cols * across, rows * across - cols * down
