"""The default photos: landscapes of twelve kinds, in several lights, from high and low, near and far, level and tilted.

All of the arithmetic is on integers, so a number gives one scene on every device. A share is out of 256, and a length
is in the scene kernel's units.
"""

import colorsys
import dataclasses
import functools
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from visgym_jax.data.images import Framing, shown_size
from visgym_jax.data.scenes.landscape_kinds import KINDS, LEVEL, LIGHTS, Option, Role
from visgym_jax.data.scenes.recipe import NUM_ITEMS, Computed, Recipe
from visgym_jax.kernels import packed
from visgym_jax.kernels.scenes import Atlas, Film, Scene, Scenes
from visgym_jax.kernels.scenes.scene import MAX_SCALE, NO_WRAP, SIDE, SIDE_BITS
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws
from visgym_jax.runtime.indexing import take
from visgym_jax.runtime.memory import aligned

PHOTO_SIDE = 672
"""The width and height that a landscape has as a photo, in which stored points and boxes are given."""

_OF_LIGHT = 3  # So many layers come from the light. The first of them is the sky, which has only inks.
_LAYERS = _OF_LIGHT + 7
_SHORE = 14  # The row of a ground's strip that lies on the horizon.
_FIELDS = 8  # Those of an option, before its inks.
_WINDOW, _MIRROR = 1 << 24, 1 << 25  # The marks of an ink.


@dataclasses.dataclass(frozen=True)
class Landscapes(Recipe):
    size: tuple[int, int]  # The height and width of a picture.
    framing: Framing = "stretch"
    colourful: bool = False  # Whether skies take every hue, so that no one colour is a good guess.

    @property
    def prefix(self) -> str:
        return "colourful3" if self.colourful else "landscape3"

    def atlas(self) -> Mapping[str, np.ndarray]:
        return _atlas()

    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        own = np.array([PHOTO_SIDE, PHOTO_SIDE], np.int32)
        film = Film(*self.size[::-1], *shown_size(own, self.size, self.framing).tolist())
        compose = functools.partial(_compose, atlas, self.colourful)
        pixels = Scenes(Atlas(atlas["texels"], atlas["mips"]), compose, NUM_ITEMS, film, kernels)
        return {"pixels": pixels, "size": Computed(lambda _: jnp.asarray(own))}


@functools.cache
def _atlas() -> dict[str, np.ndarray]:
    """The parts, a row for each option, and for each light and kind the first row and the count of each layer's."""
    with (resources.files(__package__) / "atlas/landscapes.npz").open("rb") as file, np.load(file) as stored:
        names, texels, mips = stored["names"].tolist(), stored["texels"], stored["mips"]
    kept = aligned(texels.shape, np.uint16)
    kept[:] = texels

    def row(option: Option) -> list[int]:
        part = names.index(option.part)
        _, wrap, width, height, _ = mips[part, 0]
        shares = (256 * value // 100 for value in (option.size, *option.depths, option.haze))
        first, second = (option.inks.split(" / ") * 2)[:2]
        inks = [*map(_ink, first.split()), *map(_ink, second.split())]
        return [part, option.role, width if wrap == NO_WRAP else 0, height, *shares, *inks]

    layers = [layer for group in (*LIGHTS, *KINDS.values()) for layer in group]
    counts = np.array([len(layer) for layer in layers], np.int32)
    options = np.array([row(option) for layer in layers for option in layer], np.int32)
    spans = (counts.cumsum(dtype=np.int32) - counts) << 8 | counts
    return {"texels": kept, "mips": mips, "options": options, "spans": spans, "skies": _skies()}


def _ink(text: str) -> int:
    return packed(bytes.fromhex(text[:6])) | {"": 0, "*": _WINDOW, "~": _MIRROR}[text[6:]]


def _skies() -> Int32[np.ndarray, " 256"]:
    """Pure hues. Fewer are orange, yellow or blue, since the land and the water give those."""
    ends = np.cumsum([0, 4, 2, 3, 10, 35, 29, 21, 20, 31, 34, 36, 31])  # How many there are in each 30 degrees.
    hues = np.interp(np.arange(256), ends, 30 * np.arange(len(ends)))
    return np.array([packed([round(255 * x) for x in colorsys.hsv_to_rgb(hue / 360, 1, 1)]) for hue in hues], np.int32)


def _between(low: Any, high: Any, share: Any) -> Any:
    return low + ((high - low) * share >> 8)


def _length(hundredths: int) -> int:
    return SIDE * hundredths // 100


def _bytes(words: Array, count: int = 4) -> list[Array]:
    return [(words >> 8 * place & 255).astype(jnp.int32) for place in range(count)]


def _compose(atlas: Mapping[str, Array], colourful: bool, number: Int32[Array, ""]) -> Scene:
    draws = Draws(number.astype(jnp.uint32), jnp.uint32(0x1A4D5CA9 + colourful))
    layer = np.arange(_LAYERS, dtype=np.int32)
    light, kind = draws.integers(len(LIGHTS)), draws.integers(len(KINDS))
    of_kind = _OF_LIGHT * (len(LIGHTS) - 1) + (_LAYERS - _OF_LIGHT) * kind
    span = take(atlas["spans"], layer + jnp.where(layer < _OF_LIGHT, _OF_LIGHT * light, of_kind))
    options = atlas["options"].at[(span >> 8) + draws.integers(span & 255, layer.shape)].get(mode="promise_in_bounds")

    height, closeness, tilt, roll = _bytes(draws.bits())
    horizon = _between(_length(-36), _length(20), height)
    # Things are small from above, and loom when they are seen from the ground.
    lens = _between(185, 235, height) + _between(0, 190, closeness * closeness >> 8)
    slope = (tilt - 128) * (abs(tilt - 128) + 90) * 42 >> 8
    is_level = functools.reduce(jnp.logical_or, (kind == list(KINDS).index(name) for name in LEVEL))
    lean = jnp.where(is_level, slope, slope * roll >> 8)
    scales, offsets, distances = _placed(draws, options[1:], horizon, lens, SIDE + abs(slope) >> 1)
    sky, inks = _coloured(draws, options, distances, atlas["skies"] if colourful else None)

    # The sky pales toward the horizon, and toward one side, so that no two parts of it look the same.
    side, down = _bytes(draws.bits(), 1)[0], lax.div(np.int32(230 * SIDE), horizon + _length(62))
    across = jnp.where(side & 1, 1, -1) * (50 + (side >> 2))
    fade = jnp.stack([4 * across, 4 * down, 225 - (down * horizon >> SIDE_BITS)])
    return Scene(jnp.stack([lean, slope]), sky, fade, options[1:, 0], scales, offsets, inks)


def _placed(
    draws: Draws, options: Int32[Array, "layers _"], horizon: Array, lens: Array, edge: Array
) -> tuple[Int32[Array, "layers 2"], Int32[Array, "layers 2"], Int32[Array, " layers"]]:
    """The layers' scales and offsets, and their shares of haze. The picture's corners are `edge` above and below 0."""
    _, role, width, rows, size, nearest, farthest, haze = jnp.unstack(options[:, :_FIELDS], axis=1)
    (along, bulk, stretch, mirror), place = _bytes(draws.bits(role.shape)), draws.integers(1024, role.shape)
    depth, bulk = _between(nearest, farthest, along), _between(205, 300, bulk)
    land, air = jnp.maximum(edge - horizon, _length(36)), edge + horizon
    is_ = [role == each for each in Role]

    def by_role(found: Array, *others: Array) -> Array:
        for applies, value in zip(is_[1:], others, strict=True):
            found = jnp.where(applies, value, found)
        return found

    unit = by_role(
        _between(_length(13), _length(62), jnp.minimum(depth, 256)) * (lens * bulk >> 8) >> 8,
        land + (land >> 4),
        jnp.minimum((_length(45) + air) * bulk >> 8, 3 * air),
        SIDE * bulk >> 8,
        jnp.maximum(air, _length(50)) * jnp.maximum(bulk, 256) >> 8,
        (_length(45) + (air >> 1)) * bulk >> 8,
    )
    down = jnp.minimum(lax.div(rows << SIDE_BITS, unit * size >> 8), 3 * MAX_SCALE // 4)
    # The row `anchor` of the part lies at `level`.
    level = by_role(
        horizon + (land * depth >> 8),
        horizon,
        horizon + _length(2),
        edge + _length(1),
        horizon + _length(1),
        horizon - (air * depth >> 8),
    )
    anchor = jnp.where(is_[Role.GROUND], _SHORE, jnp.where(is_[Role.ALOFT], 3 * rows >> 2, rows))
    is_terrain = is_[Role.GROUND] | is_[Role.RIDGE]
    across = down * jnp.where(is_terrain, _between(215, 330, stretch), _between(240, 272, stretch)) >> 8
    across = jnp.where(mirror & 1, across, -across)
    centre = (place - 512) * (_length(42) >> 9)
    sideways = jnp.where(width > 0, (width << SIDE_BITS - 1) - across * centre, place << SIDE_BITS)
    haze += jnp.where(is_[Role.THING], jnp.maximum(90 - depth, 0) >> 1, 0)
    return jnp.stack([across, down], 1), jnp.stack([sideways, (anchor << SIDE_BITS) - down * level], 1), haze


def _coloured(
    draws: Draws, options: Int32[Array, "layers+1 _"], haze: Int32[Array, " layers"], hues: Array | None
) -> tuple[Int32[Array, " 2"], Int32[Array, "layers 4"]]:
    """The sky's two colours, and the layers' inks in its light. With `hues`, the sky takes one of them."""
    first, second = options[:, _FIELDS : _FIELDS + 4], options[:, _FIELDS + 4 :]
    blend, *casts = _bytes(draws.bits((len(options), 1)))
    is_window, is_mirror = first[1:] & _WINDOW > 0, first[1:] & _MIRROR > 0
    is_land = np.arange(1, len(options))[:, None] >= _OF_LIGHT
    are_lit, haze = second[0, 3] > 0, jnp.where(is_mirror, 150, haze[:, None])
    hue, turn, depth, brightness = _bytes(draws.bits())
    sky = inks = jnp.int32(0)
    for channel, (start, end, cast) in enumerate(zip(_bytes(first, 3), _bytes(second, 3), casts, strict=True)):
        own = jnp.minimum(_between(start, end, blend) * (244 + (cast * 24 >> 8)) >> 8, 255)
        ends, light, glow = own[0, :2], own[0, 2], own[0, 3]
        if hues is not None:
            pure = take(hues, hue + np.array([0, 1], np.int32) * ((turn >> 3) - 16) & 255) >> 8 * channel & 255
            tint = _between(255, pure, _between(90, 256, depth) * np.array([256, 170], np.int32) >> 8)
            ends = tint * (_between(105, 205, brightness) + np.array([0, 45], np.int32)) >> 8
            light = _between(255, tint[0], 105)
        lit = _between(own[1:] * (light + 1) >> 8, ends[1], haze)
        lit = jnp.where(is_window & are_lit, glow, jnp.where(is_land, lit, own[1:]))
        sky, inks = sky | ends << 8 * channel, inks | lit << 8 * channel
    return sky, inks
