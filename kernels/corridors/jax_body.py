"""The grid ray caster's JAX body. Each beam is cast once, and a pixel then looks up its colour."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from visgym_jax.kernels.corridors.rays import cast
from visgym_jax.kernels.corridors.scene import Outlook, Strips
from visgym_jax.kernels.pixels import Picture, Pixels, pack_on_host
from visgym_jax.runtime.indexing import take


def picture(strips: Strips, scenes: Outlook) -> Picture:
    height, width = strips.rows.shape[1], strips.atlas.shape[1]
    beams = np.repeat(np.arange(len(strips.cells), dtype=np.int32), np.diff(strips.edges))
    atlas, discs = pack_on_host(strips.atlas), strips.discs.astype(np.int32) @ np.array([1, 1 << 16], np.int32)

    def columns(scene: Outlook) -> Array:
        """For each column: the offset of its crossing in the flattened `strips.rows`, and its x if it sees the ball.

        A column that cannot see the ball has an x of -1, which is outside every span of the ball.
        """
        ends, sees_ball = cast(strips.cells, scene.walls, scene.pose)
        return jnp.stack([height * ends[beams], jnp.where(sees_ball[beams], np.arange(width, dtype=np.int32), -1)])

    # The barrier keeps the compiler from working these out again for every pixel.
    found, spans = lax.optimization_barrier((jax.vmap(columns)(scenes), jnp.asarray(discs)[*scenes.ball.T]))

    def shade(pixels: Pixels) -> Array:
        y, x = pixels.y, pixels.x
        clear, span = pixels.own(found, 1, x), pixels.own(spans, y)
        on_ball = (clear >= span & 0xFFFF) & (clear < span >> 16)
        row = take(width * strips.rows.ravel(), pixels.own(found, 0, x) + pixels.fixed(y))
        return jnp.where(on_ball, atlas[strips.ball_row, 0], take(atlas.ravel(), row + pixels.fixed(x)))

    return Picture((len(found), height, width), shade)
