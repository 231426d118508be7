"""What the two arm tasks share: a hand that moves in strides, a marker and two cameras. z is up; units are metres."""

import abc
import dataclasses
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32, Int32, PRNGKeyArray
from msgspec import Meta

from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.interfaces import Task
from visgym_jax.kernels.primitives import Boxes, Rods
from visgym_jax.physics import engines
from visgym_jax.physics.kinematics import Pose, grip_pose
from visgym_jax.physics.model import FINGERS, JOINTS, LINKS, Bodies, Scene
from visgym_jax.runtime.draws import Draws
from visgym_jax.support.validation import convert
from visgym_jax.tasks import arm_scene
from visgym_jax.tasks.easing import Difficulty, shrinkage
from visgym_jax.tasks.sight import sees_ball

SPREAD = 0.15  # How far from the start, along an axis, goals and cubes are drawn.
WORKSPACE = np.array([(1.14, 0.55, 0.38), (1.54, 0.95, 0.9)])
"""Two corners of the box in which a stored goal or cube must lie. It covers all sampled positions, with a margin."""

START_ANGLES = np.array([link.start for link in LINKS], np.float32)

Azimuth = Annotated[float, Meta(ge=-720, le=720)]
Elevation = Annotated[float, Meta(ge=-180, le=180)]
Metres = Annotated[float, Meta(ge=-100, le=100)]
Distance = Annotated[float, Meta(ge=0.05, le=100)]
Spread = Annotated[float, Meta(ge=0, le=90)]
Point = tuple[Metres, Metres, Metres]


class Arm(NamedTuple):
    bodies: Bodies
    # The gripper command: 1 opens and -1 closes. It is 0, hold, until the first gripper action.
    command: Int32[Array, ""]
    goal: Float32[Array, " 3"]
    camera: Float32[Array, " 6"]  # The left view's azimuth and elevation in degrees, distance, and look-at point.

    @property
    def grip(self) -> Pose:
        return grip_pose(self.bodies.positions[JOINTS])


@dataclasses.dataclass(frozen=True)
class _Camera:
    azimuth: Annotated[float, Meta(ge=-810, le=810)]
    elevation: Annotated[float, Meta(ge=-270, le=270)]
    distance: Annotated[float, Meta(ge=2**-40, le=200)]
    lookat: tuple[(Annotated[float, Meta(ge=-200, le=200)],) * 3]  # type: ignore[valid-type]


@dataclasses.dataclass(frozen=True)
class _Motion:
    qpos: list[Annotated[float, Meta(ge=-1e4, le=1e4)]]
    qvel: list[Annotated[float, Meta(ge=-engines.MAX_SPEED, le=engines.MAX_SPEED)]]
    qacc_warmstart: list[Annotated[float, Meta(ge=-1e9, le=1e9)]]
    gripper_command: Literal[-1, 0, 1]


@dataclasses.dataclass(frozen=True)
class _Stored:
    goal_pos: Point
    camera_config: _Camera | None = None
    motion: _Motion | None = None


@dataclasses.dataclass(frozen=True)
class _Ignored:
    reward_type: Literal["sparse", "dense"] = "sparse"  # In the reference too, only a stop earns a reward.


def scaled(shares: Float32[Array, "*shape"], metres: float) -> Float32[Array, "*shape"]:
    """The product, rounded to a quarter of a micrometre, so that a sum with it is the same on every device.

    Otherwise a compiler might fuse the product into the sum, and the last bit of a place can decide its split.
    """
    return jnp.rint(shares * (metres * 2**22)) * 2**-22


def require_in_workspace(name: str, point: Point, box: Float[np.ndarray, "2 3"] = WORKSPACE) -> None:
    if (abs(np.clip(point, *box) - point) > 1e-6).any():  # As float32, a point on its edge may be just past it.
        raise ValueError(f"{name} {list(point)} is outside the workspace, from {box[0].tolist()} to {box[1].tolist()}")


@dataclasses.dataclass(frozen=True)
class ArmTask(Task[Arm]):
    distance_threshold: Annotated[float, Meta(ge=0.005, le=1)] = 0.1
    physics: engines.Engine = "auto"
    substeps: Literal[10, 20] = 20
    use_follow_camera: bool = True
    follow_cam_azimuth: Azimuth = 200
    follow_cam_elevation: Elevation = -65
    follow_cam_distance: Distance = 0.36
    follow_cam_lookat_offset: Point = (0, 0, -0.01)
    camera_default_azimuth: Azimuth = 132
    camera_default_elevation: Elevation = -14
    camera_default_distance: Distance = 1.75
    camera_base_lookat: Point = (1.3, 0.75, 0.55)
    jitter_camera_on_reset: bool = True
    camera_jitter_azimuth: Spread = 10
    camera_jitter_elevation: Spread = 10
    camera_jitter_distance: Spread = 0.1
    camera_jitter_lookat: Spread = 0.1

    has_cube: ClassVar[bool]
    Ignored: ClassVar[type] = _Ignored

    def __post_init__(self) -> None:
        if self.jitter_camera_on_reset and self.camera_jitter_distance >= self.camera_default_distance:
            raise ValueError("camera_jitter_distance must be less than camera_default_distance")

    @abc.abstractmethod
    def carried(self, state: Arm) -> Float[Any, " 3"]:
        """The point that must be brought to the goal, from NumPy or JAX arrays."""

    @abc.abstractmethod
    def start_positions(self, init_state: dict[str, Any]) -> Float[np.ndarray, " nq"]:
        """The joint positions (`qpos`) at which a stored episode without `motion` starts. It runs on the host."""

    @property
    def scene(self) -> Scene:
        return Scene(self.has_cube, self.substeps)

    @property
    def moves(self) -> list[ActionSpec]:
        return [ActionSpec("move", tuple(Argument(name, -1, 1, float) for name in "xyz"), as_list=True)]

    @property
    def _camera(self) -> Float32[np.ndarray, " 6"]:
        angles = self.camera_default_azimuth, self.camera_default_elevation
        return np.array([*angles, self.camera_default_distance, *self.camera_base_lookat], np.float32)

    def at_rest(self, positions: Any, goal: Any, draws: Draws) -> Arm:
        """The state of a fresh episode: zero velocities, and a randomly jittered camera."""
        angles = self.camera_jitter_azimuth, self.camera_jitter_elevation
        spreads = np.array([*angles, self.camera_jitter_distance, *[self.camera_jitter_lookat] * 3], np.float32)
        camera = self._camera + self.jitter_camera_on_reset * spreads * (2 * draws.uniform((6,)) - 1)
        still = jnp.zeros(self.scene.sizes[1], jnp.float32)
        return Arm(Bodies(jnp.asarray(positions, jnp.float32), still, still), jnp.int32(0), goal, camera)

    def cameras(self, state: Arm, angles: Float[Any, " 7"]) -> Float32[Array, "views 6"]:
        """The left view's camera and, if enabled, the one that follows the hand when the joints are at `angles`."""
        if not self.use_follow_camera:
            return jnp.stack([state.camera])
        orbit = np.array([self.follow_cam_azimuth, self.follow_cam_elevation, self.follow_cam_distance], np.float32)
        lookat = grip_pose(angles).origin + np.array(self.follow_cam_lookat_offset, np.float32)
        return jnp.stack([state.camera, jnp.append(orbit, lookat)])

    def solids(self, state: Arm, angles: Float[Any, " 7"]) -> tuple[Boxes, Rods]:
        """The boxes and cylinders of the scene, without the marker, when the joints are at `angles`."""
        positions = state.bodies.positions
        if self.has_cube:
            return arm_scene.solids(angles, positions[FINGERS], [arm_scene.cube_box(positions)])
        return arm_scene.solids(angles, (0, 0), [])

    def sight_suffices(self, state: Arm) -> Bool[Array, ""]:
        """Whether the marker is visible in at least one view. Only what is in frame at every resolution counts."""
        cameras, solids = self.cameras(state, START_ANGLES), self.solids(state, START_ANGLES)
        fields = np.array([(1, 1), (arm_scene.NARROWED, 1)], np.float32) / (2 * arm_scene.FOCAL_LENGTH)

        def shows(camera: Array, field: Any) -> Array:
            return sees_ball(*arm_scene.eye_and_axes(camera), field, state.goal, arm_scene.MARKER_RADIUS, *solids)

        return jax.vmap(shows)(cameras, fields[: len(cameras)]).any()

    def ease(self, state: Arm, difficulty: Difficulty, key: PRNGKeyArray) -> Arm:
        """Moves the marker nearer to the grip, or to the cube."""
        start = self.carried(state)
        offset = state.goal - start
        return state._replace(goal=start + offset * shrinkage(self.error(state), self.distance_threshold, difficulty))

    def apply(self, state: Arm, action: Action) -> tuple[Arm, int]:
        is_move = action.name == 0
        command = jnp.where(is_move, state.command, 1 - 2 * action.args[0].astype(jnp.int32))
        move = jnp.where(is_move, action.args, 0)
        bodies = engines.advance(self.scene, self.physics, self.kernels, state.bodies, move, command)
        return state._replace(bodies=bodies, command=command), 0

    def error(self, state: Arm) -> Float[Any, ""]:
        return ((self.carried(state) - state.goal) ** 2).sum() ** 0.5

    def solved(self, state: Arm) -> Bool[Array, ""]:
        return self.error(state) < self.distance_threshold

    def observe(self, state: Arm) -> dict[str, Array]:
        return {"joints": state.bodies.positions[JOINTS], "grip": state.grip.origin, "goal": state.goal}

    def identity(self, state: Arm) -> Array:
        return jnp.floor(1000 * jnp.stack([state.goal, self.carried(state)])).astype(jnp.int32)  # In millimetres.

    def load(self, init_state: dict[str, Any]) -> Arm:
        stored, (nq, nv) = convert(init_state, _Stored), self.scene.sizes
        require_in_workspace("goal_pos", stored.goal_pos)
        given = stored.camera_config
        camera = self._camera if given is None else [given.azimuth, given.elevation, given.distance, *given.lookat]
        motion = stored.motion or _Motion(self.start_positions(init_state).tolist(), [0] * nv, [0] * nv, 0)
        arrays: list[Any] = [np.array(values) for values in (motion.qpos, motion.qvel, motion.qacc_warmstart)]
        if list(map(len, arrays)) != [nq, nv, nv]:
            raise ValueError(f"motion must have {nq} numbers in qpos, and {nv} each in qvel and qacc_warmstart")
        goal, command = jnp.array(stored.goal_pos), jnp.int32(motion.gripper_command)
        return Arm(Bodies(*arrays), command, goal, jnp.array(camera))

    def dump(self, state: Arm) -> dict[str, Any]:
        azimuth, elevation, distance, *lookat = state.camera.tolist()
        camera = {"azimuth": azimuth, "elevation": elevation, "distance": distance, "lookat": lookat}
        stored = {"goal_pos": state.goal.tolist(), "camera_config": camera}
        if state.command or np.any(state.bodies[1:]) or (state.bodies.positions[JOINTS] != START_ANGLES).any():
            positions, velocities, warm_start = (array.tolist() for array in state.bodies)
            command: Any = int(state.command)
            return stored | {"motion": vars(_Motion(positions, velocities, warm_start, command))}
        return stored

    def progress(self, state: Arm) -> dict[str, Any]:
        return {"grip": state.grip.origin.tolist()}

    def info(self, state: Arm) -> dict[str, Any]:
        error = float(self.error(state))
        return {"is_success": error < self.distance_threshold, "distance_to_goal": error, **self.goals(state)}

    def goals(self, state: Arm) -> dict[str, np.ndarray]:
        return {"achieved_goal": np.array(self.carried(state), float), "desired_goal": np.array(state.goal, float)}
