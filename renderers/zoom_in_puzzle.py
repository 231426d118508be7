"""The whole photo, and then the view in each numbered slot."""

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame
from visgym_jax.renderers.slots import SlotsRenderer
from visgym_jax.tasks.zoom_in_puzzle import Views, ZoomInPuzzle


class ZoomInPuzzleRenderer(SlotsRenderer[ZoomInPuzzle, Views]):
    @property
    def count(self) -> int:
        return self.task.num_zoom_views + 1

    @property
    def bank_view(self) -> tuple[int, int]:
        """Photos are kept at twice a tile's size.

        Close views then keep their detail, and bilinear sampling still touches every pixel in wide ones.
        """
        return 2 * self.tile[0], 2 * self.tile[1]

    def draw(self, state: Views) -> Frame:
        collage, corners = self.collage(first=0, label=(46, 38), see_through=False)
        shares = state.boxes[state.order].reshape(-1, 2, 2) / self.task.lookup("size", state.photo)
        shares = jnp.concatenate([np.array([[[0, 0], [1, 1]]], np.float32), shares])
        start, stop = jnp.unstack(shares * np.array(self.bank_view[::-1], np.float32), axis=1)
        scale = (stop - start) / np.array(self.tile[::-1], np.float32)
        offset = start + (0.5 - corners).astype(np.float32) * scale - 0.5
        maps = jnp.concatenate([scale[..., None] * np.eye(2, dtype=np.float32), offset[..., None]], axis=-1)
        return self.task.draw_photo(collage, state.photo, maps)
