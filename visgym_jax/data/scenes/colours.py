"""Chooses, on the device, the point of a generated landscape whose colour is to be guessed."""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.data.photos.colours import MIN_SATURATION, MIN_VALUE, PANEL, PointRule
from visgym_jax.data.scenes.bank import SceneBank
from visgym_jax.data.scenes.landscapes import PHOTO_SIDE
from visgym_jax.kernels import Collage
from visgym_jax.runtime.draws import Draws

_SIDE = 224  # Colours are read at this size, whatever the frame's, so that a key gives one instance.
_CANDIDATES = 16


def choose_point(
    bank: SceneBank, photo: Int32[Array, ""], draws: Draws, rule: PointRule, hidden: int
) -> Int32[Array, " 5"]:
    """Returns x and y in the photo's own pixels, the hue in degrees, S and V.

    Of some uniform candidates, those in or nearest the range of brightness come first, and then coloured ones. The
    point differs least from the 3 x 3 patches around it, the outer of which show just beyond the radius `hidden`.
    """
    shown = PANEL[0]  # The side at which `hidden` and the rule's margin are given.
    margin, step = min(-(-rule.margin * _SIDE // shown), _SIDE // 2 - 1), (hidden + 4) * _SIDE // shown
    centres = margin + draws.integers(_SIDE - 2 * margin, (_CANDIDATES, 2))
    # A panel that takes long steps sees a coarse mip level, so each of its pixels is the mean of a patch.
    middles = np.array([(3 * at + 1, y) for y in (1, 3) for at in range(_CANDIDATES)], np.int32)
    steps = np.repeat(np.array([step, 1], np.int32), _CANDIDATES)[:, None]
    maps = jnp.dstack([steps[..., None] * np.eye(2, dtype=np.int32), jnp.tile(centres, (2, 1)) - steps * middles])
    pixels = dataclasses.replace(bank.recipe, size=(_SIDE, _SIDE)).arrays(bank.atlas, bank.kernels)["pixels"]
    seen = _probes().draw(pixels, photo, maps, kernels=bank.kernels).reshape(4, _CANDIDATES, 3, 3).astype(jnp.int32)

    patches, colour = seen[:3], seen[3, :, 1]
    hue, saturation, value = _to_hsv(*jnp.unstack(colour, axis=1))
    roughness, brightness = (
        abs(patches - colour[:, None]).sum(axis=(0, 2, 3), dtype=jnp.int32),
        patches[1, :, 1].max(axis=1),
    )
    excess = abs(brightness - jnp.clip(brightness, *rule.brightness))
    is_coloured = (saturation >= MIN_SATURATION) & (value >= MIN_VALUE)
    # Roughness is relative to brightness, or else dark ground would be chosen far more often than the rest.
    best = jnp.argmin((excess << 20) + jnp.where(is_coloured, 0, 1 << 19) + lax.div(32 * roughness, value + 32))
    own = (2 * centres + 1) * PHOTO_SIDE // (2 * _SIDE)
    return jnp.column_stack([own, 2 * hue, saturation, value])[best]


@functools.cache
def _probes() -> Collage:
    """Side by side, each candidate has a panel of 3 x 3 pixels for its patches, and under it one for its own colour."""
    panels = np.arange(3 * _CANDIDATES) // 3 + _CANDIDATES * (np.arange(4)[:, None] // 3)
    return Collage(panels, np.zeros((*panels.shape, 3), np.uint8))


def _to_hsv(red: Array, green: Array, blue: Array) -> tuple[Array, Array, Array]:
    """As `photos.colours.to_hsv`, but in integers, so that every device rounds alike."""
    value = jnp.maximum(jnp.maximum(red, green), blue)
    spread = value - jnp.minimum(jnp.minimum(red, green), blue)
    sixths = jnp.where(
        value == red,
        green - blue + 6 * spread,
        jnp.where(value == green, blue - red + 2 * spread, red - green + 4 * spread),
    )
    hue = lax.div(60 * sixths + spread, jnp.maximum(2 * spread, 1)) % 180
    return hue, lax.div(510 * spread + value, jnp.maximum(2 * value, 1)), value
