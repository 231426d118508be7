"""The warp kernel: panels of any shape, each showing a bank's photo under an affine map, on a fixed backdrop.

Sampling is bilinear in fixed point (down, then across, rounding after each), so both bodies give the same bytes.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt8

from visgym_jax.kernels.dispatch import Kernels, Overlay, dispatch

BACKDROP = -1
"""In a collage's `panels`, a pixel that no photo covers."""

MISSING = (255, 0, 255)
"""The colour of a panel whose photo is not in the bank."""

FRACTION_BITS = 16
ONE = 1 << FRACTION_BITS

Photos = UInt8[Array, "photos photo_height photo_width 3"]
Frame = UInt8[Array, "height width 3"]


class Collage:
    """The fixed part of a picture: which panel each pixel belongs to, and the colour of those that belong to none."""

    def __init__(self, panels: Int[np.ndarray, "height width"], backdrop: UInt8[np.ndarray, "height width 3"]) -> None:
        self.frame_shape = (*panels.shape, 3)
        self.num_panels = int(panels.max()) + 1
        self._panels, self._backdrop = panels.astype(np.int16), np.array(backdrop, np.uint8, order="C")

        # Runs of pixels of one panel, in reading order: (y, first x, last x + 1, panel).
        y, first = np.nonzero(np.diff(panels, axis=1, prepend=BACKDROP - 1))
        last = (np.roll(first, -1) - 1) % panels.shape[1]
        self._runs = np.stack([y, first, last + 1, panels[y, first]], axis=1).astype(np.int32)
        self._run_colours = np.pad(self._backdrop[panels == BACKDROP].ravel(), (0, 32))  # Read in whole vectors.
        self._columns = np.zeros((self.num_panels, 2), np.int32)
        for panel in np.unique(panels[panels != BACKDROP]):
            runs = self._runs[self._runs[:, 3] == panel]
            self._columns[panel] = runs[:, 1].min(), runs[:, 2].max()

    def draw(
        self,
        photos: Photos,
        photo: Int[Array, "*panels"],
        maps: Float[Array, "panels 2 3"] | Int[Array, "panels 2"],
        *,
        gains: Float[ArrayLike, " panels+1"] | None = None,
        over: Overlay | None = None,
        kernels: Kernels = "auto",
    ) -> Frame:
        """Frame pixel (x, y) of panel p shows the point `maps[p] @ (x, y, 1)` of `photos[photo[p]]`.

        Pixel centres are at whole numbers, and points beyond the photo repeat its edge.

        Args:
            photos: The bank.
            photo: An index for each panel, or one for all. With one out of range, a panel is `MISSING`.
            maps: Affine maps; or, which is quicker, a whole (x, y) for each panel to add to the frame's pixel.
            gains: A factor from 0 to 1 for the colours of each panel, and last for those of the backdrop.
            over: What to paint over the frame.
            kernels: Which body runs on CPU.
        """
        from visgym_jax.kernels.warp_numba import draw_collage

        if photos.dtype != jnp.uint8 or photos.shape[3:] != (3,) or min(photos.shape[1:3]) < 2:
            raise ValueError(f"Photos must be uint8 RGB of at least 2 x 2 pixels, not {photos.dtype}{photos.shape}.")
        if maps.shape not in ((self.num_panels, 2, 3), (self.num_panels, 2)):
            raise ValueError(f"The collage has {self.num_panels} panels, but the maps have shape {maps.shape}.")
        blend = maps.ndim == 3
        if not blend:
            maps = maps[..., None] * np.array([0, 0, 1], np.int32) + np.eye(2, 3, dtype=np.int32)
        photo = jnp.where((photo >= 0) & (photo < len(photos)), photo, -1).astype(jnp.int32)
        scene = (
            jnp.broadcast_to(photo, self.num_panels),
            jnp.round(maps * ONE).astype(jnp.int32),
            jnp.round(256 * jnp.clip(jnp.ones(self.num_panels + 1) if gains is None else gains, 0, 1)).astype(
                jnp.int32
            ),
        )

        def numba_body(*arrays: np.ndarray) -> None:
            draw_collage(*arrays, self._runs, self._columns, self._run_colours)

        jax_body = functools.partial(self._jax_body, blend=blend, dim=gains is not None)
        frame = jax.ShapeDtypeStruct(self.frame_shape, jnp.uint8)
        return dispatch(numba_body, jax_body, frame, scene, shared=(jnp.asarray(photos),), over=over, kernels=kernels)

    def _jax_body(self, photo: Array, maps: Array, gains: Array, photos: Photos, *, blend: bool, dim: bool) -> Frame:
        y, x = jnp.indices(self._panels.shape, jnp.int32, sparse=True)
        panel = jnp.asarray(self._panels, jnp.int32)
        index = photo[panel]

        def coordinate(axis: int, size: int) -> Array:
            per_x, per_y, origin = (maps[:, axis, term][panel] for term in range(3))
            return jnp.clip(per_x * x + per_y * y + origin, 0, (size - 1) * ONE)

        def pixels(row: Array, col: Array) -> Array:
            return photos.at[jnp.maximum(index, 0), row, col].get(mode="promise_in_bounds").astype(jnp.int32)

        height, width = photos.shape[1:3]
        u, v = coordinate(0, width), coordinate(1, height)
        if blend:
            (col, across), (row, down) = _split(u, width), _split(v, height)
            left, right = (_mix(pixels(row, col + side), pixels(row + 1, col + side), down) for side in range(2))
            colour = _mix(left, right, across)
        else:
            colour = pixels(v >> FRACTION_BITS, u >> FRACTION_BITS)
        colour = jnp.where(index[..., None] < 0, np.array(MISSING, np.uint8), colour)
        colour = jnp.where(self._panels[..., None] == BACKDROP, self._backdrop, colour)
        return (_mix(jnp.zeros_like(colour), colour, gains[panel]) if dim else colour).astype(jnp.uint8)


def _split(coordinate: Array, size: int) -> tuple[Array, Array]:
    """The first of the two pixels around a point, and the weight of the second, from 0 to 256."""
    first = jnp.minimum(coordinate >> FRACTION_BITS, size - 2)
    return first, (coordinate - first * ONE) >> (FRACTION_BITS - 8)


def _mix(first: Array, second: Array, weight: Array) -> Array:
    return (first * 256 + (second - first) * weight[..., None] + 128) >> 8
