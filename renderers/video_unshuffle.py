"""The frame in each slot, with the slot's number on a darkened corner."""

import jax.numpy as jnp
import numpy as np

from visgym_jax.core.interfaces import Frame
from visgym_jax.data.scenes.bank import SceneBank
from visgym_jax.renderers.slots import SlotsRenderer
from visgym_jax.tasks.video_unshuffle import Reel, VideoUnshuffle


class VideoUnshuffleRenderer(SlotsRenderer[VideoUnshuffle, Reel]):
    @property
    def count(self) -> int:
        return self.task.num_frames

    @property
    def bank_view(self) -> tuple[int, int]:
        return self.tile

    def draw(self, state: Reel) -> Frame:
        collage, corners = self.collage(first=1, label=(28, 28), see_through=True)
        shifts = state.order[:, None] * np.array([0, self.tile[0]], np.int32) - corners
        bank = self.task.bank
        slot = jnp.where(self.task.is_resident(state), bank.slot(state.photo), -1)
        gains = np.array([1] * self.count + [0.4] * self.count + [1], np.float32)
        if isinstance(bank, SceneBank):
            pixels = bank.recipe.footage(bank.atlas, bank.kernels, state.positions)
        else:
            pixels = bank.arrays["pixels"]
        return collage.draw(pixels, slot, jnp.tile(shifts, (2, 1)), gains=gains, kernels=self.task.kernels)
