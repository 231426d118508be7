import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ROOT, assert_same, python
from hypothesis import given, settings
from hypothesis import strategies as st

from visgym_jax.kernels import Shape, TileSheet, shapes
from visgym_jax.runtime.indexing import followed
from visgym_jax.runtime.loops import unrolled
from visgym_jax.runtime.moves import row_buffer
from visgym_jax.runtime.sealing import sealed

DRAW_A_MESH = """
import jax, numpy as np, visgym_jax as vg
envs = [vg.make("mental_rotation_3d_objaverse/easy", num_generated=1, kernels=name) for name in ("auto", "jax")]
state = envs[0].reset(jax.random.key(0))
print(*(np.asarray(env.render(state)).sum() for env in envs))
"""


@pytest.mark.slow
def test_numba_cache_notices_an_edit_to_a_shared_formula(tmp_path):
    package = shutil.copytree(ROOT / "visgym_jax", tmp_path / "visgym_jax", ignore=shutil.ignore_patterns("*.nb[ic]"))

    def draw():
        *log, sums = python("-c", DRAW_A_MESH, cwd=tmp_path, NUMBA_DEBUG_CACHE="1").splitlines()
        return [int(total) for total in sums.split()], any("data saved" in line for line in log)

    before, compiled = draw()
    assert compiled and draw() == (before, False)

    formulas = package / "kernels/solids/formulas.py"
    formulas.write_text(formulas.read_text().replace("to_lamp + 137.0", "to_lamp + 37.0"))
    (numba, definition), _ = draw()
    assert abs(numba - definition) < abs(definition - before[1]) / 20


@pytest.mark.slow
def test_the_jax_path_imports_no_numba(tmp_path):
    """Each preset is lowered for CUDA. Only sliding_block's oracle searches on the host."""
    code = """
import sys, jax, visgym_jax as vg
key = jax.random.key(0)
for task_id in vg.task_ids():
    if task_id.endswith("easy"):
        few = {"num_generated": 2} if vg.registry.describe(task_id).rules.Source else {}
        env = vg.make(task_id, resolution=128, kernels="jax", **few)
        def play(env, key):
            state = env.reset(key)
            return env.render(state), None if "sliding" in task_id else (env.oracle(state), env.distance(state))
        jax.jit(play).trace(env, key).lower(lowering_platforms=("cuda",))
print("numba" in sys.modules)
vg.make("maze_2d/easy").reset(key)
print("numba" in sys.modules)
"""
    assert python("-c", code, cwd=tmp_path).split() == ["False", "True"]


@settings(max_examples=12)
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 2, 3, 4, 8]), st.integers(0, 2**32 - 1))
def test_frames_of_any_size_are_packed_in_any_number(height, width, count, seed):
    """The JAX bodies write whole words, which may end inside a row, a frame or the batch."""
    rng = np.random.default_rng(seed)
    sprites = rng.integers(0, 256, (5, height, width, 3), np.uint8)
    sheet, chosen = TileSheet(list(sprites), [([height], [width])]), rng.integers(0, 5, count)
    dots = rng.integers(0, (width, height), (count, 2))

    def draw(sprite, dot):
        over = shapes(Shape(*dot, (1, 2, 3), 0.4, sharpness=1e4))
        return sheet.draw(sprite.reshape(1, 1), over=over, kernels="jax")

    expected = sprites[chosen]
    expected[np.arange(count), dots[:, 1], dots[:, 0]] = 1, 2, 3
    assert_same(jax.jit(jax.vmap(draw))(chosen, dots), expected)


@given(st.lists(st.integers(1, 1300), min_size=1, max_size=20))
def test_a_row_is_drawn_within_one_page_wherever_the_allocator_stands(widths):
    for width, buffer in zip(widths, list(map(row_buffer, widths)), strict=True):
        assert buffer.size > 3 * width and buffer.ctypes.data // 4096 == buffer[-1:].ctypes.data // 4096


follow = jax.jit(followed, static_argnums=1)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 3, 4, 9, 10, 40]))
def test_links_are_followed_to_their_end(seed, most):
    rng = np.random.default_rng(seed)
    order = rng.permutation(most + 1)
    links, expected = np.full((2, most + 1), order[0], np.int32)
    for place in range(1, most + 1):  # Mostly one long chain.
        parent, cost = order[place - 1 if rng.random() < 0.97 else rng.integers(place)], rng.integers(4) << 16
        links[order[place]], expected[order[place]] = parent | cost, expected[parent] + cost
    assert_same(follow(links, most), expected)


def test_a_sealed_function_is_applied_to_each_element():
    first, second = np.random.default_rng(0).integers(0, 99, (2, 3, 5), np.uint32)

    def both(*operands):
        return sealed(lambda a, b: [jnp.where(a > b, a - b, a * b), a + b], *operands)

    expected = np.stack([np.where(first > second[0], first - second[0], first * second[0]), first + second[0]])
    assert_same(jax.jit(both)(first, second[0]), expected)
    assert_same(jax.jit(jax.vmap(both, (0, None), 1))(first, second[0]), expected)


def test_a_known_loop_is_written_out_for_a_gpu_alone():
    program = jax.jit(lambda digits: unrolled(lambda total, digit: 10 * total + digit, jnp.int32(0), digits))
    digits = np.array([4, 0, 9, 6], np.int32)
    assert program(digits) == 4096
    texts = [program.trace(digits).lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda")]
    assert ["while" in text for text in texts] == [True, False]
