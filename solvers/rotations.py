"""The turn that undoes a 3D rotation: at once, axis by axis or about one axis, perhaps after a look at every side."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from visgym_jax.core.actions import Action
from visgym_jax.core.interfaces import Move, Request, Solver
from visgym_jax.tasks.rotations import Matrix, RotationTask, angle_of, from_angles, to_angles

Angles = Float[np.ndarray, " 3"]
"""(a, b, c) in degrees."""

_Z, _Y, _X = _QUARTERS = 90 * np.eye(3)
# The turns that pad a demonstration, by the prefix of its strategy. Each list shows several sides of the object, and
# ends in the orientation in which it began.
_TOURS = {"": [], "pad1": [_Z, _Z, _Z, _Y, 2 * _Y, _Y, _Z], "pad3": [_Z] * 4 + [_Y] * 4 + [_X] * 4}
_NO_TURN = 1e-6  # Radians: float32 cannot tell less from none.
PADDED = ("pad1_by-axis", "pad1_axis-angle", "pad3_axis-angle")


class RotationSolver(Solver[RotationTask[Any], Any]):
    default_parts: ClassVar[int]

    @dataclasses.dataclass(frozen=True)
    class Options:
        uniform: bool = True  # Whether `axis-angle` cuts the turn into equal parts, or at random.

    def oracle(self, state: Any, moves_left: Array) -> Action:
        degrees = jnp.rad2deg(to_angles(state.rotation.T)).clip(-180, 180)
        return self.task.actions.build("rotate", *(sign * degrees[axis] for axis, sign in self.task.slots))

    def distance(self, state: Any) -> Array:
        """Degrees beyond the tolerance."""
        return jnp.rad2deg(angle_of(state.rotation) - self.task.tolerance_radians)

    def fits(self, state: Any, moves: int) -> bool:
        return True

    def goal(self, state: Any) -> Any:
        return state._replace(rotation=jnp.eye(3, dtype=jnp.float32))

    def plan(self, state: Any, request: Request) -> list[Move]:
        tour, _, way = str(request.strategy).rpartition("_")
        wanted = np.asarray(state.rotation, float).T
        if not (np.isfinite(wanted).all() and np.linalg.det(wanted) > 0):  # LAPACK never returns from an infinity.
            raise ValueError(f"This state's matrix is not a rotation: {wanted.T.tolist()}.")
        if way == "axis-angle":
            turns = _TOURS[tour] + self._about_one_axis(wanted, request)
        elif tour == "pad3":
            turns = [turn for axis, move in self._by_axis(wanted) for turn in [*[_QUARTERS[axis]] * 4, move]]
        else:
            turns = _TOURS[tour] + [move for _, move in self._by_axis(wanted)]
        return [
            ("rotate", *(round(sign * float(turn[axis]), 1) + 0.0 for axis, sign in self.task.slots)) for turn in turns
        ]

    def _by_axis(self, wanted: Matrix) -> list[tuple[int, Angles]]:
        radians = to_angles(wanted)
        order = (0, 1, 2) if self.task.action_frame == "world" else (2, 1, 0)
        return [(axis, np.rad2deg(radians) * np.eye(3)[axis]) for axis in order if abs(radians[axis]) > _NO_TURN]

    def _about_one_axis(self, wanted: Matrix, request: Request) -> list[Angles]:
        from scipy.spatial.transform import Rotation

        if angle_of(wanted) <= _NO_TURN:
            return []
        count = max(1, self.default_parts if request.num_steps is None else request.num_steps)
        cuts = np.arange(1, count) / count if request.options.uniform else np.sort(request.rng.random(count - 1))
        whole, done, turns = Rotation.from_matrix(wanted).as_rotvec(), np.eye(3), []
        for share in [*cuts, 1]:  # Each part makes up for the rounding of those before it.
            target, in_world = Rotation.from_rotvec(share * whole).as_matrix(), self.task.action_frame == "world"
            turns.append(np.rad2deg(to_angles(target @ done.T if in_world else done.T @ target)).round(1))
            move = from_angles(np.deg2rad(turns[-1]))
            done = move @ done if in_world else done @ move
        return turns
