"""Lets checkpoints, evaluations and demonstrations begun by the first release resume with that release's instances."""

import dataclasses

from visgym_jax.core.env import Env
from visgym_jax.core.settings import Settings
from visgym_jax.data.banks.lazy import LazyBank

REVISION = 2
"""The revision of the generated data, the split and the filter. A stored run that names none has revision 1."""


@dataclasses.dataclass(frozen=True)
class _Settings(Settings):
    filters_by_sight = False


def as_it_was(env: Env) -> Env:
    """The environment with that release's filter, generated data and split."""
    if is_as_it_was(env):
        return env
    bank = LazyBank.open(env.bank.catalog.as_first_released()) if isinstance(env.bank, LazyBank) else env.bank
    settings = _Settings(**dataclasses.asdict(env.settings))
    return dataclasses.replace(env, settings=settings, bank=bank)


def is_as_it_was(env: Env) -> bool:
    return isinstance(env.settings, _Settings)
