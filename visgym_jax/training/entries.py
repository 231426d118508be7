"""The trainer's public functions. They import it only when called, since it needs the extra `train`."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from visgym_jax.checkpoints import latest_about, latest_arrays
from visgym_jax.legacy.learners import stored_learner
from visgym_jax.registry import make, options_for, presets_of
from visgym_jax.runtime.entries import entry
from visgym_jax.support.files import local_path
from visgym_jax.support.validation import import_extra
from visgym_jax.training.settings import read_training, training_of

if TYPE_CHECKING:
    from visgym_jax.training.policy import Policy
    from visgym_jax.training.runs import Train

_THE_COMMANDS_OWN = {
    "seed": "Call train(jax.random.key(seed))",
    "strategy": "Its demonstrations are planned in Python, so use imitation",
    **dict.fromkeys(["reports", "test_episodes"], "Score train.policy(params) with vg.rollout"),
}


@entry
def make_train(tasks: str | Sequence[str], options: Mapping[str, Any] | None = None, **settings: Any) -> "Train":
    """The run of `visgym-jax train` as a pure function, `train(key) -> (params, metrics)`, for `jit` and `vmap`.

    `options` go to each task that has them, and `settings` are the command's. `train.policy(params)` is for `rollout`.
    """
    for module in ("flax", "optax"):
        import_extra(module, "train")
    from visgym_jax.training.ppo import PPO
    from visgym_jax.training.runs import Train, batch_for

    for name, instead in _THE_COMMANDS_OWN.items():
        if name in settings:
            raise ValueError(f"Only visgym-jax train takes {name}. {instead}.")
    training = training_of(presets_of(*([tasks] if isinstance(tasks, str) else tasks)), options or {}, settings)
    each = options_for(training.tasks, training.options)
    envs, ppo = [make(task, **each[task]) for task in training.tasks], PPO.of(training)
    return Train(ppo, batch_for(training, ppo, envs, devices=1))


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
