"""The generated toys, and the solid kernel that draws them."""

import functools
import hashlib

import jax
import numpy as np
import pytest
from helpers import assert_alike, assert_uniform, keys, unsplit
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from visgym_jax.data.scenes.recipe import NUM_ITEMS
from visgym_jax.data.scenes.toys import KINDS, Toys
from visgym_jax.kernels.colours import MISSING
from visgym_jax.kernels.solids import Kinds, draw_solids, jax_body
from visgym_jax.tasks.mental_rotation_3d_objaverse import Exhibit

TASK, BATCH = "mental_rotation_3d_objaverse/hard", 256
NUMBERS = np.random.default_rng(0).integers(NUM_ITEMS, size=BATCH, dtype=np.int32)
TURNS = Rotation.random(BATCH, rng=0)


@functools.cache
def drawer(**options):
    env = unsplit(TASK, **options)
    state = env.reset(jax.random.key(0))
    return jax.jit(jax.vmap(lambda number, turn: env.render(state._replace(task=Exhibit(number, turn)))))


def panels(numbers, turns, resolution=64, **options):
    frames = drawer(resolution=resolution, **options)(numbers, turns.as_matrix().astype(np.float32))
    return np.split(np.asarray(frames), 2, axis=2)


def parts_of(numbers):
    atlas = jax.device_put(Toys().atlas())
    return np.asarray(jax.jit(jax.vmap(Toys().arrays(atlas, "auto")["parts"].row))(numbers))


def covered(pictures):
    return pictures.min(axis=-1) < 255


def changed(first, second):
    """The pixels that plainly differ, as a share of those that the first toy covers."""
    return (abs(first.astype(np.int16) - second).max(axis=-1) > 40).sum(axis=(1, 2)) / covered(first).sum(axis=(1, 2))


def march(parts, turn, height, width):
    """The unlit colour of the first solid on each ray, found by small steps from the camera of the task's spec."""
    centres, axes = turn @ parts[:3], np.einsum("ij,ajp->pia", turn, parts[3:12].reshape(3, 3, -1))
    around, z = np.meshgrid(np.linspace(0, 2 * np.pi, 120), np.linspace(-1, 1, 61))
    corners, points = np.array(list(np.ndindex(2, 2, 2))).T * 2 - 1, []
    for index, (a, b, c) in enumerate(parts[12:15].T):
        radius = np.sqrt(np.maximum(a + b * z + c * z * z, 0))
        skin = np.reshape([radius * np.cos(around), radius * np.sin(around), z], (3, -1))
        points.append(axes[index] @ (corners if index < KINDS.boxes else skin) + centres[:, index, None])
    low, high = np.hstack(points).min(axis=1), np.hstack(points).max(axis=1)
    tangents = np.tan(np.radians([30, 22.5])) * [1, height / width]
    distance = max((high - low)[:2] / 2 / tangents)
    eye = np.append((low + high)[:2] / 2, high[2] + distance)
    y, x = (np.indices((height, width)) + 0.5) / np.reshape([height / 2, width / 2], (2, 1, 1)) - 1
    rays = np.stack([x * tangents[0], -y * tangents[1], -np.ones_like(x)])[..., None]
    depths = distance + np.linspace(0, high[2] - low[2], 300)

    nearest, colours = np.full(x.shape, len(depths)), np.full(x.shape, 0xFFFFFF)
    for index, (a, b, c, middle, gap, half, plain, striped) in enumerate(parts[12:].T):
        inverse = np.linalg.inv(axes[index])
        u, v, w = (inverse @ (eye - centres[:, index])).reshape(3, 1, 1, 1) + np.tensordot(inverse, rays, 1) * depths
        within = np.maximum(abs(u), abs(v)) <= 1 if index < KINDS.boxes else u * u + v * v <= a + b * w + c * w * w
        inside = within & (abs(w) <= 1)
        first = np.where(inside.any(axis=-1), inside.argmax(axis=-1), len(depths))
        level = np.take_along_axis(w, inside.argmax(axis=-1)[..., None], -1)[..., 0]
        colours = np.where(first < nearest, np.where(abs(abs(level - middle) - gap) < half, striped, plain), colours)
        nearest = np.minimum(nearest, first)
    return colours.astype(int)[..., None] >> np.array([0, 8, 16]) & 255


def test_solids_are_where_a_plain_ray_marcher_finds_them():
    left, right = panels(NUMBERS, TURNS)
    for index, parts in enumerate(parts_of(NUMBERS)[:8].astype(float)):
        picture, turn = (left[index], np.eye(3)) if index < 2 else (right[index], TURNS[index].as_matrix())
        expected = march(parts, turn, 64, 32)
        shown = covered(expected)
        assert (covered(picture) != shown).sum() < 0.03 * shown.sum()
        # Light scales a colour and adds white, which keeps the direction of its differences between channels.
        ours, theirs = (x[shown] - x[shown].mean(axis=-1, keepdims=True) for x in (picture, expected))
        cosines = (ours * theirs).sum(axis=-1) / (
            np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1) + 1e-9
        )
        assert (cosines > 0.98).mean() > 0.93


@pytest.mark.filterwarnings("ignore:A frame is magenta")
def test_both_bodies_agree_at_an_odd_size_and_on_a_missing_toy():
    numbers, turns = np.append(NUMBERS[:-1], np.int32(-1)), TURNS.as_matrix().astype(np.float32)
    first, second = (np.asarray(drawer(resolution=51, kernels=name)(numbers, turns)) for name in ("auto", "jax"))
    assert_alike(first, second)
    assert changed(first, second).max() < 0.02
    assert (first[-1] == MISSING).all() and (second[-1] == MISSING).all() and (first[:-1, :, 25] == 255).all()


def test_a_gpu_reads_the_same_columns_as_a_cpu():
    hits, shape = jax.random.uniform(keys(1)[0], (4, 2, 3)), (4, 5, 6)
    np.testing.assert_array_equal(
        np.reshape(jax_body._gathered(hits, shape), (6, *shape)), jax_body._sliced(hits, shape)
    )


def test_the_jax_body_stores_no_table_for_each_pixel():
    program = drawer(resolution=51, kernels="jax").lower(NUMBERS, TURNS.as_matrix().astype(np.float32)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 60 * BATCH * 51 * 51 * 3


@pytest.mark.parametrize(
    ("shape", "kinds"), [((20, 3), (1, 1, 2)), ((19, 3), (1, 1, 1)), ((20, 17), (17, 0, 0)), ((20, 1), (2, -1, 0))]
)
def test_a_table_that_does_not_fit_is_refused(shape, kinds):
    with pytest.raises(ValueError, match="need a table"):
        draw_solids(np.int32(0), np.zeros(shape), Kinds(*kinds), np.eye(3), (16, 16), kernels="auto")


def test_a_toy_is_the_same_at_any_size_and_without_its_colours():
    small, large, grey = (
        np.hstack(panels(NUMBERS, TURNS, size, **more))
        for size, more in ((64, {}), (192, {}), (64, {"use_textures": False}))
    )
    assert_alike(small, large[:, 1::3, 1::3])
    assert (covered(grey) == covered(small)).all() and not np.ptp(grey, axis=-1).any()


def test_toys_fill_their_panels_and_stay_inside():
    shown = covered(np.vstack(panels(NUMBERS, TURNS)))
    assert shown.mean() > 0.15 and shown.mean(axis=(1, 2)).min() > 0.04
    # A toy may touch an edge of its panel. One that was cut off would cover much of it.
    assert np.hstack([shown[:, 0], shown[:, -1], shown[:, :, 0], shown[:, :, -1]]).mean() < 0.002


def test_neighbouring_numbers_look_different():
    left, _ = panels(np.arange(BATCH, dtype=np.int32), TURNS)
    assert pdist(left.reshape(BATCH, -1), "cityblock").min() > 20 * 3 * covered(left).sum(axis=(1, 2)).mean()


@pytest.mark.slow
def test_no_far_orientation_looks_like_the_goal():
    """A search for the most deceptive turn of each toy: from random ones, and then round the best of those."""
    rng = np.random.default_rng(0)
    for number in NUMBERS[:48]:
        turns = TURNS
        for spread in (0.3, 0.1, 0):
            errors = changed(*panels(np.full(BATCH, number), turns))
            errors[turns.magnitude() < np.radians(45)] = np.inf
            turns = (
                Rotation.from_rotvec(rng.normal(0, spread, (BATCH, 3))) * turns[np.resize(errors.argsort()[:8], BATCH)]
            )
        assert errors.min() > 0.3


def test_a_turn_by_the_hard_tolerance_shows():
    axes = TURNS.apply([np.radians(5), 0, 0])
    assert changed(*panels(NUMBERS, Rotation.from_rotvec(axes))).min() > 0.04


def test_the_turned_view_alone_does_not_tell_the_goal():
    """Even a player who knew a toy's own axes would find each of their 24 coarse poses equally often in the goal."""
    axes = parts_of(np.arange(4800, dtype=np.int32))[:, 3:9, 0].reshape(-1, 2, 3)
    first = axes[:, 0] / np.linalg.norm(axes[:, 0], axis=1, keepdims=True)
    third = np.cross(first, axes[:, 1])
    third /= np.linalg.norm(third, axis=1, keepdims=True)
    poses = np.stack([first, np.cross(third, first), third], axis=2)
    assert_uniform(np.einsum("nij,gij->ng", poses, Rotation.create_group("O").as_matrix()).argmax(axis=1), 24)


def test_a_stored_toy_is_found_by_its_name():
    env = unsplit(TASK)
    state = env.reset(keys(1)[0])
    stored = env.to_init_state(state)
    assert stored["object_path"] == f"toy-v3-{state.task.mesh}"
    assert env.from_init_state(stored).task.mesh == state.task.mesh


def test_the_recipe_has_not_changed_under_its_name():
    digest = hashlib.sha256(b"".join(np.ascontiguousarray(x).tobytes() for x in Toys().atlas().values())).hexdigest()
    assert (Toys().prefix, digest[:16]) == ("toy-v3", "2b0d8b88450dc8b2")
    np.testing.assert_allclose(parts_of(np.int32([7]))[0, 3:6, 3], [0.05475, 0.19657, -0.07525], atol=1e-4)
