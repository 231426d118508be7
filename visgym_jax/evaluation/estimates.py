"""Success rates and their differences with 95% confidence intervals, from episodes of which some may be unscored.

Episodes are not missing at random: whether one goes unscored correlates with its length, and so with its result.
Leaving them out would bias any figure. So while there are some, an estimate has no point value, only `bounds` that
count them all as lost and all as won.

Several samples of one instance are not independent. At worst they all agree, so an interval counts them as one episode.
"""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

_Z = 1.96


class Tally(NamedTuple):
    won: int
    scored: int
    unscored: int = 0
    samples: int = 1  # Of each instance.

    @property
    def total(self) -> int:
        return self.scored + self.unscored

    @property
    def extremes(self) -> tuple[int, int]:
        """The fewest and the most wins that there can be in the end."""
        return self.won, self.won + self.unscored


def success(tally: Tally) -> dict[str, Any]:
    """The success rate, with its Wilson score interval."""
    bounds, count = [won / tally.total for won in tally.extremes], tally.total / tally.samples
    spread = statistics.NormalDist().inv_cdf(0.975) ** 2 / count
    interval = [
        (share + spread / 2 + sign * math.sqrt(spread * share * (1 - share) + spread**2 / 4)) / (1 + spread)
        for share, sign in zip(bounds, (-1, 1), strict=True)
    ]
    return _estimate("success", bounds, [interval[0] * (bounds[0] > 0), interval[1] if bounds[1] < 1 else 1.0])


def pass_at(wins: Sequence[int], samples: int) -> dict[str, float]:
    """For k of 1, 2, 4, ... and `samples`: the chance that some of k tries at an instance wins, without bias."""
    tries = sorted({1 << power for power in range(samples.bit_length())} | {samples})
    return {
        str(k): statistics.fmean(1 - math.comb(samples - won, k) / math.comb(samples, k) for won in wins) for k in tries
    }


def mean_success(tallies: Sequence[Tally]) -> dict[str, Any]:
    """The unweighted mean over tasks. Each task's variance is Agresti-Coull's: two wins and two losses are added."""
    bounds, interval = [], []
    for side, sign in enumerate((-1, 1)):
        counts = [(tally.extremes[side] / tally.samples, tally.total / tally.samples) for tally in tallies]
        variance = sum((won + 2) * (total - won + 2) / (total + 4) ** 3 for won, total in counts)
        bounds.append(statistics.fmean(won / total for won, total in counts))
        interval.append(min(max(bounds[-1] + sign * _Z * math.sqrt(variance) / len(tallies), 0), 1))
    return _estimate("success", bounds, interval)


def paired_difference(pairs: Sequence[tuple[bool, bool]], unscored: int = 0, samples: float = 1) -> dict[str, Any]:
    """The second success rate minus the first, with the Agresti-Min interval: half a pair is added to each cell.

    `unscored` is the most pairs that may yet be added, and `samples` the pairs for each instance.
    """
    gained, lost, total = pairs.count((False, True)), pairs.count((True, False)), len(pairs) + unscored
    bounds, interval = [], []
    for sign in (-1, 1):
        net, count = (gained - lost + sign * unscored) / samples, total / samples + 2
        end = (net + sign * _Z * math.sqrt((gained + lost + unscored) / samples + 1 - net**2 / count)) / count
        bounds.append((gained - lost + sign * unscored) / total)
        interval.append(sign * min(max(sign * end, sign * bounds[-1]), 1))
    return {"pairs": len(pairs), "gained": gained, "lost": lost} | _estimate("difference", bounds, interval)


def _estimate(name: str, bounds: list[float], interval: list[float]) -> dict[str, Any]:
    return {name: bounds[0] if bounds[0] == bounds[1] else None, "bounds": bounds, "interval": interval}
