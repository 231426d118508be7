"""`make bench`, cut short."""

import json

import pytest
from helpers import ROOT, python


def test_benchmark_reports_every_figure(tmp_path):
    arguments = ["maze_2d/easy", "--seconds", "0.05", "--runs", "2", "--largest", "16", "--out", str(tmp_path)]
    printed = python("-m", "benchmarks.speed", *arguments, cwd=ROOT)
    (row,) = json.loads((tmp_path / "speed.json").read_text())["rows"]
    assert row["share_of_fill"] == pytest.approx(row["steps_per_second"] * 225 * 225 * 3 / row["fill_rate"])
    slowest, fastest = sorted(run["steps_per_second"] for run in row["runs"])
    assert slowest < row["steps_per_second"] < fastest and f"{row['spread'][1]:+.0%}" in printed
    assert f"{row['without_pixels']:,.0f}" in printed and "times the reference" in printed
    assert [point["num_envs"] for point in row["sweep"]] == [1, 16] and (tmp_path / "scaling.png").exists()
