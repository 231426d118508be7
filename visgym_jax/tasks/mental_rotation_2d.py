"""Turn a round cut-out of a photo until it is upright. Angles are in degrees, clockwise on the screen.

Whole degrees are exact in float32, and nothing here goes through radians, so the edge of the tolerance is exact.
"""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float32, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.data.photos import PhotoFit
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.angles import Degrees, read_angle, shorter_turn, wrapped
from visgym_jax.tasks.easing import Difficulty, rounded_outward, shrinkage
from visgym_jax.tasks.photos import PhotoTask


class Dial(NamedTuple):
    photo: Int32[Array, ""]
    secret: Float32[Array, ""]  # The angle at which the photo is upright, in [0, 360).
    angle: Float32[Array, ""]  # The sum of the turns so far, in [0, 360).

    @property
    def remaining(self) -> Float32[Array, ""]:
        """The shorter turn to the secret, in (-180, 180]."""
        return shorter_turn(self.angle, self.secret)


@dataclasses.dataclass(frozen=True)
class _Stored:
    image_name: str
    secret_angle: Degrees
    agent_angle: Degrees


@dataclasses.dataclass(frozen=True)
class MentalRotation2D(PhotoTask[Dial]):
    tolerance: Annotated[float, Meta(ge=0, le=180)] = 5.0
    image_size: Annotated[int, Meta(ge=16, le=1024)] = 128

    @property
    def fit(self) -> PhotoFit:
        return PhotoFit(has_way_up=self.filter_instances)

    @property
    def moves(self) -> list[ActionSpec]:
        return [ActionSpec("rotate", (Argument("degrees", -180, 180),))]

    def generate(self, key: PRNGKeyArray) -> Dial:
        draws = Draws.from_key(key)
        return Dial(self.bank.choose(draws), draws.integers(360).astype(jnp.float32), jnp.float32(0))

    def ease(self, state: Dial, difficulty: Difficulty, key: PRNGKeyArray) -> Dial:
        """Shrinks the turn that is needed."""
        turn = state.remaining * shrinkage(abs(state.remaining), self.tolerance, difficulty)
        return state._replace(secret=wrapped(rounded_outward(turn)))

    def apply(self, state: Dial, action: Action) -> tuple[Dial, int]:
        return state._replace(angle=wrapped(state.angle + action.args[0])), 0

    def solved(self, state: Dial) -> Bool[Array, ""]:
        return abs(state.remaining) <= self.tolerance

    def load(self, init_state: dict[str, Any]) -> Dial:
        stored = convert(init_state, _Stored)
        return Dial(
            self.find_photo(stored.image_name)[0], read_angle(stored.secret_angle), read_angle(stored.agent_angle)
        )

    def dump(self, state: Dial) -> dict[str, Any]:
        return vars(_Stored(self.item_name(state), float(state.secret), float(state.angle)))

    def progress(self, state: Dial) -> dict[str, Any]:
        return {"angle": float(state.angle), "error": abs(float(state.remaining))}

    def info(self, state: Dial) -> dict[str, Any]:
        error = abs(float(state.remaining))
        return {"rotation_error": error, "secret_angle": float(state.secret), "agent_angle": float(state.angle)}
