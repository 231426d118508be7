"""The scene kernel: layered scenes, drawn straight into the panels of a collage through their affine maps.

Each layer shows one part of an atlas, a sprite or a strip, in four inks of its own. It is sampled at the nearest texel
of the mip level that suits the panel. In large pictures, a layer that is magnified is sampled bilinearly.
"""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.kernels import overlays
from visgym_jax.kernels.overlays import Frame, Overlay
from visgym_jax.kernels.scenes import jax_body
from visgym_jax.kernels.scenes.scene import MAGNIFIED, MAX_LAYERS, SIDE, SIDE_BITS, Atlas, Film, Scene, Shot
from visgym_jax.kernels.warp import Paintings
from visgym_jax.kernels.warp.scene import FRACTION_BITS, ONE, Layout, Panels
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.threads import HostBody

__all__ = ["Atlas", "Film", "Scene", "Scenes"]

SMOOTH_ABOVE = 256
"""The longest side of a picture in which no layer is sampled bilinearly, which takes four times the look-ups."""


@dataclasses.dataclass(frozen=True, eq=False)
class Scenes(Paintings):
    """The pictures of `count` scenes. `compose` makes one from its number."""

    atlas: Atlas
    compose: Callable[[Int32[Array, ""]], Scene]
    count: int
    film: Film
    kernels: Kernels

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.count, self.film.height, self.film.width, 3

    def paint(
        self, layout: Layout, panels: Panels, *, blend: bool, dim: bool, over: Overlay | None, kernels: Kernels
    ) -> Frame:
        scene, smooth = self.compose(jnp.maximum(panels.photo, 0)), max(self.film) > SMOOTH_ABOVE
        if len(scene.parts) > MAX_LAYERS:
            raise ValueError(f"A scene has at most {MAX_LAYERS} layers, not {len(scene.parts)}.")
        scene = scene._replace(parts=scene.parts.clip(0, len(self.atlas.mips) - 1))
        steps = panels.maps[:, :, :2] if blend else ONE * jnp.eye(2, dtype=jnp.int32)[None]
        levels = _levels(self.film, steps, scene.scales).clip(MAGNIFIED if smooth else 0, self.atlas.mips.shape[1] - 1)
        picture = functools.partial(jax_body.picture, layout, self.film, dim, smooth)
        numba_body = functools.partial(_numba_body, layout, self.film)
        frame, shared = (panels, scene, Shot(_camera(self.film, scene.tilt), levels)), map(jnp.asarray, self.atlas)
        return overlays.draw(picture, numba_body, layout.backdrop.shape, frame, *shared, over=over, kernels=kernels)


def _numba_body(layout: Layout, film: Film) -> HostBody:
    return pkgutil.resolve_name(f"{__name__}.numba_body:body")(layout, film)


def _camera(film: Film, tilt: Int32[Array, " 2"]) -> Int32[Array, " 4"]:
    """The map that `formulas.point` applies."""
    per_unit = ((SIDE << np.array(film.spare_bits)) // film[2:]).astype(np.int32)
    turn = SIDE * np.eye(2, dtype=np.int32) + tilt[:, None] * np.array([[0, 1], [-1, 0]], np.int32)
    return (turn * per_unit >> SIDE_BITS).ravel()


def _levels(
    film: Film, steps: Int32[Array, "views 2 2"], scales: Int32[Array, "layers 2"]
) -> Int32[Array, "views layers"]:
    """The level at which a pixel of the frame spans one to two texels. It is negative where a pixel spans less."""
    first, second = jnp.unstack(abs(steps), axis=2)
    lengths = jnp.maximum(first, second) + 3 * (jnp.minimum(first, second) >> 3)  # Within 7% of the hypotenuse.
    shares = (lax.div(lengths[:, 0], np.int32(film[2])) + lax.div(lengths[:, 1], np.int32(film[3])) >> 1).clip(0, ONE)
    return 31 - FRACTION_BITS - lax.clz(shares[:, None] * scales[:, 1])
