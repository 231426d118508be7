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
    """The options of `make` that every task has."""

    #: The step cap: 20 in an easy preset, and 30 in a hard one. Every action counts toward it, including refused
    #: actions and the stop. The default grows for large mazes with `min_size`.
    max_steps: Annotated[int, Meta(ge=1, le=1_000_000)] = 20
    #: None gives frames of the reference's size. A number N, up to 1,024, draws an N x N frame directly. Each task has
    #: a minimum, and 128 is enough for every preset.
    resolution: Annotated[int, Meta(ge=1, le=1024)] | None = None
    #: `"test"` holds about a fifth of the instances, and None draws from both splits. The two share no item, and no
    #: episode that looks the same. Only `eval` has the default `"test"`. An `init_state` opens in any split.
    split: Literal["train", "test"] | None = "train"
    #: Rejects instances that start solved, cannot be won within the step cap, or cannot be solved from the picture.
    #: False keeps them, as the reference does.
    filter_instances: bool = True
    #: `"auto"` uses Numba kernels on a CPU, and pure JAX on an accelerator. `"jax"` uses pure JAX on a CPU too. The
    #: environment variable `VISGYM_JAX_KERNELS` sets the default.
    kernels: Kernels = "auto"
