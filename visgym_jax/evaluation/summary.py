"""The figures of one or more runs. Shares are from 0 to 1, and intervals are 95%."""

import collections
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from visgym_jax.evaluation import comparisons, paper
from visgym_jax.evaluation.blind.floors import gives_feedback, is_preset, stored_floors
from visgym_jax.evaluation.comparisons import Results
from visgym_jax.evaluation.diagnosis import MODES, failure_modes
from visgym_jax.evaluation.estimates import Tally, mean_success, pass_at, success
from visgym_jax.evaluation.groups import Group, Unbegun
from visgym_jax.evaluation.instances import instance_of
from visgym_jax.evaluation.judge import QUESTIONS, stored_labels
from visgym_jax.evaluation.records import read_episode
from visgym_jax.support.hashing import digest

VERSION = 1
_BLIND_READS_SINCE = 4  # In a run of an earlier revision, the blind player read nothing.


def summarise(groups: Sequence[Group], unbegun: Sequence[Unbegun] = (), judge: str | None = None) -> dict[str, Any]:
    rows, results = zip(*(_row(group, judge) for group in groups), strict=True)
    for group, row in zip(groups, rows, strict=True):
        row |= _floor(group, groups, rows)
        row["clears_floor"] = _clears(row)
    return {
        "version": VERSION,
        "judge": judge,
        "rows": list(rows),
        "means": list(_means(rows, unbegun)),
        "ablations": list(comparisons.ablations(groups, results)),
        "comparisons": list(comparisons.between_players(groups, results)),
        "not_played": sorted({(each.player, each.task) for each in unbegun}),
    }


def _row(group: Group, judge: str | None) -> tuple[dict[str, Any], Results]:
    counts, outcomes, errors, met, wins = (collections.Counter[str]() for _ in range(5))
    results, steps, excess = {}, [], []
    for path in group.files:
        episode = read_episode(path)
        if episode.error is not None:
            errors[episode.error] += 1
            continue
        taken, labels = len(episode.exchanges), stored_labels(path, judge) if judge else None
        met[instance := digest(episode.init_state)] += 1  # A stored run may have played an instance several times.
        results[f"{instance} {met[instance]}"] = bool(episode.reward)
        wins[instance_of(path.stem)] += bool(episode.reward)
        counts["outgrew"] += bool(episode.outgrew)
        outcomes.update(exchange.outcome for exchange in episode.exchanges)
        counts.update(modes := failure_modes(episode))
        counts.update(["judged", *labels] if labels is not None else [])
        counts["winnable"] += (
            "early_termination" in modes and (episode.steps_still_needed or math.inf) <= episode.max_steps - taken + 1
        )
        counts["cut_off"] += sum(exchange.finish_reason == "length" for exchange in episode.exchanges)
        for kind in ("prompt_tokens", "completion_tokens"):
            counts[kind] += sum(getattr(exchange, kind) or 0 for exchange in episode.exchanges)
        if episode.reward:
            steps.append(taken)
            excess += [taken - episode.optimal_steps] if episode.optimal_steps else []

    played, won, facts = len(results), len(steps), group.facts
    missing = max(0, facts.episodes - len(group.files))
    tally = Tally(won, played, errors.total() + missing, group.run.samples)
    return {
        "player": group.player,
        "condition": group.condition,
        "task": facts.task,
        "task_version": facts.task_version or None,
        "protocol": group.protocol.knobs,
        "options": facts.options,
        "source": facts.source,
        "episodes": played,
        "won": won,
        "errors": errors.total(),
        "error_messages": dict(errors.most_common(5)),
        "missing": missing,
        **success(tally),
        "samples": tally.samples,
        "pass_at": None if tally.unscored else pass_at(list(wins.values()), tally.samples),
        "steps_to_success": dict(sorted(collections.Counter(steps).items())),
        "median_steps": statistics.median(steps) if steps else None,
        "mean_steps_over_optimal": statistics.fmean(excess) if excess else None,
        "outcomes": dict(outcomes),
        "failure_modes": {mode: counts[mode] for mode in MODES},
        "early_stops_still_winnable": counts["winnable"],
        "judge_labels": {label: counts[label] for label in QUESTIONS},
        **{name: counts[name] for name in ("outgrew", "judged", "cut_off", "prompt_tokens", "completion_tokens")},
        "paper": dict(zip(paper.MODELS, paper.SUCCESS.get(facts.task, ()), strict=False)),
        "not_comparable": paper.departures(group.run, facts, group.protocol),
    }, Results(results, tally.unscored, tally.samples)


def _floor(group: Group, groups: Sequence[Group], rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The blind floor under the group's feedback: the preset's or, with other options or data, that of a blind run.

    Without such a run, the preset's floor is given and marked as "other options".
    """
    facts, stored, is_told = (
        group.facts,
        stored_floors().get(group.facts.task),
        gives_feedback(group.protocol, group.facts.task),
    )
    preset = stored[is_told].share if stored else None
    if stored and is_preset(facts.task, facts.options, facts.source) and not facts.is_on_replaced_data:
        return {"floor": preset, "floor_from": "preset"}
    blind: dict[bool, list[float]] = {False: [], True: []}
    for other, row in zip(groups, rows, strict=True):
        is_alike = (other.facts.task, other.facts.options, other.facts.data) == (facts.task, facts.options, facts.data)
        if other.run.player == "blind" and is_alike and row["success"] is not None:
            blind[gives_feedback(other.protocol, facts.task) and other.facts.revision >= _BLIND_READS_SINCE].append(
                row["success"]
            )
    if blind[is_told]:  # A player that gets feedback is free to ignore it.
        return {"floor": max(blind[is_told] + blind[False]), "floor_from": "run"}
    return {"floor": preset, "floor_from": stored and "other options"}


def _clears(row: dict[str, Any]) -> bool | None:
    return None if row["floor"] is None else row["interval"][0] > row["floor"]


def _means(rows: Sequence[dict[str, Any]], unbegun: Sequence[Unbegun]) -> Iterator[dict[str, Any]]:
    """Mean success over the tasks of each level. All episodes of a task that has not begun count as unscored."""
    levels, waiting = collections.defaultdict(list), collections.defaultdict(list)
    for row in rows:
        levels[row["player"], row["condition"], row["task"].split("/")[1]].append(row)
    for each in unbegun:
        waiting[each.player, each.condition, each.task.split("/")[1]].append(
            Tally(0, 0, each.episodes * each.samples, each.samples)
        )
    for (player, condition, level), own in levels.items():
        later = waiting[player, condition, level]
        tallies = [
            Tally(row["won"], row["episodes"], row["errors"] + row["missing"], row["samples"]) for row in own
        ] + later
        if len(tallies) > 1:
            floors, origins = ([row[name] for row in own] for name in ("floor", "floor_from"))
            floor = None if later or None in floors else statistics.fmean(floors)
            mean = {"player": player, "condition": condition, "level": level, "tasks": len(tallies), "floor": floor}
            mean |= mean_success(tallies) | {"floor_from": "other options" if "other options" in origins else "tasks"}
            yield mean | {"clears_floor": _clears(mean)}
