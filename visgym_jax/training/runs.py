"""A whole training run as a pure function of a key."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, PRNGKeyArray

from visgym_jax.core.batch import require_room
from visgym_jax.core.env import Env
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.entries import entry
from visgym_jax.training.demonstrations import require_strategy
from visgym_jax.training.learners import require_room_to_learn
from visgym_jax.training.policy import Policy
from visgym_jax.training.ppo import PPO
from visgym_jax.training.settings import Training


@dataclasses.dataclass(frozen=True, eq=False)
class Train:
    """`train(key) -> (params, metrics)`. Each metric is by update, and all but the losses then by task."""

    _ppo: PPO
    _batch: MixedBatch

    @entry
    def __call__(self, key: PRNGKeyArray) -> tuple[Any, dict[str, Array]]:
        return self._run(key)

    def policy(self, params: Any, temperature: float = 0.0) -> Policy:
        """One run's parameters as a policy for `rollout`."""
        return dataclasses.replace(self._ppo.policy, params=params, temperature=np.float32(temperature))

    @functools.cached_property
    def _run(self) -> Any:
        def run(batch: MixedBatch, key: PRNGKeyArray) -> tuple[Any, dict[str, Array]]:
            numbers = jnp.arange(self._ppo.settings.updates(len(batch.envs)), dtype=jnp.int32)
            learner, metrics = lax.scan(
                functools.partial(self._ppo.update, batch), self._ppo.begin(batch, key), numbers
            )
            return learner.params, metrics | {"success": metrics["wins"] / jnp.maximum(metrics["episodes"], 1)}

        # A CPU gains nothing from running seeds side by side, and its convolutions would be eight times slower.
        in_turn = default_device().platform == "cpu" and self._batch.envs[0].settings.kernels == "auto"
        return functools.partial(jax.jit(sequential_vmap(run) if in_turn else run), self._batch)


def batch_for(training: Training, ppo: PPO, envs: Sequence[Env], devices: int) -> MixedBatch:
    """Raises if the run could learn nothing on these environments, or would not fit in memory."""
    own = training.hyperparameters
    if "split" in training.options:
        raise ValueError("Training sets the option split itself: train for learning, and test for scoring.")
    for env in envs:
        if env.settings.resolution is None or env.settings.resolution % own.patch:
            raise ValueError(f"The resolution must be a multiple of patch={own.patch}, not {env.settings.resolution}.")
    if own.comparisons and ppo.policy.side % (2 * own.patch):
        raise ValueError(f"To compare halves of a frame, the resolution must be a multiple of {2 * own.patch}.")
    if own.plan_steps is not None and not own.strategy:
        raise ValueError("plan_steps is the length of a strategy's demonstrations, so it needs --strategy.")
    if own.strategy:
        require_strategy(envs, own.strategy, own.plan_steps)
    if own.curriculum and (own.strategy or (own.imitation and own.guidance == own.final_guidance == 1)):
        raise ValueError(
            "With a strategy, or with guidance and final_guidance at 1, the policy plays no episodes, so there is no "
            "success for a curriculum."
        )
    batch = MixedBatch(envs, [own.num_envs] * len(envs), pixels=False, shaping=own.shaping)
    require_room(batch.groups * own.horizon, True, jax.random.key(0))  # A rollout keeps its frames.
    require_room_to_learn(ppo, batch, devices)
    return batch
