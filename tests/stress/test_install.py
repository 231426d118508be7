"""Installs the last commit into clean environments, for each Python in $PYTHONS. It needs a package index.

The first of them gets the oldest JAX that the package allows, and any other the newest.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import ROOT

PYTHONS = os.environ.get("PYTHONS", sys.executable).split()
OLDEST_JAX = re.findall(r'"jax>=([\d.]+)', (ROOT / "pyproject.toml").read_text())[0]
WAYS = [(python, way) for python in PYTHONS for way in ("wheel", "git")]
# What does not depend on the way of installing, or on the versions, is tested in the first environment alone.
in_each, in_one = (pytest.mark.parametrize("home", x, indirect=True, ids="-".join) for x in (WAYS, WAYS[:1]))


def call(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def home(request):
    """A folder that every user can read, with the package and its required dependencies in `venv`."""
    python, way = request.param
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        call(python, "-m", "venv", folder / "venv")
        pip, source = [folder / "venv/bin/python", "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
        if way == "wheel":
            call(*pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
            (source,) = folder.glob("*.whl")
        call(*pip, "install", source, *[f"jax=={OLDEST_JAX}"] * (python == PYTHONS[0]))
        shutil.copy(ROOT / "tests/every_preset.py", folder)
        yield folder


def start(home, cache, ending="", **options):
    variables = {"HOME": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba"), "PATH": str(home / "venv/bin")}
    command = [home / "venv/bin/python", "-B", "every_preset.py", ending]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=home, env=variables, **pipes, **options)


def wins(process, home):
    """How many presets it won, and what it wrote to standard error."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    won = [line for line in printed.splitlines() if line.startswith("won ")]
    assert all(line.startswith(str(home)) for line in printed.splitlines()[len(won) :])
    return len(won), errors


@in_each
def test_required_dependencies_are_enough(home, tmp_path):
    assert wins(start(home, tmp_path), home) == (34, "")
    call(home / "venv/bin/visgym-jax", "rollout", "maze_2d/easy", "--num-envs", "4", cwd=tmp_path)
    assert (tmp_path / "out/episodes.gif").exists()


@in_one
def test_nothing_can_be_written(home):
    call("chmod", "-R", "a-w", home)
    try:  # Permissions do not bind root.
        count, errors = wins(start(home, home / "absent", user="nobody" if os.getuid() == 0 else None), home)
    finally:
        call("chmod", "-R", "u+w", home)
    assert (count, errors) == (34, "")  # Generated data is never cached, so there is nothing to warn of.


@in_one
def test_eight_processes_start_on_a_cold_cache(home, tmp_path):
    processes = [start(home, tmp_path, ("easy", "hard")[number % 2]) for number in range(8)]
    assert [wins(process, home) for process in processes] == [(17, "")] * 8
    assert wins(start(home, tmp_path), home) == (34, "")  # What they left is sound.


@in_one
def test_packages_with_the_names_of_our_folders_are_left_alone(home, tmp_path):
    python = home / "venv/bin/python"
    # The renderers package imports httpx and does not declare it.
    call(python, "-m", "pip", "--quiet", "install", "kernels", "renderers", "httpx")
    assert wins(start(home, tmp_path), home) == (34, "")
    code = "import kernels, renderers, visgym_jax.kernels.tiles; print(kernels.__file__, renderers.__file__)"
    assert [Path(file).parents[1].name for file in call(python, "-c", code, cwd=home).split()] == ["site-packages"] * 2
