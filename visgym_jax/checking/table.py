"""A report as Markdown."""

from collections.abc import Sequence

from visgym_jax.checking.comparison import PARTS
from visgym_jax.checking.records import Difference, Machine, Report, Row, Timing
from visgym_jax.checking.timing import ONE_GRAPH
from visgym_jax.support.validation import printable

_CLEARLY = 1.05  # A smaller gain may be noise.


def what_is_checked(machine: Machine) -> str:
    if machine.platform != "cpu":
        return f"The {machine.device} is compared with the CPU."
    unused = f" (NVIDIA's driver {machine.driver} is installed, but JAX does not use it)" if machine.driver else ""
    return (
        f"JAX has no accelerator here{unused}. The GPU's code is run on the CPU, and compared with the Numba path. "
        "Its speed says nothing about a GPU's, nor about the CPU's own path."
    )


def markdown(report: Report) -> str:
    machine, passed = report.machine, sum(row.cause is None for row in report.rows)
    waiting = len(report.tasks) - len(report.rows)
    memory = f", {machine.device_memory / 1e9:.1f} GB for JAX" if machine.device_memory else ""
    facts = {
        "Device": f"{machine.device} (1 of {machine.device_count}){memory}",
        "Platform": machine.platform_version + (f", driver {machine.driver}" if machine.driver else ""),
        "Host": f"{machine.system}, {machine.cores} cores",
        "Versions": ", ".join(f"{name} {version}" for name, version in machine.versions.items()),
        "Options": ", ".join(f"`{name}={value}`" for name, value in report.options.items()),
    }
    clock = "CPU-second" if machine.platform == "cpu" else "second"
    sections = [
        "# visgym-jax check",
        what_is_checked(machine),
        f"**{passed} of {len(report.rows)} passed.**" + f" Not yet checked: {waiting}." * bool(waiting),
        "\n".join(f"- {name}: {value}" for name, value in facts.items()),
        "## Agreement",
        "The share of values, or of pixels, that differ from the CPU's by more than rounding explains.",
        _table(["Task", *map(str.title, PARTS), "Result"], [_agreement(row) for row in report.rows]),
        "## Speed",
        f"Steps per {clock} of {report.num_envs:,} slots, with random actions and automatic resets. Temporary memory "
        "is what drawing needs besides the frames, in batches of frames.",
        _table(
            ["Task", "With pixels", "Its compile", "Without pixels", "Its compile", "Temporary memory"],
            [_speed(row) for row in report.rows],
        ),
        *_choices(report.rows),
    ]
    return "\n\n".join(sections) + "\n"


def percent(difference: Difference) -> str:
    """With two significant digits, so that a small share does not pass for none."""
    return f"{float(f'{100 * difference.share:.2g}'):g}%" if difference.share else "0"


def _agreement(row: Row) -> list[str]:
    shares = [percent(row.differences[part]) if part in row.differences else "" for part in PARTS]
    return [row.task, *shares, "Passed" if row.cause is None else f"**Failed.** {_literal(row.cause)}"]


def _speed(row: Row) -> list[str]:
    def cells(timing: Timing | None) -> list[str]:
        return [f"{timing.steps_per_second:,.0f}", f"{timing.compile_seconds:.1f} s"] if timing else ["", ""]

    temporary = "" if row.temporary_frames is None else f"{row.temporary_frames:.1f}"
    return [row.task, *cells(row.with_pixels), *cells(row.without_pixels), temporary]


def _choices(rows: Sequence[Row]) -> list[str]:
    """A section that says which engine, and which way of compiling, was faster. It is left out if none was tried."""
    lines = []
    for row in rows:
        if rates := {name: timing.steps_per_second for name, timing in row.engines.items()}:
            each = ", ".join(f"`{name}` {rate:,.0f}" for name, rate in rates.items())
            lines.append(f'- {row.task}: use `physics="{max(rates, key=rates.__getitem__)}"`. Without pixels: {each}.')
        if row.in_one_graph and row.with_pixels:
            gain = row.in_one_graph.steps_per_second / row.with_pixels.steps_per_second
            choice = "compile it as one graph" if gain > _CLEARLY else "compile it as usual"
            lines.append(f"- {row.task}: {choice}. As one graph it has {gain:.2f} times the speed.")
    how = [f"For one CUDA graph, give your `jax.jit` the argument `compiler_options={ONE_GRAPH}`."]
    return ["## What to use", "\n".join(lines), *how * any(row.in_one_graph for row in rows)] if lines else []


def _literal(text: str) -> str:
    """On one line, and without what Markdown would take for the end of a cell or for a tag."""
    return printable(text).replace("\\", "\\\\").replace("|", r"\|").replace("<", r"\<")


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *rows])
