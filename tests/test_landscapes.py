"""The generated photos: their kernel, what each of the four tasks needs of them, and a user's task on them."""

import dataclasses
import functools
import runpy
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ROOT, assert_same, difference, fresh, is_magenta, keys, make, one, rows, unsplit
from PIL import Image

import visgym_jax as vg
from visgym_jax import registry
from visgym_jax.data.photos.colours import to_hsv
from visgym_jax.data.scenes.landscapes import Landscapes
from visgym_jax.kernels import BACKDROP, Collage

NUMBERS = np.random.default_rng(0).integers(0, 1 << 30, 512, np.int32)


def drawn(recipe, draw, *args, kernels="auto"):
    """`draw(pixels, *args)` for each row of `args`."""
    each = jax.vmap(lambda atlas, *own: draw(recipe.arrays(atlas, kernels)["pixels"], *own), (None, *[0] * len(args)))
    return np.asarray(jax.jit(each)(recipe.atlas(), *args))


@functools.cache
def pictures(side, count=512, **options):
    return drawn(Landscapes((side, side), **options), lambda pixels, number: pixels[number], NUMBERS[:count])


def shrunk(images, factor):
    return np.stack([Image.fromarray(image).reduce(factor) for image in images]).astype(float)


@pytest.mark.parametrize("recipe", [Landscapes((37, 50), "letterbox"), Landscapes((300, 270), colourful=True)], ids=str)
def test_both_bodies_give_the_same_bytes_under_any_maps(recipe):
    rng = np.random.default_rng(1)
    panels = np.kron(rng.integers(BACKDROP, 3, (5, 4)), np.ones((7, 11), int))
    collage = Collage(panels, rng.integers(0, 256, (*panels.shape, 3), np.uint8))
    maps = rng.normal(size=(48, 3, 2, 3)) * 2.0 ** rng.uniform(-5, 4, (48, 3, 1, 1))
    maps[..., 2] = rng.uniform(-0.1, 1.1, (48, 3, 2)) * recipe.size[::-1]
    maps[::3, :, :, :2] *= np.eye(2)  # On CPU, maps that do not turn have a path of their own.
    maps[40:] *= 10.0 ** rng.uniform(2, 5, (8, 3, 2, 3))  # Places overflow.
    args = NUMBERS[:48], maps.astype(np.float32), rng.uniform(0.5, 1.5, (48, 4)).astype(np.float32)

    def draw(pixels, number, maps, gains):
        return collage.draw(pixels, number, maps, gains=gains, kernels=pixels.kernels)

    assert_same(drawn(recipe, draw, *args), drawn(recipe, draw, *args, kernels="jax"))


def test_released_landscapes_never_change():
    """Stored episodes name them. Other scenes need a new version of the recipe, and a reader for this one."""
    found = pictures(96), pictures(336, 16), pictures(48, 128, colourful=True)
    assert [zlib.crc32(each) for each in found] == [2886623328, 1271414914, 2804154399]


def test_number_gives_one_picture_at_every_size():
    small, large = shrunk(pictures(96)[:16], 2), shrunk(pictures(336, 16), 7)
    gaps = abs(small[:, None] - large).mean(axis=(2, 3, 4))
    assert gaps.diagonal().max() < 6 and gaps[~np.eye(16, dtype=bool)].min() > 12


def test_panel_shows_what_the_same_map_shows_of_the_stored_picture():
    collage = Collage(np.zeros((60, 60), int), np.zeros((60, 60, 3), np.uint8))
    maps = np.array([[[1.2, -0.9, 150], [0.9, 1.2, 100]]], np.float32)
    direct = drawn(Landscapes((336, 336)), lambda pixels, number: collage.draw(pixels, number, maps), NUMBERS[:16])
    stored = jax.vmap(lambda index: collage.draw(pictures(336, 16), index, maps))(np.arange(16))
    assert difference(shrunk(direct, 2), shrunk(np.asarray(stored), 2)) < 2.5


def test_no_layout_is_common():
    """The mean picture explains little of the others, and the strongest edge is found at many heights and slopes."""
    grey = shrunk(pictures(96), 4).mean(axis=-1)
    grey -= grey.mean(axis=(1, 2), keepdims=True)
    assert grey.mean(axis=0).var() < 0.3 * grey.var()
    edges = abs(np.diff(shrunk(pictures(96), 2), axis=1)).sum(axis=-1)
    y, x = np.indices(edges.shape[1:])
    slopes = np.linspace(-0.3, 0.3, 7)
    along = np.stack([edges[:, (y + slope * (x - 23.5)).round().astype(int).clip(0, 46), x] for slope in slopes], 1)
    slope, height = np.divmod(along.sum(axis=-1).reshape(len(edges), -1).argmax(axis=1), 47)
    assert np.bincount(slope).max() < 0.35 * len(slope) and np.bincount(height // 8).max() < 0.35 * len(height)


def test_up_can_be_told_from_down():
    """Even by a linear rule on the colour and the roughness of bands, learnt from half of the pictures."""
    images = pictures(96).astype(float)
    rough = abs(np.diff(images, axis=2)).mean(axis=2)
    bands = np.concatenate([images.mean(axis=2), np.log1p(rough)], axis=-1).reshape(-1, 8, 12, 6).mean(axis=2)
    clues = (bands - bands[:, ::-1])[:, :4].reshape(len(bands), -1)
    rule = np.linalg.lstsq(clues[:256], np.ones(256))[0]
    assert (clues[256:] @ rule > 0).mean() > 0.9
    assert abs(images - images[:, ::-1, ::-1]).mean(axis=(1, 2, 3)).min() > 8


@pytest.mark.parametrize(("count", "least"), [(2, 6), (3, 4), (4, 3), (8, 0.5)])
def test_pieces_are_distinct(count, least):
    side = 96 // count
    pieces = pictures(96).reshape(-1, count, side, count, side * 3).swapaxes(2, 3).reshape(512, count**2, -1)
    pieces = pieces.astype(np.int16)
    assert min(abs(pieces[:, at, None] - pieces[:, :at]).mean(axis=-1).min() for at in range(1, count**2)) > least


def test_closest_zoom_finds_detail():
    env = unsplit("zoom_in_puzzle/hard")
    states = fresh(env, 128)
    frames = np.asarray(jax.jit(jax.vmap(env.render))(states))
    views = frames.reshape(128, 224, 6, 224, 3)[np.arange(128), :176, 1 + np.argmax(states.task.order, axis=1)]
    edges = (abs(np.diff(shrunk(views, 4), axis=1)).max(axis=-1) > 6).mean(axis=(1, 2))
    assert edges.min() > 0.02 and np.median(edges) > 0.3


@functools.cache
def colour_instances(level="hard", **options):
    task = unsplit(f"colorization/{level}", resolution=80, **options).task
    return task, jax.device_get(jax.jit(jax.vmap(task.generate))(keys(2048)))


def test_target_colour_is_the_photos_and_can_be_read_from_around_the_ring():
    task, state = colour_instances()
    photos = drawn(Landscapes((224, 224), colourful=True), lambda pixels, number: pixels[number], state.photo[:128])
    (x, y), index = (state.point[:128] // 3).T, np.arange(128)
    hue, saturation, value = to_hsv(photos[index, y, x])
    np.testing.assert_array_equal([2 * hue, saturation, value], np.array(state[3:6])[:, :128])
    assert state.target_saturation.min() >= 20 and 40 <= state.point.min() <= state.point.max() < 672 - 40

    angles = np.linspace(0, 2 * np.pi, 32)[:, None]
    x, y = ((at + 23 * wave(angles)).round().astype(int).clip(0, 223) for at, wave in ((x, np.cos), (y, np.sin)))
    guess = to_hsv(np.median(photos[index, y, x], axis=0))
    turn = (2 * (guess[0] - hue) + 180) % 360 - 180
    assert (np.hypot(2 * turn, guess[1] - saturation) <= task.threshold).mean() > 0.95


def test_point_keeps_to_the_range_of_brightness():
    values = colour_instances(min_brightness=60, max_brightness=140)[1].value
    assert np.median(colour_instances()[1].value) > 160 and ((values > 45) & (values < 155)).mean() > 0.75


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_no_fixed_colour_wins_more_than_its_share_of_the_wheel(level):
    """Nor does one chosen for the brightness, which the wheel shows, win much more. The presets share their points."""
    state, threshold = colour_instances()[1], make(f"colorization/{level}").task.threshold
    hues, saturations = np.mgrid[0:360:10, 0:256:16].reshape(2, -1, 1)
    turns = (state.target_hue - hues + 180) % 360 - 180
    wins = np.hypot(2 * turns, state.target_saturation - saturations) <= threshold
    share = threshold / 360  # The hue may be off by half of the threshold, either way.
    is_bright = state.value > np.median(state.value)
    assert wins.mean(axis=1).max() < share + 0.05
    assert max(wins[:, is_bright].mean(axis=1).max(), wins[:, ~is_bright].mean(axis=1).max()) < share + 0.13


def forget_tasks(monkeypatch):
    monkeypatch.setattr(registry, "_PRESETS", {})
    monkeypatch.setattr("gymnasium.envs.registration.registry", {})


@pytest.fixture
def released(monkeypatch):
    """The example as it was released, which reads the bank's arrays itself."""
    forget_tasks(monkeypatch)
    return runpy.run_path(str(ROOT / "tests/plugins/released_photo_task.py"))


def test_released_example_is_endless_and_draws_as_the_present_one(released, monkeypatch):
    batch = vg.Batch(unsplit("upright/easy", resolution=32), 64)

    @jax.jit
    def play(batch):
        def once(state, _):
            state, step = batch.step(state, batch.oracle(state))
            return state, (state.episodes.task.photo, step.observation, step.reward)

        return jax.lax.scan(once, batch.reset(jax.random.key(0))[0], length=40)

    state, (photos, frames, rewards) = play(batch)
    assert len(np.unique(photos)) >= rewards.sum() > 500
    assert len(set(rows(frames[-1]))) == 64 and not any(map(is_magenta, frames[-1]))
    forget_tasks(monkeypatch)
    runpy.run_path(str(ROOT / "examples/photo_task.py"))
    env = unsplit("upright/easy", resolution=32)
    assert_same(env.render(env.from_init_state(batch.env.to_init_state(one(state.episodes, 0)))), frames[-1, 0])


def fitted(released, view, **fit):
    task = dataclasses.dataclass(frozen=True)(type("Fitted", (released["Upright"],), {"fit": vg.PhotoFit(**fit)}))
    renderer = type("FittedRenderer", (released["UprightRenderer"],), {"bank_view": view})
    vg.register("fitted", task, renderer, released["UprightSolver"], released["UprightNarrator"], easy={})
    return unsplit("fitted/easy").task


@pytest.mark.parametrize(
    ("framing", "view", "shown"),
    [("crop", (24, 40), (24, 40)), ("letterbox", (24, 40), (24, 24)), ("pad", (680, 700), (672, 672))],
)
def test_framing_treats_a_landscape_as_a_square_photo(released, framing, view, shown):
    task = fitted(released, view, framing=framing)
    picture, some = jax.jit(lambda bank: (bank.arrays["pixels"][7], bank.arrays["pixels"][7, jnp.arange(9), 5]))(
        task.bank
    )
    lit = np.asarray(picture).any(axis=-1)
    assert lit.shape == view and lit[: shown[0], : shown[1]].all() and lit.sum() == np.prod(shown)
    assert_same(some, picture[:9, 5])
    assert task.find_photo("landscape3-7") == (7, [672, 672])


def test_task_that_needs_larger_photos_is_told_so(released):
    with pytest.raises(ValueError, match=r"at least 700 pixels.*sample_dir"):
        fitted(released, (32, 32), min_side=700)
