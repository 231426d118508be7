"""The upright disc and the turned one: side by side, or on the diagonal of a square frame, where they are larger."""

import functools
import math

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import BACKDROP, Collage
from visgym_jax.renderers.sprites import BLACK, flat
from visgym_jax.tasks.mental_rotation_2d import Dial, MentalRotation2D


class MentalRotation2DRenderer(Renderer[MentalRotation2D, Dial]):
    @property
    def _side(self) -> int:
        if self.resolution is None:
            return self.task.image_size
        return math.floor((2 - math.sqrt(2)) * (self.resolution - 1))

    @property
    def bank_view(self) -> tuple[int, int]:
        return self._side, self._side

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or self._side, self.resolution or 2 * self._side, 3

    @property
    def min_resolution(self) -> int:
        return 48

    def draw(self, state: Dial) -> Frame:
        (height, width, _), centre = self.frame_shape, self._side // 2
        x, y = width - self._side + centre, height - self._side + centre  # The centre of the turned disc.
        turn = jnp.deg2rad(-state.remaining)
        cos, sin = jnp.cos(turn), jnp.sin(turn)
        turned = jnp.array([[cos, sin, centre - x * cos - y * sin], [-sin, cos, centre + x * sin - y * cos]])
        maps = jnp.stack([jnp.eye(2, 3, dtype=turned.dtype), turned])
        return self.task.draw_photo(_collage(self._side, height, width), state.photo, maps)


@functools.lru_cache(maxsize=16)
def _collage(side: int, height: int, width: int) -> Collage:
    y, x = np.indices((side, side)) - side // 2
    disc = x**2 + y**2 <= (side // 2) ** 2
    panels = np.full((height, width), BACKDROP)
    panels[:side, :side][disc] = 0
    panels[-side:, -side:][disc] = 1
    return Collage(panels, flat(height, width, BLACK))
