"""The colour wheel and the photo with its repainted disc: side by side, or one above the other in a square frame."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.data.images import shown_size
from visgym_jax.data.photos.colours import PANEL
from visgym_jax.kernels import BACKDROP, SHARP, Collage, Shape, shapes
from visgym_jax.renderers.sprites import BLACK, flat
from visgym_jax.tasks.colorization import Colorization, Colours

_GREY = (128, 128, 128)


def _brightest(hue: Any, saturation: Any) -> list[Any]:
    """HSV to RGB at full value, with the hue in steps of 2 degrees. It takes NumPy or JAX arrays."""
    sixths = hue // 2 / 30
    return [255 - saturation * (2 - abs((sixths + shift) % 6 - 2)).clip(0, 1) for shift in (5, 3, 1)]


class ColorizationRenderer(Renderer[Colorization, Colours]):
    @property
    def _wheel(self) -> int:
        return self.task.img_size if self.resolution is None else self.resolution * 3 // 8

    @property
    def _corner(self) -> tuple[int, int]:
        """The (x, y) at which the photo begins."""
        return (self._wheel, 0) if self.resolution is None else (0, self._wheel)

    @property
    def bank_view(self) -> tuple[int, int]:
        return PANEL if self.resolution is None else (self.resolution - self._wheel, self.resolution)

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.resolution or max(self._wheel, PANEL[0]), self.resolution or self._wheel + PANEL[1], 3

    @property
    def min_resolution(self) -> int:
        return 80

    def extent(self, state: Colours) -> tuple[int, ...]:
        width, height = shown_size(state.size, PANEL, "letterbox").tolist()
        return (max(self._wheel, height), self._wheel + width) if self.resolution is None else self.frame_shape[:2]

    def draw(self, state: Colours) -> Frame:
        own_frame, corner, middle = self.resolution is None, np.array(self._corner, np.int32), self._wheel // 2
        shown = shown_size(state.size, self.bank_view, "letterbox")
        x, y = corner + (2 * state.point + 1) * shown // (2 * state.size)
        scale = 1 if own_frame else shown.max() / shown_size(state.size, PANEL, "letterbox").max()
        radius, ring = self.task.circle_size * scale, jnp.maximum(3 * scale, 0.8)
        look: dict[str, Any] = {"sharpness": SHARP if own_frame else 1, "clip": (*corner, *(corner + shown))}

        reach, angle = (middle - 2) * state.saturation // 255, jnp.deg2rad(state.hue)
        offset = reach * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
        marker = middle + (jnp.trunc(offset) if own_frame else offset)
        outer = (self.task.region_radius or 0) * scale
        on_wheel: dict[str, Any] = look | {"clip": (0, 0, self._wheel, self._wheel)}
        size, line = (6.5, 3) if own_frame else (max(2.5, middle / 20), max(1.2, middle / 43))
        # An upper bound on `scale` that is known when compiling, as `Shape.reach` must be.
        most = max((side + 1) / own for side, own in zip(self.bank_view, PANEL, strict=True))
        region, disc = (self.task.region_radius or 0) * most, (self.task.circle_size + 1.5) * most + 0.4
        over = shapes(
            Shape(x, y, _GREY, outer, thickness=outer - radius, visible=outer > radius, reach=region, **look),
            Shape(x, y, _brightest(state.hue, state.saturation), radius, tint=True, reach=disc, **look),
            Shape(x, y, BLACK, radius + ring / 2, thickness=ring + 0.01, reach=disc, **look),
            Shape(marker[0], marker[1], BLACK, size, thickness=line, reach=size, **on_wheel),
        )
        gains = jnp.stack([1.0, state.value / 255])
        collage = _collage(self.frame_shape[:2], self._wheel, self._corner, self.bank_view)
        return self.task.draw_photo(collage, state.photo, jnp.asarray(-corner[None]), gains=gains, over=over)


@functools.lru_cache(maxsize=16)
def _collage(size: tuple[int, int], wheel: int, corner: tuple[int, int], panel: tuple[int, int]) -> Collage:
    """The backdrop has the wheel at full brightness."""
    panels, backdrop = np.full(size, BACKDROP), flat(*size, BLACK)
    panels[corner[1] : corner[1] + panel[0], corner[0] : corner[0] + panel[1]] = 0
    y, x = np.indices((wheel, wheel)) - wheel // 2
    share = np.hypot(x, y) / (wheel // 2)
    colours = np.stack(_brightest(np.degrees(np.arctan2(y, x)) % 360, np.floor(255 * share)), axis=-1)
    backdrop[:wheel, :wheel][share <= 1] = colours[share <= 1].round()
    return Collage(panels, backdrop)
