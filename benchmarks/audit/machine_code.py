"""Counts the machine instructions that a thread of each kernel runs, with NVIDIA's assembler and disassembler."""

import operator
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import jax

_ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov": int,
    "cvt": int,
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "not": operator.not_,
    "selp": lambda if_true, if_false, condition: if_true if condition else if_false,
    **{f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"mul.{name}": operator.mul for name in ("lo", "wide")},
    **{f"mad.{name}": lambda a, b, c: a * b + c for name in ("lo", "wide")},
}
_MOST_STEPS = 10_000_000


def instruction_counts(folder: Path) -> dict[str, int]:
    """The instructions that one thread runs in each kernel of a dump, by symbol. A loop counts as often as it runs."""
    counts = {}
    for path in folder.glob("*.ptx"):
        entries = dict(re.findall(r"(?ms)\.entry (\w+)\(.*?^\{$(.*?)^\}$", path.read_text()))
        if not entries:
            continue
        binary = path.with_suffix(".cubin")
        _run("ptxas", "-arch=sm_90a", path, "-o", binary)
        for symbol, code in re.findall(r"(?ms)^\.text\.(\w+):$(.*?)(?=^\.text\.|\Z)", _run("nvdisasm", "-c", binary)):
            # What follows the last EXIT is rare slow paths, which are not counted.
            written = len(re.findall(r"/\*[0-9a-f]{4,}\*/", code[: code.rfind("EXIT")]))
            counts[symbol] = round(written * repetition(entries[symbol]))
    return counts


def _run(tool: str, *arguments: str | Path) -> str:
    found = sorted(Path(jax.__file__).parents[1].glob(f"nvidia/*/bin/{tool}"))
    if not found:
        raise FileNotFoundError(f"{tool} is not installed beside JAX. `make audit-gpu` installs it.")
    return subprocess.run([found[0], *arguments], check=True, capture_output=True, text=True).stdout


def repetition(ptx: str) -> float:
    """By how much its loops lengthen a kernel's code: 1 if it has none.

    The first thread is followed through the code, with only the integers that do not come from memory. That is enough
    for the loops that XLA emits, whose lengths are constants. A branch on anything else is not taken.
    """
    lines = [line for line in map(str.strip, re.sub(r"//.*", "", ptx).splitlines()) if re.match(r"[a-z@$]", line)]
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    known, visited, number = {"%tid.x": 0, "%ctaid.x": 0}, set[int](), 0
    for steps in range(_MOST_STEPS):
        if number == len(lines) or lines[number] == "ret;":
            return 1 + (steps - len(visited)) / len(lines)
        visited.add(number)
        words, number = re.findall(r"[^\s,;]+", lines[number]), number + 1
        if words[0].startswith("@"):
            guard = known.get((condition := words.pop(0)).lstrip("@!"))
            if guard is None or bool(guard) == ("!" in condition):
                continue
        if words[0].startswith("bra"):
            number = labels[words[1]]
        elif len(words) > 1:
            _execute(known, *words)
    raise ValueError("A kernel has a loop whose end could not be found.")


def _execute(known: dict[str, int], opcode: str, target: str, *operands: str) -> None:
    parts = opcode.split(".")
    rule = _ARITHMETIC.get(parts[0]) or _ARITHMETIC.get(".".join(parts[:2]))
    values = [int(word) if re.fullmatch(r"-?\d+", word) else known.get(word) for word in operands]
    if rule and None not in values and not re.search(r"\.b?f\d", opcode):  # A float's bits are not followed.
        known[target] = rule(*values)
    else:
        known.pop(target, None)
