"""Which device each interface uses, tried on the stand-ins for a GPU that `plugins/jax_plugins/stand_in.py` has."""

import jax
import pytest
import typer
from helpers import ROOT, mesh_folder, python, run, stand_in

import visgym_jax as vg
from visgym_jax.cli import app


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "kind", "platforms"),
    [
        ("beside_pytorch", "untouchable", ""),
        ("beside_jax", "working", ""),
        ("without_a_cpu", "working", "rocm"),
        ("with_a_broken_gpu", "forbidden", ""),
    ],
)
def test_host_side_interfaces(program, kind, platforms, tmp_path):
    mesh_folder(tmp_path / "meshes", 3)
    python(ROOT / "tests/on_a_stand_in.py", program, cwd=tmp_path, **stand_in(kind, platforms))


def test_only_the_commands_that_play_batches_may_start_the_gpu(monkeypatch):
    """`test_demos.py` shows what the setting does in a new process."""
    settings, pinned = {}, set()
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    for name in (commands := set(typer.main.get_command(app).commands)):
        run(name, "--help")
        if settings.pop("jax_platforms", None) == "cpu":
            pinned.add(name)
    assert commands - pinned == {"rollout", "train"}


def test_vector_env_runs_on_the_device_that_is_named():
    vector = vg.VectorEnv("jigsaw/easy", 2, device="cpu:1", num_generated=2, resolution=64)
    assert {leaf.device for leaf in jax.tree.leaves(vector.batch)} == {jax.devices()[1]}
    for name, message in [
        ("cpu:2", "no device 'cpu:2'"),
        ("cuda", "extra cuda"),
        ("cpu:x", "such as"),
        (0, "no device"),
    ]:
        with pytest.raises(ValueError, match=message):
            vg.VectorEnv("maze_2d/easy", 2, device=name)
