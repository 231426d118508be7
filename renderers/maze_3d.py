"""Stone corridors with a red ball, from the walker's eyes."""

import functools
import math

import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels.corridors import Corridors
from visgym_jax.kernels.corridors.shading import Texture
from visgym_jax.tasks.maze_3d import BALL_RADIUS, FIELD_OF_VIEW, Maze3D, Walker

_TEXELS = 192  # Texels along a cell's side. It divides evenly into four courses of stone, and into six half blocks.


class Maze3DRenderer(Renderer[Maze3D, Walker]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        width, height = self.task.render_size
        return self.resolution or height, self.resolution or width, 3

    @property
    def min_resolution(self) -> int:
        return 32

    def draw(self, state: Walker) -> Frame:
        corridors = _corridors(self.frame_shape[:2], self.task.reach)
        return corridors.draw(state.maze.walls, state.pose, kernels=self.task.kernels)


@functools.lru_cache(maxsize=4)
def _corridors(size: tuple[int, int], reach: int) -> Corridors:
    rows, cols = np.indices((_TEXELS, _TEXELS)) + 1  # A joint is two texels wide, one on each side of its line.
    course, block = _TEXELS // 4, _TEXELS // 3
    mortar = (rows % course < 2) | ((cols + (rows // course + 1) % 2 * block // 2) % block < 2)
    stone = _grain((126, 122, 109), 4, 6, seed=0) + _grain((0, 0, 0), 5, 0.6, seed=1)
    band = 10 * np.sin(2 * np.pi * rows / _TEXELS)[..., None]
    return Corridors(
        size,
        size[1] / 2 / math.tan(FIELD_OF_VIEW / 2),
        reach,
        wall=np.where(mortar[..., None], _grain((177, 168, 134), 6, 1, seed=2), stone),
        floor=_grain((137, 123, 98), 27, 0.4, seed=3),
        ceiling=_grain((148, 145, 153), 18, 0.4, seed=4) + band,
        ball_radius=BALL_RADIUS,
        ball_colour=(255, 0, 0),
    )


def _grain(colour: tuple[int, int, int], deviation: float, blur: float, seed: int) -> Texture:
    """Tileable noise about `colour`: white noise under a Gaussian blur of `blur` texels, scaled to `deviation`."""
    waves = np.fft.fftfreq(_TEXELS) ** 2
    white = np.fft.fft2(np.random.RandomState(seed).standard_normal((_TEXELS, _TEXELS)))
    noise = np.fft.ifft2(white * np.exp(-2 * (np.pi * blur) ** 2 * (waves + waves[:, None]))).real
    return np.add(colour, deviation * ((noise - noise.mean()) / noise.std())[..., None])
