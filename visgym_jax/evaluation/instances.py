"""Which instances a run plays: seeded ones, or those of the published evaluation set."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from visgym_jax.core.env import Env
from visgym_jax.core.settings import REVISION
from visgym_jax.data.files.sources import GENERATED, on_disk
from visgym_jax.evaluation.distinct import distinct
from visgym_jax.evaluation.records import Run, TaskFacts, slug
from visgym_jax.legacy.revisions import as_it_was
from visgym_jax.registry import make, options_for
from visgym_jax.support.files import differences, local_path
from visgym_jax.support.hashing import EmptySplitError
from visgym_jax.support.validation import import_extra

PUBLISHED = "VisGym/inference-dataset"
_SAMPLE = "-sample"

# Where each task's data is, below the set's folder of assets.
_ASSETS = {
    "colorization": {"sample_dir": "colorization"},
    "counting": {"sample_dir": "counting", "annotation_file": "counting/lvis_v1_train.json"},
    "jigsaw": {"sample_dir": "jigsaw"},
    "mental_rotation_2d": {"sample_dir": "2d_rotation"},
    "mental_rotation_3d_objaverse": {"sample_dir": "objaverse"},
    "referring_dot_pointing": {"sample_dir": "."},
    "video_unshuffle": {"root_dir": "ssv2"},
    "zoom_in_puzzle": {"sample_dir": "zoomin"},
}
_REFERENCE_PRESETS = {"colorization/easy": {"accuracy_radius": 11}, "colorization/hard": {"accuracy_radius": 16}}


class ReplacedDataError(ValueError):
    """A task was begun on generated data that a later release has replaced."""


class Instance(NamedTuple):
    name: str
    seed: int
    file: Path | None = None
    sample: int = 0

    @property
    def players_seed(self) -> int:
        return self.seed + (self.sample << 64)

    def init_state(self) -> dict[str, Any] | None:
        try:
            return json.loads(self.file.read_bytes()) if self.file else None
        except (OSError, ValueError, RecursionError) as error:
            raise ValueError(f"Cannot read {self.file}: {error}") from None


class _Listed(msgspec.Struct):
    env_id: str
    seed: int | None
    episode_seed: int


def task_options(run: Run, task_id: str) -> dict[str, Any]:
    options: dict[str, Any] = {"filter_instances": False, **_REFERENCE_PRESETS.get(task_id, {})} if run.paper else {}
    options["split"] = "test" if run.instances is None and run.seeds == "distinct" else None
    if run.instances and (assets := _find(on_disk(run.instances), "partial_datasets", "assets")):
        options |= {name: assets / path for name, path in _ASSETS.get(task_id.split("/")[0], {}).items()}
    return options | options_for(run.tasks, run.options)[task_id]


def open_task(run: Run, task_id: str, stored: TaskFacts | None = None) -> Env:
    """The task with its data, which must be those that `stored` describes."""
    options = task_options(run, task_id)
    try:
        env = make(task_id, **options)
    except EmptySplitError as error:
        if "split" in run.options:
            raise ValueError(str(error)) from None
        raise EmptySplitError(f"{error} `eval` plays the test split; for all, add --option split=none.") from None
    if stored and stored.is_on_replaced_data and env.bank and env.bank.source == GENERATED:
        raise ReplacedDataError(
            f"{task_id} was begun on the generated data of an earlier release, which this one has replaced, so its "
            "other episodes cannot be played. `report` still reads those that were. Finish the run with that release, "
            "or begin again in another folder."
        )
    if stored:
        env = as_it_was(env, 1 if run.seeds == "consecutive" else stored.revision or 2)
        found = facts_of(env, stored.episodes, stored.conditions)
        found.contents, found.revision = stored.contents and found.contents, stored.revision
        found.task_version = stored.task_version and found.task_version
        if changes := differences(*(msgspec.json.decode(msgspec.json.encode(x)) for x in (stored, found))):
            raise ValueError(
                f"{task_id} was begun with other settings: {'; '.join(changes)}. Use those, or another folder."
            )
    return env


def facts_of(env: Env, episodes: int, conditions: list[str]) -> TaskFacts:
    options = {name: value for name, value in env.options.items() if name != "kernels"}
    options |= env.bank.data.options.portable if env.bank else {}
    facts = TaskFacts(task=env.id, options=options, source=None, data=None, episodes=episodes, conditions=conditions)
    facts.revision, facts.task_version = REVISION, env.version
    if bank := env.bank:
        facts.source, facts.data, facts.contents = bank.source, bank.data.fingerprint, bank.content_fingerprint
    return facts


def instances(run: Run, task_id: str, env: Env | None = None) -> list[Instance]:
    """Each sample of each instance. There are fewer if the task has no more. A published set needs no `env`."""
    if run.instances is not None:
        found = published(on_disk(run.instances), task_id)[: run.episodes]
    else:
        seeds = distinct_seeds(env, run.seed) if env and run.seeds == "distinct" else itertools.count(run.seed)
        found = [Instance(f"seed{run.seed + n}", seed) for n, seed in enumerate(itertools.islice(seeds, run.episodes))]
    names = ["", *(f"{_SAMPLE}{sample}" for sample in range(1, run.samples))]
    return [each._replace(name=each.name + name, sample=sample) for each in found for sample, name in enumerate(names)]


def instance_of(episode_name: str) -> str:
    """The name that all samples of an instance share."""
    return episode_name.partition(_SAMPLE)[0]


def locate(given: str) -> Path:
    """A published set's folder. A name on the Hugging Face Hub is first downloaded, to that library's cache."""
    if (folder := local_path(given)).is_dir():
        return folder.resolve()
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", given):
        raise ValueError(f"{folder} is not a folder, nor a name on the Hugging Face Hub such as {PUBLISHED}.")
    hub = import_extra("huggingface_hub", "eval")
    try:
        return Path(hub.snapshot_download(given, repo_type="dataset"))
    except (OSError, ValueError) as error:
        raise ValueError(f"{given} is not a folder, and the Hugging Face Hub did not give it: {error}") from None


def distinct_seeds(env: Env, first: int) -> Iterator[int]:
    """Counts up from `first`. A seed that would repeat an instance is replaced by one a multiple of 2^40 higher."""
    return (seed for seed, _ in distinct(env, lambda number: itertools.count(first + number, 1 << 40)))


def published(root: Path, task_id: str) -> list[Instance]:
    """The task's instances in the published evaluation set. The list is empty if the set lacks the task."""
    level, found = task_id.split("/")[1], {}
    lists, states = (_find(root, f"{kind}_{level}/{slug(task_id)}") for kind in ("test_set", "initial_states"))
    if lists and not states:
        raise ValueError(f"{root} lists episodes of {task_id}, but has no initial_states_{level}/{slug(task_id)}.")
    for path in sorted(lists.rglob("[!.]*.jsonl")) if lists and states else ():
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                listed = msgspec.convert(json.loads(line), _Listed, strict=False) if line.strip() else None
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"Cannot read line {number} of {path}: {error}") from None
            if listed and states:
                name = f"seed{listed.seed}_episode{listed.episode_seed}"
                found[name] = Instance(name, abs(listed.episode_seed), states / name / "initial_state.json")
    return list(found.values())


def _find(root: Path, *names: str) -> Path | None:
    """The shallowest folder of one of these names, up to three levels below the root."""
    matches = (path for depth in range(4) for name in names for path in sorted(root.glob("*/" * depth + name)))
    return next(filter(Path.is_dir, matches), None)
