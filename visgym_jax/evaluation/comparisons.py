"""Differences on the same instances: between two values of a knob, and between two players."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from visgym_jax.chat.protocol import KNOBS
from visgym_jax.evaluation.estimates import paired_difference
from visgym_jax.evaluation.groups import Group
from visgym_jax.evaluation.records import knob_word
from visgym_jax.support.hashing import digest


class Results(NamedTuple):
    won: dict[str, bool]  # By a hash of the instance.
    unscored: int
    samples: int

    def pairs(self, later: "Results") -> list[tuple[bool, bool]]:
        return [(self.won[instance], won) for instance, won in later.won.items() if instance in self.won]

    def difference(self, later: "Results") -> dict[str, Any]:
        return paired_difference(self.pairs(later), self.unscored + later.unscored, min(self.samples, later.samples))


def _task_of(group: Group) -> tuple[Any, ...]:
    return group.facts.task, group.facts.options, group.facts.data, group.facts.contents


def _player_of(group: Group) -> tuple[Any, ...]:
    return group.run.player, group.run.model, group.run.parameters, group.run.tools


def ablations(groups: Sequence[Group], results: Sequence[Results]) -> Iterator[dict[str, Any]]:
    """Paired differences between groups that differ in one knob.

    The baseline has the first value of that knob that was met. Of several such groups, the one that shares the most
    instances is used.
    """
    kin: dict[str, list[int]] = collections.defaultdict(list)
    for (index, group), knob in itertools.product(enumerate(groups), KNOBS):
        knobs, own = group.protocol.knobs, results[index]
        value = knobs.pop(knob)
        (alike := kin[digest((_player_of(group), _task_of(group), knob, knobs))]).append(index)
        if (before := getattr(groups[alike[0]].protocol, knob)) == value:
            continue
        bases = [results[other] for other in reversed(alike) if getattr(groups[other].protocol, knob) == before]
        base = max(bases, key=lambda other: len(other.pairs(own)))
        if base.pairs(own):
            names = {"player": group.player, "condition": group.condition, "task": group.facts.task, "knob": knob}
            change = {"from": knob_word(before), "to": knob_word(value)}
            yield names | change | base.difference(own)


def between_players(groups: Sequence[Group], results: Sequence[Results]) -> Iterator[dict[str, Any]]:
    """Each group against every earlier one of another player that has the same task and protocol."""
    kin: dict[str, list[int]] = collections.defaultdict(list)
    for index, group in enumerate(groups):
        alike = kin[digest((_task_of(group), group.protocol.knobs))]
        for other in alike:
            base, own = results[other], results[index]
            if _player_of(groups[other]) != _player_of(group) and base.pairs(own):
                names = {"player": group.player, "condition": group.condition, "task": group.facts.task}
                yield names | {"against": groups[other].player} | base.difference(own)
        alike.append(index)
