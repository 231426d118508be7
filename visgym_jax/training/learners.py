"""The command's learner: spread over the machine's devices, and made anew or restored from a checkpoint."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from visgym_jax.checkpoints import latest_about, latest_arrays, restore_checkpoint
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.legacy.learners import is_earlier, restore_earlier
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.limits import memory_of
from visgym_jax.training.experience import Samples
from visgym_jax.training.history import Report, reports_from
from visgym_jax.training.ppo import PPO, Learner, Totals
from visgym_jax.training.settings import Training

_AXIS = "slots"
_WHOLE, _BY_SLOT, _BY_STEP_AND_SLOT = PartitionSpec(), PartitionSpec(_AXIS), PartitionSpec(None, _AXIS)
_LAYOUT = Learner(_WHOLE, _WHOLE, _WHOLE, _WHOLE, _BY_SLOT, _BY_SLOT)  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True, eq=False)
class Sharded:
    """PPO with the slots shared among all devices, each of which has a copy of the parameters."""

    ppo: PPO
    mesh: jax.sharding.Mesh

    @classmethod
    def of(cls, training: Training) -> "Sharded":
        if (slots := training.hyperparameters.num_envs) % (devices := jax.device_count()):
            raise ValueError(f"num_envs must divide among {devices} devices, which {slots} does not.")
        return cls(PPO.of(training, devices, (_AXIS,)), jax.make_mesh((devices,), (_AXIS,), (AxisType.Auto,)))

    def begin(self, batch: MixedBatch) -> Learner:
        learner = jax.jit(self.ppo.begin)(batch, jax.random.key(self.ppo.settings.seed))
        return jax.device_put(learner, jax.tree.map(functools.partial(NamedSharding, self.mesh), _LAYOUT))

    @functools.partial(jax.jit, static_argnums=0)
    def updates(self, batch: MixedBatch, learner: Learner, first: Any, stop: Any) -> tuple[Learner, Totals]:
        """Makes these updates in one program, and sums their totals."""

        def run(batch: MixedBatch, learner: Learner, first: Any, stop: Any) -> tuple[Learner, Totals]:
            update = jax.jit(self.ppo.update)  # So that it is traced once.

            def advance(number: Any, carry: tuple[Learner, Totals]) -> tuple[Learner, Totals]:
                learner, totals = update(batch, carry[0], number)
                return learner, jax.tree.map(jnp.add, carry[1], totals)

            zeros = jax.tree.map(jnp.zeros_like, update.eval_shape(batch, learner, first)[1])
            return lax.fori_loop(first, stop, advance, (learner, zeros))

        return self._mapped(run, _WHOLE, _WHOLE)(batch, learner, first, stop)

    @functools.partial(jax.jit, static_argnums=0)
    def learn(self, batch: MixedBatch, learner: Learner, samples: Samples) -> tuple[Learner, Totals]:
        return self._mapped(self.ppo.learn, _BY_STEP_AND_SLOT)(batch, learner, samples)

    def _mapped(self, function: Any, *more: PartitionSpec) -> Any:
        specs: Any = {"in_specs": (_WHOLE, _LAYOUT, *more), "out_specs": (_LAYOUT, _WHOLE)}
        return jax.shard_map(function, mesh=self.mesh, check_vma=False, **specs)


def require_room_to_learn(ppo: PPO, batch: MixedBatch, devices: int) -> None:
    """Counts the least that a device holds: Adam's arrays, a gradient, and the encoder's grids for one minibatch."""
    own, params = ppo.settings, jax.eval_shape(ppo.begin, batch, jax.random.key(0)).params
    weights = sum(leaf.size for leaf in jax.tree.leaves(params))
    frames = batch.num_envs // devices // ppo.minibatches * own.horizon
    cells = (ppo.policy.side // own.patch) ** 2
    grids = frames * (cells * own.channels * 2 * (1 + own.blocks) + own.comparisons * cells**2 // 2)
    memory_of(default_device()).require(
        4 * (2 * 3 * weights + weights + grids),  # A step of the optimiser has the old arrays and the new at once.
        f"Training a network of {weights:,} parameters on {frames:,} frames at a time",
        "Lower width, memory, channels or blocks, or raise patch or minibatches.",
    )


def resume(
    training: Training, batch: MixedBatch, learner: Learner, folder: Path
) -> tuple[int, MixedBatch, Learner, list[Report]]:
    """The updates made, and the batch, learner and reports as they then were. With no checkpoint, those given."""
    own, about = training.hyperparameters, latest_about(folder)
    restore = functools.partial(restore_checkpoint, folder, batch)
    if not (about and is_earlier(tree := latest_arrays(folder))):
        return *restore(learner), reports_from(about.get("notes", []))
    done, batch, learner, rows = restore_earlier(tree, restore, learner, own.stages(len(training.tasks)))
    first_reports = [Report(stage * batch.num_envs * own.horizon, *rest) for stage, *rest in rows]
    return done, batch, learner, first_reports or reports_from(about.get("notes") or [])
