"""The dot kernel: any number of discs of one size and colour, without anti-aliasing. The two bodies agree exactly."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from visgym_jax.kernels.dots import jax_body
from visgym_jax.kernels.dots.scene import MAX_RADIUS, Dots
from visgym_jax.kernels.overlays import Overlay
from visgym_jax.runtime.dispatch import late

_ON_OUTLINE = 1e-3  # Pixels. It keeps rounding from dropping a centre that is exactly on the outline.


def dots(
    centres: Int[Array, "dots 2"], radius: Float[ArrayLike, ""], colour: Int[ArrayLike, ""], size: Int[Array, " 2"]
) -> Overlay:
    """Paints each pixel whose centre is within `radius` of a dot's.

    Args:
        centres: Each dot's (x, y) in whole pixels. A dot outside `size` is not drawn, so -1 marks an unused entry.
        radius: In pixels.
        colour: A packed colour.
        size: The (width, height) of the frame's top left part that may be painted.
    """
    if np.shape(centres)[1:] != (2,) or (np.shape(radius), np.shape(colour), np.shape(size)) != ((), (), (2,)):
        raise ValueError(
            "Dots take centres of the shape (dots, 2), one radius, one packed colour and a (width, height)."
        )
    squared = (jnp.clip(radius, 0, MAX_RADIUS) + _ON_OUTLINE) ** 2
    scene = Dots(*(jnp.asarray(field).astype(jnp.int32) for field in (centres, squared, colour, size)))
    return Overlay(scene, jax_body.paint, late(f"{__name__}.numba_body:paint"))
