"""`visgym-jax check`. `test_docs.py` runs it on a real task, which must pass."""

import ast
import dataclasses
import json
import os
import platform
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import COMMAND, ROOT, make, run, stand_in
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg
from visgym_jax.checking.comparison import compare
from visgym_jax.checking.isolation import WorkerError, isolated
from visgym_jax.checking.privacy import public_options, public_text
from visgym_jax.checking.records import Machine, Report, Row, Timing
from visgym_jax.checking.table import markdown
from visgym_jax.checking.timing import Loop
from visgym_jax.checking.tolerances import unlike_values
from visgym_jax.host.workers import pack_tasks


def tampered(env, role, method, change):
    """`env`, in which `change` is applied to the results of one method of its task, renderer or solver."""
    base = getattr(env.parts, role)
    changed = type(base.__name__, (base,), {method: lambda *args: change(getattr(base, method)(*args))})
    rules = changed(**env.rules.options) if role == "task" else env.rules
    return dataclasses.replace(env, rules=rules, parts=dataclasses.replace(env.parts, **{role: changed}))


def failures(reference, candidate):
    return {part: each.array for part, each in compare(reference, candidate, 4).items() if not each.passed}


def test_a_wrong_step_and_one_wrong_level_are_caught_and_blamed_on_nothing_else():
    env = make("maze_2d/easy", resolution=36)
    wrong = tampered(env, "renderer", "draw", lambda frame: frame.at[7, 9, 1].add(1))
    wrong = tampered(wrong, "task", "apply", lambda result: (result[0], 0))  # Walls no longer refuse a move.
    assert failures(env, wrong).keys() == {"steps", "frames"}


@pytest.mark.slow
def test_the_arms_engines_may_differ_in_their_rates_but_not_in_where_things_are():
    env = tampered(make("fetch_reach/easy", resolution=64), "renderer", "draw", jnp.zeros_like)

    def shifted(name):
        def change(result):
            arm, reason = result
            return arm._replace(bodies=arm.bodies._replace(**{name: getattr(arm.bodies, name) + 0.01})), reason

        return tampered(env, "task", "apply", change)

    assert not failures(env, shifted("velocities"))
    assert failures(env, shifted("positions"))["steps"].endswith("bodies.positions")


def test_timing_refuses_frames_that_do_not_show_their_states(monkeypatch):
    monkeypatch.setattr(vg.Batch, "_frames", lambda batch, *_: jnp.zeros((4, *batch.env.frame_shape), jnp.uint8))
    with pytest.raises(RuntimeError, match="Slot 0 of maze_2d/easy does not show its state"):
        Loop(vg.Batch(make("maze_2d/easy", resolution=36), 4)).measure(0.001)


@given(st.floats(-100, 100, width=32), st.integers(-(2**31), 2**31 - 2))
def test_real_numbers_may_be_rounded_and_integers_may_not(real, whole):
    others = np.array([real, real + 0.004, real + 360, real + 0.02, np.nan, np.inf], np.float32)
    assert unlike_values(np.full(6, real, np.float32), others).tolist() == [False] * 3 + [True] * 3
    assert unlike_values(np.full(2, whole, np.int32), np.array([whole, whole + 1], np.int32)).tolist() == [False, True]
    assert unlike_values(others[4:], others[4:]).tolist() == [True, False]


FAULTY_TASKS = """
import os, signal
from own_task import *

class Wrong(Pouring):
    def generate(self, key):
        levels = super().generate(key)
        return levels._replace(mark=levels.mark // (1 + (self.kernels == "jax")))

class WrongSolver(PouringSolver):
    def oracle(self, state, moves_left):
        return super().oracle(state._replace(mark=state.mark + (self.task.kernels == "jax")), moves_left)

    def distance(self, state):
        return super().distance(state) + 0.1 * (self.task.kernels == "jax")

class Killed(Pouring):
    def generate(self, key):
        os.kill(os.getpid(), signal.SIGKILL)

vg.register("a_killed", Killed, PouringRenderer, PouringSolver, PouringNarrator)
vg.register("b_wrong", Wrong, PouringRenderer, WrongSolver, PouringNarrator)
"""


@pytest.mark.slow
def test_command_carries_on_past_tasks_that_fail(tmp_path):
    """The stand-in is the only platform that is named, so the command has to add the CPU."""
    (tmp_path / "own_task.py").write_text((ROOT / "examples/own_task.py").read_text())
    (tmp_path / "faulty.py").write_text(FAULTY_TASKS)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 580.1.2\necho 580.1.2\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    tasks = ["a_killed/easy", "b_wrong/easy", "jigsaw/easy"]
    flags = ["--option", f"sample_dir={tmp_path}/my photos", "--option=resolution=64", "--seconds=0.01", "--out=out"]
    variables = os.environ | stand_in("working", "rocm") | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-c", COMMAND, "--import", "faulty", "check", *tasks, *flags]
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 1 and "0 of 3 passed" in result.stdout, result.stderr

    stored, table = ((tmp_path / "out" / name).read_text() for name in ("check.json", "check.md"))
    report = json.loads(stored)
    killed, wrong, raised = report["rows"]
    assert "ran out of memory" in killed["cause"] and "'<path>' does not exist" in raised["cause"]
    unlike = {part for part, each in wrong["differences"].items() if each["share"]}
    assert unlike == {"instances", "steps", "oracle", "distance"} and "task.mark in instances" in wrong["cause"]
    assert f"| b_wrong/easy | {wrong['with_pixels']['steps_per_second']:,.0f} |" in table
    assert wrong["without_pixels"]["compile_seconds"] > 0 and "% | 0 | **Failed.** Unlike the CPU" in table
    assert (report["version"], report["machine"]["driver"]) == (1, "580.1.2") and "jaxlib 0." in table
    assert "no accelerator" in table and table.count("**Failed.**") == 3
    assert not any(private in stored + table for private in (tmp_path.name, "photos"))


def hang():
    yield time.sleep(600)


def test_work_that_hangs_is_stopped():
    with pytest.raises(WorkerError, match=r"stopped after 0\.01 s"):
        list(isolated(hang, pack_tasks([]), 0.01))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["maze2d"], "Did you mean"),
        (["--option", "resolutoin=64"], "Did you mean 'resolution'"),
        (["--option", "resolution=0"], "Invalid option"),
        (["--option", "kernels=auto"], "cannot be set"),
        (["--out", __file__], "File exists"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, args, message):
    result = run("check", "--out", tmp_path / "out", *args)
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "out").exists()


def test_table_of_an_unfinished_run_on_a_gpu_keeps_its_columns():
    facts = {"platform_version": "cuda 13000", "driver": "580.1", "system": "Linux", "cores": 8, "versions": {}}
    machine = Machine(platform="gpu", device="Tiny GPU", device_count=2, device_memory=6 * 10**9, **facts)
    rows = [Row(task="a/easy", cause="Out of\nmemory | at <path>")]
    table = markdown(Report(machine=machine, tasks=["a/easy", "b/easy"], options={}, num_envs=4096, rows=rows))
    for words in ("The Tiny GPU is compared", "Not yet checked: 1", "per second of 4,096", "cuda 13000, driver 580.1"):
        assert words in table
    assert r"| a/easy |  |  |  |  |  | **Failed.** Out of memory \| at \<path> |" in table


def test_table_says_which_engine_and_which_way_of_compiling_were_faster():
    facts = {"platform_version": "cuda 13000", "driver": None, "system": "Linux", "cores": 8, "versions": {}}
    machine = Machine(platform="gpu", device="Tiny GPU", device_count=1, device_memory=None, **facts)
    slow, fast = (Timing(steps_per_second=rate, compile_seconds=1) for rate in (1000, 2000))
    rows = [
        Row(task="a/easy", with_pixels=slow, in_one_graph=fast),
        Row(task="b/easy", with_pixels=fast, in_one_graph=slow, engines={"jax": slow, "warp": fast, "mujoco": slow}),
    ]
    table = markdown(Report(machine=machine, tasks=["a/easy", "b/easy"], options={}, num_envs=8, rows=rows))
    for words in ("a/easy: compile it as one graph", "b/easy: compile it as usual", 'b/easy: use `physics="warp"`'):
        assert words in table
    options = ast.literal_eval(table.split("compiler_options=")[1].split("`")[0])
    assert jax.jit(jnp.negative, compiler_options=options)(1) == -1  # XLA knows the option and its value.


@given(
    st.lists(st.text("xyzXYZ.-_é", max_size=5).map("secret{}".format), min_size=1, max_size=4), st.sampled_from("'\" ")
)
def test_no_path_or_name_is_left_in_a_cause(folders, quote):
    spaced, options = "/my secret/a secret", {"sample_dir": "/my secret/a secret", "resolution": 128}
    paths = [f"{start}/{'/'.join(folders)}" for start in ("", "~", spaced, os.path.expanduser("~"), "file://")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(platform, "node", lambda: "secrethost.example")
        patch.setenv("USER", "secretuser")
        text = " ".join(f"{quote}{word}{quote}" for word in [*paths, "SecretHost:80", "jax_secretuser"])
        public = public_text(f"maze_2d/easy in jit(step)/while: {text}", options)
    assert "secret" not in public.lower() and public.startswith("maze_2d/easy in jit(step)/while: ")
    assert public_options(options) == {"sample_dir": "<path>", "resolution": 128}
