"""The paper's four failure modes, by rules of our own over a lost episode's true states. It may have several."""

import collections
import itertools
import json
from collections.abc import Callable
from typing import Any

from visgym_jax.evaluation.records import Episode

_COUNTERS = ("moves", "moves_used")  # They differ between two visits to one position.


def failure_modes(episode: Episode) -> list[str]:
    return [] if episode.reward or episode.error else [mode for mode, rule in MODES.items() if rule(episode)]


def _distances(episode: Episode) -> list[float]:
    """Before each action, and after the last."""
    return [episode.distance, *(exchange.distance for exchange in episode.exchanges)]


def _position(state: dict[str, Any]) -> str:
    return json.dumps({name: value for name, value in state.items() if name not in _COUNTERS}, sort_keys=True)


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
    """A solved state is left, or is held at the cap; or the distance grows on three accepted actions running."""
    accepted = [episode.distance, *(each.distance for each in episode.exchanges if each.outcome == "ok")]
    rising = (a < b < c < d for a, b, c, d in zip(accepted, accepted[1:], accepted[2:], accepted[3:], strict=False))
    return 0 in accepted or any(rising)


MODES: dict[str, Callable[[Episode], bool]] = {
    "action_looping": _loops,
    "state_mismanagement": _loses_track,
    "early_termination": _stops_early,
    "not_using_picture": _ignores_picture,
}
