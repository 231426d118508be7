"""A photo with dots on it, for counting and for pointing."""

import functools
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.data.images import Framing, shown_size
from visgym_jax.kernels import Collage, dots
from visgym_jax.kernels.colours import packed
from visgym_jax.renderers.sprites import BLACK, flat
from visgym_jax.tasks.counting import Counting, Tally
from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing

CANVAS = (640, 640)
RED = packed((255, 0, 0))

S = TypeVar("S", Tally, Pointer)
T = TypeVar("T", Counting, ReferringDotPointing)


class DotsRenderer(Renderer[T, S]):
    """In the task's own frame, the photo lies at the top left at its own size, or shrunk to fit.

    With `resolution` it is stretched over the frame, so that fractions of the frame are fractions of the photo.
    """

    @property
    def bank_view(self) -> tuple[tuple[int, int], Framing]:
        return (CANVAS, "pad") if self.resolution is None else ((self.resolution,) * 2, "stretch")

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return *self.bank_view[0], 3

    @property
    def min_resolution(self) -> int:
        return 96

    def extent(self, state: S) -> tuple[int, ...]:
        return _extent(tuple(state.size.tolist()), *self.bank_view)

    def _in_frame(self, state: S, points: Int[Array, "*dots 2"]) -> Array:
        return (2 * points.astype(jnp.int32) + 1) * shown_size(state.size, *self.bank_view) // (2 * state.size)

    def _with_dots(self, state: S, points: Int[Array, "dots 2"], colour: Any) -> Frame:
        width, height = shown = shown_size(state.size, *self.bank_view)
        radius = jnp.maximum(
            self.task.radius * jnp.minimum(width / state.size[0], height / state.size[1]), min(1.5, self.task.radius)
        )
        over = dots(jnp.where(points < 0, -1, self._in_frame(state, points)), radius, colour, shown)
        bank, whole = self.task.bank, jnp.zeros((1, 2), jnp.int32)
        return _collage(self.bank_view[0]).draw(
            bank.arrays["pixels"], bank.slot(state.photo), whole, over=over, kernels=self.task.kernels
        )


@functools.lru_cache(maxsize=1024)
def _extent(size: tuple[int, int], frame: tuple[int, int], framing: Framing) -> tuple[int, ...]:
    """It is cached, because the Gymnasium adapter asks for it at every step."""
    return tuple(shown_size(np.array(size), frame, framing).tolist()[::-1])


@functools.lru_cache(maxsize=16)
def _collage(size: tuple[int, int]) -> Collage:
    return Collage(np.zeros(size, int), flat(*size, BLACK))
