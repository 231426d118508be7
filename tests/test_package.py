import shutil
import zipfile

import pytest
from helpers import ROOT, python


def test_import_starts_nothing_and_writes_nothing(tmp_path):
    code = """
import sys, visgym_jax
from jax._src import xla_bridge
print(xla_bridge.backends_are_initialized(), [name for name in ("numba", "mujoco", "kernels") if name in sys.modules])
"""
    assert python("-c", code, cwd=tmp_path, VISGYM_JAX_CACHE=str(tmp_path)).strip() == "False []"
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_wheel_draws_and_wins_every_task_from_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "out", "*.egg-info")
    )
    python("-c", "import setuptools.build_meta as meta; meta.build_wheel('..')", cwd=source)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["visgym_jax"]

    script = shutil.copy(ROOT / "tests/every_preset.py", tmp_path)
    as_for_users = {"XLA_FLAGS": "", "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    lines = python(script, "easy", cwd=tmp_path, PYTHONPATH=str(site), **as_for_users).splitlines()
    assert all(line.startswith("won ") for line in lines[:17])
    assert len(lines) > 60 and all(file.startswith(str(site)) for file in lines[17:])


def test_the_gpus_path_needs_no_private_interface_of_jax_or_numba(tmp_path):
    code = """
import sys, jax, jax._src.xla_bridge
sys.modules["jax.experimental.buffer_callback"] = sys.modules["numba"] = None
import visgym_jax as vg
env = vg.make("maze_2d/easy", kernels="jax", resolution=36)
print(env.render(env.reset(jax.random.key(0))).shape)
"""
    assert python("-c", code, cwd=tmp_path).strip() == "(36, 36, 3)"
