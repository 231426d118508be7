"""Whatever a checkpoint accepts comes back as it was, and a folder that is a URL is never taken for a path."""

import collections
import enum
import json
import shutil
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from helpers import make
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import visgym_jax as vg
from visgym_jax.checkpoints.steps import BucketSteps

Pair = collections.namedtuple("Pair", ["left", "right"])
DTYPES = ["bool", "int8", "uint32", "int64", "uint64", "float16", "float32", "float64", "complex64", "complex128"]
NARROW = [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4]

shapes = hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=2)
arrays = hnp.arrays(st.sampled_from(DTYPES), shapes)
leaves = st.one_of(
    arrays,
    arrays.map(jax.device_put),
    st.sampled_from(DTYPES).flatmap(lambda dtype: hnp.from_dtype(np.dtype(dtype))),
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.complex_numbers(), st.text(), st.binary()),
)
names = st.text("a./%0 '\né", max_size=3)
trees = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.builds(Pair, inner, inner),
        *(st.dictionaries(keys, inner, max_size=3) for keys in (names, st.integers(), st.tuples(names))),
    ),
    max_leaves=12,
)


@pytest.fixture(scope="module")
def batch():
    return vg.Batch(make("maze_2d/easy"), 2)


def facts(tree):
    def of(leaf):
        if not hasattr(leaf, "dtype"):
            return type(leaf), hex(leaf) if type(leaf) is int else repr(leaf)
        data = jax.random.key_data(leaf) if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf
        return type(leaf), leaf.dtype, leaf.shape, getattr(leaf, "weak_type", None), repr(np.asarray(data).tolist())

    return jax.tree.structure(tree), list(map(of, jax.tree.leaves(tree)))


def blank(leaf):
    if not hasattr(leaf, "dtype") or isinstance(leaf, np.generic):
        return type(leaf)()
    return np.zeros_like(leaf) if isinstance(leaf, np.ndarray) else jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)


def round_trip(batch, tree, like):
    with tempfile.TemporaryDirectory() as folder:
        vg.save_checkpoint(folder, 1, batch, tree)
        return vg.restore_checkpoint(folder, batch, like)[2]


@settings(max_examples=15)
@given(trees)
@example({"a.b": np.ones(1), "a": {"b": np.zeros(1), "": 1}, "a/b": 2, "": {"": 3}, "%": 4, "..": 5, ".zarray": 6})
@example([None, {}, [], (), "", np.zeros((0, 3))])
@example(np.random.default_rng(0).bit_generator.state | {"huge": -(10**5000), "halves": "\ud83d\ude00", "zero": -0.0})
def test_any_tree_comes_back_equal(batch, tree):
    assert facts(round_trip(batch, tree, jax.tree.map(blank, tree))) == facts(tree)


@pytest.mark.parametrize("committed", [False, True])
def test_keys_narrow_dtypes_and_weak_types_come_back(batch, committed):
    keys = [jax.random.key(3), jax.random.split(jax.random.key(4, impl="rbg")), jax.random.split(jax.random.key(5), 0)]
    tree = [*keys, jax.random.PRNGKey(6), jnp.asarray(0.5), jnp.full(2, 3), jnp.zeros((2, 0))]
    tree = jax.device_put(tree + [jnp.ones(3, dtype) for dtype in NARROW], jax.devices()[0] if committed else None)
    on_host = [np.ones(3, dtype) for dtype in NARROW] + [np.ones(1, jnp.bfloat16)[0], np.eye(3)[::-1, 1:].T]
    back = round_trip(batch, (tree, on_host), (tree, on_host))
    assert facts(back) == facts((tree, on_host)) and {leaf.committed for leaf in back[0]} == {committed}


@pytest.mark.parametrize(
    "odd",
    [
        {1, 2},
        np.array(["a"]),
        np.ones(2, ">f4"),
        np.datetime64("2020"),
        np.ma.masked_equal([1, 2], 1),
        enum.IntEnum("Phase", "WARM").WARM,
        collections.OrderedDict({1: 0, "1": 0}),
        {object(): 1},
    ],
)
def test_what_would_change_is_refused_before_anything_is_written(batch, odd, tmp_path):
    with pytest.raises(ValueError, match=r"Cannot save tree\['odd'\]"):
        vg.save_checkpoint(tmp_path / "run", 1, batch, {"odd": odd})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("recorded", [True, False])
def test_nothing_is_cast_or_reshaped(batch, recorded, tmp_path):
    tree = {"w": np.float32([0.5, 300]), "on.device": jnp.ones((2, 3)), "best": 0.75, "mean": np.float32(0.1)}
    tree |= {"loss": jnp.float32(2.5), "key": jax.random.key(1)}
    vg.save_checkpoint(tmp_path, 1, batch, tree)
    if not recorded:  # As earlier releases wrote it.
        about = json.loads((tmp_path / "1/about/metadata").read_text())
        del about["leaves"]
        shutil.rmtree(tmp_path / "1")
        with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            items = {"tree": ocp.args.StandardSave({"tree": tree}), "about": ocp.args.JsonSave(about)}
            checkpointer.save(tmp_path / "1", args=ocp.args.Composite(**items))

    first = tree | {
        "best": 0,
        "mean": np.float64(0),
        "loss": 0,
        "on.device": np.zeros((2, 3)),
        "key": jax.random.key(0),
    }
    assert facts(vg.restore_checkpoint(tmp_path, batch, first)[2]) == facts(tree)
    for name, like in [
        ("w", np.zeros(2, np.int8)),
        ("w", np.zeros(3, np.float32)),
        ("w", 0.0),
        ("w", None),
        ("on.device", jnp.ones((2, 3), jnp.bfloat16)),
        ("on.device", jnp.ones((3, 2))),
        ("best", np.zeros(1)),
        ("key", jax.random.key(0, impl="rbg")),
    ]:
        with pytest.raises(ValueError, match=f"does not fit: .*'{name}'"):
            vg.restore_checkpoint(tmp_path, batch, tree | {name: like})


def test_wide_arrays_are_not_narrowed_when_x64_is_off(batch, tmp_path):
    with jax.enable_x64():
        vg.save_checkpoint(tmp_path, 1, batch, jnp.float64(0.1))
    with pytest.raises(ValueError, match="needs jax_enable_x64"):
        vg.restore_checkpoint(tmp_path, batch, jnp.float32(0))


def test_a_url_never_becomes_a_local_folder(batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for url in ("memory://bucket/run", type(tmp_path)("memory://bucket/run")):
        with pytest.raises(ValueError, match="Orbax cannot keep"):
            vg.save_checkpoint(url, 1, batch, 1)
        with pytest.raises(ValueError, match="Orbax cannot keep"):
            vg.restore_checkpoint(url, batch, 1)
    vg.save_checkpoint((tmp_path / "my run").as_uri(), 1, batch, 5)
    assert [path.name for path in tmp_path.iterdir()] == ["my run"]
    assert vg.restore_checkpoint("my run", batch, 0)[::2] == (1, 5)

    shutil.copytree("my run", tmp_path / "memory:/bucket/run")
    with pytest.raises(ValueError, match="are in the local folder"):
        vg.restore_checkpoint("memory://bucket/run", batch, 0)


def test_a_folder_that_orbax_takes_for_a_pattern_is_refused(batch, tmp_path):
    with pytest.raises(ValueError, match="square brackets"):
        vg.save_checkpoint(tmp_path / "run [1]", 1, batch, 5)


def test_in_a_bucket_a_step_counts_once_it_is_committed(batch, tmp_path, monkeypatch):
    monkeypatch.setattr("visgym_jax.checkpoints.steps_in", BucketSteps)
    for step in (1, 2, 3):
        vg.save_checkpoint(tmp_path, step, batch, step)
    (tmp_path / "3/commit_success.txt").unlink()
    assert vg.restore_checkpoint(tmp_path, batch, 0)[::2] == (2, 2)
    vg.save_checkpoint(tmp_path, 3, batch, 30, keep=1)
    assert [path.name for path in tmp_path.iterdir()] == ["3"]
    assert vg.restore_checkpoint(tmp_path, batch, 0)[::2] == (3, 30)
