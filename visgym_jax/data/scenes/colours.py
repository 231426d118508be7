"""Chooses, on the device, the point of a generated landscape whose colour is to be guessed."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.data.photos.colours import MIN_SATURATION, MIN_VALUE, PANEL, PointRule
from visgym_jax.data.scenes.bank import SceneBank
from visgym_jax.data.scenes.landscapes import PHOTO_SIDE
from visgym_jax.runtime.draws import Draws

_SIDE = 224  # Colours are read at this size, whatever the frame's, so that a key gives one instance.
_CANDIDATES = 16
_BESIDE = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_ASLANT = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def choose_point(
    bank: SceneBank, photo: Int32[Array, ""], draws: Draws, rule: PointRule, hidden: int
) -> Int32[Array, " 5"]:
    """Returns x and y in the photo's own pixels, the hue in degrees, S and V.

    Of some uniform candidates, those in or nearest the range of brightness come first, and then coloured ones. The
    point differs least from its window, and from what the player sees just beyond the radius `hidden`.
    """
    shown = PANEL[0]  # The side at which `hidden` and the rule's margin are given.
    margin = min(-(-rule.margin * _SIDE // shown), _SIDE // 2 - 1)
    around = np.vstack([[0, 0], min(rule.margin // 2, 20) * _ASLANT, (hidden + 4) * _BESIDE]) * _SIDE / shown
    centres = margin + draws.integers(_SIDE - 2 * margin, (2, _CANDIDATES))
    x, y = centres[:, None] + around.round().astype(np.int32).T[..., None]
    pixels = dataclasses.replace(bank.recipe, size=(_SIDE, _SIDE)).arrays(bank.atlas, bank.kernels)["pixels"]
    colours = lax.optimization_barrier(pixels.colours(photo, x, y))

    rgb = [colours >> shift & 255 for shift in (0, 8, 16)]
    hue, saturation, value = _to_hsv(*rgb)
    roughness = sum(jnp.unstack(sum(abs(channel - channel[0]) for channel in rgb)))
    brightness = sum(value[sample] for sample in range(5)) // 5
    excess = abs(brightness - jnp.clip(brightness, *rule.brightness))
    is_coloured = (saturation[0] >= MIN_SATURATION) & (value[0] >= MIN_VALUE)
    best = jnp.argmin((excess << 20) + jnp.where(is_coloured, 0, 1 << 19) + roughness)
    own = (2 * centres + 1) * PHOTO_SIDE // (2 * _SIDE)
    return jnp.stack([*own, 2 * hue[0], saturation[0], value[0]])[:, best]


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
