"""Generated clips: one thing moves, grows or turns among still ones, as a caption says."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int8, Int32

from visgym_jax.data.scenes.recipe import Computed
from visgym_jax.data.scenes.things import (
    COLOURS,
    NAMES,
    PAINTS,
    ThingsRecipe,
    any_ground,
    any_pose,
    below,
    skipping,
    spelled,
)
from visgym_jax.kernels.sprites import SpritePaintings
from visgym_jax.kernels.sprites.scene import SINES, TURN, Scene, Sprites
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.indexing import take
from visgym_jax.support.hashing import digest

LENGTH = 240
"""The frames in a clip."""

# Each odd motion is the one before it, run backwards. Those that end in "the" name a landmark.
_MOTIONS = (
    *("moves to the right", "moves to the left"),
    *("moves down", "moves up"),
    *("grows", "shrinks"),
    *("turns clockwise", "turns anticlockwise"),
    *("moves toward the", "moves away from the"),
    *("goes clockwise round the", "goes anticlockwise round the"),
)
_CHANGES = ("across", "down", "growing", "turning", "nearing", "circling")  # A name for each pair.
_TURNING, _NEARING = map(_CHANGES.index, ("turning", "nearing"))
_TOO_ROUND = ("ball", "flower")  # To be seen turning.
_WORDS = ("", "the", *COLOURS, *NAMES, *_MOTIONS)
_MIDDLE = 112
_STILLS = np.array([[34, 190, 34, 190], [34, 34, 190, 190]], np.int32)  # The x and y round which still things lie.


@dataclasses.dataclass(frozen=True)
class Clips(ThingsRecipe):
    """One thing changes steadily. Each motion also runs backwards, so the caption is needed."""

    frames: int
    label: str | None = None  # What every caption contains.

    units: ClassVar[tuple[int, int]] = (2 * _MIDDLE, 2 * _MIDDLE)
    salt: ClassVar[int] = 3

    @classmethod
    def of(cls, tile: tuple[int, int], frames: int, label: str | None) -> "Clips":
        if not len(_plots(label)):
            raise ValueError(
                f"No caption of the generated clips contains {label!r}. They are like 'the red car moves up' "
                "and 'the blue fish moves toward the boat'."
            )
        line = 1 + min(tile) // 200  # The ground repeats seamlessly, so frames need a line between them.
        return cls(tile, (tile[0] - line, tile[1] - line), frames, label)

    @property
    def prefix(self) -> str:
        return "clip-v3" + (f"-{digest(self.label)[:8]}" if self.label else "")

    def tables(self) -> Mapping[str, np.ndarray]:
        """The plots, and for each motion the first of its plots and their count."""
        plots = _plots(self.label)
        motions = np.stack(np.unique(plots[:, 0], return_index=True, return_counts=True)[1:], axis=1)
        return {"plots": plots, "motions": motions.astype(np.int32)}

    def arrays(self, atlas: Mapping[str, Array], kernels: Kernels) -> Mapping[str, Any]:
        def caption(number: Array) -> Int8[Array, " bytes"]:
            return spelled(_WORDS, _words(*self._plot(atlas, number)))

        return {
            "pixels": self.footage(atlas, kernels),
            "positions": Computed(self._positions),
            "caption": Computed(caption),
        }

    def footage(
        self, atlas: Mapping[str, Array], kernels: Kernels, positions: Int32[Array, " frames"] | None = None
    ) -> SpritePaintings:
        """Each clip's frames, one above the other: those at `positions`, or else its own choice."""
        return self.paintings(functools.partial(self.scene, atlas, positions=positions), atlas, kernels, self.frames)

    def scene(self, atlas: Mapping[str, Array], number: Array, positions: Int32[Array, " frames"] | None) -> Scene:
        draws = self.draws(number)
        own = self._plot(atlas, number), draws.bits((8,)), draws.bits((3, len(_STILLS.T))), any_ground(draws)
        (motion, colour, kind, landmark), words, stills, ground = lax.optimization_barrier(own)
        time = jnp.clip(self._positions(number) if positions is None else positions, 0, LENGTH - 1)
        time = (2 * time - (LENGTH - 1)) * (1 - 2 * (motion & 1))  # From -239 to 239.
        heading, aside, slope = below(words[0], TURN), below(words[1], 65) - 32, below(words[2], 33) - 16
        size, pose, change = below(words[3], 8), any_pose(words[4], 10), motion >> 1

        def by_change(default: Any, **values: Any) -> Array:
            for name, value in values.items():
                default = jnp.where(change == _CHANGES.index(name), value, default)
            return default

        def at(angle: Array, along: Any, across: Any = 0) -> tuple[Array, Array]:
            sine, cosine = (take(SINES, angle + ahead & TURN - 1) for ahead in (0, TURN // 4))
            return _MIDDLE + (along * cosine - across * sine >> 12), _MIDDLE + (along * sine + across * cosine >> 12)

        swept = time * 64 >> 8
        angle = by_change(heading, across=0, down=TURN // 4, circling=heading + swept)
        along = by_change(time * 86 >> 8, growing=slope, turning=slope, nearing=(time * 60 >> 8) - 28, circling=76)
        across = by_change(aside + (time * slope >> 8), growing=aside >> 1, turning=aside >> 1, nearing=0, circling=0)
        radius = by_change(25 + size, growing=52 + (time * 39 >> 8), turning=62 + size)
        pose = by_change(pose, turning=pose & TURN | pose + swept & TURN - 1)
        actor = *at(angle, along, across), radius, kind, pose, take(PAINTS, colour)

        def paint(word: Array) -> Array:
            return take(PAINTS, skipping(below(word, len(PAINTS) - 1), [colour]))

        spot, radius = at(heading, by_change(0, nearing=82)), jnp.where(change >= _NEARING, 28, 0)
        named = *spot, radius, landmark, any_pose(words[5], 10), paint(words[6])
        place, look, which = stills
        others = (
            *(centres + below(place >> bit, 25) - 12 for centres, bit in zip(_STILLS, (0, 16), strict=True)),
            jnp.where(np.arange(len(place)) == below(words[7], 2 * len(place)), 0, 17 + below(look >> 16, 9)),
            skipping(below(which, len(NAMES) - 2), [kind, landmark]),
            any_pose(look, 14),
            paint(which >> 16),
        )

        def layers(still: Array, second: Array, third: Array) -> Array:
            layer = np.arange(3)[:, None]
            third = jnp.broadcast_to(third, time.shape)[:, None, None]
            return jnp.where(layer == 0, still, jnp.where(layer == 1, second, third))

        sprites = Sprites(*map(layers, others, named, actor))
        is_used = (np.arange(3)[:, None] == 0) | (np.arange(len(place)) == 0)
        return Scene(ground, sprites._replace(radius=sprites.radius * is_used))

    def _plot(self, atlas: Mapping[str, Array], number: Array) -> list[Array]:
        draws = self.draws(number, 1)
        motion = below(draws.bits(), len(atlas["motions"]))
        row = take(atlas["motions"], motion, 0) + draws.integers(take(atlas["motions"], motion, 1))
        return [take(atlas["plots"], row, column) for column in range(4)]

    def _positions(self, number: Array) -> Int32[Array, " frames"]:
        """One from the middle 40% of each equal part of the clip, so that neighbouring frames always differ plainly."""
        within = LENGTH * 3 // 10 + below(self.draws(number, 2).bits((self.frames,)), LENGTH * 4 // 10)
        return (LENGTH * np.arange(self.frames, dtype=np.int32) + within) // self.frames


@functools.lru_cache(maxsize=4)
def _plots(label: str | None) -> Int32[np.ndarray, "plots 4"]:
    """The motion, colour, kind and landmark of every caption that contains `label`."""
    motion, _, kind, landmark = plots = np.indices((len(_MOTIONS), len(COLOURS), len(NAMES), len(NAMES)), np.int32)
    kept = np.where(motion // 2 >= _NEARING, landmark != kind, landmark == (kind + 1) % len(NAMES))
    kept &= (motion // 2 != _TURNING) | ~np.isin(NAMES, _TOO_ROUND)[kind]
    plots = np.ascontiguousarray(plots[:, kept].T)
    if not label:
        return plots
    words = np.array(_WORDS, object)[np.stack(np.broadcast_arrays(*_words(*plots.T)), axis=1)]
    return plots[[label in " ".join(each).rstrip() for each in words]]


def _words(motion: Any, colour: Any, kind: Any, landmark: Any) -> list[Any]:
    """A caption, as places in `_WORDS`. It takes NumPy or JAX arrays."""
    first_colour, first_name, first_motion = (_WORDS.index(next(iter(each))) for each in (COLOURS, NAMES, _MOTIONS))
    named = (first_name + landmark) * (motion >> 1 >= _NEARING)
    return [_WORDS.index("the"), first_colour + colour, first_name + kind, first_motion + motion, named]
