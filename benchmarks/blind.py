"""Measures the blind floors: how often a fixed list of actions wins each preset, without seeing any frame.

It takes the presets that are named, by default all, and stores the results in the package.
"""

import sys
import time
from pathlib import Path

import msgspec

import visgym_jax as vg
from visgym_jax.evaluation.blind import floors
from visgym_jax.files import decode_json, write_json


def main(task_ids: list[str]) -> None:
    path = Path(floors.__file__).with_name("floors.json")
    for task_id in task_ids:
        started, floor = time.perf_counter(), floors.measure(task_id)
        stored = decode_json(path, dict[str, floors.Floor]) | {task_id: floor}
        write_json(path, msgspec.to_builtins(dict(sorted(stored.items()))))
        seconds = time.perf_counter() - started
        print(f"{task_id}: {floor.won / floor.episodes:.1%} with {len(floor.actions)} actions, in {seconds:.0f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or vg.task_ids())
