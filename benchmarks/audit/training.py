"""The audit of one update of `train`: a rollout, and the optimiser's steps on it."""

from typing import Any

import jax
import numpy as np

import visgym_jax as vg
from benchmarks.audit.compiler import Program, compile_for_h100
from visgym_jax.training.ppo import PPO
from visgym_jax.training.settings import training_of


def compiled_update(
    batch: vg.Batch, options: dict[str, Any], settings: dict[str, Any], rounds: dict[str, float]
) -> tuple[Program | None, int]:
    """The update, with an accelerator's defaults but for `settings`, and the steps that it makes in each slot."""
    defaults = {"steps": 10**9, "num_envs": batch.num_envs, "precision": "bfloat16"}
    ppo = PPO.of(training_of([batch.env.id], options, defaults | settings))
    mixed = vg.MixedBatch([batch.env], [batch.num_envs], pixels=False)
    learner = jax.eval_shape(ppo.begin, mixed, jax.random.key(0))
    return compile_for_h100(ppo.update, rounds, mixed, learner, np.int32(0)), ppo.settings.horizon
