"""Labels a lost episode with any of the paper's four failure modes, by our own rules over its true states."""

import collections
import itertools
import json
from collections.abc import Callable
from typing import Any

from visgym_jax.evaluation.records import Episode

# Left out when states are compared, since they differ between two visits to a position.
_COUNTERS = ("moves", "moves_used")


def failure_modes(episode: Episode) -> list[str]:
    return [] if episode.reward or episode.error else [mode for mode, rule in MODES.items() if rule(episode)]


def _distances(episode: Episode) -> list[float]:
    """The distance to the goal before each action, and after the last."""
    return [episode.distance, *(exchange.distance for exchange in episode.exchanges)]


def _position(state: dict[str, Any]) -> str:
    """A key for comparing states. Floats are rounded, since a move and its reverse seldom restore the same bits."""
    text = json.dumps({name: value for name, value in state.items() if name not in _COUNTERS}, sort_keys=True)
    return repr(json.loads(text, parse_float=lambda number: round(float(number), 2) + 0.0))


def _loops(episode: Episode) -> bool:
    """A block of one to four actions comes three times running, and the best distance does not improve meanwhile."""
    actions = [exchange.action for exchange in episode.exchanges]
    best = list(itertools.accumulate(_distances(episode), min))
    return any(
        None not in (block := actions[start : start + size])
        and actions[start : start + 3 * size] == 3 * block
        and best[start + 3 * size] >= best[start]
        for size in range(1, 5)
        for start in range(len(actions) - 3 * size + 1)
    )


def _loses_track(episode: Episode) -> bool:
    """An action that was refused in some state is sent there again, or one state is entered three times."""
    here, refused, entries = _position(episode.state), set(), collections.Counter[str]()
    for exchange in episode.exchanges:
        if (here, exchange.action) in refused:
            return True
        if exchange.outcome not in ("ok", "unparsable"):
            refused.add((here, exchange.action))
        before, here = here, _position(exchange.state)
        entries[here] += here != before
    return max(entries.values(), default=0) >= 3


def _stops_early(episode: Episode) -> bool:
    return episode.terminated and episode.max_steps - len(episode.exchanges) >= 2


def _ignores_picture(episode: Episode) -> bool:
    """The player leaves a solved state, or holds one until the step limit, or makes bad moves as often as good.

    A move is bad if it was illegal or took the goal further away, and good if it brought the goal nearer.
    """
    distances = _distances(episode)
    moves = list(zip(episode.exchanges, distances, distances[1:], strict=False))
    bad = sum(exchange.outcome == "illegal" or after > before for exchange, before, after in moves)
    good = sum(after < before for _, before, after in moves)
    return 0 in distances or bad >= max(good, 1)


MODES: dict[str, Callable[[Episode], bool]] = {
    "action_looping": _loops,
    "state_mismanagement": _loses_track,
    "early_termination": _stops_early,
    "not_using_picture": _ignores_picture,
}
