"""The atlas of everyday things, and what the recipes that arrange them share. `docs/atlas` made its files."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int8, Int32, UInt8
from PIL import Image

from visgym_jax.data.images import Framing, shown_size
from visgym_jax.data.scenes.recipe import NUM_ITEMS, Recipe
from visgym_jax.kernels.colours import packed
from visgym_jax.kernels.sprites import SpritePaintings
from visgym_jax.kernels.sprites.atlas import prepared
from visgym_jax.kernels.sprites.scene import TURN, Atlas, Ground, Page, Scene
from visgym_jax.runtime.dispatch import Kernels
from visgym_jax.runtime.draws import Draws, mix
from visgym_jax.runtime.indexing import take
from visgym_jax.support.captions import CAPTION_BYTES, caption_table

FOLDER = Path(__file__).with_name("atlas")
SIDE, DIAMETER = 224, 216  # In `things.png`: the square round a thing, and the circle that holds it.

NAMES = tuple(
    """airplane apple armchair ball bell bird boat book boot bottle butterfly car cat clock cup cupcake elephant fish
    flower gift hat house lamp mushroom pear rocket shirt snail teapot truck turtle umbrella""".split()  # noqa: SIM905
)
COLOURS = {
    "red": (188, 28, 46),
    "orange": (250, 132, 20),
    "yellow": (250, 220, 40),
    "green": (50, 170, 65),
    "blue": (40, 110, 230),
    "purple": (135, 62, 200),
    "pink": (255, 140, 195),
}
PAINTS = np.array([packed(colour) for colour in COLOURS.values()], np.int32)

# The second colour of the things that have one.
_ACCENTS = {
    (84, 150, 56): "apple pear",
    (110, 72, 42): "armchair cup umbrella flower",
    (238, 176, 60): "bird rocket book",
    (205, 228, 240): "car truck house",
    (226, 208, 176): "cupcake mushroom lamp",
}
# For each texture, four colours at its darkest. They are dull, so that no thing is lost on them.
_GROUNDS = (
    ((168, 136, 98), (112, 84, 60), (178, 168, 150), (88, 80, 76)),  # Planks.
    ((128, 152, 104), (150, 156, 108), (62, 84, 58), (160, 172, 140)),  # Grass.
    ((190, 172, 132), (176, 146, 116), (188, 184, 170), (120, 112, 104)),  # Sand.
    ((128, 164, 178), (140, 176, 170), (44, 68, 88), (150, 164, 184)),  # Water.
    ((190, 188, 184), (186, 170, 156), (58, 62, 66), (156, 172, 164)),  # Marble.
    ((150, 172, 192), (190, 168, 156), (140, 144, 160), (56, 58, 84)),  # Clouds.
    ((144, 142, 136), (168, 148, 126), (84, 88, 94), (160, 132, 120)),  # Flagstones.
    ((190, 184, 168), (160, 152, 178), (140, 166, 156), (84, 58, 62)),  # Cloth.
)
_GROUND_COLOURS = np.array([[packed(colour) for colour in row] for row in _GROUNDS], np.int32)


@dataclasses.dataclass(frozen=True)
class ThingsRecipe(Recipe):
    """Things from the atlas, on a textured ground."""

    size: tuple[int, int]  # The (height, width) of a picture.
    shown: tuple[int, int]  # That of its top left part, which the scene fills.

    units: ClassVar[tuple[int, int]] = (480, 640)  # The scene's own height and width.
    salt: ClassVar[int]  # It keeps the recipes from making the same draws.

    @classmethod
    def framed(cls, size: tuple[int, int], framing: Framing) -> tuple[tuple[int, int], tuple[int, int]]:
        """The fields `size` and `shown`, for a scene that is fitted into a frame as a photo would be."""
        width, height = shown_size(np.array(cls.units[::-1]), size, framing).tolist()
        return size, (height, width)

    @abc.abstractmethod
    def tables(self) -> Mapping[str, np.ndarray]:
        """The recipe's own part of the atlas."""

    @property
    def page(self) -> Page:
        return Page.of(self.size, self.shown, self.units)

    def atlas(self) -> Mapping[str, np.ndarray]:
        return {**self.tables(), **_prepared(self.page)._asdict()}

    def draws(self, number: Int32[Array, ""], stream: int = 0) -> Draws:
        """One of an item's random streams.

        LLVM takes exponential time over a long chain of hashes that is fused into a loop. So this one is short, and a
        division cuts it off from those that chose the number. On CPU, XLA fuses across a barrier, but not across that.
        """
        word = number.astype(jnp.uint32)
        word = lax.rem(word, word | np.uint32(1 << 31))  # It changes no item's number.
        return Draws(word, mix(word ^ mix(np.array([self.salt << 8 | stream], np.uint32))[0]))

    def paintings(
        self, scene: Callable[[Array], Scene], atlas: Mapping[str, Array], kernels: Kernels, pages: int = 1
    ) -> SpritePaintings:
        return SpritePaintings(scene, NUM_ITEMS, pages, self.page, Atlas(*(atlas[x] for x in Atlas._fields)), kernels)


@functools.cache
def shapes() -> UInt8[np.ndarray, "things side side 4"]:
    """Each thing's shares of its colour, its accent and white, and its cover, out of 127."""
    with Image.open(FOLDER / "things.png") as image:
        return np.asarray(image).reshape(len(NAMES), SIDE, SIDE, 4)


@functools.lru_cache(maxsize=4)
def _prepared(page: Page) -> Atlas:
    accents = {name: packed(colour) for colour, names in _ACCENTS.items() for name in names.split()}
    with Image.open(FOLDER / "grounds.png") as image:
        grounds = np.asarray(image).reshape(len(_GROUNDS), -1, image.width)
    return prepared(shapes(), DIAMETER, np.array([accents.get(name, 0) for name in NAMES]), grounds, page)


def below(word: Any, count: Any) -> Any:
    """Turns the low 16 bits of a random word into a number below a small `count`, without a division."""
    return (word & 0xFFFF).astype(jnp.int32) * count >> 16


def skipping(number: Array, taken: Sequence[Array]) -> Array:
    """Counts to `number` among the whole numbers that are not `taken`. Those must be distinct."""
    # Where a taken number would stand if the smaller ones were left out.
    return number + sum(number >= each - sum(other < each for other in taken) for each in taken)


def distinct(draws: Draws, counts: Sequence[int]) -> list[Array]:
    """A uniform number below each count, all different. The counts may not fall."""
    taken: list[Array] = []
    for count in counts:
        taken.append(skipping(below(draws.bits(), count - len(taken)), taken))
    return taken


def any_ground(draws: Draws) -> Ground:
    """A texture in one of its colours, which darkens a little toward the top or the bottom."""
    place, tone = draws.bits().astype(jnp.int32), draws.bits().astype(jnp.int32)
    colour = take(_GROUND_COLOURS, place & 7, place >> 3 & 3) - (tone & 0x070707)
    top, bottom = (colour - (tone >> bit & 15) * 0x020202 for bit in (24, 28))
    return Ground(place & 7, place >> 8 & 255, place >> 16 & 255, top, bottom)


def any_pose(word: Array, most: int) -> Array:
    """Mirrored or not, and tilted by up to `most` either way. It uses the low 17 bits of a random word."""
    return (below(word, 2 * most + 1) - most & TURN - 1) | (word >> 8).astype(jnp.int32) & TURN


def spelled(words: Sequence[str], chosen: Sequence[Any]) -> Int8[Array, "... bytes"]:
    """The caption that is made of these entries of `words`. Empty ones are left out, but the first must not be."""
    table = caption_table(f" {word}" if word else "" for word in words)
    lengths, at = (table != 0).sum(axis=1, dtype=np.int32), np.arange(1, CAPTION_BYTES + 1, dtype=np.int32)
    table, text = table[:, : lengths.max()], jnp.int8(0)
    for word in (jnp.asarray(each, jnp.int32)[..., None] for each in chosen):
        text = jnp.where(at < 0, text, take(table, word, jnp.clip(at, 0, lengths.max() - 1)))
        at = at - take(lengths, word)
    return jnp.where(at < 0, text, 0)


def decoded(caption: Int8[np.ndarray, " bytes"]) -> str:
    return caption.tobytes().rstrip(b"\0").decode()
