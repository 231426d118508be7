"""The sprite kernel: layers of freely placed, scaled, turned and tinted shapes, on a textured ground.

All of it is integer arithmetic, so both bodies give the same bytes.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from visgym_jax.kernels import overlays
from visgym_jax.kernels.colours import MISSING, packed
from visgym_jax.kernels.overlays import Frame, Overlay
from visgym_jax.kernels.sprites import jax_body
from visgym_jax.kernels.sprites.scene import MAX_PER_LAYER, Atlas, Page, Scene
from visgym_jax.kernels.warp import Paintings
from visgym_jax.kernels.warp.scene import Layout, Panels
from visgym_jax.runtime.dispatch import Kernels, dispatch, late


@dataclasses.dataclass(frozen=True, eq=False)
class SpritePaintings(Paintings):
    """`count` pictures, each of `pages` pages one below the other. `scene` says what a number's picture shows."""

    scene: Callable[[Int32[Array, ""]], Scene]
    count: int
    pages: int
    page: Page
    atlas: Atlas
    kernels: Kernels

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.count, self.pages * self.page.height, self.page.width, 3

    def paint(
        self, layout: Layout, panels: Panels, *, blend: bool, dim: bool, over: Overlay | None, kernels: Kernels
    ) -> Frame:
        if blend:
            raise ValueError("Scenes of sprites are drawn under whole shifts, and not under affine maps.")
        picture = functools.partial(jax_body.picture, layout, self.page, dim)
        numba_body, scenes = late(f"{__name__}.numba_body:draw", layout, self.page), (panels, self._scene(panels.photo))
        tables = map(jnp.asarray, self.atlas)
        return overlays.draw(picture, numba_body, layout.backdrop.shape, scenes, *tables, over=over, kernels=kernels)

    def colours_at(self, number: Int32[Array, ""], y: Int32[Array, " n"], x: Int32[Array, " n"]) -> Array:
        """Shades just these pixels, and not whole pages."""
        y, x = (
            jnp.clip(at, 0, length - 1).astype(jnp.int32) for at, length in zip((y, x), self.shape[1:3], strict=True)
        )
        bodies = functools.partial(jax_body.colours_at, self.page), late(f"{__name__}.numba_body:colours_at", self.page)
        result, probe = jax.ShapeDtypeStruct(y.shape, np.int32), (self._scene(number), y, x)
        found = dispatch(
            *bodies,
            result,
            probe,
            *map(jnp.asarray, self.atlas),
            kernels=self.kernels,
            cost=4 * y.size * self.page.width,
        )
        found = jnp.where((number >= 0) & (number < self.count), found, packed(MISSING))
        return (found[:, None] >> np.array([0, 8, 16], np.int32)).astype(jnp.uint8)

    def _scene(self, number: Any) -> Scene:
        scene = self.scene(jnp.maximum(number, 0))
        shapes = {field.shape for field in scene.sprites}
        pages, _, count = next(iter(shapes))
        if len(shapes) > 1 or pages != self.pages or count > MAX_PER_LAYER:
            raise ValueError(
                f"Sprites must have one shape, ({self.pages}, layers, up to {MAX_PER_LAYER}), not {shapes}."
            )
        return scene
