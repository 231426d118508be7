"""The whole photo, then the view in each numbered slot: in one row, or in reading order in a square frame."""

import functools
import math

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels import BACKDROP, Collage
from visgym_jax.renderers.sprites import BLACK, WHITE, flat, write_number
from visgym_jax.tasks.zoom_in_puzzle import Views, ZoomInPuzzle

TILE = 224
_MIN_TILE = 20


class ZoomInPuzzleRenderer(Renderer[ZoomInPuzzle, Views]):
    @property
    def _count(self) -> int:
        return self.task.num_zoom_views + 1

    @property
    def _columns(self) -> int:
        return self._count if self.resolution is None else math.ceil(math.sqrt(self._count))

    @property
    def _tile(self) -> tuple[int, int]:
        height, width, _ = self.frame_shape
        return height // math.ceil(self._count / self._columns), width // self._columns

    @property
    def bank_size(self) -> tuple[int, int]:
        """Twice a tile: close views keep their detail, and bilinear sampling still sees every pixel of wide ones."""
        return 2 * self._tile[0], 2 * self._tile[1]

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or TILE, self.resolution or TILE * self._count, 3

    @property
    def min_resolution(self) -> int:
        return _MIN_TILE * math.ceil(math.sqrt(self._count))

    def draw(self, state: Views) -> Frame:
        collage, corners = _collage(self._count, self._columns, self._tile, self.frame_shape[:2])
        bank = self.task.bank
        slot = bank.slot(state.photo)
        shares = state.boxes[state.order].reshape(-1, 2, 2) / bank.arrays["size"][slot]
        shares = jnp.concatenate([np.array([[[0, 0], [1, 1]]], np.float32), shares])
        start, stop = jnp.unstack(shares * np.array(self.bank_size[::-1], np.float32), axis=1)
        scale = (stop - start) / np.array(self._tile[::-1], np.float32)
        offset = start + (0.5 - corners) * scale - 0.5
        maps = jnp.concatenate([scale[..., None] * np.eye(2, dtype=np.float32), offset[..., None]], axis=-1)
        return collage.warp(bank.arrays["pixels"], slot, maps, kernels=self.task.kernels)


@functools.lru_cache(maxsize=16)
def _collage(count: int, columns: int, tile: tuple[int, int], size: tuple[int, int]) -> tuple[Collage, np.ndarray]:
    """The collage, and the (x, y) at which each tile begins."""
    panels, backdrop = np.full(size, BACKDROP), flat(*size, BLACK)
    corners = np.array([divmod(index, columns) for index in range(count)]) * tile
    scale = min(tile) / TILE
    for slot, (top, left) in enumerate(corners):
        bottom, right = top + tile[0], left + tile[1]
        panels[top:bottom, left:right] = slot
        if slot:
            height, width = max(7, round(46 * scale)), max(1 + 4 * len(str(slot)), round(38 * scale))
            label = np.s_[bottom - height : bottom, right - width : right]
            panels[label] = BACKDROP
            write_number(backdrop[label], slot, WHITE, 28 * scale)
    return Collage(panels, backdrop), corners[:, ::-1].astype(np.float32)
