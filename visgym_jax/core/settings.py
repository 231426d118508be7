"""The options that every task has."""

import dataclasses
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from visgym_jax.runtime.dispatch import Kernels

REVISION = 3
"""The revision of the generated data, the split and the filter. A stored run that names none has revision 1."""


@dataclasses.dataclass(frozen=True)
class Settings:
    max_steps: Annotated[int, Meta(ge=1, le=1_000_000)] = 20
    resolution: Annotated[int, Meta(ge=1, le=1024)] | None = None
    split: Literal["train", "test"] | None = None
    filter_instances: bool = True
    kernels: Kernels = "auto"

    # Whether the filter includes `Task.sight_suffices`. Only a stored run that was begun without that test turns it
    # off.
    filters_by_sight: ClassVar[bool] = True
