"""Opens the policy of a training run."""

import dataclasses
import math
import os
from typing import TYPE_CHECKING

import jax

from visgym_jax.checkpoints import latest_about, latest_arrays
from visgym_jax.files import local_path
from visgym_jax.legacy.first_learner import stored_learner
from visgym_jax.runtime.entries import entry
from visgym_jax.training.settings import read_training
from visgym_jax.validation import import_extra

if TYPE_CHECKING:
    from visgym_jax.training.policy import Policy


@entry
def load_policy(folder: str | os.PathLike[str], temperature: float = 0.0) -> "Policy":
    """The latest policy in the `--out` folder of `visgym-jax train`, for `rollout`. It needs none of the run's data.

    At temperature 0 it takes its likeliest actions, and at 1 it samples them as it did in training.
    """
    import_extra("flax", "train")
    from visgym_jax.training.policy import Policy

    if not (temperature >= 0 and math.isfinite(temperature)):
        raise ValueError(f"The temperature is a number of at least 0, not {temperature!r}.")
    root = local_path(folder)
    training, tree = read_training(root), latest_arrays(root / "checkpoints")
    policy = Policy.of(training, jax.device_put(stored_learner(tree)["params"]), temperature)
    return dataclasses.replace(policy, revision=min(latest_about(root / "checkpoints").get("revisions", [1])))
