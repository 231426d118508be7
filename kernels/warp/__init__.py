"""The warp kernel: panels of any shape, each showing a bank's photo under an affine map, on a fixed backdrop.

Sampling is bilinear in fixed point (down, then across, rounding after each), so both bodies give the same bytes.
"""

import abc
import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt8

from visgym_jax.kernels import overlays
from visgym_jax.kernels.overlays import Frame, Overlay
from visgym_jax.kernels.warp import jax_body
from visgym_jax.kernels.warp.scene import BACKDROP, ONE, Layout, Panels, Photos
from visgym_jax.runtime.dispatch import Kernels, late

__all__ = ["BACKDROP", "Collage", "Paintings"]


class Collage:
    """The fixed part of a picture: which panel each pixel belongs to, and the colour of those that belong to none."""

    def __init__(self, panels: Int[np.ndarray, "height width"], backdrop: UInt8[np.ndarray, "height width 3"]) -> None:
        panels = np.asarray(panels)
        if (
            panels.ndim != 2
            or panels.dtype.kind not in "iu"
            or panels.min(initial=0) < BACKDROP
            or not (panels >= 0).any()
        ):
            raise ValueError(
                "`panels` must be a 2D array of panel numbers from 0, or BACKDROP, with at least one panel."
            )
        self.frame_shape = (*panels.shape, 3)
        if np.shape(backdrop) != self.frame_shape:
            raise ValueError(f"The backdrop must have the shape {self.frame_shape}, not {np.shape(backdrop)}.")
        self.num_panels = int(panels.max()) + 1
        self._layout = Layout.of(panels, np.array(backdrop, np.uint8, order="C"))

    def draw(
        self,
        photos: "Photos | Paintings",
        photo: Int[Array, ""],
        maps: Float[Array, "panels 2 3"] | Int[Array, "panels 2"],
        *,
        gains: Float[ArrayLike, " panels+1"] | None = None,
        over: Overlay | None = None,
        kernels: Kernels = "auto",
    ) -> Frame:
        """Frame pixel (x, y) of panel p shows the point `maps[p] @ (x, y, 1)` of `photos[photo]`.

        Pixel centres are at whole numbers, and points beyond the photo repeat its edge.

        Args:
            photos: The bank's pixels.
            photo: An index into the bank. With one out of range, the panels are `MISSING`.
            maps: Affine maps; or, which is quicker, a whole (x, y) for each panel to add to the frame's pixel.
                Such a shift is cut short where it would take its panel beyond the photo.
            gains: A factor from 0 to 1 for the colours of each panel, and last for those of the backdrop.
            over: What to paint over the frame.
            kernels: Which body runs on CPU.
        """
        if photos.dtype != jnp.uint8 or photos.shape[3:] != (3,) or min(photos.shape[1:3]) < 2:
            raise ValueError(f"Photos must be uint8 RGB of at least 2 x 2 pixels, not {photos.dtype}{photos.shape}.")
        if maps.shape not in ((self.num_panels, 2, 3), (self.num_panels, 2)):
            raise ValueError(f"The collage has {self.num_panels} panels, but the maps have shape {maps.shape}.")
        if np.shape(photo) != () or (gains is not None and np.shape(gains) != (self.num_panels + 1,)):
            raise ValueError(f"A collage takes the index of one photo, and {self.num_panels + 1} gains or none.")
        blend = maps.ndim == 3
        if not blend:
            boxes, size = self._layout.boxes, np.array(photos.shape[2:0:-1], np.int32)
            if (boxes[:, 2:] - boxes[:, :2] > size).any():
                raise ValueError(f"Photos of {size[0]} x {size[1]} are too small to fill a panel by a shift.")
            maps = jnp.clip(maps, -boxes[:, :2], size - boxes[:, 2:])
            maps = maps[..., None] * np.array([0, 0, 1], np.int32) + np.eye(2, 3, dtype=np.int32)
        photo = jnp.where((photo >= 0) & (photo < len(photos)), photo, -1).astype(jnp.int32)
        shares = jnp.clip(jnp.ones(self.num_panels + 1) if gains is None else gains, 0, 1)
        scene = Panels(
            photo,
            jnp.round(maps * ONE).astype(jnp.int32),
            jnp.round(256 * shares).astype(jnp.int32),
        )
        if isinstance(photos, Paintings):
            return photos.paint(self._layout, scene, blend=blend, dim=gains is not None, over=over, kernels=kernels)
        picture = functools.partial(jax_body.picture, self._layout, blend, gains is not None)
        numba_body = late(f"{__name__}.numba_body:draw", self._layout)
        return overlays.draw(
            picture, numba_body, self.frame_shape, scene, jnp.asarray(photos), over=over, kernels=kernels
        )


class Paintings(abc.ABC):
    """Stands for an array of photos that are never stored, since a kernel paints each from its number.

    `Collage.draw` takes it in place of a bank's pixels. Indexing it with one number first gives real pixels.
    """

    dtype = np.dtype(np.uint8)
    kernels: Kernels  # Which body runs on CPU when it is indexed.

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, int, int, int]:
        """The number of pictures, their height and width, and 3."""

    @abc.abstractmethod
    def paint(
        self, layout: Layout, panels: Panels, *, blend: bool, dim: bool, over: Overlay | None, kernels: Kernels
    ) -> Frame:
        """Draws one frame of a collage. `panels.photo` is the picture's number, or -1.

        Without `blend`, the maps are whole shifts that keep each panel inside the picture. Without `dim`, the gains are
        all 256. A JAX body gets the backdrop, the gains and `MISSING` from `warp.jax_body.composed`.
        """

    def colours_at(self, number: Int[Array, ""], y: Int[Array, " n"], x: Int[Array, " n"]) -> Array:
        """The RGB of a few pixels. Places beyond the picture count as its edge."""
        shifts = jnp.stack([x - np.arange(x.size), y], axis=1).astype(jnp.int32)
        return _plain((1, y.size), apart=True).draw(self, number, shifts, kernels=self.kernels)[0]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Array:
        """`self[number, ys, xs]` with a few integer places paints those alone. Other indices paint the picture."""
        number, *rest = index if isinstance(index, tuple) else (index,)
        if isinstance(number, slice) or np.shape(number) != ():
            raise IndexError("Generated pictures are indexed by one number at a time. Use jax.vmap for several.")
        number, size = jnp.asarray(number, jnp.int32), self.shape[1:3]
        if len(rest) >= 2 and all(map(_are_places, rest[:2])):
            y, x = jnp.broadcast_arrays(*(jnp.where(at < 0, at + n, at) for at, n in zip(rest, size, strict=False)))
            if 0 < y.size <= _FEW_PLACES:
                return self.colours_at(number, y.ravel(), x.ravel()).reshape(*y.shape, 3)[..., *rest[2:]]
        picture = _plain(size, apart=False).draw(self, number, jnp.zeros((1, 2), jnp.int32), kernels=self.kernels)
        return picture[tuple(rest)]


_FEW_PLACES = 64


def _are_places(index: Any) -> bool:
    return isinstance(index, int) or (hasattr(index, "dtype") and jnp.issubdtype(index.dtype, jnp.integer))


@functools.lru_cache(maxsize=16)
def _plain(size: tuple[int, int], *, apart: bool) -> Collage:
    """A collage without a backdrop: one panel, or one for each pixel."""
    panels = np.arange(math.prod(size)).reshape(size) if apart else np.zeros(size, np.int32)
    return Collage(panels, np.zeros((*size, 3), np.uint8))
