"""Change the hue and the saturation of a repainted disc until they are those that the photo had at its centre."""

import dataclasses
import math
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float32, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.data.banks.dataset import Dataset
from visgym_jax.data.photos import PhotoSource
from visgym_jax.data.photos.colours import PointRule, open_colours
from visgym_jax.data.scenes.bank import SceneBank
from visgym_jax.data.scenes.colours import choose_point
from visgym_jax.data.scenes.landscapes import Landscapes
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.angles import Degrees, read_angle, shorter_turn, wrapped
from visgym_jax.tasks.easing import Difficulty, rounded_outward, shrinkage
from visgym_jax.tasks.photos import PhotoTask

Level = Annotated[int, Meta(ge=0, le=255)]


class Colours(NamedTuple):
    photo: Int32[Array, ""]
    size: Int32[Array, " 2"]  # The photo's own (width, height),
    point: Int32[Array, " 2"]  # and the disc's centre (x, y) in those pixels.
    target_hue: Float32[Array, ""]  # Degrees.
    target_saturation: Int32[Array, ""]
    value: Int32[Array, ""]  # The target's brightness, which the wheel shows.
    hue: Float32[Array, ""]
    saturation: Int32[Array, ""]

    @property
    def remaining(self) -> tuple[Float32[Array, ""], Int32[Array, ""]]:
        """The shorter turn of the hue to the target, and the change of saturation."""
        return shorter_turn(self.hue, self.target_hue), self.target_saturation - self.saturation


def colour_distance(turn: Any, change: Any) -> Any:
    return (4 * turn * turn + change * change) ** 0.5


@dataclasses.dataclass(frozen=True)
class _Stored:
    user_image_path: str
    target_pos: tuple[int, int]
    target_hue: Degrees
    target_sat: Level
    target_val: Level
    current_hue: Degrees
    current_sat: Level


@dataclasses.dataclass(frozen=True)
class Colorization(PhotoTask[Colours]):
    accuracy_radius: Annotated[float, Meta(ge=1, le=1000)] | None = None  # By default, `circle_size` // 1.75.
    circle_size: Annotated[int, Meta(ge=2, le=100)] = 50
    region_radius: Annotated[int, Meta(ge=0, le=300)] | None = None
    min_brightness: Level = 45
    max_brightness: Level = 210
    img_size: Annotated[int, Meta(ge=32, le=1024)] = 256
    hue_tolerance: Annotated[float, Meta(ge=0, le=180)] = 10  # Only `solve` reads these two tolerances.
    sat_tolerance: Annotated[float, Meta(ge=0, le=255)] = 20

    def __post_init__(self) -> None:
        if self.min_brightness > self.max_brightness:
            raise ValueError("min_brightness must not be above max_brightness")

    @property
    def accuracy(self) -> float:
        return self.accuracy_radius or self.circle_size // 1.75

    @property
    def threshold(self) -> float:
        """The largest `colour_distance` that wins."""
        return 0.3 * math.sqrt(360**2 + 2 * 255**2) * self.accuracy / self.circle_size

    @property
    def rule(self) -> PointRule:
        return PointRule(self.circle_size, (self.min_brightness, self.max_brightness))

    @property
    def moves(self) -> list[ActionSpec]:
        return [
            ActionSpec("rotate", (Argument("degrees", -360, 360),)),
            ActionSpec("saturate", (Argument("amount", -255, 255),)),
        ]

    def dataset(self, source: PhotoSource, view: Any, split: str | None) -> Dataset | None:
        return open_colours(source, view, self.rule, split)

    def recipe(self, source: PhotoSource, view: Any) -> Landscapes:
        return Landscapes(view, "letterbox", colourful=True)

    def generate(self, key: PRNGKeyArray) -> Colours:
        draws = Draws.from_key(key)
        photo = self.bank.choose(draws)
        if isinstance(self.bank, SceneBank):
            point = choose_point(self.bank, photo, draws, self.rule, max(self.circle_size, self.region_radius or 0))
        else:
            points = self.bank.arrays["points"]
            point = points[self.bank.slot(photo), draws.integers(points.shape[1])]
        target = point[2].astype(jnp.float32), point[3], point[4]
        return Colours(
            photo, self.lookup("size", photo), point[:2], *target, wrapped(360 * draws.uniform()), draws.integers(256)
        )

    def ease(self, state: Colours, difficulty: Difficulty, key: PRNGKeyArray) -> Colours:
        """Starts the disc nearer to its target colour."""
        (turn, change), factor = (
            state.remaining,
            shrinkage(colour_distance(*state.remaining), self.threshold, difficulty),
        )
        saturation = state.target_saturation - rounded_outward(factor * change).astype(jnp.int32)
        return state._replace(hue=wrapped(state.target_hue - factor * turn), saturation=saturation.clip(0, 255))

    def apply(self, state: Colours, action: Action) -> tuple[Colours, int]:
        turn, change = (jnp.where(action.name == name, action.args[0], 0) for name in range(2))
        saturation = jnp.clip(state.saturation + change.astype(jnp.int32), 0, 255)
        return state._replace(hue=wrapped(state.hue + turn), saturation=saturation), 0

    def solved(self, state: Colours) -> Bool[Array, ""]:
        return colour_distance(*state.remaining) <= self.threshold

    def load(self, init_state: dict[str, Any]) -> Colours:
        stored = convert(init_state, _Stored)
        photo, size = self.find_photo(stored.user_image_path)
        if not all(0 <= value < limit for value, limit in zip(stored.target_pos, size, strict=True)):
            raise ValueError(f"target_pos {list(stored.target_pos)} is outside the photo of {size[0]} x {size[1]}")
        target = read_angle(stored.target_hue), stored.target_sat, stored.target_val
        values = photo, size, stored.target_pos, *target, read_angle(stored.current_hue), stored.current_sat
        return Colours(*map(jnp.asarray, values))

    def dump(self, state: Colours) -> dict[str, Any]:
        return vars(_Stored(self.item_name(state), *(value.tolist() for value in state[2:])))  # type: ignore[arg-type]

    def progress(self, state: Colours) -> dict[str, Any]:
        return {"hue": float(state.hue), "saturation": int(state.saturation)}

    def info(self, state: Colours) -> dict[str, Any]:
        turn, change = (abs(value.item()) for value in state.remaining)
        errors = {"hue_error": turn, "sat_error": change, "color_distance": colour_distance(turn, change)}
        return errors | {"threshold_distance": self.threshold, "accuracy_radius": self.accuracy}
