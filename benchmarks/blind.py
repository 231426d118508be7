"""Measures the blind floors, stores them in the package, and writes them into the table of `docs/floors.md`."""

import argparse
import gzip
import re
import time
from pathlib import Path

import msgspec

import visgym_jax as vg
from visgym_jax.evaluation.blind import floors

PAGE = Path(__file__).parents[1] / "docs/floors.md"


def table(stored: dict[str, floors.Floors]) -> str:
    """The rows of the page's table."""
    rows = []
    for task in sorted({task_id.split("/")[0] for task_id in stored}):
        shares = [stored[f"{task}/{level}"][told].share for level in ("easy", "hard") for told in (True, False)]
        rows.append(f"| [`{task}`](tasks/{task}.md) | {' | '.join(f'{100 * share:.1f}' for share in shares)} |\n")
    return "".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task_ids", nargs="*", help="By default, all presets.")
    parser.add_argument("--generations", type=int, help="Of the search for a list, which starts from the stored one.")
    arguments, stored = parser.parse_args(), dict(floors.stored_floors())
    sizes = {} if arguments.generations is None else {"generations": arguments.generations}
    for task_id in arguments.task_ids or vg.task_ids():
        started = time.process_time()
        known = stored[task_id].without_feedback.strategy.plain_moves() if task_id in stored else []
        low, high = stored[task_id] = floors.measure(task_id, known, **sizes)
        encoded = msgspec.json.encode(dict(sorted(stored.items())))
        Path(floors.__file__).with_name(floors.FILE).write_bytes(gzip.compress(encoded, mtime=0))
        seconds = time.process_time() - started
        print(f"{task_id}: {high.share:.1%} with feedback and {low.share:.1%} without, in {seconds:.0f} s", flush=True)
    PAGE.write_text(re.sub(r"(?m)(^\| \[`.*\n)+", table(stored), PAGE.read_text(), count=1))


if __name__ == "__main__":
    main()
