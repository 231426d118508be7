"""What a run writes about its progress: `curve.json`, `curve.png` and a log for TensorBoard."""

import collections
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from visgym_jax.support.files import replacing, write_json

CURVE_VERSION = 1


class Report(msgspec.Struct):
    steps: int
    seconds: float
    likeliest: list[float]  # For each task, the share of the test episodes won.
    sampled: list[float]
    training: dict[str, float] = {}  # Means since the last report, by their names in TensorBoard.
    task_versions: list[int] | None = None  # None if the release that scored it did not record them.


def reports_from(notes: Any) -> list[Report]:
    return msgspec.convert(notes, list[Report])


class Tally:
    """Sums over updates: of the totals for each task, and of the losses."""

    def __init__(self, tasks: Sequence[str]) -> None:
        self._tasks, self._updates = tasks, 0
        self._sums: dict[str, Any] = collections.defaultdict(float)

    def add(self, values: Mapping[str, Any], updates: int) -> Self:
        self._updates += updates
        for name, value in values.items():
            self._sums[name] += np.asarray(value, float)
        return self

    def means(self) -> dict[str, float]:
        """`return` is the mean reward, shaping included, for each episode that ended."""
        sums = self._sums
        means = {f"losses/{name}": float(x) / self._updates for name, x in sums.items() if not np.ndim(x)}
        for number, task in enumerate(self._tasks if "episodes" in sums else ()):
            means[f"difficulty/{task}"] = sums["difficulty"][number] / self._updates
            if episodes := sums["episodes"][number]:
                means[f"train_success/{task}"] = sums["wins"][number] / episodes
                means[f"return/{task}"] = sums["rewards"][number] / episodes
        return {name: float(value) for name, value in means.items()}


class Log:
    """TensorBoard drops what an earlier process had logged after `steps`, since a resumed run does that again.

    It writes in the caller's thread. `SummaryWriter` has its own, and waits for ever once an error has ended that one.
    """

    def __init__(self, folder: Path, tasks: Sequence[str], steps: int) -> None:
        (folder / "tensorboard").mkdir(exist_ok=True)
        self._tasks, self._writer = tasks, EventsWriter(str(folder / "tensorboard" / "events"))
        start = SessionLog(status=SessionLog.START)
        self._writer.write_event(Event(wall_time=time.time(), step=steps + 1 if steps else 0, session_log=start))

    def scalars(self, steps: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._writer.write_event(Event(wall_time=time.time(), step=steps, summary=scalar(name, value)))
        self._writer.flush()

    def scores(self, report: Report) -> None:
        for name, shares in (("test_success", report.likeliest), ("test_success_sampled", report.sampled)):
            self.scalars(report.steps, {f"{name}/{task}": x for task, x in zip(self._tasks, shares, strict=True)})

    def close(self) -> None:
        self._writer.close()


def write_curve(folder: Path, tasks: Sequence[str], reports: Sequence[Report]) -> None:
    curve: dict[str, Any] = {name: [getattr(report, name) for report in reports] for name in ("steps", "seconds")}
    for kind in ("likeliest", "sampled"):
        curve[kind] = {task: [getattr(report, kind)[n] for report in reports] for n, task in enumerate(tasks)}
    curve["task_versions"] = {
        task: [report.task_versions and report.task_versions[n] for report in reports] for n, task in enumerate(tasks)
    }
    names = dict.fromkeys(name for report in reports for name in report.training)
    curve["training"] = {name: [report.training.get(name) for report in reports] for name in names}
    write_json(folder / "curve.json", {"version": CURVE_VERSION, **curve})

    figure = Figure((7, max(3.2, 0.25 * len(tasks) + 1)), dpi=90, layout="constrained")
    axes = figure.subplots()
    for number, task in enumerate(tasks):
        colour, marker = f"C{number % 10}", "os^v"[number // 10 % 4]
        training = np.array(curve["training"].get(f"train_success/{task}", [None] * len(reports)), float)
        lines = {"-": curve["likeliest"][task], ":": curve["sampled"][task], "--": training}
        for style, shares in lines.items():
            own: Any = (
                {"marker": marker, "markersize": 3, "label": task} if style == "-" else {"linewidth": 1, "marker": "_"}
            )
            axes.plot(curve["steps"], 100 * np.array(shares), style, color=colour, **own)
    for style, label in (("-", "test, likeliest actions"), (":", "test, sampled"), ("--", "training, sampled")):
        axes.plot([], [], style, color="grey", label=label)
    axes.set(xlabel="Steps", ylabel="Per cent won", ylim=(0, 101))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    figure.legend(frameon=False, loc="outside right upper", fontsize="small")
    with replacing(folder / "curve.png") as scratch:
        figure.savefig(scratch, format="png")
