"""The grid ray caster: a first-person view of a grid of walls, one cell high, with a ball in one cell.

The viewer stands in a cell and looks along the grid, from half the walls' height and one cell further back. So the ray
of each pixel column crosses the same cell borders wherever the viewer is, and can end in only a few ways. Each way is
shaded once, and a frame is cast by finding each column's first wall and copying. The two bodies agree exactly.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int32, UInt8

from visgym_jax.kernels.dispatch import Kernels, dispatch

Texture = Float[np.ndarray, "rows cols 3"]
"""What covers one face of a cell, in levels from 0 to 255."""


class Rays(NamedTuple):
    """The cell borders that rays cross, nearest first. Lengths are in cells."""

    depths: Float[np.ndarray, "rays crossings"]  # From the eye, along the heading.
    cells: Int[np.ndarray, "rays crossings 2"]  # The cell entered: how far ahead of the viewer, how far to the right.

    @classmethod
    def through(cls, slopes: Float[np.ndarray, " rays"], reach: int) -> "Rays":
        """For rays that go `slopes` to the right per cell ahead, until `reach` cells ahead of the viewer."""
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
    blocked = walls[row.clip(0, walls.shape[0] - 1), col.clip(0, walls.shape[1] - 1)].at[:, -1].set(True)
    ends = blocked.argmax(axis=1).astype(jnp.int32)
    passed = (row == ball[0]) & (col == ball[1]) & (np.arange(cells.shape[1]) < ends[:, None])
    return ends, passed.any(axis=1) | (here == ball).all()


def ball_cell(pose: Int32[Array, "3 2"]) -> tuple[Int32[Array, ""], Int32[Array, ""]]:
    """How far ahead of the viewer the ball is, and how far to the right."""
    (down, across), (rows, cols) = pose[1], pose[2] - pose[0]
    return rows * down + cols * across, rows * across - cols * down


class Corridors:
    """A camera of `size` (height, width) and `focal_length` in pixels, for corridors of up to `reach` cells."""

    def __init__(
        self,
        size: tuple[int, int],
        focal_length: float,
        reach: int,
        *,
        wall: Texture,
        floor: Texture,
        ceiling: Texture,
        ball_radius: float,
        ball_colour: tuple[int, int, int],
    ) -> None:
        self._size, (height, width) = size, size
        across, down = ((np.arange(count + 1) - count / 2) / focal_length for count in (width, height))  # Pixel edges.
        rays = Rays.through(_middles(across), reach)

        # Neighbouring columns that enter the same cells are cast as one beam.
        starts = np.flatnonzero((np.diff(rays.cells, axis=0, prepend=-1) != 0).any(axis=(1, 2)))
        self._cells, self._edges = rays.cells[starts], np.append(starts, width).astype(np.int32)

        backdrop = np.vstack(
            [_level(ceiling, -down[: height // 2 + 1], across), _level(floor, down[height // 2 :], across)]
        )
        strips = [backdrop.round().astype(np.uint8)]
        self._rows = np.tile(np.arange(height, dtype=np.int32), (rays.depths.shape[1], 1))
        for crossing, depths in enumerate(rays.depths.T):
            top = max(0, math.floor(height / 2 - focal_length / 2 / depths.min()))
            self._rows[crossing, top : height - top] = sum(map(len, strips)) + np.arange(height - 2 * top)
            strips.append(_upright(wall, depths, across, down[top : height - top + 1], backdrop[top : height - top]))
        strips.append(np.full((1, width, 3), ball_colour, np.uint8))
        self._atlas = np.vstack([*strips, np.zeros((11, width, 3), np.uint8)[: -(-11 // width)]])  # Reads run over.
        self._paint = np.int32(sum(map(len, strips)) - 1)
        self._discs = _discs(rays.cells.max(axis=(0, 1)), ball_radius, focal_length, _middles(down), width)

    def draw(
        self, walls: Bool[Array, "rows cols"], pose: Int32[Array, "3 2"], *, kernels: Kernels
    ) -> UInt8[Array, "height width 3"]:
        """The view from a `pose` as `cast` takes it."""
        from visgym_jax.kernels.corridors_numba import draw_corridors

        last_ahead, last_right = np.array(self._discs.shape[:2]) - 1
        ahead, right = ball_cell(pose)
        disc = jnp.stack([ahead.clip(0, last_ahead), (right + last_right // 2).clip(0, last_right), self._paint])
        tables = [jnp.asarray(x) for x in (self._cells, self._edges, self._rows, self._discs, self._atlas)]
        result = jax.ShapeDtypeStruct((*self._size, 3), jnp.uint8)
        scene = (walls, pose.astype(jnp.int32), disc.astype(jnp.int32))
        return dispatch(draw_corridors, self._jax_body, result, scene, shared=tables, kernels=kernels)

    def _jax_body(self, walls: Array, pose: Array, disc: Array, *tables: Array) -> Array:
        cells, _, rows, discs, atlas = tables
        beam, col = np.repeat(np.arange(len(cells)), np.diff(self._edges)), np.arange(self._size[1])
        ends, sees_ball = cast(cells, walls, pose)
        span = discs[disc[0], disc[1]]
        on_ball = sees_ball[beam] & (col >= span[:, :1]) & (col < span[:, 1:])
        return atlas[jnp.where(on_ball, disc[2], rows[ends[beam]].T), col]


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def _averaged(
    texture: Texture, bands: Float[np.ndarray, "2 lines"], edges: Float[np.ndarray, "lines pixels+1"]
) -> Float[np.ndarray, "lines pixels 3"]:
    """The mean of a repeating texture over each pixel of some lines, so that thin marks fade and never vanish.

    A line lies between two `bands` along the texture's first axis, and is cut at `edges` along its second.
    """

    def integral(values: np.ndarray, lines: np.ndarray, at: np.ndarray) -> np.ndarray:
        count = values.shape[1]
        sums = (values.cumsum(axis=1) - values).reshape(-1, values.shape[2])
        whole, part = np.divmod(at * count, 1)
        index = lines * count + whole.astype(np.intp) % count
        return (
            sums.take(index, 0) + part.astype(np.float32)[..., None] * values.reshape(sums.shape).take(index, 0)
        ) / count

    mean = texture.mean(axis=(0, 1), dtype=np.float32)
    texture, lines = texture.astype(np.float32) - mean, np.arange(len(edges))[:, None]
    drift = texture.mean(axis=0)  # Without its mean, a repeating function has a repeating integral.
    low, high = integral((texture - drift).reshape(1, len(texture), -1), np.zeros((), np.intp), bands)
    profiles = ((high - low) / np.diff(bands, axis=0).T.astype(np.float32)).reshape(len(edges), -1, 3) + drift
    level = profiles.mean(axis=1, keepdims=True)
    steps = np.diff(integral(profiles - level, lines, edges), axis=1)
    return steps / np.diff(edges)[..., None].astype(np.float32) + (level + mean)


def _level(texture: Texture, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The floor, in the rows between these slopes from the horizon."""
    depths = 0.5 / np.maximum(down, 1e-4)
    return _averaged(texture, np.stack([depths[:-1], depths[1:]]), 0.5 + _middles(depths)[:, None] * across)


def _upright(
    texture: Texture, depths: np.ndarray, across: np.ndarray, down: np.ndarray, behind: np.ndarray
) -> np.ndarray:
    """Some rows of the frame in which each column's ray meets a wall at its depth."""
    sides = np.stack([across[:-1], across[1:]])
    along_side = (depths * abs(_middles(across))) / np.maximum(abs(sides), 1e-9)
    bands = 0.5 + np.where(depths % 1 == 0.5, depths * sides, along_side)
    heights = 0.5 + depths[:, None] * down
    cover = (np.diff(heights.clip(0, 1)) / np.diff(heights)).T[..., None].astype(np.float32)
    wall = _averaged(texture.swapaxes(0, 1), bands, heights).swapaxes(0, 1)
    return (behind + (wall - behind) * cover).round().clip(0, 255).astype(np.uint8)


def _discs(furthest: np.ndarray, radius: float, focal_length: float, down: np.ndarray, width: int) -> np.ndarray:
    """For a ball in each cell, ahead and to the side, the first column that it covers in each row and the one after."""
    depth = np.arange(1.0, furthest[0] + 2)[:, None, None]
    side = np.arange(-furthest[1], furthest[1] + 1.0)[:, None]
    radii = np.maximum(radius, 0.75 * depth / focal_length)  # It always covers the centre of some pixel.
    square, linear = depth**2 - radii**2, side * depth
    spread = linear**2 - square * ((down**2 + 1) * (side**2 + square) - depth**2)
    slopes = (linear[..., None] + np.sqrt(spread.clip(0))[..., None] * [-1, 1]) / square[..., None]
    return np.ceil(slopes * focal_length + (width - 1) / 2).clip(0, width).astype(np.int16)
