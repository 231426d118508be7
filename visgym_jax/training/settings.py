"""What decides a training run. It is stored with the run, and but for `steps` must be the same on resuming."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import numpy as np
from msgspec import Meta, Struct, defstruct, structs

from visgym_jax.core.env import MAX_PLAN_STEPS
from visgym_jax.runtime.devices import default_device
from visgym_jax.support.files import read_json
from visgym_jax.support.validation import convert, require_known

VERSION = 4
"""A run of version 1 goes on with that release's network and defaults. Raise this when a default, or the
learner's arrays, change."""

RECORD = "train.json"

_BUSY_SLOTS, _LEAST_UPDATES = 4096, 1000

Count = Annotated[int, Meta(ge=1, le=1 << 30)]
Size = Annotated[int, Meta(ge=1, le=1 << 16)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class Hyperparameters(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of a run: the keywords of `make_train`, and the names that `visgym-jax train --set` takes."""

    steps: Annotated[int, Meta(ge=1, le=10**12)] = 2_000_000  #: Of all episodes together.
    #: Slots for each task. On an accelerator it is doubled up to 4,096 in all, as long as the run keeps 1,000 updates.
    num_envs: Count = 128
    #: Steps of each slot in an update. Gradients flow back through the memory this far.
    horizon: Annotated[int, Meta(ge=1, le=10_000)] = 8
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 1  #: Passes over an update's steps.
    minibatches: Count = 8  #: Each takes whole slots, so this is rounded down to a number that divides a device's.
    learning_rate: Share = 3e-3  #: It falls to 0.
    discount: Share = 0.9  #: The gamma of returns.
    trace_decay: Share = 0.7  #: The lambda of generalised advantage estimation, which others call `gae_lambda`.
    clip: Weight = 0.2  #: PPO's limit on the change of an action's probability.
    value_weight: Weight = 0.5  #: Of the loss on the value.
    exploration: Weight = 0.02  #: The weight of the bonus for exploring.
    shaping: Weight = 0  #: The reward for covering an episode's whole first `distance`.
    imitation: Weight = 0  #: Of the loss on the oracle's actions, in the states that the policy reaches.
    patch: Size = 8  #: The side in pixels of the cells into which a frame is cut. It must divide the resolution.
    channels: Size = 32  #: Of the convolutional network.
    blocks: Annotated[int, Meta(ge=0, le=128)] = 2  #: Its residual blocks.
    width: Size = 128  #: Of the dense layers.
    reports: Annotated[int, Meta(ge=1, le=100_000)] = 10  #: Times that the policy is scored and saved.
    test_episodes: Annotated[int, Meta(ge=1, le=1_000_000)] = 512  #: For each task, at each report.
    seed: Annotated[int, Meta(ge=0, lt=1 << 32)] = 0  #: Fixes the run.
    memory: Size = 64  #: The size of the recurrent state.
    guidance: Share = 0.5  #: With imitation: the share of slots that the oracle plays at first.
    final_guidance: Share = 0  #: That share from the middle of the run on. With 1 for both, it is behaviour cloning.
    strategy: str | None = None  #: With one, the policy learns from that strategy's demonstrations alone.
    plan_steps: Annotated[int, Meta(ge=0, le=MAX_PLAN_STEPS)] | None = None  #: Those demonstrations' `num_steps`.
    curriculum: bool = False  #: Whether each task's difficulty follows its recent success.
    target_success: Share = 0.5  #: The curriculum makes a task harder while the policy wins more than this.
    max_difficulty: Share = 1  #: In training. Scores are always at difficulty 1.
    min_difficulty: Share = 1  #: Without a curriculum, the slots are spread evenly from this up to the greatest.
    #: Layers in which each cell of one half of the frame finds its like in the other half. The meshes need one.
    comparisons: Annotated[int, Meta(ge=0, le=16)] = 0
    optimiser: Literal["adam", "muon"] = "muon"  #: Muon learns from fewer steps. Adam has fewer launches on a GPU.
    #: Of the convolutional network's arithmetic. `"auto"` is float32 on a CPU, and bfloat16 on an accelerator.
    #: Parameters are always float32.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def updates(self, tasks: int) -> int:
        return -(-self.steps // (tasks * self.num_envs * self.horizon))

    def stages(self, tasks: int) -> list[int]:
        """The numbers of updates after which there is a report."""
        return np.unique(np.linspace(0, self.updates(tasks), self.reports + 1).round().astype(int)).tolist()


class Training(Struct, kw_only=True):
    version: int = VERSION
    tasks: list[str]
    options: dict[str, Any]
    hyperparameters: Hyperparameters


def training_of(
    tasks: list[str], options: Mapping[str, Any], given: Mapping[str, Any], stored: Training | None = None
) -> Training:
    """A run's settings, from those `given`. `stored` are those of a run that is being resumed."""
    require_known("setting", given, Hyperparameters.__struct_fields__)
    if not tasks:
        raise ValueError("Name at least one task to train on.")
    if stored and stored.version < VERSION:  # Its release had other defaults, so what is not given stays as it was.
        given = structs.asdict(stored.hyperparameters) | dict(given)
    own = convert(dict(given), Hyperparameters, "Invalid setting: ")
    if "num_envs" not in given:
        own = structs.replace(own, num_envs=stored.hyperparameters.num_envs if stored else _slots(own, len(tasks)))
    options = {"resolution": 128, **options}
    return Training(version=stored.version if stored else VERSION, tasks=tasks, options=options, hyperparameters=own)


def _slots(own: Hyperparameters, tasks: int) -> int:
    """An accelerator needs thousands of slots to be busy. But a run needs many updates, so a short one has few."""
    slots, most = own.num_envs, min(_BUSY_SLOTS, own.steps // (own.horizon * _LEAST_UPDATES)) // tasks
    while default_device().platform != "cpu" and 2 * slots <= most:
        slots *= 2
    return slots


# A run that was stored before a limit was set still opens, and one that names no optimiser had Adam.
_FIRST = Hyperparameters(optimiser="adam", precision="float32")
_Unbounded = defstruct(
    "Hyperparameters",
    [(name, kind, getattr(_FIRST, name)) for name, kind in get_type_hints(Hyperparameters).items()],
    forbid_unknown_fields=True,
)
_Stored: Any = defstruct("Training", [("hyperparameters", _Unbounded)], bases=(Training,), kw_only=True)


def read_training(folder: Path) -> Training:
    if not (folder / RECORD).is_file():
        raise ValueError(f"{folder} has no {RECORD}, so it is not the --out folder of a training run.")
    stored: Any = structs.asdict(read_json(folder / RECORD, _Stored, VERSION, oldest=1))
    return Training(**stored | {"hyperparameters": Hyperparameters(**structs.asdict(stored["hyperparameters"]))})
