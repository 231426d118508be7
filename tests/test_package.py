import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT


def python(*args, cwd, **variables):
    result = subprocess.run(
        [sys.executable, *args], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_import_starts_nothing_and_writes_nothing(tmp_path):
    code = """
import sys, visgym_jax
from jax._src import xla_bridge
print(xla_bridge.backends_are_initialized(), [name for name in ("numba", "mujoco", "kernels") if name in sys.modules])
"""
    assert python("-c", code, cwd=tmp_path, VISGYM_JAX_CACHE=str(tmp_path)).strip() == "False []"
    assert not list(tmp_path.iterdir())


def test_wheel_draws_every_task_from_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "out", "*.egg-info")
    )
    python("-c", "import setuptools.build_meta as meta; meta.build_wheel('..')", cwd=source)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["visgym_jax"]

    code = """
import sys, jax, visgym_jax as vg
for task_id in vg.task_ids()[::2]:
    env = vg.make(task_id, **({"num_generated": 2} if vg.registry.describe(task_id).rules.Source else {}))
    assert env.render(env.reset(jax.random.key(0))).std() > 10
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("visgym_jax")), sep="\\n")
"""
    files = python("-c", code, cwd=tmp_path, PYTHONPATH=str(site), XLA_FLAGS="").splitlines()
    assert len(files) > 40 and all(file.startswith(str(site)) for file in files)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/chat.md", "docs/gymnasium.md", "docs/data.md", "docs/training.md"]
)
def test_snippets_in_the_docs_run(page, tmp_path):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    (tmp_path / "snippets.py").write_text("\n".join(snippets))
    python("snippets.py", cwd=tmp_path)


@pytest.mark.parametrize("example, words", [("own_task.py", "red mark"), ("own_loop.py", "Went on from step 2")])
def test_examples_run(example, words, tmp_path):
    assert words in python(str(ROOT / "examples" / example), cwd=tmp_path)


def test_benchmark_reports_every_figure(tmp_path):
    arguments = ["maze_2d/easy", "--seconds", "0.05", "--largest", "16", "--out", str(tmp_path)]
    printed = python("-m", "benchmarks.speed", *arguments, cwd=ROOT)
    (row,) = json.loads((tmp_path / "speed.json").read_text())["rows"]
    assert row["share_of_fill"] == pytest.approx(row["steps_per_second"] * 225 * 225 * 3 / row["fill_rate"])
    assert f"{row['without_pixels']:,.0f}" in printed and "times the reference" in printed
    assert [point["num_envs"] for point in row["sweep"]] == [1, 16] and (tmp_path / "scaling.png").exists()
