"""The parts of `make audit-gpu` that need no GPU compiler."""

import jax
import pytest
from helpers import TASKS

from benchmarks.audit.__main__ import misses
from benchmarks.audit.budgets import BUDGETS
from benchmarks.audit.compiler import read_dump
from benchmarks.audit.machine_code import repetition
from benchmarks.audit.model import Launch
from benchmarks.audit.rounds import MARK, watching_loops


def test_every_task_has_a_budget_and_each_miss_is_named():
    assert sorted(BUDGETS) == TASKS
    row = {"task": "maze_2d/hard", "source": None, "open_loops": 1, "launches": 65, "ceiling": 13.9e6}
    assert not misses(row, is_standard=True)
    for worse, word in [({"open_loops": 2}, "loops"), ({"launches": 66}, "launches"), ({"ceiling": 13.8e6}, "ceiling")]:
        (miss,) = misses(row | worse, is_standard=True)
        assert word in miss
    scenes = row | {"task": "jigsaw/hard", "open_loops": 1, "ceiling": 5e6}
    assert not misses(scenes | {"source": "generated"}, True) and misses(scenes | {"source": "photos"}, True)


def test_a_launch_takes_as_long_as_its_slowest_limit():
    assert Launch("tiny", 3, 1, 1, 1).seconds == pytest.approx(6e-6)
    assert Launch("long", 1, 1, 50_000, 1).seconds == pytest.approx(1e-4)
    assert Launch("wide", 1, 132 * 128 * 1980, 1000, 1).seconds == pytest.approx(1e-3)
    assert Launch("copy", 1, 0, 0, 3_350_000_000).seconds == pytest.approx(1e-3)


def test_a_loop_inside_a_kernel_counts_as_often_as_it_runs():
    loop = """
        mov.b32 %r1, 0;
        $L__BB0_1:
        ld.global.b32 %r2, [%rd1];  // Unknown.
        add.s32 %r1, %r1, 2;
        setp.lt.u32 %p1, %r1, LIMIT;
        @%p1 bra $L__BB0_1;
        ret;
    """
    assert repetition(loop.replace("LIMIT", "2")) == 1
    assert repetition(loop.replace("LIMIT", "16")) == pytest.approx(1 + 7 * 5 / 7)


def test_launches_are_counted_through_loops(tmp_path):
    (tmp_path / "step.thunk_sequence.txt").write_text(
        "001: kWhile\n"
        "condition:\n"
        "  002: kKernel test grid: [1, 1, 1] threads: [1, 1, 1]\n"
        "  body:\n"
        "  003: kWhile\n"
        "    004: kKernel inner grid: [2, 1, 1] threads: [128, 1, 1]\n"
        "005: kCopy\n"
    )
    names = ["open", "test", "counted", "inner", "copy.1"]
    (tmp_path / "step.thunk_metadata.txt").write_text(
        "".join(f'annotation: "{name}"\n thunk_id: {number}\n' for number, name in enumerate(names, 1))
    )
    hlo = """
      %x = f32[8,2]{1,0} parameter(0)
      %open = (s32[]) while(%x), condition=%c, body=%b, metadata={op_name="jit(step)/loop_of_restarts/while"}
      %counted = (s32[]) while(%x), backend_config={"known_trip_count":{"n":"7"}}
      %inner = u8[16]{0} fusion(%x), kind=kLoop
      ROOT %copy.1 = f32[8,2]{1,0} copy(%x)
    """
    launches = [Launch("inner", 7, 256, 30, 16 + 64), Launch("copy.1", 1, 0, 0, 128)]
    assert read_dump(tmp_path, hlo, {"inner": 30, "test": 5}, {}) == (launches, 1, 2)
    longer = [launches[0]._replace(times=17.5), launches[1]]
    assert read_dump(tmp_path, hlo, {"inner": 30, "test": 5}, {"restarts": 2.5}) == (longer, 1, 3.5)


def test_rounds_are_counted_under_the_name_that_the_compiled_loop_has():
    def is_even(number):
        return number % 2 == 0

    def halved(number):
        return jax.lax.while_loop(is_even, lambda even: even // 2, number)

    with watching_loops(seen := {}):
        assert [int(jax.jit(halved)(number)) for number in (40, 7)] == [5, 7]
        jax.effects_barrier()
    ((name, rounds),) = seen.items()
    with watching_loops():
        assert rounds == [3, 0] and f"{MARK}{name}/while" in jax.jit(lambda n: halved(n)).lower(1).compile().as_text()
