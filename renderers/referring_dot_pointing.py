"""The photo with its one dot."""

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame
from visgym_jax.data.images import shown_size
from visgym_jax.kernels.colours import packed
from visgym_jax.renderers.dots import RED, DotsRenderer
from visgym_jax.tasks.referring_dot_pointing import Pointer, ReferringDotPointing

_GREEN = packed((0, 255, 0))
_LUMA = np.array([299, 587, 114], np.int32)
_AROUND = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.int32)


class ReferringDotPointingRenderer(DotsRenderer[ReferringDotPointing, Pointer]):
    def draw(self, state: Pointer) -> Frame:
        """The dot is green on a light ground and red on a dark one, by the 3 x 3 pixels round it."""
        around = self._in_frame(state, state.dot) + _AROUND
        inside = ((around >= 0) & (around < shown_size(state.size, *self.bank_view))).all(axis=1)
        bank = self.task.bank
        luma = (bank.arrays["pixels"][bank.slot(state.photo), around[:, 1], around[:, 0]] * _LUMA).sum(axis=1)
        light = jnp.where(inside, luma - 127_000, 0).sum() > 0
        return self._with_dots(state, state.dot[None], jnp.where(light, _GREEN, RED))
