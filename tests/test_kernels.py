import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

from visgym_jax.kernels import BACKDROP, SHARP, Collage, Shape, TileSheet, dots, shapes
from visgym_jax.kernels.colours import MISSING
from visgym_jax.kernels.tiles import numba_body
from visgym_jax.kernels.tiles.scene import Tiles

seeds = st.integers(0, 2**32 - 1)


def both(draw, *args):
    numba, definition = jax.jit(lambda *args: (draw(*args, kernels="auto"), draw(*args, kernels="jax")))(*args)
    assert_same(numba, definition)
    return np.asarray(numba)


def random_sheet(rng, largest):
    heights, widths = (rng.integers(0, largest, rng.integers(1, 6)).tolist() + [1] for _ in range(2))  # noqa: RUF005
    sprites = rng.integers(0, 256, (4, largest, largest, 3), np.uint8)[:, np.sort(rng.integers(largest, size=largest))]
    return TileSheet(list(sprites), [(heights[::-1], widths[::-1]), (heights, widths)]), sprites, heights, widths


@settings(max_examples=25)
@given(seeds, st.sampled_from([2, 7, 30, 150]))
def test_tiles_show_their_sprites(seed, largest):
    rng = np.random.default_rng(seed)
    sheet, sprites, heights, widths = random_sheet(rng, largest)
    grid = rng.integers(-2, 6, sheet.grid_shape)
    bands = [
        np.hstack([sprites[sprite, :height, :width] for sprite, width in zip(row, widths, strict=True)])
        for row, height in zip(grid.clip(0, 3), heights, strict=True)
    ]
    assert_same(both(sheet.draw, grid, 1), np.vstack(bands))


@given(seeds, st.integers(0, 63))
def test_rows_are_written_inside_the_output_at_any_alignment(seed, skew):
    rng = np.random.default_rng(seed)
    sheet, *_ = random_sheet(rng, 9)
    size = 3 * np.prod(sheet.frame_shape)
    grids, layouts = rng.integers(0, 4, (3, *sheet.grid_shape), np.int32), np.zeros(3, np.int32)
    outputs = []
    for start in (128, 128 + skew):
        memory = np.full(size + 400, 7, np.uint8)
        out = memory[start : start + size].reshape(3, *sheet.frame_shape)
        numba_body.draw(sheet.sheet, out, Tiles(grids, layouts))
        assert (memory[:start] == 7).all() and (memory[start + size :] == 7).all()
        outputs.append(out)
    assert_same(*outputs)


def random_collage(rng):
    panels = np.kron(rng.integers(BACKDROP, 3, (4, 5)), np.ones((5, rng.integers(1, 14)), int))
    panels[rng.random(panels.shape) < 0.02] = 2
    panels[0, 0] = 2
    backdrop = rng.integers(0, 256, (*panels.shape, 3), np.uint8)
    return Collage(panels, backdrop), panels, backdrop


def bilinear(photo, u, v):
    u, v = u.clip(0, photo.shape[1] - 1), v.clip(0, photo.shape[0] - 1)
    across, down = (
        np.maximum(0, 1 - abs(c[..., None] - np.arange(n))) for c, n in [(u, photo.shape[1]), (v, photo.shape[0])]
    )
    return np.einsum("yxr,yxc,rck->yxk", down, across, photo.astype(float), optimize=True)


@settings(max_examples=20)
@given(seeds, st.sampled_from([(2, 2), (9, 11), (40, 70)]))
def test_warp_is_bilinear_sampling(seed, size):
    """One panel is shifted, one scaled and one turned, three of the CPU body's ways. Each may leave the photo."""
    rng = np.random.default_rng(seed)
    collage, panels, expected = random_collage(rng)
    photos, photo = rng.integers(0, 256, (3, *size, 3), np.uint8), rng.integers(3)
    shifted = np.c_[np.eye(2), rng.integers(-3, 6, 2)]
    scaled = np.c_[np.diag(rng.uniform(-0.3, 2, 2)), rng.uniform(-5, 5, 2)]
    maps = np.array([shifted, scaled, rng.uniform(-1, 1, (2, 3)) * [1, 1, 20]], np.float32)
    y, x = np.indices(panels.shape)
    expected = expected.astype(float)
    for panel in range(3):
        u, v = np.tensordot(maps[panel], [x, y, np.ones_like(x)], 1)
        expected[panels == panel] = bilinear(photos[photo], u, v)[panels == panel]
    assert np.abs(both(collage.draw, photos, photo, maps) - expected).max() < 3.3


@settings(max_examples=6)
@given(seeds)
def test_a_halved_panel_shows_the_means_of_four_pixels(seed):
    """The first panel ends at the photo's last byte, the second starts at its first, and the third overshoots."""
    rng = np.random.default_rng(seed)
    panels = np.tile(np.repeat([0, BACKDROP, 1, 2], [rng.integers(8, 40), 3, rng.integers(1, 30), 9]), (5, 1))
    photos, starts = rng.integers(0, 256, (1, 13, 83, 3), np.uint8), np.diff(panels[0], prepend=9).nonzero()[0]
    corners = [(83 - 2 * starts[1], 3), (-2 * starts[2], 0), (84 - 2 * panels.shape[1], 4)]
    maps = np.array([np.c_[2 * np.eye(2), np.add(corner, 0.5)] for corner in corners], np.float32)
    frame = both(Collage(panels, np.zeros((*panels.shape, 3), np.uint8)).draw, photos, 0, maps)
    means = photos[0, 3:, corners[0][0] :].reshape(5, 2, -1, 2, 3).mean(axis=(1, 3))
    assert abs(frame[:, : starts[1]] - means).max() <= 1


@settings(max_examples=10)
@given(seeds)
def test_a_whole_shift_keeps_its_panel_inside_the_photo(seed):
    rng = np.random.default_rng(seed)
    collage, panels, expected = random_collage(rng)
    photos, shifts = rng.integers(0, 256, (2, 23, 70, 3), np.uint8), rng.integers(-30, 30, (3, 2))
    for panel in np.unique(panels[panels != BACKDROP]):
        y, x = np.nonzero(panels == panel)
        right, down = np.clip(shifts[panel], (-x.min(), -y.min()), (69 - x.max(), 22 - y.max()))
        expected[y, x] = photos[1, y + down, x + right]
    assert_same(both(collage.draw, photos, 1, shifts), expected)
    with pytest.raises(ValueError, match="Photos of 2 x 2 are too small"):
        collage.draw(photos[:, :2, :2], 1, shifts)


def test_wild_maps_and_missing_photos_are_safe():
    rng = np.random.default_rng(0)
    collage, panels, _ = random_collage(rng)
    photos = jnp.asarray(rng.integers(0, 200, (2, 20, 20, 3), np.uint8))
    draw = jax.jit(lambda *args: (collage.draw(photos, *args), collage.draw(photos, *args, kernels="jax")))
    wild = [0, 0, 0, 1, 1, 0.5, np.nan, np.inf, -np.inf, 1e30, 32767, -32768, 900]
    for _ in range(300):
        assert_same(*draw(1, rng.choice(wild, (3, 2, 3)).astype(np.float32)))
    for missing in (-1, 2):
        frame, definition = draw(missing, np.zeros((3, 2, 3), np.float32))
        assert_same(frame, definition)
        assert_same((frame == np.array(MISSING)).all(-1), panels != BACKDROP)


@pytest.mark.parametrize("outer", [(0, None), (None, 0), (0, 0)])
def test_nested_vmap_over_scenes_and_banks(outer):
    rng = np.random.default_rng(1)
    collage, *_ = random_collage(rng)
    photos, shifts = rng.integers(0, 256, (2, 3, 30, 80, 3), np.uint8), rng.integers(0, 9, (2, 3, 2))

    def draw(photos, shifts, kernels):
        inner = jax.vmap(
            lambda photos, shifts, photo: collage.draw(photos, photo, shifts, kernels=kernels), (None, None, 0)
        )
        return jax.vmap(inner, (*outer, None))(photos, shifts, jnp.arange(3))

    both(draw, *(x if axis == 0 else x[0] for x, axis in zip((photos, shifts), outer, strict=True)))


def test_gains_dim_panels_and_the_backdrop():
    rng = np.random.default_rng(3)
    collage, panels, _ = random_collage(rng)
    photos, shifts, gains = (
        rng.integers(0, 256, (1, 30, 80, 3), np.uint8),
        np.zeros((3, 2), int),
        np.array([1, 0, 0.4, 0.7]),
    )
    plain = both(collage.draw, photos, 0, shifts)
    dimmed = both(lambda *args, kernels: collage.draw(*args, gains=gains, kernels=kernels), photos, 0, shifts)
    assert np.abs(dimmed - plain * gains[panels][..., None]).max() < 1


GROUND = TileSheet([np.full((40, 56, 3), (0, 0, 100), np.uint8)], [([40], [56])])


@functools.partial(jax.jit, static_argnums=1)
def paint(drawn, fixed):
    over = shapes(*(shape._replace(tint=tint, reach=reach) for shape, (tint, reach) in zip(drawn, fixed, strict=True)))
    return [GROUND.draw(jnp.zeros((1, 1), int), over=over, kernels=kernels) for kernels in ("auto", "jax")]


def painted(*drawn):
    numba, definition = np.array(paint(drawn, tuple((shape.tint, shape.reach) for shape in drawn)), int)
    assert np.abs(numba - definition).max() <= 1
    return numba


@given(st.floats(1, 6), st.floats(1, 10), st.floats(0.5, 5), st.floats(-7, 7), st.booleans())
def test_shapes_cover_their_area(radius, length, width, angle, capsule):
    radius, width = (radius, 0.0) if capsule else (0.0, width)
    cover = painted(Shape(27.3, 19.6, (255, 0, 0), radius, length, width, angle))[..., 0] / 255
    area = np.pi * radius**2 + 4 * length * (radius + width)
    assert cover.sum() == pytest.approx(area, rel=0.06, abs=0.6)
    assert np.tensordot(np.indices(cover.shape), cover) / cover.sum() == pytest.approx([19.6, 27.3], abs=0.25)


def test_a_colour_out_of_range_is_clipped():
    assert painted(Shape(4, 4, (255.6, -2, 300), 3))[4, 4].tolist() == [255, 0, 255]


@given(seeds)
def test_bodies_agree_on_any_shapes(seed):
    rng = np.random.default_rng(seed)
    x, y, radius, length, width, angle, thickness, dash, gap = rng.uniform(
        0, [[60], [45], [9], [40], [4], [7], [9], [9], [5]], (9, 3)
    )
    x[0] = rng.choice([x[0], -20, 1e5, 1e30, np.nan])
    dashed, visible = rng.random((2, 3)) < 0.7
    fields = x, y, rng.integers(0, 256, (3, 3)), radius, length, width, angle, thickness, dash, gap * dashed
    drawn = [Shape(*own, clip=(3, -5, 50, 99), visible=shown) for *own, shown in zip(*fields, visible, strict=True)]
    painted(drawn[0], drawn[1]._replace(tint=True), drawn[2]._replace(reach=7.5))


@given(st.floats(-9, 64), st.floats(-9, 48), st.floats(0, 6))
def test_a_reach_that_holds_the_shape_changes_nothing(x, y, radius):
    disc = Shape(x, y, (255, 255, 0), radius)
    assert_same(painted(disc._replace(reach=6)), painted(disc))


@jax.jit
def dotted(*scene):
    return [GROUND.draw(jnp.zeros((1, 1), int), over=dots(*scene), kernels=kernels) for kernels in ("auto", "jax")]


@given(seeds, st.sampled_from([0.0, 1.5, 2.0, 5.0, 13.0, 33.3, 1e9]))
def test_dots_cover_the_pixels_within_their_radius(seed, radius):
    rng = np.random.default_rng(seed)
    centres, size = rng.integers(-4, 60, (5, 2)), rng.integers(20, 70, 2)
    y, x = np.indices((40, 56))
    covered = np.zeros((40, 56), bool)
    for col, row in centres[((centres >= 0) & (centres < size)).all(axis=1)]:
        covered |= (np.hypot(x - col, y - row) <= radius) & (x < size[0]) & (y < size[1])
    for frame in dotted(centres, radius, 0x030201, size):
        assert_same(frame, np.where(covered[..., None], (1, 2, 3), (0, 0, 100)).astype(np.uint8))


def test_sharp_discs_order_tint_and_clip():
    y, x = np.indices((40, 56))
    disc = (x - 9) ** 2 + (y - 2) ** 2 <= 25
    first, second = (Shape(9, 2, colour, 5, sharpness=SHARP) for colour in [(255, 0, 0), (0, 255, 0)])
    assert_same(painted(first, second), np.where(disc[..., None], (0, 255, 0), (0, 0, 100)))
    assert_same(painted(first, second._replace(visible=False, x=np.inf))[..., 0], 255 * disc)
    assert_same(painted(first._replace(tint=True, clip=(0, 0, 9, 99)))[..., 0], 100 * (disc & (x < 9)))


def test_many_callers_at_once_and_inside_grad():
    rng = np.random.default_rng(2)
    sheet = TileSheet(list(rng.integers(0, 256, (4, 40, 40, 3), np.uint8)), [([40] * 5, [40] * 5)])
    grids = rng.integers(0, 4, (8, 64, 5, 5))
    draw = jax.jit(jax.vmap(sheet.draw))
    expected = [np.asarray(jax.vmap(lambda grid: sheet.draw(grid, kernels="jax"))(batch)) for batch in grids]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda index: (np.asarray(draw(grids[index % 8])) == expected[index % 8]).all(), range(24)))
    slope = jax.grad(lambda weight: weight * sheet.draw(jnp.asarray(grids[0, 0]))[7, 7, 0])(1.0)
    assert slope == expected[0][0, 7, 7, 0]
