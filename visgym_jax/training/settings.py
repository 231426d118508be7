"""What decides a training run. It is stored with the run, and must be the same on resuming."""

from typing import Annotated, Any

from msgspec import Meta, Struct

VERSION = 1

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class Hyperparameters(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    steps: Count = 2_000_000  # Of all episodes together.
    num_envs: Count = 256  # For each task.
    horizon: Count = 8  # Steps of each slot in an update.
    epochs: Count = 1
    minibatches: Count = 8
    learning_rate: Weight = 1e-3  # It falls to 0.
    discount: Share = 0.9
    trace_decay: Share = 0.7
    clip: Weight = 0.2
    value_weight: Weight = 0.5
    exploration: Weight = 0.02
    shaping: Weight = 0  # The reward for covering a fresh instance's mean `distance`.
    imitation: Weight = 0  # Of the loss on the oracle's actions, in the states that the policy reaches.
    patch: Count = 8  # Pixels.
    channels: Count = 32
    blocks: Annotated[int, Meta(ge=0)] = 1
    width: Count = 256
    reports: Count = 20  # Times that the policy is scored and saved.
    test_episodes: Count = 512
    seed: Annotated[int, Meta(ge=0, lt=1 << 32)] = 0

    def updates(self, tasks: int) -> int:
        return -(-self.steps // (tasks * self.num_envs * self.horizon))


class Training(Struct, kw_only=True):
    version: int = VERSION
    tasks: list[str]
    options: dict[str, Any]
    hyperparameters: Hyperparameters
