"""The learners of training runs up to version 3, which kept the first distances for shaping beside the batch's state.

Versions 1 and 2 have one mean distance for each task. Version 1 also kept its scores among the arrays.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from visgym_jax.core.mixed import MixedState


def stored_learner(tree: Any) -> dict[str, Any]:
    """The learner's arrays, of those that a run of any release has stored."""
    return tree if isinstance(tree, dict) else tree[0]


def is_earlier(tree: Any) -> bool:
    return "distances" in stored_learner(tree)


def restore_earlier(
    tree: Any, restore: Callable[[Any], Any], learner: Any, stages: list[int]
) -> tuple[int, Any, Any, Any]:
    """What `restore(like)` gives. Of version 1 it also gives each report's stage, seconds and two kinds of score."""
    groups = learner.state.groups
    fields = learner._asdict() | {"state": MixedState(tuple(own._replace(first_distances=None) for own in groups))}
    like = {name: fields.get(name, stored) for name, stored in stored_learner(tree).items()}
    if isinstance(tree, dict):
        (done, batch, found), rows = restore(like), []
    else:
        curve = {"seconds": np.zeros(len(stages)), "success": np.zeros((len(stages), len(groups), 2))}
        done, batch, (found, curve) = restore((like, curve))
        each = zip(stages, curve["seconds"], curve["success"], strict=True)
        rows = [(stage, float(seconds), *success.T.tolist()) for stage, seconds, success in each if stage <= done > 0]

    distances = found.pop("distances").reshape(len(groups), -1)
    if batch.shaping:
        firsts = (
            jax.device_put(jnp.broadcast_to(x, own.slots.shape), own.slots.sharding)
            for x, own in zip(distances, groups, strict=True)
        )
        found["state"] = MixedState(
            tuple(own._replace(first_distances=x) for own, x in zip(found["state"].groups, firsts, strict=True))
        )
    return done, batch, learner._replace(**found), rows
