"""Success rates and their differences with 95% confidence intervals, from episodes of which some may be unscored.

Episodes are not missing at random: whether one goes unscored correlates with its length, and so with its result.
Leaving them out would bias any figure. So while there are some, an estimate has no point value, only `bounds` that
count them all as lost and all as won.
"""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from scipy.stats import binomtest

_Z = 1.96


class Tally(NamedTuple):
    won: int
    scored: int
    unscored: int = 0

    @property
    def total(self) -> int:
        return self.scored + self.unscored

    @property
    def extremes(self) -> tuple[int, int]:
        """The fewest and the most wins that there can be in the end."""
        return self.won, self.won + self.unscored


def success(tally: Tally) -> dict[str, Any]:
    """The success rate, with its Wilson score interval."""
    low, high = (binomtest(won, tally.total).proportion_ci(method="wilson") for won in tally.extremes)
    bounds = [won / tally.total for won in tally.extremes]
    return _estimate("success", bounds, [float(low.low), float(high.high)])


def mean_success(tallies: Sequence[Tally]) -> dict[str, Any]:
    """The unweighted mean over tasks. Each task's variance is Agresti-Coull's: two wins and two losses are added."""
    bounds, interval = [], []
    for side, sign in enumerate((-1, 1)):
        counts = [(tally.extremes[side], tally.total) for tally in tallies]
        variance = sum((won + 2) * (total - won + 2) / (total + 4) ** 3 for won, total in counts)
        bounds.append(statistics.fmean(won / total for won, total in counts))
        interval.append(min(max(bounds[-1] + sign * _Z * math.sqrt(variance) / len(tallies), 0), 1))
    return _estimate("success", bounds, interval)


def paired_difference(pairs: Sequence[tuple[bool, bool]], unscored: int = 0) -> dict[str, Any]:
    """The second success rate minus the first, with the Agresti-Min interval: half a pair is added to each cell.

    `unscored` is the most pairs that may yet be added.
    """
    gained, lost, total = pairs.count((False, True)), pairs.count((True, False)), len(pairs) + unscored
    bounds, interval = [], []
    for sign in (-1, 1):
        net, count = gained - lost + sign * unscored, total + 2
        end = (net + sign * _Z * math.sqrt(gained + lost + unscored + 1 - net**2 / count)) / count
        bounds.append(net / total)
        interval.append(sign * min(max(sign * end, sign * bounds[-1]), 1))
    return {"pairs": len(pairs), "gained": gained, "lost": lost} | _estimate("difference", bounds, interval)


def _estimate(name: str, bounds: list[float], interval: list[float]) -> dict[str, Any]:
    return {name: bounds[0] if bounds[0] == bounds[1] else None, "bounds": bounds, "interval": interval}
