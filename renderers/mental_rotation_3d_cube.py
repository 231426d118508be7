"""The chain of cubes, unrotated and rotated. The camera moves, and not the chain.

Each straight run of cubes is drawn as one box, with grid lines that mark its cubes.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float32

from visgym_jax.core.interfaces import Frame, Renderer
from visgym_jax.kernels.geometry import product
from visgym_jax.kernels.primitives import Boxes, Canvas, Light, View
from visgym_jax.renderers.sprites import WHITE
from visgym_jax.tasks.mental_rotation_3d_cube import MAX_LENGTH, Chain, MentalRotation3DCube

# From (x, y, z, 1), in a box from -1 to 1, to (column w, row w, w) in a panel of 256 x 256: the reference's camera.
_CAMERA = np.array(
    [[-43.398, 34.881, -2.869, 133.864], [15.542, 15.542, -42.26, 126.616], [-0.03181, -0.03181, -0.02143, 1]]
)
_EYE = np.linalg.solve(_CAMERA[:, :3], -_CAMERA[:, 3]).astype(np.float32)
_PROJECTION = (_CAMERA[:, :3] - np.outer([128, 128, 0], _CAMERA[2, :3])).astype(np.float32)
_GREY, _LINE_WIDTH = 204, 0.55
# The half size that hides an unused run: its box contains the eye, and a box is not drawn from inside.
_ROUND_THE_EYE = 1e5
_CUBE_REACH = 42  # Pixels from a cube's centre to its outline, for a cube whose side is 1 in the camera's box.


class MentalRotation3DCubeRenderer(Renderer[MentalRotation3DCube, Chain]):
    @property
    def frame_shape(self) -> tuple[int, int, int]:
        height, width = self.task.image_size
        return self.resolution or 2 * height, self.resolution or 4 * width, 3

    @property
    def min_resolution(self) -> int:
        return 64

    def draw(self, state: Chain) -> Frame:
        joints, middle = _joints(state)
        starts, ends = joints[:-1], joints[1:]
        half_sizes = jnp.where(state.lengths[:, None] > 0, abs(ends - starts) / 2 + 0.5, _ROUND_THE_EYE)
        count = len(starts)
        boxes = Boxes((starts + ends) / 2, np.tile(np.eye(3), (count, 1, 1)), half_sizes, np.full((count, 3), _GREY))
        rotations = jnp.stack([jnp.eye(3, dtype=jnp.float32), state.rotation])
        views = jax.vmap(lambda rotation: self._view(boxes, joints - middle, rotation))(rotations)
        # The boxes stay on their integer grid, where coplanar faces tie exactly in depth. The eye moves instead.
        views = views._replace(eye=views.eye + middle)
        canvas = Canvas(*self.frame_shape[:2], WHITE, line_width=_LINE_WIDTH, busy_share=0.3)
        return canvas.draw(views, kernels=self.task.kernels)

    def _view(self, boxes: Boxes, joints: Float32[Array, "runs+1 3"], rotation: Float32[Array, "3 3"]) -> View:
        """The camera for one rotation of the chain.

        The chain is scaled so that the least and the greatest coordinate of any rotated corner, over all three axes,
        become -1 and 1 in the box of `_CAMERA`.
        """
        turned, reach = product(joints, rotation.T), abs(rotation).sum(axis=1) / 2
        low, high = (turned - reach).min(), (turned + reach).max()
        eye, projection = (_EYE * (high - low) + high + low) / 2, _PROJECTION * 2 / (high - low)

        height, width = self.frame_shape[0], self.frame_shape[1] // 2
        zoom, middle = jnp.float32(min(height, width) / 256), jnp.zeros(2, jnp.float32)
        if self.resolution is not None:  # The same view, but without the wide margins.
            seen = product(turned - eye, projection.T)
            spots, margin = seen[:, :2] / seen[:, 2:], 2.2 * _CUBE_REACH / (high - low)
            middle = (spots.max(axis=0) + spots.min(axis=0)) / 2
            zoom = (
                np.array([0.92 * width, 0.92 * height], np.float32) / (2 * (spots.max(axis=0) - middle + margin))
            ).min()
        projection = jnp.vstack([zoom * (projection[:2] - middle[:, None] * projection[2]), projection[2:]])
        light = Light(1.0, np.array([-1.0, 0.0]), jnp.stack([rotation[2]] * 2))  # Faces darken as they look up.
        return View(product(eye[None], rotation)[0], product(projection, rotation), light, boxes)


def _joints(state: Chain) -> tuple[Float32[Array, "runs+1 3"], Float32[Array, " 3"]]:
    """The centres of the cubes at the runs' ends, and the centroid of all the chain's distinct cubes."""
    count = len(state.lengths)
    ways = jnp.pad(state.directions[:-1], (1, 0)).astype(jnp.int32)[:, None]
    steps = jnp.where(ways // 2 == np.arange(3), 1 - 2 * (ways % 2), 0).astype(jnp.float32)
    joints = product(np.tri(count + 1, count, -1, np.float32), steps * state.lengths[:, None])
    low, high = jnp.minimum(joints[:-1], joints[1:]), jnp.maximum(joints[:-1], joints[1:])

    # A chain may cross itself, and a cube must count only once. The positions along run i that also lie in run j form
    # the interval from `first[i, j]` to `last[i, j]`. As bit masks, those of earlier runs are removed from each run.
    first, last = jnp.zeros((count, count), jnp.float32), jnp.full((count, count), MAX_LENGTH, jnp.float32)
    for axis in range(3):
        step, (below, above) = (
            steps[:, axis, None],
            (end[None, :, axis] - joints[:-1, axis, None] for end in (low, high)),
        )
        crosses = jnp.where((below <= 0) & (above >= 0), MAX_LENGTH, -1)
        first = jnp.maximum(first, jnp.minimum(step * below, step * above))
        last = jnp.minimum(last, jnp.where(step == 0, crosses, jnp.maximum(step * below, step * above)))
    shared = (2 << last.astype(jnp.int32)) - (1 << first.astype(jnp.int32))
    repeated = jnp.bitwise_or.reduce(jnp.where((first <= last) & np.tri(count, k=-1, dtype=bool), shared, 0), axis=1)
    new = (2 << state.lengths.astype(jnp.int32)) - 1 & ~repeated
    cubes = lax.population_count(new).astype(jnp.float32)
    places = sum((place * (new >> place & 1) for place in range(1, MAX_LENGTH + 1)), jnp.zeros_like(cubes))
    return joints, (cubes[:, None] * joints[:-1] + places[:, None] * steps).sum(axis=0) / cubes.sum()
