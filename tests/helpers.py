import functools
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import visgym_jax as vg
from visgym_jax.checking.contract import fresh  # noqa: F401
from visgym_jax.cli import app
from visgym_jax.registry import describe

ROOT = Path(__file__).resolve().parents[1]
COMMAND = "from visgym_jax.cli import app; app()"
TASK_IDS = vg.task_ids()
TASKS = sorted({task_id.split("/")[0] for task_id in TASK_IDS})


def reference_file(path):
    """The reference's frames and photos cannot be redistributed, so they are read from beside the checkout."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs ../shared/{path}, which is not part of the repository")
    return found


def reference_frame(task):
    return np.asarray(Image.open(reference_file(f"frames/{task}.png")).convert("RGB"))


def small_bank(task_id):
    return {"num_generated": 24} if describe(task_id).rules.Source else {}


def unsplit(task_id, **options):
    """Draws from both splits, as the reference does, and as a test on a few files needs."""
    return vg.make(task_id, **{"split": None} | options)


@functools.cache
def make(task_id, **options):
    return unsplit(task_id, **small_bank(task_id) | options)


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def one(states, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], states)


def rows(tree):
    """One hashable value for each entry along the first axis."""
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]
    return [b"".join(leaf[index].tobytes() for leaf in leaves) for index in range(len(leaves[0]))]


def assert_same(first, second):
    assert jax.tree.structure(first) == jax.tree.structure(second)
    jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), *jax.device_get((first, second)))


def assert_holds(new, old, tolerance=1e-4):
    """That `new` has all that `old` has. A later release may add fields."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(new[name], value, tolerance)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert new == (pytest.approx(old, abs=tolerance, rel=tolerance) if isinstance(old, float) else old)


def play(env, state, moves):
    """The last state and step, after moves that must all be accepted."""
    for move in moves:
        state, step = env.step(state, env.text.parse(env.text.format(move)))
        assert step.outcome == vg.Outcome.OK, move
    return state, step


def assert_share(hits, expected_hits, expected_total):
    """That a share agrees with one that was itself measured on a sample, to four standard errors."""
    hits = np.asarray(hits)
    pooled = (hits.sum() + expected_hits) / (hits.size + expected_total)
    error = np.sqrt(pooled * (1 - pooled) * (1 / hits.size + 1 / expected_total))
    assert abs(hits.mean() - expected_hits / expected_total) <= 4 * error


def assert_uniform(values, count):
    """A chi-squared test, at four standard deviations, that `count` different values are equally likely."""
    _, seen = np.unique(np.asarray(values), axis=0, return_counts=True)
    assert len(seen) == count
    assert ((seen - seen.mean()) ** 2 / seen.mean()).sum() < count - 1 + 4 * np.sqrt(2 * count) + 4


def noise_photo(path, seed, size=(64, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC).save(path)
    return path


def photo_folder(folder, count, first_seed=0):
    for index in range(count):
        noise_photo(folder / f"{index:03}.png", first_seed + index)
    return folder


def mesh_folder(folder, count):
    import trimesh

    folder.mkdir(exist_ok=True)
    for index in range(count):
        trimesh.creation.box((1, 2, 3 + index)).export(folder / f"{index}.glb")
    return folder


def resident_names(env):
    """The names of the files that new episodes are made from."""
    entries = map(env.bank.entry, env.bank.choices[: int(env.bank.num_choices)].tolist())
    return [items.name(number) for items, number in entries]


def is_magenta(frame):
    return (np.asarray(frame) == (255, 0, 255)).all(axis=-1).mean() > 0.5


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def assert_alike(first, second):
    """For pictures from float32 kernels, in which a sample on an outline may fall either way."""
    assert np.shape(first) == np.shape(second)
    assert (np.abs(np.asarray(first, int) - np.asarray(second)).max(axis=-1) > 2).mean() < 0.002


def run(*args, **kwargs):
    return CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False, **kwargs)


def bank_flags(task_id):
    return [text for name, value in small_bank(task_id).items() for text in ("--option", f"{name}={value}")]


def python(*args, cwd, **variables):
    result = subprocess.run(
        [sys.executable, *args], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def stand_in(kind, platforms=""):
    """The variables for a process in which JAX finds a stand-in for a GPU, of a kind that its plugin describes."""
    path = os.pathsep.join(filter(None, [str(ROOT / "tests/plugins"), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "STAND_IN": kind, "JAX_PLATFORMS": platforms}
