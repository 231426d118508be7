"""The report as an HTML page. A small one embeds its episodes. A large one loads them on demand from a folder."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from visgym_jax.evaluation.diagnosis import failure_modes
from visgym_jax.evaluation.groups import Group
from visgym_jax.evaluation.judge import stored_labels
from visgym_jax.evaluation.records import Episode, read_episode
from visgym_jax.evaluation.tables import tables
from visgym_jax.support.files import replacing
from visgym_jax.support.validation import import_extra

PARTS = "report-episodes"
_MOST_INSIDE = 8 << 20  # Bytes of episodes.
_PER_PART = 10
_PART_NAME = re.compile(r"\d+-(\d+|index)\.js")


def write_page(path: Path, groups: Sequence[Group], summary: dict[str, Any], most: int | None = None) -> None:
    """The viewer has the first `most` episodes of each group."""
    template, style, script = (
        resources.files(__name__).joinpath(name).read_text("utf-8")
        for name in ("report.html", "style.css", "viewer.js")
    )
    is_small = sum(file.stat().st_size for group in groups for file in group.files[:most]) <= _MOST_INSIDE
    parts, folder = _parts(groups, summary["judge"], most), path.with_name(PARTS)
    stale = {file for file in folder.glob("*.js") if _PART_NAME.fullmatch(file.name)}
    for name, content in () if is_small else parts:
        # A page that is opened from disk may load scripts, but no other files.
        with replacing(folder / f"{name}.js") as scratch:
            scratch.write_text(f"provide({json.dumps(name)}, {json.dumps(json.dumps(content))});\n", "ascii")
        stale.discard(folder / f"{name}.js")

    jinja = import_extra("jinja2", "eval").Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    stream = jinja.from_string(template).stream(
        players=list(dict.fromkeys(group.player for group in groups)),
        rows=summary["rows"],
        tables=tables(summary),
        parts=parts if is_small else (),
        folder=PARTS,
        per_part=_PER_PART,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as scratch:
        stream.dump(str(scratch), "utf-8")
    for file in stale:
        file.unlink()


def _parts(groups: Sequence[Group], judge: str | None, most: int | None) -> Iterator[tuple[str, Any]]:
    """For each group, its episodes a few at a time, and then an index of their names and tags."""
    for number, group in enumerate(groups):
        index, files = [], group.files[:most]
        for start in range(0, len(files), _PER_PART):
            episodes = {path: read_episode(path) for path in files[start : start + _PER_PART]}
            for path, episode in episodes.items():
                labels = (stored_labels(path, judge) if judge else None) or []
                index.append([episode.name, *_result(episode), *failure_modes(episode), *labels])
            yield f"{number}-{start // _PER_PART}", list(map(_shown, episodes.values()))
        yield f"{number}-index", index


def _shown(episode: Episode) -> dict[str, Any]:
    shown: dict[str, Any] = msgspec.to_builtins(episode)
    for fields, exchange in zip(shown["exchanges"], episode.exchanges, strict=True):
        fields["reasoning"], fields["reply"] = exchange.reasoning_and_answer()
    return shown


def _result(episode: Episode) -> list[str]:
    return ["error" if episode.error else "won" if episode.reward else "lost"] + ["outgrew"] * bool(episode.outgrew)
