"""Shift and turn a stick onto a target, when the size of a unit of shift is hidden.

Positions are in state units. A unit of action is `scale` state units, and a state unit is `scale` canvas units: the
reference applies the scale twice, and its scores rest on that. x runs right, y up, and angles anticlockwise in degrees.
"""

import dataclasses
import math
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.interfaces import Task
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks.angles import Degrees, read_angle, wrapped
from visgym_jax.tasks.easing import Difficulty, shrinkage

Length = Annotated[float, Meta(ge=0.01, le=10_000)]
Scale = Annotated[float, Meta(ge=0.01, le=100)]


class Sticks(NamedTuple):
    scale: Float32[Array, ""]
    target_mid: Float32[Array, " 2"]
    target_angle: Float32[Array, ""]
    mid: Float32[Array, " 2"]
    angle: Float32[Array, ""]

    @property
    def turn(self) -> Float32[Array, ""]:
        """The shortest turn onto the target, in (-90, 90]: the two ends of a stick are alike."""
        return 90 - (90 - self.target_angle + self.angle) % 180

    @property
    def shift(self) -> Float32[Array, " 2"]:
        """The shift onto the target, in units of action."""
        return (self.target_mid - self.mid) / self.scale


@dataclasses.dataclass(frozen=True)
class _Stored:
    scale: Annotated[float, Meta(ge=0.0099, le=100)]  # As a float32, 0.01 is a little less.
    target_mid: tuple[float, float]
    target_ang: Degrees
    initial_mid: tuple[float, float]
    initial_ang: Degrees


@dataclasses.dataclass(frozen=True)
class MatchstickRotation(Task[Sticks]):
    canvas_size: tuple[Length, Length] = (100, 100)
    stick_length: Length = 20
    scale_range: tuple[Scale, Scale] = (0.3, 3.0)
    pos_tolerance: Length = 5
    ang_tolerance: Annotated[float, Meta(ge=0.01, le=90)] = 10

    def __post_init__(self) -> None:
        if self.scale_range[0] > self.scale_range[1]:
            raise ValueError(f"scale_range must run from low to high, not {self.scale_range}")

    @property
    def moves(self) -> list[ActionSpec]:
        # The shift, in units of action, that crosses the canvas at the smallest scale.
        across = max(20, max(self.canvas_size) / self.scale_range[0] ** 2)
        sizes = {"dx": (20, across), "dy": (20, across), "da": (90, None)}
        args = tuple(Argument(name, -math.inf, math.inf, float, (-x, x), widest) for name, (x, widest) in sizes.items())
        return [ActionSpec("move", args, as_list=True)]

    def bounds(self, scale: Any) -> Any:
        """The largest (x, y) of a midpoint."""
        return np.array(self.canvas_size, np.float32) / scale

    def generate(self, key: PRNGKeyArray) -> Sticks:
        draws, (low, high) = Draws.from_key(key), self.scale_range
        scale = low + (high - low) * draws.uniform()
        mids, angles = draws.uniform((2, 2)) * self.bounds(scale), wrapped(360 * draws.uniform((2,)))
        return Sticks(scale, mids[0], angles[0], mids[1], angles[1])

    def ease(self, state: Sticks, difficulty: Difficulty, key: PRNGKeyArray) -> Sticks:
        """Starts the stick nearer to its target, in position and in angle."""
        offset = state.mid - state.target_mid
        mid = state.target_mid + offset * shrinkage(jnp.hypot(*offset), self.pos_tolerance, difficulty)
        turn = state.turn * shrinkage(abs(state.turn), self.ang_tolerance, difficulty)
        return state._replace(mid=mid, angle=wrapped(state.target_angle - turn))

    def apply(self, state: Sticks, action: Action) -> tuple[Sticks, int]:
        mid = jnp.clip(state.mid + state.scale * action.args[:2], 0, self.bounds(state.scale))
        return state._replace(mid=mid, angle=wrapped(state.angle + action.args[2] % 360)), 0

    def excess(self, state: Sticks) -> Float32[Array, " 2"]:
        """By how much the position and angle errors exceed their tolerances, in units of those tolerances."""
        errors = jnp.stack([jnp.hypot(*(state.target_mid - state.mid)), abs(state.turn)])
        tolerances = np.array([self.pos_tolerance, self.ang_tolerance], np.float32)
        return jnp.maximum(errors - tolerances, 0) / tolerances

    def solved(self, state: Sticks) -> Bool[Array, ""]:
        return (self.excess(state) == 0).all()

    def observe(self, state: Sticks) -> dict[str, Array]:
        """Each stick's (x, y, angle) on the canvas. This reveals neither the scale nor which end is which."""
        stick = jnp.append(state.mid * state.scale, state.angle % 180)
        return {"stick": stick, "target": jnp.append(state.target_mid * state.scale, state.target_angle % 180)}

    def identity(self, state: Sticks) -> tuple[Array, Array]:
        return state.target_angle, state.angle  # Unlike the positions, the angles round the same way on every device.

    def load(self, init_state: dict[str, Any]) -> Sticks:
        stored = convert(init_state, _Stored)
        bounds = self.bounds(stored.scale).tolist()
        for name in ("target_mid", "initial_mid"):
            if not all(
                0 <= value <= 1.0001 * bound for value, bound in zip(getattr(stored, name), bounds, strict=True)
            ):
                raise ValueError(f"{name} must lie between [0, 0] and canvas_size / scale, which is {bounds}")
        target, stick = jnp.array(stored.target_mid), jnp.array(stored.initial_mid)
        return Sticks(
            jnp.array(stored.scale), target, read_angle(stored.target_ang), stick, read_angle(stored.initial_ang)
        )

    def dump(self, state: Sticks) -> dict[str, Any]:
        return vars(_Stored(*(value.tolist() for value in state)))  # type: ignore[arg-type]

    def progress(self, state: Sticks) -> dict[str, Any]:
        return {"mid": state.mid.tolist(), "angle": float(state.angle)}
