"""A run on disk: `run.json`, `<task>/task.json`, and `<task>/<condition>/<episode>.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.settings import SCENES_SINCE
from visgym_jax.data.files.sources import GENERATED
from visgym_jax.evaluation.refusals import Limit, is_rate_limit, limit_met
from visgym_jax.legacy.refused_episodes import blame_rightly
from visgym_jax.support.files import read_json
from visgym_jax.support.folders import Outputs
from visgym_jax.text import reasoning

VERSION = 1


class Run(Struct, kw_only=True):
    """Every setting that can affect a score. The server's address and key are not stored."""

    version: int = VERSION
    player: str  # "model", "oracle", "random", "blind", or "policy", whose folder is then named in `model`.
    model: str | None = None
    parameters: dict[str, Any] = {}  # Further fields of each request.
    tools: bool = False
    tasks: list[str]
    options: dict[str, Any] = {}
    paper: bool = False
    episodes: int
    samples: int = 1  # Times that each instance is played.
    seed: int = 0
    instances: str | None = None  # The folder of a published evaluation set.
    protocols: list[Protocol]
    # How seeds are chosen without a published set. "distinct" takes those that give distinct instances, by default of
    # the test split. "consecutive" takes all in a row, of any split, and applies to a stored run that lacks this field.
    seeds: Literal["distinct", "consecutive"] = "consecutive"

    def playable_protocols(self, has_ascii: bool) -> list[Protocol]:
        """The protocols under which a task can be played, given whether it has an ASCII view."""
        return [protocol for protocol in self.protocols if has_ascii or protocol.view != "ascii"]

    def condition(self, protocol: Protocol) -> str:
        """A name made of the knobs that are swept."""
        knobs = [each.knobs for each in (protocol, *self.protocols)]
        swept = [name for name in knobs[0] if any(other[name] != knobs[0][name] for other in knobs)]
        return ",".join(f"{name}={knob_word(knobs[0][name])}" for name in swept) or "default"


class TaskFacts(Struct, kw_only=True):
    version: int = VERSION
    task: str
    options: dict[str, Any]
    source: str | None
    data: str | None  # A hash of the names of the data's items.
    contents: str | None = None  # A hash of their bytes as well.
    episodes: int  # Each sample counts. It is 0, with no conditions, if the test split is empty.
    conditions: list[str]
    revision: int = 0  # That of the data, the split and the filter. It is 0 in a run that did not record it.
    task_version: int = 0  # `env.version`, or likewise 0.

    @property
    def is_on_replaced_data(self) -> bool:
        return self.source == GENERATED and self.revision < SCENES_SINCE


class Exchange(Struct, kw_only=True):
    """One reply, and the state that it led to."""

    reply: str
    action: str | None
    outcome: str
    reason: str | None
    feedback: str
    state: dict[str, Any]
    distance: float
    view: int  # An index into `Episode.views`.
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning: str | None = None  # What the server sent apart from the reply. It is "" if it was encrypted.
    provider: str | None = None  # Who served the request, if a gateway says so.

    def reasoning_and_answer(self) -> tuple[str, str]:
        """All the reasoning, whether it came apart or between marks in the reply, and the rest of the reply."""
        marked, answer = reasoning.split(self.reply)
        return "\n\n".join(dict.fromkeys(filter(None, [self.reasoning, marked]))), answer.strip()


class Episode(Struct, kw_only=True):
    version: int = VERSION
    task: str
    name: str
    protocol: Protocol
    error: str | None = None  # If set, the episode is unscored, and a resumed run continues it from its last turn.
    outgrew: Limit | None = None  # The server limit that a later request than the first exceeded. It counts as lost.
    refusal: str | None = None  # The server's error message for that request.
    reward: float = 0
    terminated: bool = False
    max_steps: int
    init_state: dict[str, Any] = {}
    item: str | None = None  # The photo, clip or mesh.
    item_content: str | None = None  # A hash of its bytes.
    instructions: str = ""
    state: dict[str, Any] = {}  # This and `distance` describe the start of the episode.
    distance: float = 0
    optimal_steps: int | None = None  # The stop included.
    steps_still_needed: int | None = None  # From the last state, if the episode was lost by a stop.
    exchanges: list[Exchange] = []
    views: list[str] = []  # The distinct views, as data URLs of pictures or as ASCII. The first shows the start.
    goal_view: int | None = None


def knob_word(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "all" if value is None else str(value)


def slug(task_id: str) -> str:
    return task_id.replace("/", "__")


def outputs(run: Run) -> Outputs:
    return Outputs("run.json", ("player", "protocols"), [f"{slug(task_id)}/**/*.json" for task_id in run.tasks])


def read_run(folder: Path) -> Run:
    if not (folder / "run.json").is_file():
        raise ValueError(f"{folder} has no run.json, so it is not the --out folder of an evaluation.")
    return read_json(folder / "run.json", Run, VERSION)


def read_episode(path: Path) -> Episode:
    episode = read_json(path, Episode, VERSION)
    blame_rightly(episode, limit_met, is_rate_limit)
    return episode


def started_tasks(folder: Path) -> Iterator[TaskFacts]:
    for task_id in read_run(folder).tasks:
        if (path := folder / slug(task_id) / "task.json").exists():
            yield read_json(path, TaskFacts, VERSION)


def episode_files(folder: Path, task_id: str, condition: str) -> list[Path]:
    """In the order of their numbers. Hidden files, such as those that macOS adds, are not episodes."""
    paths = (folder / slug(task_id) / condition).glob("[!.]*.json")
    return sorted(paths, key=lambda path: (len(path.name), path.name))
