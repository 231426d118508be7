"""The primitive and triangle kernels, beside plain ray tracers in float64."""

import functools

import jax
import numpy as np
import pytest
from every_task import sampled
from helpers import assert_alike
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from visgym_jax.kernels import triangles
from visgym_jax.kernels.primitives import Boxes, Canvas, Light, Rods, View

seeds = st.integers(0, 2**32 - 1)
FLAT = Light(1.0, np.zeros(2), np.eye(3)[:2])


@functools.partial(jax.jit, static_argnums=0)
def draw_views(canvas, views):
    return [canvas.draw(views, kernels=kernels) for kernels in ("auto", "jax")]


def random_view(rng, light=FLAT):
    """Three boxes, one of them a plane, and a sphere, a capsule and a cylinder. Some reach behind the eye."""
    axes, sizes = (
        Rotation.random(3, rng=rng).as_matrix(),
        rng.uniform(0.1, 1, (3, 3)) * [[1, 1, 1], [3, 0.1, 1], [4, 4, 0]],
    )
    boxes = Boxes(rng.uniform([-2, -2, 3], [2, 2, 7], (3, 3)), axes, sizes, rng.integers(0, 200, (3, 3)))
    starts = rng.uniform([-2, -2, 3], [2, 2, 6], (3, 3))
    ends = starts + rng.uniform(-2, 2, (3, 3)) * [[0], [1], [1]]
    rods = starts, ends, rng.uniform(0.1, 0.9, 3), rng.integers(0, 200, (3, 3))
    cylinders, capsules = Rods(*(x[2:] for x in rods)), Rods(*(x[:2] for x in rods))
    return View(np.zeros(3), np.diag([40.0, 40, 1]), light, boxes, cylinders, capsules, 1.0)


def palette(view):
    return np.vstack([view.boxes.colours, view.cylinders.colours, view.capsules.colours, [255] * 3])


def march(view, height, width):
    """The colour of the first solid along the ray of each pixel's centre, found by small steps."""
    y, x = (np.indices((height, width)) + 0.5 - np.reshape([height / 2, width / 2], (2, 1, 1))) / 40
    points = np.stack([x, y, np.ones_like(x)], axis=-1)[:, :, None] * np.arange(0.02, 13, 0.02)[:, None]
    inside = []
    for centre, axes, half in zip(*view.boxes[:3], strict=True):
        local = (points - centre) @ axes.T
        crossed = np.diff(np.sign(local[..., 2]), prepend=np.sign(local[..., :1, 2])) != 0
        inside.append((abs(local[..., :2]) <= half[:2]).all(axis=-1) & ((abs(local[..., 2]) <= half[2]) | crossed))
    rods = [*zip(*view.cylinders[:3], [0], strict=True), *zip(*view.capsules[:3], [1, 1], strict=True)]
    for start, end, radius, rounded in rods:
        along = (points - start) @ (end - start) / max((end - start) @ (end - start), 1e-12)
        near = np.linalg.norm(points - start - along.clip(0, 1)[..., None] * (end - start), axis=-1) <= radius
        inside.append(near & (bool(rounded) | (along == along.clip(0, 1))))
    firsts = [np.where(solid.any(axis=-1), solid.argmax(axis=-1), 9999) for solid in inside]
    return palette(view)[np.argmin([*firsts, 0 * x + 9998], axis=0)]


@settings(max_examples=10)
@given(seeds)
def test_nearest_solid_is_the_one_drawn(seed):
    view = random_view(np.random.default_rng(seed))._replace(light=FLAT._replace(directions=np.zeros((2, 3))))
    expected = march(view, 37, 45)
    for frame in draw_views(Canvas(37, 45, (255, 255, 255)), jax.tree.map(lambda x: np.array([x]), view)):
        frame, colours = np.asarray(frame), palette(view)
        pure = (frame[:, :, None] == colours).all(axis=-1).any(axis=-1)  # Not on an outline.
        assert pure.mean() > 0.6 and (frame != expected).any(axis=-1)[pure].mean() < 0.005


@pytest.mark.parametrize("canvas", [Canvas(41, 83, (1, 2, 3)), Canvas(30, 64, (9, 9, 9), True, 0.4)])
@given(seeds)
def test_bodies_agree_on_lit_solids(canvas, seed):
    rng = np.random.default_rng(seed)
    light = Light(0.3, np.array([0.8, 0.4]), Rotation.random(rng=rng).as_matrix()[:2])
    views = jax.tree.map(lambda *x: np.stack(x), random_view(rng, light), random_view(rng, light))
    assert_alike(*draw_views(canvas, views))


@pytest.mark.slow
@settings(max_examples=10)
@given(seeds)
def test_crowded_tiles_and_tiles_without_room_are_drawn_as_the_others(seed):
    """There are more solids of each kind than one word of bits has room for, and a wall hides some of them."""
    rng = np.random.default_rng(seed)
    view, centres = random_view(rng), rng.uniform([-2, -2, 4], [2, 2, 8], (3, 33, 3))
    sizes, axes = rng.uniform(0.05, 0.3, (33, 3)), Rotation.random(33, rng=rng).as_matrix()
    centres[0, -1], sizes[-1], axes[-1] = (2, 0, 6), (2, 9, 0), np.eye(3)
    rods = (
        Rods(own, own + rng.normal(size=(33, 3)) / 2, 0.02 + sizes[:, 0] / 3, 255 * rng.random((33, 3)))
        for own in centres[1:]
    )
    view = View(*view[:3], Boxes(centres[0], axes, sizes, 255 * rng.random((33, 3))), *rods)
    view.cylinders.radii[0] *= -1  # It is not drawn.
    views, canvas = jax.tree.map(lambda x: np.array([x]), view), Canvas(48, 64, (255, 255, 255), True)
    expected, usual = draw_views(canvas, views)
    assert_alike(expected, usual)
    assert_alike(draw_views(canvas._replace(busy_share=0), views)[1], usual)


@pytest.mark.parametrize("absent", sampled(["boxes", "cylinders", "boxes cylinders capsules"], ["boxes"]))
@settings(max_examples=10)
@given(seeds)
def test_a_kind_of_solid_may_be_left_out_or_empty(absent, seed):
    canvas = Canvas(37, 45, (255, 255, 255))
    views = jax.tree.map(lambda x: np.array([x]), random_view(np.random.default_rng(seed)))

    def drawn(change):
        return draw_views(canvas, views._replace(**{name: change(getattr(views, name)) for name in absent.split()}))

    def behind_the_eye(kind):
        places = {"centres", "starts", "ends"}.intersection(kind._fields)
        return kind._replace(**{name: getattr(kind, name) - [0, 0, 50] for name in places})

    expected = drawn(behind_the_eye)[0]
    for frame in [*drawn(lambda kind: None), *drawn(lambda kind: jax.tree.map(lambda x: x[:, :0], kind))]:
        assert_alike(expected, frame)


def test_a_sphere_is_lit_by_its_normals():
    view = random_view(np.random.default_rng(0), Light(0.2, np.array([0.6, 0]), np.array([[1, 0, 0], [0, 0, 0]])))
    sphere = Rods(*np.full((2, 3, 3), [0, 0, 100]), np.full(3, 1.0), np.full((3, 3), 250))
    view = view._replace(projection=np.diag([1800, 1800, 1]), boxes=view.boxes._replace(centres=np.full((3, 3), -99)))
    views = jax.tree.map(lambda x: np.array([x], float), view._replace(cylinders=None, capsules=sphere))
    for frame in draw_views(Canvas(37, 45, (255, 255, 255)), views):
        expected = 250 * (0.2 + 0.6 * np.maximum(np.arange(-15, 16) / 18, 0))
        np.testing.assert_allclose(frame[18, 7:38, 0], expected, atol=3)


def mesh_of(corners, two_sided=1, count=16, sides=1):
    """Faces of one texel each, in reds that tell them apart. Their normals point along z, times `sides`."""
    corners = np.vstack([corners, np.tile(corners[:1, :1], (count - len(corners), 3, 1))])
    colours, normals = np.linspace([0.05, 0, 0], [1, 0, 0], count), np.outer(np.ones(count) * sides, [0, 0, 1])
    return {
        "corners": np.ascontiguousarray(corners.reshape(1, -1, 9).swapaxes(1, 2), np.float32),
        "patches": np.array([[np.arange(count), *[np.ones(count)] * 2, np.full(count, two_sided)]], np.float32),
        "texels": triangles.pack_texels(colours, np.tile([0, 1], (count, 1)), normals)[None],
        "portrait": np.zeros((1, 60, 50, 3), np.uint8),
    }


@jax.jit
def draw_faces(mesh):
    return [triangles.draw_mesh(mesh, np.int32(0), np.eye(3), 100, kernels=k)[:, 50:] for k in ("auto", "jax")]


def trace(corners):
    """The nearest face at each pixel of a 60 x 50 panel, or -1; how far it is from any edge; and each face's side."""
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    focal = 25 / np.tan(np.radians([30, 22.5]))
    eye = np.append((low + high)[:2] / 2, high[2] + ((high - low)[:2] * focal / [50, 60]).max())
    row, col = np.indices((60, 50)) + 0.5
    rays = np.stack([(col - 25) / focal[0], (30 - row) / focal[1], -np.ones_like(row)], axis=-1)
    weights = np.einsum("hwk,fkc->fhwc", rays, np.linalg.inv(corners - eye))
    nearness = np.where((weights >= 0).all(axis=-1), weights.sum(axis=-1), 0)
    margin = abs((weights / abs(weights).sum(axis=-1, keepdims=True)).min(axis=-1)).min(axis=0)
    return np.where(nearness.any(axis=0), nearness.argmax(axis=0), -1), margin, -np.sign(np.linalg.det(corners - eye))


@given(seeds, st.sampled_from([1, 0.05, 0.005]))
def test_long_thin_and_crossing_triangles_cover_their_pixels(seed, thickness):
    corners = np.random.default_rng(seed).uniform(-1, 1, (16, 3, 3))
    corners[:, 2] = corners[:, 1] + thickness * (corners[:, 2] - corners[:, 1])
    expected, margin, sides = trace(corners)
    frames = np.asarray(draw_faces(mesh_of(corners, sides=sides)))
    assert_alike(*frames)
    reds = 255 * (np.linspace(0.05, 1, 16) * 0.84 + 0.04 / (2 * np.pi)) ** (1 / 2.2)
    for frame in frames:
        drawn = np.where(frame[..., 1] == 255, -1, abs(frame[..., :1] - reds).argmin(axis=-1))
        assert (drawn != expected)[margin > 0.002].sum() <= 1


def test_scenes_that_share_their_rounds_are_drawn_as_each_is_alone():
    """Large faces, which need many times the room that a round has for one scene."""
    rng = np.random.default_rng(0)
    mesh, turns = mesh_of(rng.uniform(-1, 1, (64, 3, 3)), count=64), Rotation.random(5, rng=rng).as_matrix()
    draw = functools.partial(triangles.draw_mesh, mesh, np.int32(0), width=100)
    for pair in zip(*(jax.vmap(functools.partial(draw, kernels=k))(turns) for k in ("auto", "jax")), strict=True):
        assert_alike(*pair)


def test_two_faces_fill_the_panel_without_a_crack_and_backs_are_culled():
    square = np.array([[(-1, -1, 0), (1, -1, 0), (1, 1, 0)], [(-1, -1, 0), (1, 1, 0), (-1, 1, 0)]])
    square = square * [np.tan(np.radians(30)), 1.2 * np.tan(np.radians(22.5)), 0]
    for corners, two_sided, shown in [(square, 0, True), (square[:, ::-1], 1, True), (square[:, ::-1], 0, False)]:
        assert ((np.asarray(draw_faces(mesh_of(corners, two_sided)))[..., 1] < 255) == shown).all()


def test_memory_does_not_grow_as_faces_times_pixels():
    def temporary_bytes(count):
        mesh = mesh_of(np.ones((1, 3, 3)), count=count)
        draw = jax.jit(lambda mesh, turn: triangles.draw_mesh(mesh, np.int32(0), turn, 100, kernels="jax"))
        return draw.lower(mesh, np.eye(3)).compile().memory_analysis().temp_size_in_bytes

    assert temporary_bytes(8192) - temporary_bytes(1024) < 200 * (8192 - 1024)  # A panel has 3,000 pixels.
