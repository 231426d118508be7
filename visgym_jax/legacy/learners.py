"""The first release's training runs kept their scores among the arrays, with a row for each planned report."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class _FirstLearner(NamedTuple):
    params: Any
    optimiser: Any
    key: Any
    distances: Any
    state: Any


def stored_learner(tree: Any) -> dict[str, Any]:
    """The learner's arrays, of those that a run of any release has stored."""
    return tree if isinstance(tree, dict) else tree[0]


def restore_first_learner(restore: Callable[[Any], Any], learner: Any, stages: list[int]) -> tuple[int, Any, Any, Any]:
    """What `restore(like)` gives, and for each report made its stage, its seconds and its two kinds of score."""
    curve = {"seconds": np.zeros(len(stages)), "success": np.zeros((len(stages), len(learner.state.groups), 2))}
    done, batch, (first, curve) = restore((_FirstLearner._make((*learner[:4], learner.state)), curve))
    rows = zip(stages, curve["seconds"], curve["success"], strict=True)
    reports = [(stage, float(seconds), *success.T.tolist()) for stage, seconds, success in rows if stage <= done > 0]
    return done, batch, learner._replace(**first._asdict()), reports
