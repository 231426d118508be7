"""What the two 3D rotation tasks share: an object has a rotation matrix, which actions bring back to the identity.

Rotations are written as extrinsic Euler angles (a, b, c): a about z, then b about y, then c about x. The functions here
take NumPy or JAX arrays. They avoid matmul, whose operands a GPU would round to lower precision.
"""

import abc
import dataclasses
import math
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.interfaces import Task
from visgym_jax.kernels.geometry import product
from visgym_jax.runtime.draws import Draws
from visgym_jax.tasks.easing import Difficulty

S = TypeVar("S")
Matrix = Float[Any, "3 3"]
Entry = Annotated[float, Meta(ge=-2, le=2)]

SECRETS = ("secret_yaw", "secret_pitch", "secret_roll")

_NARROWEST = 1.5  # The bound on each Euler angle at difficulty 0, as a multiple of the tolerance.
# That bound just below difficulty 1. A wider range would not raise the mean angle of rotation.
_WIDEST = 0.75 * math.pi


def from_angles(radians: Float[Any, " 3"]) -> Matrix:
    xp = radians.__array_namespace__()
    (sa, sb, sc), (ca, cb, cc) = xp.sin(radians), xp.cos(radians)
    return xp.asarray(
        [
            [cb * ca, -cb * sa, sb],
            [cc * sa + sc * sb * ca, cc * ca - sc * sb * sa, -sc * cb],
            [sc * sa - cc * sb * ca, sc * ca + cc * sb * sa, cc * cb],
        ]
    )


def to_angles(turn: Matrix) -> Float[Any, " 3"]:
    """The Euler angles in radians. The last is read after undoing the first, so that they agree near gimbal lock."""
    xp = turn.__array_namespace__()
    level = xp.hypot(turn[0, 0], turn[0, 1])
    a = xp.where(level > 1e-6, xp.atan2(-turn[0, 1], turn[0, 0]), 0)
    cos, sin = turn[1:, 0] * xp.sin(a) + turn[1:, 1] * xp.cos(a)
    return xp.stack([a, xp.atan2(turn[0, 2], level), xp.atan2(sin, cos)])


def _sine_and_cosine(turn: Matrix) -> tuple[Any, Any]:
    """Twice the sine and cosine of the angle of rotation. The cosine alone is too flat near 0 for float32."""
    skew = (turn[2, 1] - turn[1, 2]) ** 2 + (turn[0, 2] - turn[2, 0]) ** 2 + (turn[1, 0] - turn[0, 1]) ** 2
    return turn.__array_namespace__().sqrt(skew), turn[0, 0] + turn[1, 1] + turn[2, 2] - 1


def angle_of(turn: Matrix) -> Any:
    """The matrix's angle of rotation in radians, from 0 to pi."""
    return turn.__array_namespace__().atan2(*_sine_and_cosine(turn))


def read_rotation(rows: list[list[float]]) -> Matrix:
    """Validates a stored rotation: a 3 x 3 matrix, or the upper left of a 4 x 4 one."""
    if [len(row) for row in rows] not in ([3] * 3, [4] * 4):
        raise ValueError("current_rot must be 3 rows of 3 numbers, or 4 rows of 4")
    turn = np.array(rows)[:3, :3]
    if abs(turn @ turn.T - np.eye(3)).max() > 0.002 or np.linalg.det(turn) < 0:
        raise ValueError("current_rot is not a rotation")
    return turn.astype(np.float32)


def secrets_of(turn: Matrix) -> dict[str, float]:
    return dict(zip(SECRETS, to_angles(np.asarray(turn, float)).tolist(), strict=True))


@dataclasses.dataclass(frozen=True)
class RotationTask(Task[S]):
    """A task whose state holds the object's rotation matrix in a field named `rotation`."""

    action_frame: Literal["object", "world"] = "object"

    slots: ClassVar[tuple[tuple[int, int], ...]]
    """For each of an action's yaw, pitch and roll: which of (a, b, c) it is, and with which sign."""

    @property
    @abc.abstractmethod
    def tolerance_radians(self) -> float: ...

    @property
    def moves(self) -> list[ActionSpec]:
        angles = tuple(Argument(name, -180, 180, float) for name in ("yaw", "pitch", "roll"))
        return [ActionSpec("rotate", angles, as_list=True)]

    def generate(self, key: PRNGKeyArray) -> S:
        return self.generate_at(key, jnp.float32(1))

    @abc.abstractmethod
    def generate_at(self, key: PRNGKeyArray, difficulty: Difficulty) -> S: ...

    def draw_rotation(self, draws: Draws, difficulty: Difficulty) -> Float32[Array, "3 3"]:
        """Three uniform angles, as in the reference, which is not uniform over rotations.

        Below full difficulty, they come from a narrower range round 0.
        """
        shares, least = draws.uniform((3,)), min(_NARROWEST * self.tolerance_radians, _WIDEST)
        eased = (2 * shares - 1) * (least + difficulty * (_WIDEST - least))
        return from_angles(jnp.where(difficulty < 1, eased, shares * (2 * math.pi)))

    def apply(self, state: Any, action: Action) -> tuple[Any, int]:
        angles = {axis: sign * value for (axis, sign), value in zip(self.slots, jnp.deg2rad(action.args), strict=True)}
        move = from_angles(jnp.stack([angles[axis] for axis in range(3)]))
        turn = product(move, state.rotation) if self.action_frame == "world" else product(state.rotation, move)
        # One Newton-Schulz step re-orthonormalises the matrix, so that rounding errors do not build up.
        return state._replace(rotation=1.5 * turn - 0.5 * product(turn, product(turn.T, turn))), 0

    def solved(self, state: Any) -> Bool[Array, ""]:
        return angle_of(state.rotation) <= self.tolerance_radians

    def progress(self, state: Any) -> dict[str, Any]:
        return {"rotation": state.rotation.tolist(), "error_deg": math.degrees(angle_of(state.rotation))}

    def info(self, state: Any) -> dict[str, Any]:
        return {"rotation_error": float(angle_of(state.rotation))}
