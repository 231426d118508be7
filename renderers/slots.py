"""Equal tiles with numbered corners: in one row, or in reading order in a square frame."""

import abc
import functools
import math
from typing import Any, TypeVar

import numpy as np

from visgym_jax.core.interfaces import Renderer, Task
from visgym_jax.kernels import BACKDROP, Collage
from visgym_jax.renderers.sprites import BLACK, WHITE, flat, write_number

TILE = 224
_MIN_TILE = 20

S = TypeVar("S")
T = TypeVar("T", bound=Task[Any])


class SlotsRenderer(Renderer[T, S]):
    @property
    @abc.abstractmethod
    def count(self) -> int:
        """How many tiles there are."""

    @property
    def columns(self) -> int:
        return self.count if self.resolution is None else math.ceil(math.sqrt(self.count))

    @property
    def tile(self) -> tuple[int, int]:
        height, width, _ = self.frame_shape
        return height // math.ceil(self.count / self.columns), width // self.columns

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or TILE, self.resolution or TILE * self.count, 3

    @property
    def min_resolution(self) -> int:
        return _MIN_TILE * math.ceil(math.sqrt(self.count))

    def collage(self, first: int, label: tuple[int, int], see_through: bool) -> tuple[Collage, np.ndarray]:
        """The collage, and the (x, y) at which each tile begins.

        Args:
            first: The number on the first tile. A tile numbered 0 has no label.
            label: The (height, width) of the box round a number, on a tile of the full size.
            see_through: Whether the photo shows through the boxes. Box i is then panel `count + i`. Else it is black.
        """
        return _collage(self.count, self.columns, self.tile, self.frame_shape[:2], first, label, see_through)


@functools.lru_cache(maxsize=16)
def _collage(
    count: int,
    columns: int,
    tile: tuple[int, int],
    size: tuple[int, int],
    first: int,
    label: tuple[int, int],
    see_through: bool,
) -> tuple[Collage, np.ndarray]:
    panels, backdrop = np.full(size, BACKDROP), flat(*size, BLACK)
    corners = np.array([divmod(index, columns) for index in range(count)]) * tile
    scale = min(tile) / TILE
    for index, (top, left) in enumerate(corners):
        bottom, right, number = top + tile[0], left + tile[1], first + index
        panels[top:bottom, left:right] = index
        if number:
            digits = len(str(number))
            height, width = (
                max(7, round(label[0] * scale)),
                max(1 + 4 * digits, round((label[1] + 16 * digits - 16) * scale)),
            )
            box = np.s_[bottom - height : bottom, right - width : right]
            write_number(backdrop[box], number, WHITE, 28 * scale, 0.5 * scale * see_through)
            panels[box] = BACKDROP
            if see_through:
                ink = backdrop[box][..., 0] >= 128
                panels[box][~ink], backdrop[box] = count + index, WHITE
    return Collage(panels, backdrop), corners[:, ::-1].astype(np.int32)
