"""The grid ray caster: a first-person view of a grid of walls, one cell high, with a ball in one cell.

The viewer stands in a cell and faces along a grid axis. The camera is one cell behind the viewer, at half the walls'
height. So the ray of each pixel column crosses the same sequence of cell borders wherever the viewer is, and must end
at one of those crossings. The wall at each crossing is shaded in advance, into an atlas. Drawing a frame then only
means finding each column's first wall and copying from the atlas. The two bodies agree exactly.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32

from visgym_jax.kernels import overlays
from visgym_jax.kernels.corridors import jax_body, shading
from visgym_jax.kernels.corridors.rays import Rays, ball_cell
from visgym_jax.kernels.corridors.scene import Outlook, Strips
from visgym_jax.kernels.corridors.shading import Texture
from visgym_jax.kernels.overlays import Frame
from visgym_jax.runtime.dispatch import Kernels, late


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
        height, width = size
        across, down = ((np.arange(count + 1) - count / 2) / focal_length for count in (width, height))  # Pixel edges.
        rays = Rays.through(shading.middles(across), reach)

        # Neighbouring columns that enter the same cells are cast as one beam.
        starts = np.flatnonzero((np.diff(rays.cells, axis=0, prepend=-1) != 0).any(axis=(1, 2)))

        # The atlas begins with the ceiling and the floor. Then, for each crossing, come the rows that its wall covers.
        halves = (ceiling, -down[: height // 2 + 1]), (floor, down[height // 2 :])
        backdrop = np.vstack([shading.floor_rows(texture, slopes, across) for texture, slopes in halves])
        strips = [backdrop.round().astype(np.uint8)]
        rows = np.tile(np.arange(height, dtype=np.int32), (rays.depths.shape[1], 1))
        for crossing, depths in enumerate(rays.depths.T):
            top = max(0, math.floor(height / 2 - focal_length / 2 / depths.min()))
            bottom = height - top
            rows[crossing, top:bottom] = sum(map(len, strips)) + np.arange(bottom - top)
            strips.append(shading.wall_rows(wall, depths, across, down[top : bottom + 1], backdrop[top:bottom]))
        ball_row = sum(map(len, strips))
        strips.append(np.full((1, width, 3), ball_colour, np.uint8))
        # The Numba body copies in blocks of 32 bytes, so it may read up to 31 bytes past the end of the last strip.
        strips.append(np.zeros((math.ceil(31 / (3 * width)), width, 3), np.uint8))

        discs = shading.discs(rays.cells.max(axis=(0, 1)), ball_radius, focal_length, shading.middles(down), width)
        edges = np.append(starts, width).astype(np.int32)
        self._strips = Strips(rays.cells[starts], edges, rows, discs, np.vstack(strips), ball_row)
        self._frame_shape = (height, width, 3)

    def draw(self, walls: Bool[Array, "rows cols"], pose: Int32[Array, "3 2"], *, kernels: Kernels) -> Frame:
        """The view from a `pose` as `cast` takes it."""
        last_ahead, last_right = (count - 1 for count in self._strips.discs.shape[:2])
        ahead, right = ball_cell(pose)
        ball = jnp.stack([ahead.clip(0, last_ahead), (right + last_right // 2).clip(0, last_right)])
        scene = Outlook(walls, pose.astype(jnp.int32), ball.astype(jnp.int32))
        bodies = functools.partial(jax_body.picture, self._strips), late(f"{__name__}.numba_body:draw", self._strips)
        return overlays.draw(*bodies, self._frame_shape, scene, kernels=kernels)
