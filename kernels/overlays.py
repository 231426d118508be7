"""Draws one kernel's picture, and another's over it, in one call. The frame is then not copied in between."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, UInt8

from visgym_jax.kernels.pixels import Frames, Picture
from visgym_jax.runtime.dispatch import Kernels, dispatch
from visgym_jax.runtime.threads import HostBody

Frame = UInt8[Array, "height width 3"]


class Overlay(NamedTuple):
    """Something to paint over another kernel's picture: a scene, and the two bodies that paint it."""

    scene: Any
    jax_body: Callable[[Picture, Any], Frames]  # It gets the picture beneath before that is written.
    numba_body: Callable[[], HostBody]  # It paints in place.
    to_host: Callable[[Any], Any] = lambda scene: scene  # As `dispatch` takes it.


def draw(
    picture: Callable[..., Picture],
    numba_body: Callable[[], HostBody],
    frame_shape: tuple[int, ...],
    scene: Any,
    *shared: Array,
    over: Overlay | None = None,
    kernels: Kernels,
) -> Frame:
    """As `dispatch`, for a kernel whose JAX body gives a `Picture`."""
    frame = jax.ShapeDtypeStruct(frame_shape, np.uint8)
    if over is None:
        return dispatch(lambda *args: picture(*args).frames(), numba_body, frame, scene, *shared, kernels=kernels)

    # The closures below outlive this trace, so they must not capture `over`, which holds the traced scene.
    overlay_scene, paint, paint_in_place, to_host = over

    def jax_both(scenes: tuple[Any, Any], *shared: Array) -> Frames:
        return paint(picture(scenes[0], *shared), scenes[1])

    def load_both() -> HostBody:
        beneath, above = numba_body(), paint_in_place()

        def numba_both(out: np.ndarray, scenes: tuple[Any, Any], *shared: np.ndarray) -> None:
            beneath(out, scenes[0], *shared)
            above(out, scenes[1])

        return numba_both

    def both_to_host(scenes: tuple[Any, Any]) -> tuple[Any, Any]:
        return scenes[0], to_host(scenes[1])

    return dispatch(jax_both, load_both, frame, (scene, overlay_scene), *shared, kernels=kernels, to_host=both_to_host)
