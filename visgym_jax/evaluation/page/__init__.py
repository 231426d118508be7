"""The report as one page that needs nothing else. It is written an episode at a time, and the browser reads it so."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from visgym_jax.evaluation.diagnosis import failure_modes
from visgym_jax.evaluation.judge import stored_labels
from visgym_jax.evaluation.records import read_episode
from visgym_jax.evaluation.summary import Group
from visgym_jax.evaluation.tables import tables
from visgym_jax.files import replacing
from visgym_jax.validation import import_extra


def write_page(path: Path, groups: Sequence[Group], summary: dict[str, Any], most: int | None = None) -> None:
    """The viewer has the first `most` episodes of each group."""
    template, style, script = (
        resources.files(__name__).joinpath(name).read_text("utf-8")
        for name in ("report.html", "style.css", "viewer.js")
    )
    jinja = import_extra("jinja2", "eval").Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    stream = jinja.from_string(template).stream(
        players=list(dict.fromkeys(group.player for group in groups)),
        rows=summary["rows"],
        tables=tables(summary),
        episodes=_episodes(groups, summary["judge"], most),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as scratch:
        stream.dump(str(scratch), "utf-8")


def _episodes(groups: Sequence[Group], judge: str | None, most: int | None) -> Iterator[tuple[int, list[str], Any]]:
    for number, group in enumerate(groups):
        for path in group.files[:most]:
            episode = read_episode(path)
            result = "error" if episode.error else "won" if episode.reward else "lost"
            labels = (stored_labels(path, judge) if judge else None) or []
            yield number, [result, *failure_modes(episode), *labels], msgspec.to_builtins(episode)
