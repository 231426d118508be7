"""Forward and inverse kinematics of the arm. All but `reaching` take NumPy arrays as well as JAX's."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32

from visgym_jax.physics.model import GRIP, HAND, LINKS, TORSO


class Pose(NamedTuple):
    origin: Float[Any, " 3"]
    axes: tuple[Float[Any, " 3"], ...]  # Its own x, y and z.

    def at(self, *offset: Any) -> Float[Any, " 3"]:
        """A point that is given in this frame. Coordinates left out are 0."""
        used = [length * axis for length, axis in zip(offset, self.axes, strict=False) if not _is_zero(length)]
        return sum(used, self.origin)


def _is_zero(length: Any) -> bool:
    return isinstance(length, int) and length == 0


def link_poses(angles: Float[Any, "7 *batch"]) -> list[Pose]:
    """The poses of the seven links, and then the hand's. Any batch axes stay last."""
    if isinstance(angles, np.ndarray) and angles.ndim == 1:  # Cached, since one step through Gymnasium asks six times.
        return list(_last_poses(angles.tobytes(), angles.dtype))
    return _poses(angles)


@functools.lru_cache(maxsize=2)
def _last_poses(angles: bytes, dtype: np.dtype) -> list[Pose]:
    return _poses(np.frombuffer(angles, dtype))


def _poses(angles: Float[Any, "7 *batch"]) -> list[Pose]:
    xp = angles.__array_namespace__()
    sines, cosines = xp.sin(angles), xp.cos(angles)
    origin, *upright = np.array([TORSO, *np.eye(3)], np.float32).reshape(4, 3, *[1] * (angles.ndim - 1))
    poses = [Pose(origin, tuple(upright))]
    for index, link in enumerate(LINKS):
        axes, first, second = list(poses[-1].axes), (link.axis + 1) % 3, (link.axis + 2) % 3
        sin, cos = sines[index], cosines[index]
        axes[first], axes[second] = cos * axes[first] + sin * axes[second], cos * axes[second] - sin * axes[first]
        poses.append(Pose(poses[-1].at(*link.offset), tuple(axes)))
    return [*poses[1:], Pose(poses[-1].at(HAND), poses[-1].axes)]


def grip_pose(angles: Float[Any, " 7"]) -> Pose:
    """The hand's axes, at the point between the fingers."""
    hand = link_poses(angles)[-1]
    return Pose(hand.at(GRIP), hand.axes)


def grip_velocity(angles: Float[np.ndarray, " 7"], rates: Float[np.ndarray, " 7"]) -> Float[np.ndarray, " 3"]:
    *poses, hand = link_poses(angles)
    axes = [pose.axes[link.axis] for pose, link in zip(poses, LINKS, strict=True)]
    return rates @ np.cross(axes, hand.at(GRIP) - [pose.origin for pose in poses])


def quaternion_axes(quaternion: Float[Any, " 4"]) -> Float[Any, "3 3"]:
    """A turned body's x, y and z as rows, from a unit (w, x, y, z)."""
    w, x, y, z = quaternion
    return 2 * quaternion.__array_namespace__().asarray(
        [
            [0.5 - y * y - z * z, x * y + w * z, x * z - w * y],
            [x * y - w * z, 0.5 - x * x - z * z, y * z + w * x],
            [x * z + w * y, y * z - w * x, 0.5 - x * x - y * y],
        ]
    )


def reaching(point: Float32[Array, " 3"]) -> Float32[Array, " 7"]:
    """Inverse kinematics: joint angles that put the grip at `point`.

    The elbow is up, and the hand points as nearly straight down as the arm's length allows.
    """
    x, y, z = point - np.add(TORSO, LINKS[0].offset, dtype=np.float32)
    upper, fore = (LINKS[link].offset[0] + LINKS[link + 1].offset[0] for link in (2, 4))
    hand, tilts = LINKS[6].offset[0] + HAND + GRIP, np.linspace(0, np.pi / 2, 46, dtype=np.float32)
    outs = jnp.hypot(x, y) - LINKS[1].offset[0] - hand * np.sin(tilts)
    ups = z - LINKS[1].offset[2] + hand * np.cos(tilts)
    best = (jnp.hypot(outs, ups) < 0.99 * (upper + fore)).argmax()
    out, up, tilt = outs[best], ups[best], jnp.asarray(tilts)[best]

    elbow = jnp.arccos(jnp.clip((out**2 + up**2 - upper**2 - fore**2) / (2 * upper * fore), -1, 1))
    lift = -jnp.arctan2(up, out) - jnp.arctan2(fore * jnp.sin(elbow), upper + fore * jnp.cos(elbow))
    pan = jnp.arctan2(y, x)
    return jnp.stack([pan, lift, 0 * pan, elbow, 0 * pan, np.pi / 2 - tilt - lift - elbow, pan])
