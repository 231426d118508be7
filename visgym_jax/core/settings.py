"""The options that every task has."""

import dataclasses
from typing import Annotated, Literal

from msgspec import Meta

from visgym_jax.runtime.dispatch import Kernels

REVISION = 4
"""The revision of the generated data, the split and the filter. A stored run that names none has revision 1."""

SCENES_SINCE = 3
"""The first revision that has the present generated data."""


@dataclasses.dataclass(frozen=True)
class Settings:
    max_steps: Annotated[int, Meta(ge=1, le=1_000_000)] = 20
    resolution: Annotated[int, Meta(ge=1, le=1024)] | None = None
    split: Literal["train", "test"] | None = "train"
    filter_instances: bool = True
    kernels: Kernels = "auto"
